//! Products of widened 8-bit integers as products of the bytes themselves, for processors that take four at a time.
//!
//! The zero points leave the sum: `Σ (a - x)(b - y) = Σ ab - x Σ b - y Σ (a - x)`. Bit-exact, as every sum wraps alike.

use vitric_pass::Pass;
use vitric_size::{Shape, Size, volume};

use super::driver::{Rule, Site, rewrite};
use super::pairs::has_small_pairs;
use super::quantized::{Parts, over_result, summed_axes, through_views};
use crate::{Combine, Conv, DType, Graph, Leeway, Literal, MapOp, Op, Tensor, TensorType, Value, View};

/// The bytes in a lane.
const QUAD: i64 = 4;

/// What a processor multiplies quickly. The right side is `I8` in each case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ByteProducts {
    Signed,
    Unsigned,
    /// Unsigned too, but only where the weights allow [`Leeway::Pairs`], or where there is one row: that waits for
    /// memory, so half the bytes repay the further instructions that keep its sums exact.
    InPairs,
}

pub fn use_byte_products<'a>(products: ByteProducts) -> Pass<'a, Graph> {
    const fn rule(apply: fn(&Site) -> Option<Value>) -> Rule {
        Rule::new("byte_products", "Number of integer products done on bytes", apply)
    }
    const fn for_products(op: &Op, rules: &'static [Rule]) -> &'static [Rule] {
        if matches!(op, Op::MatMul(_) | Op::Conv(_)) { rules } else { &[] }
    }
    const SIGNED: &[Rule] = &[rule(|site| byte_product(site, ByteProducts::Signed))];
    const UNSIGNED: &[Rule] = &[rule(|site| byte_product(site, ByteProducts::Unsigned))];
    const IN_PAIRS: &[Rule] = &[rule(|site| byte_product(site, ByteProducts::InPairs))];
    let rules_for: fn(&Op) -> &'static [Rule] = match products {
        ByteProducts::Signed => |op| for_products(op, SIGNED),
        ByteProducts::Unsigned => |op| for_products(op, UNSIGNED),
        ByteProducts::InPairs => |op| for_products(op, IN_PAIRS),
    };
    Pass::new("use-byte-products", move |graph: &mut Graph, counters| {
        graph.values.values().any(|(ty, _)| ty.dtype == DType::I16) && rewrite(graph, counters, rules_for)
    })
}

fn byte_product(site: &Site, products: ByteProducts) -> Option<Value> {
    let (&[left, right], [across, down]) = (site.operands, summed_axes(site)) else { return None };
    let right_type = site.graph.ty(right);
    (right_type.dtype == DType::I16).then_some(())?;
    let (depth, groups) = (&right_type.shape[down.start], if let Op::Conv(it) = site.op { it.groups } else { 1 });
    // A depthwise layer sums along its window, lane by lane, and so has no cells to fill.
    let is_depthwise = groups > 1 && depth.is(1);
    let missing = if is_depthwise { 0 } else { (-depth).remainder(QUAD).known()? };
    (missing == 0 || groups == 1).then_some(())?;

    // Weights that a batch shares are summed once.
    let shared = Some(site.unbroadcast(right))
        .filter(|&it| site.graph.ty(it).shape[down.clone()] == right_type.shape[down.clone()]);
    let (weights, mut op) = (shared.unwrap_or(right), site.op.clone());
    if let (Op::MatMul(leeway) | Op::Conv(Conv { leeway, .. }), ByteProducts::InPairs) = (&mut op, products) {
        let is_small = !is_depthwise && has_small_pairs(site.graph, weights, down.start);
        let is_one_row = matches!(site.op, Op::MatMul(_)) && site.result.shape.iter().rev().skip(1).all(|it| it.is(1));
        (is_small || is_depthwise || is_one_row).then_some(())?;
        *leeway = if is_small { Leeway::Pairs } else { Leeway::None };
    }
    let left_dtype = if products == ByteProducts::Signed { DType::I8 } else { DType::U8 };
    let ((a, a_is_centred), (b, b_is_centred)) = (bytes(site, left, left_dtype)?, bytes(site, weights, DType::I8)?);
    let (a_zero, b_zero) = (over_result(site, 0, a.parameter)?, over_result(site, 1, b.parameter)?);
    (b_is_centred || !is_depthwise).then_some(())?;

    let mut all_weights = right_type.shape.clone();
    all_weights[down.start] = depth + missing;
    let operands = [
        filled(site, a.integers, across.start, missing),
        site.view(View::Broadcast, filled(site, b.integers, down.start, missing), &all_weights),
    ];
    let mut sums = site.add(op, &operands, site.result.clone());
    let mut take_away = |zero, totals| sums = site.map(MapOp::Sub, &[sums, site.map(MapOp::Mul, &[zero, totals])]);
    if !a_is_centred {
        take_away(a_zero, over_result(site, 1, total(site, site.cast(b.integers, DType::I32), down.clone()))?);
    }
    if !b_is_centred {
        let totals = match site.op {
            Op::Conv(conv) => window_totals(site, conv, a.integers, &right_type.shape),
            _ => over_result(site, 0, total(site, site.cast(a.integers, DType::I32), across))?,
        };
        let terms = site.add(Op::Size(volume(&right_type.shape[down])), &[], TensorType::new(DType::I64, []));
        let terms = site.view(View::Reshape, site.cast(terms, DType::I32), &vec![Size::ONE; site.result.shape.len()]);
        let terms = site.view(View::Broadcast, terms, &site.result.shape);
        take_away(b_zero, site.map(MapOp::Sub, &[totals, site.map(MapOp::Mul, &[a_zero, terms])]));
    }
    Some(sums)
}

/// With zeros at the end of an axis.
fn filled(site: &Site, x: Value, axis: usize, zeros: i64) -> Value {
    if zeros == 0 {
        return x;
    }
    let mut ty = site.ty(x);
    ty.shape[axis] = &ty.shape[axis] + zeros;
    let zero = site.constant(Tensor::scalar(Literal::from_i64(ty.dtype, 0)));
    site.add(Op::View(View::Pad { before: vec![Size::ZERO; ty.shape.len()] }), &[x, zero], ty)
}

/// The sum of the image under each window, for each filter. It is a convolution with one filter of ones for each group.
fn window_totals(site: &Site, conv: &Conv, image: Value, filters: &[Size]) -> Value {
    let ones = site.full(DType::I8, &[&[conv.groups.into()], &filters[1..]].concat(), 1.0);
    let shape = |channels: &[Size]| [&site.result.shape[..1], channels, &site.result.shape[2..]].concat();
    let (groups, each) = (Size::from(conv.groups), filters[0].floor_div(conv.groups));
    let totals =
        site.add(site.op.clone(), &[image, ones], TensorType::new(DType::I32, shape(std::slice::from_ref(&groups))));
    let apart = site.view(View::Reshape, totals, &shape(&[groups.clone(), Size::ONE]));
    site.view(View::Reshape, site.view(View::Broadcast, apart, &shape(&[groups, each])), &site.result.shape)
}

/// An `I16` tensor as bytes of the `wanted` type less an `I32` zero point, and whether that is known to be 0.
fn bytes(site: &Site, value: Value, wanted: DType) -> Option<(Parts, bool)> {
    let least = |dtype| if dtype == DType::I8 { -128 } else { 0 };
    // Not opened: products that share their left side would each take the names of all.
    let operands_of = |value, op| site.graph.producer(value).filter(|it| it.op == Op::Map(op)).map(|it| &it.operands);
    let split = |value| {
        let (widened, zero) = match operands_of(value, MapOp::Sub) {
            Some(operands) => (operands[0], Some(site.unbroadcast(operands[1]))),
            None => (value, None),
        };
        let raw = operands_of(widened, MapOp::Cast)?[0];
        let TensorType { dtype: dtype @ (DType::I8 | DType::U8), shape } = site.graph.ty(raw) else { return None };
        let known = zero.map_or(Some((0, 0)), |zero| site.graph.constant_range(zero));
        let (low, high) = known.or_else(|| site.graph.byte_range(zero?))?;
        // It fills the border, so it must be a byte too.
        (low >= least(*dtype) && high < least(*dtype) + 256).then_some(())?;

        let shift = least(wanted) - least(*dtype);
        let integers = if shift == 0 { raw } else { site.cast(shifted(site, raw, shift), wanted) };
        let parameter = match zero {
            Some(zero) => shifted(site, zero, shift),
            None => site.full(DType::I32, &vec![Size::ONE; shape.len()], shift as f64),
        };
        Some((Parts { integers, parameter }, known == Some((-shift, -shift))))
    };
    through_views(site, value, split, |parts| site.cast(site.view(View::Reshape, parts.parameter, &[]), wanted))
}

fn shifted(site: &Site, x: Value, by: i64) -> Value {
    site.map(MapOp::Add, &[site.cast(x, DType::I32), site.full(DType::I32, &site.ty(x).shape, by as f64)])
}

/// The axes stay, with size 1.
fn total(site: &Site, x: Value, axes: std::ops::Range<usize>) -> Value {
    let mut shape = site.ty(x).shape;
    let dropped: Shape = [&shape[..axes.start], &shape[axes.end..]].concat();
    shape[axes.clone()].fill(Size::ONE);
    let sum = Op::Reduce { combine: Combine::Add, axes: axes.collect() };
    site.view(View::Reshape, site.add(sum, &[x], TensorType::new(DType::I32, dropped)), &shape)
}
