//! Ctrl-C, for a command that can stop between two pieces of its output.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{fmt, io};

use signal_hook::consts::SIGINT;
use signal_hook::flag;

/// What shells report for a command that Ctrl-C has ended.
pub const STATUS: u8 = 130;

/// Ends a command with [`STATUS`], and no message.
#[derive(Debug)]
pub struct Interrupted;

/// Ctrl-C ends the process at once, except during a watch. There, only a second one does.
pub struct Interrupt {
    is_fatal: Arc<AtomicBool>,
}

pub struct Watch<'a>(&'a Interrupt);

impl Interrupt {
    pub fn new() -> io::Result<Self> {
        let is_fatal = Arc::new(AtomicBool::new(true));
        // They act in this order.
        flag::register_conditional_shutdown(SIGINT, STATUS.into(), Arc::clone(&is_fatal))?;
        flag::register(SIGINT, Arc::clone(&is_fatal))?;
        Ok(Self { is_fatal })
    }

    pub fn watch(&self) -> Watch<'_> {
        self.is_fatal.store(false, SeqCst);
        Watch(self)
    }
}

impl Watch<'_> {
    pub fn is_wanted(&self) -> bool {
        self.0.is_fatal.load(SeqCst)
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.0.is_fatal.store(true, SeqCst);
    }
}

impl std::error::Error for Interrupted {}

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted")
    }
}
