//! Weights that someone wrote down, such as a box filter's, as against trained ones.

use std::cell::Cell;

use vitric_graph::{Graph, MapOp, Op, Tensor, Value, View};

/// How many nodes behind the weights are looked at. What lies beyond is taken to be whole, which costs only speed.
const MOST_NODES: usize = 64;
/// Trained weights give themselves away within a few, so the rest of a large tensor is not read.
const MOST_READ: usize = 4096;
/// The largest multiple of a factor that is looked for. Any 16-bit floats are multiples of a small enough one.
const LARGEST_MULTIPLE: f64 = 256.0;
/// A few roundings of float32.
const TOLERANCE: f64 = 4.0 * f32::EPSILON as f64;
/// In a shorter filter, a common factor may be chance.
const SHORTEST_FILTER: usize = 16;

/// Whether they are whole numbers, or whole numbers times one factor for each filter.
pub fn are_whole(graph: &Graph, weights: Value) -> bool {
    are_whole_within(graph, weights, &Cell::new(MOST_NODES))
}

fn are_whole_within(graph: &Graph, value: Value, nodes_left: &Cell<usize>) -> bool {
    if !graph.ty(value).dtype.is_float() || nodes_left.get() == 0 {
        return true;
    }
    nodes_left.set(nodes_left.get() - 1);
    let Some(node) = graph.producer(value) else { return false };
    let is_whole = |&operand: &Value| are_whole_within(graph, operand, nodes_left);
    let is_factor = |&operand: &Value| graph.producer(operand).is_some_and(|it| it.op == Op::View(View::Broadcast));
    match (&node.op, &node.operands[..]) {
        (Op::Constant(tensor), _) => has_whole_filters(tensor),
        (Op::Map(MapOp::Floor | MapOp::Ceil | MapOp::Round), _) => true,
        (Op::Map(MapOp::Mul | MapOp::Div), [whole, factor]) if is_factor(factor) && is_whole(whole) => true,
        (Op::Map(MapOp::Mul), [factor, whole]) if is_factor(factor) => is_whole(whole),
        (Op::Map(MapOp::Cast | MapOp::Neg | MapOp::Abs | MapOp::Add | MapOp::Sub | MapOp::Mul), operands)
        | (Op::Map(MapOp::Min | MapOp::Max | MapOp::Select), operands)
        | (Op::View(_) | Op::Gather | Op::Scatter(_) | Op::Concat { .. } | Op::MatMul(_), operands) => {
            operands.iter().all(is_whole)
        }
        _ => false,
    }
}

fn has_whole_filters(tensor: &Tensor) -> bool {
    let length: usize = tensor.shape.iter().skip(1).product();
    let length = if length < SHORTEST_FILTER { usize::MAX } else { length };
    let numbers = tensor.elements().map(|element| element.to_f64().abs()).enumerate();
    let (mut filter, mut multiples) = (0, Multiples::default());
    numbers.filter(|&(_, number)| number != 0.0).take(MOST_READ).all(|(position, number)| {
        if position / length != filter {
            (filter, multiples) = (position / length, Multiples::default());
        }
        multiples.admit(number)
    })
}

/// Positive numbers that have a common factor.
#[derive(Default)]
struct Multiples {
    /// The greatest such factor.
    factor: Option<f64>,
    largest: f64,
    has_fractions: bool,
}

impl Multiples {
    /// Whether, with this one, they are still all whole numbers or all small multiples of one number.
    fn admit(&mut self, number: f64) -> bool {
        let known = if self.largest == 0.0 { Some(number) } else { self.factor };
        self.largest = self.largest.max(number);
        self.has_fractions |= number.fract() != 0.0;
        let divides = |factor: &f64| (number - (number / factor).round() * factor).abs() <= TOLERANCE * number;
        self.factor = known.and_then(|known| {
            let parts = (1..=LARGEST_MULTIPLE as u32).map(|count| known / f64::from(count));
            parts.take_while(|part| self.largest / part < LARGEST_MULTIPLE + 0.5).find(divides)
        });
        self.factor.is_some() || !self.has_fractions
    }
}
