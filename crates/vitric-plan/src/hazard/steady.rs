//! Values that keep well away from 0, so that to divide by them enlarges no error by much.

use vitric_graph::{Combine, Graph, MapOp, Op, Value};

use super::{number, operands_of, source};

/// Just under 1e-6, the least that norms commonly add to a variance. Less than that only keeps 0 / 0 away.
const LEAST_EPSILON: f64 = 9e-7;
/// How many nodes a bound looks back through.
const REACH: usize = 6;

/// Whether it is at least 1, or is what a norm or a softmax divides by.
pub fn is_steady(graph: &Graph, value: Value) -> bool {
    let sums_exponentials = graph.producer(source(graph, value)).is_some_and(|node| {
        matches!(node.op, Op::Reduce { combine: Combine::Add, .. })
            && [MapOp::Exp, MapOp::Decay].into_iter().any(|op| operands_of(graph, node.operands[0], op).is_some())
    });
    sums_exponentials || is_deviation(graph, value) || least(graph, value) >= 1.0
}

/// Whether it is the root of squares and an epsilon, as in a norm.
pub fn is_deviation(graph: &Graph, value: Value) -> bool {
    operands_of(graph, value, MapOp::Sqrt).is_some_and(|variance| least(graph, variance[0]) >= LEAST_EPSILON)
}

/// A number that no element is below.
pub fn least(graph: &Graph, value: Value) -> f64 {
    least_within(graph, value, REACH)
}

fn least_within(graph: &Graph, value: Value, reach: usize) -> f64 {
    if let Some(number) = number(graph, value) {
        return number;
    }
    let Some(node) = graph.producer(source(graph, value)).filter(|_| reach > 0) else { return f64::NEG_INFINITY };
    let of = |operand: usize| least_within(graph, node.operands[operand], reach - 1);
    match &node.op {
        Op::Size(size) if size.at_least(0) => 0.0,
        Op::Map(MapOp::Abs | MapOp::Exp | MapOp::Decay | MapOp::Sigmoid | MapOp::Sqrt) => 0.0,
        Op::Map(MapOp::Mul) if node.operands[0] == node.operands[1] => 0.0,
        Op::Map(MapOp::Mul | MapOp::Div) if of(0) >= 0.0 && of(1) >= 0.0 => 0.0,
        Op::Map(MapOp::Cast) | Op::Reduce { combine: Combine::Add, .. } if of(0) >= 0.0 => 0.0,
        Op::Map(MapOp::Add) => of(0) + of(1),
        Op::Map(MapOp::Max) => of(0).max(of(1)),
        _ => f64::NEG_INFINITY,
    }
}
