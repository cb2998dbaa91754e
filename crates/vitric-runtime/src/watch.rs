//! Asks a run's owner, now and then, whether to give the run up.
//!
//! It happens on the owner's thread, in the calls that the program makes to its host anyway. So there is no timer, and a
//! run that makes no such call pays nothing.
#![allow(unsafe_code)]

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::NonNull;
use std::time::{Duration, Instant};

const BETWEEN_QUESTIONS: Duration = Duration::from_millis(1);

pub(crate) struct Watch {
    stop: NonNull<dyn FnMut() -> bool>,
    next_question: Option<Instant>,
    stopped: bool,
    /// It cannot unwind through generated code, so it waits here.
    panic: Option<Box<dyn Any + Send>>,
}

// SAFETY: `stop` is called only on the thread that made the watch.
unsafe impl Send for Watch {}

impl Watch {
    /// # Safety
    /// `stop` outlives the last [`Watch::stops`], which is called on this thread alone.
    pub unsafe fn new(stop: &mut dyn FnMut() -> bool) -> Self {
        // SAFETY: only the lifetime changes, for which the caller vouches.
        let stop = unsafe { std::mem::transmute::<&mut dyn FnMut() -> bool, NonNull<dyn FnMut() -> bool>>(stop) };
        Self { stop, next_question: None, stopped: false, panic: None }
    }

    pub fn stops(&mut self, now: Instant) -> bool {
        if !self.stopped && now >= *self.next_question.get_or_insert(now + BETWEEN_QUESTIONS) {
            // SAFETY: the promise made to `new`.
            let answer = panic::catch_unwind(AssertUnwindSafe(unsafe { self.stop.as_mut() }));
            self.stopped = *answer.as_ref().unwrap_or(&true);
            self.panic = answer.err();
            self.next_question = None;
        }
        self.stopped
    }

    /// Whether the answer was ever to stop. A panic goes on from here.
    pub fn finish(self) -> bool {
        self.panic.map_or(self.stopped, |payload| panic::resume_unwind(payload))
    }
}
