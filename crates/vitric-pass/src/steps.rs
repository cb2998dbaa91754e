//! Steps: the changes that a compilation can go without, numbered so that a limit can bisect a miscompile.
//!
//! A step is one run of an optional pass that changes the IR, or one rewrite of a pass that asks for each of its own.

use std::sync::Arc;

use crate::{Counter, Origin};

pub const STEPS: Counter = Counter::new("pass-manager", "steps", "Number of steps, as a step limit counts them");

/// What a run of a pipeline leaves out. Passes that correctness needs run regardless.
#[derive(Clone, Default)]
pub struct Limits {
    pub disabled: Vec<String>,
    pub steps: Option<u64>,
    pub on_last_step: Option<Arc<StepObserver>>,
    /// A pass that panics when its turn comes, to try what follows a bug.
    pub crash_in: Option<String>,
}

/// Called as soon as the last allowed step has been taken, since what follows may crash.
pub type StepObserver = dyn Fn(&Step) + Send + Sync;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub pass: &'static str,
    pub rule: Option<&'static str>,
    /// The name of the function, say, where the pass works on one at a time.
    pub part: Option<String>,
    pub origin: Origin,
}

/// What the pass that is running may still take, and has taken.
#[derive(Clone, Debug, Default)]
pub(crate) struct Allowance {
    pub left: Option<u64>,
    pub taken: u64,
    /// The rewrite that used it up.
    pub last: Option<(&'static str, Origin)>,
}

impl Allowance {
    pub fn take(&mut self, rule: &'static str, origin: &Origin) -> bool {
        if self.left == Some(self.taken) {
            return false;
        }
        self.taken += 1;
        if self.left == Some(self.taken) {
            self.last = Some((rule, origin.clone()));
        }
        true
    }
}
