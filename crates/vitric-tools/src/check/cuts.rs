//! Cuts through a model, with some of its nodes in front and the rest behind.
//!
//! A cut must change as little as it can. To keep every value would undo all fusion, so only those that cross the cut
//! are kept. To drop the nodes behind it would change what may be done in front, so they stay. And 16-bit floats cross
//! it in 32 bits, as they do in the whole.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use vitric_onnx::{Flow, Model, NodeInfo, Port};

pub struct Cuts<'a> {
    model: &'a Model,
    /// Of the nodes that the outputs depend on.
    flows: Vec<Flow<'a>>,
}

impl<'a> Cuts<'a> {
    pub fn new(model: &'a Model) -> Self {
        let mut needed: FxHashSet<&str> = output_names(model).collect();
        let mut flows = Vec::new();
        for flow in model.flows().into_iter().rev() {
            if flow.writes.iter().any(|name| needed.contains(name)) {
                needed.extend(&flow.reads);
                flows.push(flow);
            }
        }
        flows.reverse();
        Self { model, flows }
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
        let needed: FxHashSet<&str> = read.chain(output_names(self.model)).collect();
        // The rest has the constants already, and may need to know them when compiling.
        let computed = front.iter().rev().filter(|flow| !flow.reads.is_empty()).flat_map(|flow| &flow.writes);
        computed.copied().filter(|name| needed.contains(name)).collect()
    }

    /// The whole model, with these values ahead of its outputs.
    pub fn giving(&self, names: &[&str]) -> Arc<Model> {
        let own = output_names(self.model).filter(|name| !names.contains(name));
        self.giving_only(&Vec::from_iter(names.iter().copied().chain(own)))
    }

    pub fn giving_only(&self, names: &[&str]) -> Arc<Model> {
        Arc::new(self.model.giving().with_outputs(names.iter().copied().map(Port::undeclared).collect()))
    }
}

fn output_names(model: &Model) -> impl Iterator<Item = &str> {
    model.outputs().iter().map(|port| &port.name[..])
}
