//! How the file's nodes hang together, and what its tensors are called, for tools that speak to people.

use rustc_hash::FxHashMap;
use vitric_graph::Tensor;

use crate::file::body::{Attribute, Body, Initializer};
use crate::{Model, NodeInfo};

/// The lists go by the nodes' numbers.
pub struct Wiring<'a> {
    pub outputs: Vec<&'a [String]>,
    /// A node with a subgraph reads that one's results.
    pub readers: Vec<Vec<u32>>,
    pub sources: Vec<Vec<u32>>,
    /// Whether an output depends on it.
    pub is_needed: Vec<bool>,
    /// By where their bytes start.
    weights: FxHashMap<*const u8, &'a str>,
}

type Producers<'a> = FxHashMap<&'a str, u32>;

impl Model {
    /// Whether the node calls one of the model's own functions.
    pub fn is_call(&self, node: &NodeInfo) -> bool {
        self.function(node).is_some()
    }

    pub fn wiring(&self) -> Wiring<'_> {
        let count = self.nodes().len();
        let (readers, sources) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        let (outputs, is_needed) = (vec![&[][..]; count], vec![false; count]);
        let mut wiring = Wiring { outputs, readers, sources, is_needed, weights: FxHashMap::default() };
        let bodies = self.functions.values().map(|function| &function.body).chain([&self.main]);
        let mut pending: Vec<u32> = bodies.flat_map(|body| wiring.add(body, &mut Producers::default())).collect();
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut wiring.is_needed[node as usize], true) {
                pending.extend(&wiring.sources[node as usize]);
            }
        }
        wiring
    }
}

impl<'a> Wiring<'a> {
    /// The initializer or the constant node that a tensor is, if it is one.
    pub fn name_of(&self, tensor: &Tensor) -> Option<&'a str> {
        self.weights.get(&tensor.data.as_ptr()).copied()
    }

    /// Gives the nodes that produce the body's outputs.
    fn add(&mut self, body: &'a Body, producers: &mut Producers<'a>) -> Vec<u32> {
        for (name, initializer) in &body.initializers {
            let data = match initializer {
                Initializer::Whole(stored) => stored.as_ref().ok().map(|tensor| &tensor.data),
                Initializer::Packed(packed) => Some(&packed.bytes.data),
            };
            self.weights.extend(data.map(|data| (data.as_ptr(), &name[..])));
        }
        for node in &body.nodes {
            let mut sources = Vec::from_iter(node.inputs.iter().filter_map(|name| producers.get(&name[..]).copied()));
            for (_, attribute) in &node.attributes {
                match (attribute, node.outputs.first()) {
                    (Attribute::Graph(inner), _) => sources.extend(self.add(inner, producers)),
                    (Attribute::Tensor(Ok(tensor)), Some(name)) => _ = self.weights.insert(tensor.data.as_ptr(), name),
                    _ => {}
                }
            }
            sources.iter().for_each(|&source| self.readers[source as usize].push(node.number));
            producers.extend(node.outputs.iter().filter(|it| !it.is_empty()).map(|name| (&name[..], node.number)));
            (self.outputs[node.number as usize], self.sources[node.number as usize]) = (&node.outputs, sources);
        }
        body.outputs.iter().filter_map(|port| producers.get(&port.name[..]).copied()).collect()
    }
}
