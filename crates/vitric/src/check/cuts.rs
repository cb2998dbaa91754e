//! Cuts through a model, with some of its nodes in front and the rest behind.
//!
//! A cut must change as little as it can. To keep every value would undo all fusion, so only those that cross the cut
//! are kept. To drop the nodes behind it would change what may be done in front, so they stay. And 16-bit floats cross
//! it in 32 bits, as they do in the whole.

use rustc_hash::FxHashSet;
use vitric_onnx::{Flow, NodeInfo};

use crate::{Model, Port, Tensor, Value};

pub struct Cuts<'a> {
    model: &'a Model,
    giving: Model,
    /// Of the nodes that the outputs depend on.
    flows: Vec<Flow<'a>>,
}

impl<'a> Cuts<'a> {
    pub fn new(model: &'a Model) -> Self {
        let mut needed: FxHashSet<&str> = model.outputs().iter().map(Port::name).collect();
        let mut flows = Vec::new();
        for flow in model.onnx.flows().into_iter().rev() {
            if flow.writes.iter().any(|name| needed.contains(name)) {
                needed.extend(&flow.reads);
                flows.push(flow);
            }
        }
        flows.reverse();
        Self { model, giving: Model::new(model.onnx.giving()), flows }
    }

    pub fn nodes(&self) -> usize {
        self.flows.len()
    }

    pub fn last_node(&self, count: usize) -> Option<&'a NodeInfo> {
        self.flows[..count].last().map(|flow| flow.node)
    }

    /// The values that the first `count` nodes make for the rest or for the outputs, the newest first.
    pub fn crossing(&self, count: usize) -> Vec<&'a str> {
        let (front, rest) = self.flows.split_at(count);
        let read = rest.iter().flat_map(|flow| flow.reads.iter().copied());
        let needed: FxHashSet<&str> = read.chain(self.model.outputs().iter().map(Port::name)).collect();
        // The rest has the constants already, and may need to know them when compiling.
        let computed = front.iter().rev().filter(|flow| !flow.reads.is_empty()).flat_map(|flow| &flow.writes);
        computed.copied().filter(|name| needed.contains(name)).collect()
    }

    /// The whole model, with these values ahead of its outputs.
    pub fn giving(&self, names: &[&str]) -> Model {
        let own = self.model.outputs().iter().map(Port::name).filter(|name| !names.contains(name));
        self.giving_only(&Vec::from_iter(names.iter().copied().chain(own)))
    }

    pub fn giving_only(&self, names: &[&str]) -> Model {
        self.giving.with_outputs(names.iter().copied().map(Port::undeclared))
    }

    /// The model with further inputs, which take the place of its own values.
    pub fn taking(&self, given: &[(&str, Value<'_>)]) -> Model {
        let given = Vec::from_iter(given.iter().map(|(name, value)| (*name, value.to_onnx(Tensor::to_graph))));
        Model::new(self.model.onnx.taking(&given)).with_outputs(self.model.outputs().iter().cloned())
    }
}
