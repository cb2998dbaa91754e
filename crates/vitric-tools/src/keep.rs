//! Values from inside a model, as further outputs.

use regex::Regex;
use rustc_hash::FxHashSet;
use vitric_compile::{Error, ErrorKind, Result};
use vitric_onnx::{Model, Port};

/// The same model, with the values that `pattern` matches after its outputs.
pub fn keep(model: &Model, pattern: &str) -> Result<Model> {
    let present: FxHashSet<&str> = model.outputs().iter().map(|port| &port.name[..]).collect();
    let added = matches(model, pattern)?.into_iter().filter(|name| !present.contains(name));
    Ok(model.clone().with_outputs(model.outputs().iter().cloned().chain(added.map(Port::undeclared)).collect()))
}

fn matches<'a>(model: &'a Model, pattern: &str) -> Result<Vec<&'a str>> {
    let refuse = |why: String| Error::new(ErrorKind::Options, format!("cannot keep {pattern:?}: {why}"));
    let flows = model.flows();
    let computed = || flows.iter().flat_map(|flow| flow.writes.iter().copied());
    if let Some(name) = computed().chain(model.given_values()).find(|name| *name == pattern) {
        return Ok(vec![name]);
    }
    if flows.iter().any(|flow| flow.node.name == pattern) {
        return Ok(flows.iter().filter(|it| it.node.name == pattern).flat_map(|it| it.writes.clone()).collect());
    }
    if let Some(node) = model.encloser(pattern) {
        return Err(refuse(format!("it lies inside {node}, where a run may compute it many times or never")));
    }
    const UNNAMED: &str = "no value or node of the main graph has that name";
    let regex = Regex::new(pattern).map_err(|error| refuse(format!("{UNNAMED}, and it is no regex: {error}")))?;
    let found: Vec<&str> = computed().filter(|name| regex.is_match(name)).collect();
    if found.is_empty() { Err(refuse(format!("{UNNAMED}, and as a regex it matches no value"))) } else { Ok(found) }
}
