//! Tells a process from the one that it was forked from, whose threads it lacks.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::system::{FORKS, count_forks};

/// Unlike a process's id, it costs no system call to check.
#[derive(Clone, Copy)]
pub(crate) struct Process(u32);

impl Process {
    pub fn current() -> Self {
        // Not a `Once`: a child that was forked in the middle of one would wait for ever. To count twice does no harm.
        static COUNTING: AtomicBool = AtomicBool::new(false);
        if !COUNTING.load(Relaxed) {
            count_forks();
            COUNTING.store(true, Relaxed);
        }
        Self(FORKS.load(Relaxed))
    }

    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}
