//! How far an input's own numbers reach. Scaling and shifting them by constants normalises nothing: -3.4e38 stays huge.

use cranelift_entity::EntitySet;
use vitric_graph::{Graph, Link, MapOp, Op, Value, View};

use super::{Dataflow, operands_of, steady, weights};

/// The inputs, and all that is made from them with no trained layer, norm or bounded function in between.
pub fn raw(flow: &Dataflow<'_>) -> EntitySet<Value> {
    flow.links.downstream(flow.graph.regions[Graph::TOP].params.clone(), |link| keeps_outliers(flow, link))
}

fn keeps_outliers(flow: &Dataflow<'_>, Link { from, node, .. }: Link) -> bool {
    use MapOp::{Atan, Cos, Div, Erf, Mul, Select, Sigmoid, Sin, Tanh};
    let (graph, node) = (flow.graph, &flow.graph.nodes[node]);
    let is_deviation = |value: Value| flow.varying.contains(value) && steady::is_deviation(graph, value);
    let is_inverse_deviation = |&value: &Value| operands_of(graph, value, Div).is_some_and(|it| is_deviation(it[1]));
    let is_trained = |&side: &Value| !flow.varying.contains(side) && !weights::are_whole(graph, side);
    match node.op {
        Op::Map(Tanh | Sigmoid | Erf | Sin | Cos | Atan) => false,
        Op::Map(Div) => !is_deviation(node.operands[1]),
        Op::Map(Mul) => !node.operands.iter().any(is_inverse_deviation),
        Op::Map(Select) => node.operands[1..].contains(&from),
        Op::Map(op) => !op.is_comparison(),
        Op::MatMul(_) | Op::Conv(_) => !node.operands.iter().any(is_trained),
        Op::Gather => from == node.operands[0],
        Op::Scatter(_) => node.operands[..2].contains(&from),
        // One number that is the same in every pixel makes none of them stand out.
        Op::View(View::Broadcast) => graph.ty(from).known_volume() != Some(1),
        _ => true,
    }
}
