//! The times of one run's steps.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use vitric_compile::Readings;
use vitric_report::StepName;

/// The times of one run's steps.
///
/// It prints as a log in onnx-mlir's form. The logs of several runs, one after another, are what a
/// [`Report`](crate::report::Report) reads.
#[derive(Clone)]
pub struct Profile(pub(crate) Arc<Readings>);

impl Profile {
    /// Each step that ran, in order and once for each trip of a loop: its operation, its nodes' names and its time.
    pub fn steps(&self) -> impl Iterator<Item = (&str, &[String], Duration)> {
        self.0.steps().map(|(site, time)| {
            let StepName { operation, nodes } = &self.0.names[site];
            (&operation[..], &nodes[..], Duration::from_nanos((time.end - time.start) as u64))
        })
    }

    /// The runs as JSON in Chrome's trace format, which Perfetto opens. Each thread has a lane, though those of the
    /// workers are empty without [`Options::profile_threads`](crate::Options::profile_threads).
    pub fn trace(runs: &[Profile]) -> String {
        Readings::trace(&Vec::from_iter(runs.iter().map(|run| &*run.0)))
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.steps()).finish()
    }
}
