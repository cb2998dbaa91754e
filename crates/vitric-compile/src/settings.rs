//! How to compile and run. `vitric::Options` sets these, and documents them.

use std::fmt;
use std::sync::Arc;

use vitric_onnx::{Model, NodeInfo};
use vitric_pass::{Observer, Snapshot};
use vitric_target::Target;

pub type Watcher = dyn Fn(Snapshot<'_>, &[NodeInfo]) + Send + Sync;
pub type Listener = dyn Fn(Remark) + Send + Sync;
pub type NameFilter = dyn Fn(&str) -> bool + Send + Sync;

#[derive(Clone)]
pub struct Settings {
    pub threads: Option<usize>,
    pub effort: Effort,
    pub target: Target,
    /// For a target with a GPU, its number.
    pub device: Option<usize>,
    pub symbolic: bool,
    pub seed: Option<u64>,
    pub max_memory: Option<usize>,
    pub winograd: bool,
    pub quantize: Option<Bits>,
    /// The nodes that `quantize` spares.
    pub keep_float: Option<Arc<NameFilter>>,
    pub profiling: Profiling,
    pub disabled: Vec<String>,
    pub step_limit: Option<u64>,
    pub watchers: Vec<Arc<Watcher>>,
    pub listener: Option<Arc<Listener>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    O0,
    O1,
    O2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bits {
    Eight,
    Four,
}

#[derive(Clone, Default)]
pub struct Profiling {
    pub enabled: bool,
    pub workers: bool,
    pub operations: Option<Arc<NameFilter>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            threads: None,
            effort: Effort::O2,
            target: Target::native().tuned_here(),
            device: None,
            symbolic: false,
            seed: None,
            max_memory: None,
            winograd: true,
            quantize: None,
            keep_float: None,
            profiling: Profiling::default(),
            disabled: Vec::new(),
            step_limit: None,
            watchers: Vec::new(),
            listener: None,
        }
    }
}

impl Settings {
    /// One that calls the watchers, if there are any.
    pub fn observer(&self, model: &Arc<Model>) -> Option<Box<Observer<'static>>> {
        if self.watchers.is_empty() {
            return None;
        }
        let (watchers, model) = (self.watchers.clone(), Arc::clone(model));
        Some(Box::new(move |snapshot| watchers.iter().for_each(|watcher| watcher(snapshot, model.nodes()))))
    }

    pub fn remark(&self, remark: impl FnOnce() -> Remark) {
        if let Some(listener) = &self.listener {
            listener(remark());
        }
    }

    /// For a compilation that has taken so many.
    pub fn remark_on_steps(&self, steps: u64) {
        if let Some(limit) = self.step_limit.filter(|&limit| steps < limit) {
            self.remark(|| Remark::LimitNotReached { limit, steps });
        }
    }
}

/// What the compiler tells people while it works.
pub enum Remark {
    Compiling { number: u64, reason: String },
    Cut { reason: String },
    LastStep { number: u64, step: String },
    LimitNotReached { limit: u64, steps: u64 },
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Remark::Compiling { number, reason } => write!(f, "compilation {number}: {reason}"),
            Remark::Cut { reason } => write!(f, "the program ends early, and another will resume at {reason}"),
            Remark::LastStep { number, step } => write!(f, "step {number}, the last allowed, is {step}"),
            Remark::LimitNotReached { limit, steps } => {
                write!(f, "the step limit of {limit} was not reached: the compilation took {steps}")
            }
        }
    }
}
