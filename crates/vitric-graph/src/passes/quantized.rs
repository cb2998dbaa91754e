//! Products of dequantised 8-bit operands as integer products, scaled afterwards.
//!
//! The sums become exact, and the result is rounded three times in all. A scale that is not finite still gives no
//! finite result, though an infinity may stand where the float sum had NaN.

use std::ops::Range;

use vitric_pass::Pass;
use vitric_size::{Size, volume};

use super::driver::{Rule, Site, rewrite};
use super::views::with_unit_axes_of;
use crate::{DType, Graph, Literal, MapOp, Node, Op, Tensor, TensorType, Value, View};

/// How many views may lie between an operand and its dequantisation.
const MOST_VIEWS: usize = 4;

pub fn use_integer_products<'a>() -> Pass<'a, Graph> {
    const RULES: &[Rule] =
        &[Rule::new("integer_products", "Number of float products done in integers", integer_product)];
    Pass::new("use-integer-products", |graph: &mut Graph, counters| {
        let has_bytes = graph.values.values().any(|(ty, _)| matches!(ty.dtype, DType::I8 | DType::U8));
        has_bytes && rewrite(graph, counters, |op| if matches!(op, Op::MatMul(_) | Op::Conv(_)) { RULES } else { &[] })
    })
}

/// A quantised tensor in two parts.
#[derive(Clone, Copy)]
pub(super) struct Parts {
    pub integers: Value,
    /// A scale or a zero point. It has the same rank, and broadcasts.
    pub parameter: Value,
}

/// Finds the parts behind some views, and applies those views to them. `split` gives the parts and a fact about them;
/// `zero` gives the integer that stands for 0 in a border.
pub(super) fn through_views<T>(
    site: &Site,
    mut value: Value,
    split: impl FnOnce(Value) -> Option<(Parts, T)>,
    zero: impl Fn(Parts) -> Value,
) -> Option<(Parts, T)> {
    let mut views = Vec::new();
    while let Node { op: Op::View(view), operands, .. } = site.graph.producer(value)? {
        site.open(value);
        (views.len() < MOST_VIEWS).then(|| views.push((view, operands, value)))?;
        value = operands[0];
    }
    let (mut parts, fact) = split(value)?;
    for (view, operands, result) in views.into_iter().rev() {
        let (from, to) = (&site.graph.ty(operands[0]).shape, &site.graph.ty(result).shape);
        let parameter = view_parameter(site, view, parts.parameter, from, to)?;
        let mut viewed = vec![parts.integers];
        if let Some(&fill) = operands.get(1) {
            site.graph.splat(fill).filter(|fill| fill.to_f64() == 0.0)?;
            viewed.push(zero(parts));
        }
        let ty = TensorType::new(site.ty(parts.integers).dtype, &to[..]);
        parts = Parts { integers: site.add(Op::View(view.clone()), &viewed, ty), parameter };
    }
    Some((parts, fact))
}

/// The axes of each operand that a product sums over.
pub(super) fn summed_axes(site: &Site) -> [Range<usize>; 2] {
    let rank = site.result.shape.len();
    if matches!(site.op, Op::MatMul(_)) { [rank - 1..rank, rank - 2..rank - 1] } else { [1..rank, 1..rank] }
}

/// Lines up with the product's result a value that has the rank of one side, if it is even along the summed axes.
pub(super) fn over_result(site: &Site, side: usize, value: Value) -> Option<Value> {
    let mut shape = site.ty(value).shape;
    shape[summed_axes(site)[side].clone()].iter().all(|size| size.is(1)).then_some(())?;
    if side == 1 && !matches!(site.op, Op::MatMul(_)) {
        shape.swap(0, 1);
    }
    Some(site.view(View::Broadcast, site.view(View::Reshape, value, &shape), &site.result.shape))
}

/// Requires scales that do not change along the summed axes, and sums that cannot overflow.
fn integer_product(site: &Site) -> Option<Value> {
    if site.result.dtype != DType::F32 {
        return None;
    }
    let ((a, a_most), (b, b_most)) = (scaled(site, site.operands[0])?, scaled(site, site.operands[1])?);
    let scales = [over_result(site, 0, a.parameter)?, over_result(site, 1, b.parameter)?];
    let [_, summed] = summed_axes(site);
    if !(volume(&site.ty(b.integers).shape[summed]) * a_most * b_most).at_most(i64::from(i32::MAX)) {
        return None;
    }
    let sums =
        site.add(site.op.clone(), &[a.integers, b.integers], TensorType::new(DType::I32, &site.result.shape[..]));
    Some(site.map(MapOp::Mul, &[site.cast(sums, DType::F32), site.map(MapOp::Mul, &scales)]))
}

/// A float tensor as `I16` times a scale, and how far those integers may be from 0.
fn scaled(site: &Site, value: Value) -> Option<(Parts, i64)> {
    let split = |value| {
        let &[whole, scale] = site.open_map(value, MapOp::Mul)? else { return None };
        let integers = site.open_map(whole, MapOp::Cast)?[0];
        let (low, high) = site.graph.byte_range(integers)?;
        Some((Parts { integers: site.cast(integers, DType::I16), parameter: site.unbroadcast(scale) }, high.max(-low)))
    };
    through_views(site, value, split, |_| site.constant(Tensor::scalar(Literal::from_i64(DType::I16, 0))))
}

fn view_parameter(site: &Site, view: &View, parameter: Value, from: &[Size], to: &[Size]) -> Option<Value> {
    let shape = site.ty(parameter).shape;
    if shape.iter().all(|size| size.is(1)) {
        return Some(site.view(View::Reshape, parameter, &vec![Size::ONE; to.len()]));
    }
    match view {
        View::Broadcast => Some(parameter),
        View::Transpose(order) => Some(site.transpose(parameter, order)),
        View::Reshape => Some(site.view(View::Reshape, parameter, &with_unit_axes_of(&shape, from, to)?)),
        View::Slice { .. } | View::Pad { .. } | View::Windows { .. } => None,
    }
}
