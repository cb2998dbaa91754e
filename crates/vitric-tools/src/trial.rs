//! What the tools need of a session, which lies above them.

use std::sync::Arc;

use vitric_compile::{Readings, Result, Settings};
use vitric_onnx::{Model, Value};
use vitric_pass::Counters;

/// Opens a session for the inputs that a tool is to work with.
pub type Open<'a> = dyn Fn(Arc<Model>, Settings) -> Result<Box<dyn Trial + 'a>> + 'a;

/// A session, and the inputs of one call.
pub trait Trial {
    /// With `more` inputs besides, and always with the draws of a session's first call.
    fn run(&self, more: &[(&str, Value)]) -> Result<Run>;

    /// Runs another set of inputs, by its number among those that follow the first. `None` where there are no more.
    fn run_later(&self, number: usize) -> Option<Result<()>>;

    /// Compiles what a run would.
    fn prepare(&self) -> Result<()>;

    fn threads(&self) -> usize;

    fn counters(&self) -> Counters;
}

pub struct Run {
    /// Each with its name.
    pub outputs: Vec<(String, Value)>,
    pub readings: Option<Readings>,
}
