//! Asks a run's owner, now and then, whether to give the run up.
//!
//! It happens on the owner's thread, in the calls that the program makes to its host anyway. So there is no timer, and a
//! run that makes no such call pays nothing.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

const BETWEEN_QUESTIONS: Duration = Duration::from_millis(1);

/// Says whether to give a run up.
pub type Stop<'a> = &'a mut dyn FnMut() -> bool;

pub(crate) struct Watch<'a> {
    stop: Stop<'a>,
    next_question: Option<Instant>,
    stopped: bool,
    /// It cannot unwind through generated code, so it waits here.
    panic: Option<Box<dyn Any + Send>>,
}

impl<'a> Watch<'a> {
    pub fn new(stop: Stop<'a>) -> Self {
        Self { stop, next_question: None, stopped: false, panic: None }
    }

    pub fn stops(&mut self, now: Instant) -> bool {
        if !self.stopped && now >= *self.next_question.get_or_insert(now + BETWEEN_QUESTIONS) {
            let answer = panic::catch_unwind(AssertUnwindSafe(&mut *self.stop));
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
