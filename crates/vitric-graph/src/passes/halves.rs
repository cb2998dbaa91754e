//! Gives `F32` to each 16-bit float that 16 bits may not hold exactly, so that storing it rounds nothing.
//!
//! Inputs, constants, the results of casts, and whatever only picks among their elements keep their types; so a table
//! of weights is widened only as it is read. Afterwards there is no [`MapOp::Narrow`] and no arithmetic in 16 bits.

use cranelift_entity::EntitySet;
use vitric_pass::{Counter, Counters, Origin, Pass};

use super::driver::{Replacements, counter};
use crate::{Combine, DType, Graph, Link, Links, MapOp, Node, NodeId, Op, Order, RegionId, TensorType, Value, View};

const WIDENED: Counter = counter("halves_widened", "Number of 16-bit float values that are held in 32 bits");

pub fn widen_halves<'a>() -> Pass<'a, Graph> {
    Pass::new("widen-halves", widen).required()
}

fn widen(graph: &mut Graph, counters: &mut Counters) -> bool {
    if !graph.values.values().any(|(ty, _)| ty.dtype.is_half()) {
        return false;
    }
    let order = Order::new(graph);
    let mut widening = Widening { inexact: inexact(graph, &order), graph, replacements: Replacements::default() };
    order.nodes.iter().for_each(|&id| widening.adapt(id));
    for number in 0..widening.graph.regions[Graph::TOP].results.len() {
        let output = widening.graph.regions[Graph::TOP].results[number];
        let origin = widening.graph.producer(output).map(|node| node.origin.clone()).unwrap_or_default();
        widening.graph.regions[Graph::TOP].results[number] = widening.rounded(output, Graph::TOP, &origin);
    }

    let Widening { graph, inexact, replacements } = widening;
    let widened: Vec<Value> = graph.values.keys().filter(|&value| inexact.contains(value)).collect();
    widened.iter().for_each(|&value| graph.values[value].0.dtype = DType::F32);
    replacements.finish(graph);
    counters.add(WIDENED, widened.len());
    !widened.is_empty()
}

/// The 16-bit floats that arithmetic gives, and all that takes elements from them.
fn inexact(graph: &Graph, order: &Order) -> EntitySet<Value> {
    let is_half = |value: Value| graph.ty(value).dtype.is_half();
    let arithmetic = order.nodes.iter().map(|&id| &graph.nodes[id]).filter(|node| makes_new_numbers(&node.op));
    let computed = arithmetic.map(|node| node.results[0]).filter(|&value| is_half(value)).collect();
    let rounds = |id: NodeId| matches!(graph.nodes[id].op, Op::Map(MapOp::Cast | MapOp::Bitcast));
    Links::new(graph, order).downstream(computed, |Link { to, node, .. }| is_half(to) && !rounds(node))
}

fn makes_new_numbers(op: &Op) -> bool {
    use MapOp::{Abs, Bitcast, Cast, Max, Min, Neg, Select};
    match op {
        Op::Map(op) => !matches!(op, Cast | Bitcast | Select | Neg | Abs | Min | Max),
        Op::Reduce { combine, .. } | Op::Scan { combine, .. } | Op::Scatter(Some(combine)) => {
            matches!(combine, Combine::Add | Combine::Mul)
        }
        _ => false,
    }
}

/// Values keep their old types until all casts are in place.
struct Widening<'a> {
    graph: &'a mut Graph,
    inexact: EntitySet<Value>,
    replacements: Replacements,
}

impl Widening<'_> {
    fn adapt(&mut self, id: NodeId) {
        let node = &self.graph.nodes[id];
        if !node.operands.iter().chain(&node.results).any(|&value| self.inexact.contains(value)) {
            return;
        }
        let Node { op, mut operands, results, region, origin } = node.clone();
        let is_single = |value: Value| self.inexact.contains(value) || self.graph.ty(value).dtype == DType::F32;
        match op {
            Op::Map(MapOp::Cast | MapOp::Narrow) if is_single(operands[0]) && is_single(results[0]) => {
                self.replacements.insert(results[0], operands[0]);
            }
            Op::Map(MapOp::Cast | MapOp::Narrow) => self.graph.nodes[id].op = Op::Map(MapOp::Cast),
            Op::Map(MapOp::Bitcast) => operands[0] = self.rounded(operands[0], region, &origin),
            Op::If(_) | Op::Loop(_) => {
                for inner in op.regions() {
                    let mut given = std::mem::take(&mut self.graph.regions[inner].results);
                    self.hand_over(&mut given, &results, inner, &origin);
                    self.graph.regions[inner].results = given;
                }
                // A loop's first states. A branch's condition is no float, and so stays.
                self.hand_over(&mut operands, &results, region, &origin);
            }
            _ => operands.iter_mut().for_each(|operand| *operand = self.widened(*operand, region, &origin)),
        }
        self.graph.nodes[id].operands = operands;
    }

    fn hand_over(&mut self, values: &mut [Value], results: &[Value], region: RegionId, origin: &Origin) {
        for (value, &result) in values.iter_mut().zip(results) {
            if self.inexact.contains(result) {
                *value = self.widened(*value, region, origin);
            }
        }
    }

    /// A 16-bit float that keeps its type as `F32`, and anything else as it is.
    fn widened(&mut self, value: Value, region: RegionId, origin: &Origin) -> Value {
        if self.inexact.contains(value) || !self.graph.ty(value).dtype.is_half() {
            return value;
        }
        let Some(Node { op: Op::View(View::Broadcast), operands, .. }) = self.graph.producer(value) else {
            return self.cast(value, DType::F32, region, origin);
        };
        // Ahead of the broadcast, or each repetition might be stored.
        let (repeated, ty) = (operands[0], TensorType::new(DType::F32, &self.graph.ty(value).shape[..]));
        let once = self.cast(repeated, DType::F32, region, origin);
        let broadcast = self.graph.add_node(region, Op::View(View::Broadcast), &[once], [ty], origin.clone());
        self.graph.nodes[broadcast].results[0]
    }

    /// The value in the type that it had.
    fn rounded(&mut self, value: Value, region: RegionId, origin: &Origin) -> Value {
        if self.inexact.contains(value) { self.cast(value, self.graph.ty(value).dtype, region, origin) } else { value }
    }

    fn cast(&mut self, value: Value, dtype: DType, region: RegionId, origin: &Origin) -> Value {
        let ty = TensorType::new(dtype, &self.graph.ty(value).shape[..]);
        let cast = self.graph.add_node(region, Op::Map(MapOp::Cast), &[value], [ty], origin.clone());
        self.graph.nodes[cast].results[0]
    }
}
