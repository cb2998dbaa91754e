//! Rounds the weights of matrix products to a few bits, for a user who asks for that.
//!
//! The graph only says what each weight becomes. The plan finds the codes in that formula, as it does a file's own.

use cranelift_entity::EntitySet;
use vitric_pass::{Counter, Counters, Origin, Pass};
use vitric_size::Size;

use super::driver::{Replacements, Site, counter, propose};
use crate::{Combine, DType, Graph, Leeway, MapOp, Op, Order, TensorType, Value, View};

const QUANTIZED: Counter = counter("weights_quantized", "Number of products whose weights are rounded to a few bits");

/// A smaller matrix stays in the nearest caches, so to round it would gain nothing.
const FEWEST_ELEMENTS: i64 = 1 << 14;
const SHORTEST_GROUP: i64 = 16;
/// Scales are rounded to bfloat16. This keeps that from making one too small.
const MARGIN: f64 = 1.0 + 1.0 / 256.0;

/// Whether the product that stands for these nodes is to keep its weights.
pub type Spares = dyn Fn(&Origin) -> bool + Send + Sync;

/// What weights are rounded to: codes from 0, with a scale and a zero point for each group.
#[derive(Clone, Copy)]
pub struct Grid {
    pub largest: i64,
    /// The most neighbours along the depth that share a scale. It is a power of two.
    pub group: i64,
}

pub fn quantize_weights(grid: Grid, spares: &Spares) -> Pass<'_, Graph> {
    Pass::new("quantize-weights", move |graph: &mut Graph, counters| quantize(graph, grid, spares, counters)).required()
}

fn quantize(graph: &mut Graph, grid: Grid, spares: &Spares, counters: &mut Counters) -> bool {
    let (mut weights, mut replacements) = (EntitySet::new(), Replacements::default());
    for id in Order::new(graph).nodes {
        replacements.update(&mut graph.nodes[id].operands);
        let node = &graph.nodes[id];
        let is_view = matches!(node.op, Op::View(_) | Op::Map(MapOp::Cast) | Op::Concat { .. });
        let is_moved = is_view && node.operands.iter().all(|&it| weights.contains(it));
        if (is_moved || matches!(node.op, Op::Constant(_))) && graph.ty(node.results[0]).dtype.is_float() {
            weights.insert(node.results[0]);
        }
        if matches!(node.op, Op::MatMul(Leeway::None | Leeway::Halves)) && weights.contains(node.operands[1]) {
            let proposal = propose(graph, id, |site| with_rounded_weights(site, grid));
            if let Some(proposal) = proposal.filter(|_| !spares(&graph.nodes[id].origin)) {
                proposal.commit(graph, id, &mut replacements);
            }
        }
    }
    let count = replacements.finish(graph);
    counters.add(QUANTIZED, count);
    count > 0
}

fn with_rounded_weights(site: &Site, grid: Grid) -> Option<Value> {
    let (all, weights) = (site.graph.ty(site.operands[1]), site.unbroadcast(site.operands[1]));
    let ty = site.graph.ty(weights);
    let (batch, matrix @ [depth, columns]) = ty.shape.split_last_chunk()?;
    let (length, width) = (depth.known()?, columns.known()?);
    let group = grid.group.min(1 << length.trailing_zeros().min(30));
    let is_large = group >= SHORTEST_GROUP && width > 1 && length.saturating_mul(width) >= FEWEST_ELEMENTS;
    (ty.dtype == DType::F32 && is_large && ty.known_volume().is_some() && all.shape.ends_with(matrix)).then_some(())?;

    let grouped = [batch, &[(length / group).into(), group.into(), columns.clone()]].concat();
    let rounded = rounded(site, site.view(View::Reshape, weights, &grouped), grid);
    let right = site.view(View::Broadcast, site.view(View::Reshape, rounded, &ty.shape), &all.shape);
    Some(site.add(Op::MatMul(Leeway::Bytes), &[site.operands[0], right], site.result.clone()))
}

/// The groups lie along the axis before the last. The codes of each span its elements, and 0.
fn rounded(site: &Site, weights: Value, grid: Grid) -> Value {
    let shape = site.ty(weights).shape;
    let (axis, mut each, mut dropped) = (shape.len() - 2, shape.clone(), shape.clone());
    each[axis] = Size::ONE;
    dropped.remove(axis);
    let with = |op, x: Value, other: f64| {
        let TensorType { dtype, shape } = site.ty(x);
        site.map(op, &[x, site.full(dtype, &shape, other)])
    };
    let spread = |x| site.view(View::Broadcast, site.view(View::Reshape, x, &each), &shape);

    let reduced = |combine| {
        site.add(Op::Reduce { combine, axes: vec![axis] }, &[weights], TensorType::new(DType::F32, &dropped[..]))
    };
    let (low, high) = (with(MapOp::Min, reduced(Combine::Min), 0.0), with(MapOp::Max, reduced(Combine::Max), 0.0));
    let largest = grid.largest as f64;
    let exact = with(MapOp::Mul, site.map(MapOp::Sub, &[high, low]), MARGIN / largest);
    let scales = site.cast(site.cast(exact, DType::BF16), DType::F32);
    let divisors = with(MapOp::Max, scales, f32::MIN_POSITIVE.into());
    let steps = |x, divisors| site.cast(site.map(MapOp::Round, &[site.map(MapOp::Div, &[x, divisors])]), DType::I32);
    let clamped = |x| with(MapOp::Min, with(MapOp::Max, x, 0.0), largest);
    let zeros = spread(clamped(steps(site.map(MapOp::Neg, &[low]), divisors)));
    let codes = clamped(site.map(MapOp::Add, &[steps(weights, spread(divisors)), zeros]));
    site.map(MapOp::Mul, &[site.cast(site.map(MapOp::Sub, &[codes, zeros]), DType::F32), spread(scales)])
}
