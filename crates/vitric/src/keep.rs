//! Values from inside a model, as further outputs.

use regex::Regex;
use rustc_hash::FxHashSet;

use crate::{Error, ErrorKind, Model, Port, Result};

impl Model {
    /// The same model, with more outputs after those that it has.
    ///
    /// `pattern` is the name of a value, or else the name of a node, or else a regular expression that is searched for
    /// in the names of the nodes' outputs. Only values of the main graph can be kept, not those inside a branch, a loop
    /// or a function. A kept value must be stored, which can change what fuses, and so the speed and the rounding.
    pub fn keep(&self, pattern: &str) -> Result<Model> {
        self.require_graph("given other outputs")?;
        let present: FxHashSet<&str> = self.outputs.iter().map(Port::name).collect();
        let added = self.matches(pattern)?.into_iter().filter(|name| !present.contains(name));
        Ok(self.with_outputs(self.outputs.iter().cloned().chain(added.map(Port::undeclared))))
    }

    fn matches(&self, pattern: &str) -> Result<Vec<&str>> {
        let refuse = |why: String| Error::new(ErrorKind::Options, format!("cannot keep {pattern:?}: {why}"));
        let flows = self.onnx.flows();
        let computed = || flows.iter().flat_map(|flow| flow.writes.iter().copied());
        if let Some(name) = computed().chain(self.onnx.given_values()).find(|name| *name == pattern) {
            return Ok(vec![name]);
        }
        if flows.iter().any(|flow| flow.node.name == pattern) {
            return Ok(flows.iter().filter(|it| it.node.name == pattern).flat_map(|it| it.writes.clone()).collect());
        }
        if let Some(node) = self.onnx.encloser(pattern) {
            return Err(refuse(format!("it lies inside {node}, where a run may compute it many times or never")));
        }
        const UNNAMED: &str = "no value or node of the main graph has that name";
        let regex = Regex::new(pattern).map_err(|error| refuse(format!("{UNNAMED}, and it is no regex: {error}")))?;
        let found: Vec<&str> = computed().filter(|name| regex.is_match(name)).collect();
        if found.is_empty() { Err(refuse(format!("{UNNAMED}, and as a regex it matches no value"))) } else { Ok(found) }
    }
}
