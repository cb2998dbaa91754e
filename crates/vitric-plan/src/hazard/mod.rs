//! Finds the convolutions for which Winograd's transform is not good enough.
//!
//! A direct sum is exactly 0 where its window is, exact on whole numbers, and blind to all outside its window. The
//! transform keeps none of that. The graph is asked, since in a plan a convolution, a pool and a norm look much alike.

mod inputs;
mod jumps;
mod steady;
mod weights;

use cranelift_entity::{EntitySet, SecondaryMap};
use vitric_graph::{DType, Graph, Links, MapOp, Node, NodeId, Op, Order, Value, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    /// It counts or averages, so exact results are expected of it.
    WholeWeights,
    /// Its image may hold a huge number or a NaN that stands for "no data".
    RawInput,
    /// The least error in its result may become a large one.
    FeedsJump,
}

pub fn find(graph: &Graph, order: &Order) -> SecondaryMap<NodeId, Option<Hazard>> {
    let mut hazards = SecondaryMap::new();
    let candidates = Vec::from_iter(order.nodes.iter().copied().filter(|&id| is_candidate(graph, &graph.nodes[id])));
    if candidates.is_empty() {
        return hazards;
    }
    let links = Links::new(graph, order);
    let varying = links.downstream(graph.regions[Graph::TOP].params.clone(), |_| true);
    let flow = Dataflow { graph, order, links, varying };
    let (raw, sensitive) = (inputs::raw(&flow), jumps::sensitive(&flow));
    for id in candidates {
        let node = &graph.nodes[id];
        hazards[id] = if weights::are_whole(graph, node.operands[1]) {
            Some(Hazard::WholeWeights)
        } else if raw.contains(node.operands[0]) {
            Some(Hazard::RawInput)
        } else {
            sensitive.contains(node.results[0]).then_some(Hazard::FeedsJump)
        };
    }
    hazards
}

/// Holds for at least the convolutions that can be transformed.
fn is_candidate(graph: &Graph, node: &Node) -> bool {
    let Op::Conv(conv) = &node.op else { return false };
    let weights = graph.ty(node.operands[1]);
    conv.groups == 1 && weights.dtype == DType::F32 && weights.shape[2..].iter().any(|taps| !taps.is(1))
}

struct Dataflow<'a> {
    graph: &'a Graph,
    order: &'a Order,
    links: Links,
    /// The values that depend on the elements of an input.
    varying: EntitySet<Value>,
}

/// The value whose elements `value` shows, behind views and casts between floats.
fn source(graph: &Graph, mut value: Value) -> Value {
    const MOST_SKIPPED: usize = 8;
    for _ in 0..MOST_SKIPPED {
        let Some(node) = graph.producer(value) else { break };
        value = match &node.op {
            Op::View(view) if !matches!(view, View::Pad { .. }) => node.operands[0],
            Op::Map(MapOp::Cast) if graph.ty(node.operands[0]).dtype.is_float() => node.operands[0],
            _ => break,
        };
    }
    value
}

/// The operands of the map behind `value`, if it is of this kind.
fn operands_of(graph: &Graph, value: Value, op: MapOp) -> Option<&[Value]> {
    graph.producer(source(graph, value)).filter(|node| node.op == Op::Map(op)).map(|node| &node.operands[..])
}

/// The one number that a constant repeats.
fn number(graph: &Graph, value: Value) -> Option<f64> {
    graph.splat(source(graph, value)).map(|element| element.to_f64())
}
