//! The values in which the least error can change a later result by much.

use cranelift_entity::EntitySet;
use vitric_graph::{Graph, Link, MapOp, Node, Op, Value};

use super::{Dataflow, number, operands_of, source, steady};

/// What a jump reads, and all before it as far as the nearest trained layers, whose results are included. A product
/// with no bias after it is no such layer: it hands exact zeros on.
pub fn sensitive(flow: &Dataflow<'_>) -> EntitySet<Value> {
    let graph = flow.graph;
    let nodes = || flow.order.nodes.iter().map(|&id| &graph.nodes[id]);
    let mut read = EntitySet::new();
    read.extend(graph.regions.values().flat_map(|region| region.results.iter().copied()));
    read.extend(nodes().flat_map(|node| &node.operands[usize::from(is_continuous_select(graph, node))..]).copied());

    let jumps = nodes().filter(|node| is_jump(flow, node, &read)).flat_map(|node| node.operands.clone()).collect();
    let unbiased = flow.links.upstream(jumps, |link| !adds_bias(flow, &graph.nodes[link.node]));
    let is_product = |link: Link| matches!(graph.nodes[link.node].op, Op::MatMul(_) | Op::Conv(_));
    flow.links.upstream(unbiased.iter().collect(), |link| !is_product(link))
}

/// A comparison counts only if it is `read` by more than continuous selects.
fn is_jump(flow: &Dataflow<'_>, node: &Node, read: &EntitySet<Value>) -> bool {
    use MapOp::*;
    let graph = flow.graph;
    let Op::Map(op) = node.op else { return matches!(node.op, Op::Sort { .. } | Op::Suppress | Op::Walk(_)) };
    let (first, last) = (node.operands[0], node.operands[node.operands.len() - 1]);
    let may_vanish = |divisor: Value| flow.varying.contains(divisor) && !steady::is_steady(graph, divisor);
    let may_be_huge = |&factor: &Value| operands_of(graph, factor, Div).is_some_and(|it| may_vanish(it[1]));
    let is_polynomial = || number(graph, last).is_some_and(|power| power >= 0.0 && power.fract() == 0.0);
    graph.ty(last).dtype.is_float()
        && match op {
            Equal | Less | LessEqual => read.contains(node.results[0]),
            Cast => !graph.ty(node.results[0]).dtype.is_float(),
            Floor | Ceil | Round | Rem | Bitcast => true,
            // These have poles, or give NaN just past a value at which they are finite.
            Div => may_vanish(last),
            Mul => node.operands.iter().any(may_be_huge),
            Log => may_vanish(first),
            Pow => may_vanish(first) && !is_polynomial(),
            Sqrt => !steady::is_deviation(graph, node.results[0]),
            Log1p => steady::least(graph, first) < 0.0,
            Tan | Asin | Acos | Acosh | Atanh => true,
            Narrow | Select | Neg | Abs | Add | Sub | Min | Max | Not | And | Or | Xor | ShiftLeft | ShiftRight
            | Exp | Decay | Expm1 | Sigmoid | Tanh | Erf | Sin | Cos | Atan | Sinh | Cosh | Asinh => false,
        }
}

/// Whether both choices are equal where the condition turns, as in a leaky ReLU or a maximum.
fn is_continuous_select(graph: &Graph, node: &Node) -> bool {
    let (Op::Map(MapOp::Select), &[condition, then, otherwise]) = (&node.op, &node.operands[..]) else { return false };
    let Some(Node { op: Op::Map(MapOp::Less | MapOp::LessEqual), operands, .. }) = graph.producer(condition) else {
        return false;
    };
    let meet = |x: Value, bound: Value| {
        let both_vanish = || [then, otherwise].iter().all(|&choice| vanishes_with(graph, choice, x, 4));
        (then, otherwise) == (x, bound) || (number(graph, bound) == Some(0.0) && both_vanish())
    };
    meet(operands[0], operands[1]) || meet(operands[1], operands[0])
}

/// Whether `value` is 0 wherever `x` is, looking back through `reach` maps.
fn vanishes_with(graph: &Graph, value: Value, x: Value, reach: usize) -> bool {
    if value == x || number(graph, value) == Some(0.0) {
        return true;
    }
    let Some(node) = graph.producer(value).filter(|_| reach > 0) else { return false };
    let vanishes = |operand: usize| vanishes_with(graph, node.operands[operand], x, reach - 1);
    match node.op {
        Op::Map(MapOp::Mul) => vanishes(0) || vanishes(1),
        Op::Map(MapOp::Div | MapOp::Neg | MapOp::Expm1 | MapOp::Tanh) => vanishes(0),
        _ => false,
    }
}

/// A single number, such as a threshold or an epsilon, is no bias; nor are zeros.
fn adds_bias(flow: &Dataflow<'_>, node: &Node) -> bool {
    let is_bias = |&term: &Value| {
        let own = source(flow.graph, term);
        let is_zero = flow.graph.constant(own).is_some_and(|bias| bias.elements().all(|it| it.to_f64() == 0.0));
        !flow.varying.contains(own) && flow.graph.ty(own).known_volume().is_some_and(|count| count > 1) && !is_zero
    };
    node.op == Op::Map(MapOp::Add) && node.operands.iter().any(is_bias)
}
