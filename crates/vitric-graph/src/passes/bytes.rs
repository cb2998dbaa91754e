//! Products of widened 8-bit integers as products of the bytes themselves, for processors that take four at a time.
//!
//! The zero points leave the sum: `Σ (a - x)(b - y) = Σ ab - x Σ b - y Σ (a - x)`. Bit-exact, as every sum wraps alike.

use vitric_pass::Pass;
use vitric_size::{Shape, Size};

use super::driver::{Rule, Site, rewrite};
use super::quantized::{Parts, over_result, summed_axes, through_views};
use crate::{Combine, DType, Graph, Literal, MapOp, Op, Tensor, TensorType, Value, View};

/// The bytes in a lane.
const QUAD: i64 = 4;

/// The right side becomes `I8`, and the left side `I8` or `U8`.
pub fn use_byte_products<'a>(signed_left: bool) -> Pass<'a, Graph> {
    const fn rule(apply: fn(&Site) -> Option<Value>) -> Rule {
        Rule::new("byte_products", "Number of integer products done on bytes", apply)
    }
    const SIGNED: &[Rule] = &[rule(|site| byte_product(site, DType::I8))];
    const UNSIGNED: &[Rule] = &[rule(|site| byte_product(site, DType::U8))];
    let rules_for: fn(&Op) -> &'static [Rule] = match signed_left {
        true => |op| if matches!(op, Op::MatMul(_) | Op::Conv(_)) { SIGNED } else { &[] },
        false => |op| if matches!(op, Op::MatMul(_) | Op::Conv(_)) { UNSIGNED } else { &[] },
    };
    Pass::new("use-byte-products", move |graph: &mut Graph, counters| {
        graph.values.values().any(|(ty, _)| ty.dtype == DType::I16) && rewrite(graph, counters, rules_for)
    })
}

/// Requires a depth of whole lanes. A convolution's weights must be centred, or each window would need a sum of its own.
fn byte_product(site: &Site, left_dtype: DType) -> Option<Value> {
    let (&[left, right], [across, down]) = (site.operands, summed_axes(site)) else { return None };
    let right_type = site.graph.ty(right);
    if right_type.dtype != DType::I16 || !right_type.shape[down.start].remainder(QUAD).is(0) {
        return None;
    }
    // Weights that a batch shares are summed once.
    let shared = Some(site.unbroadcast(right))
        .filter(|&it| site.graph.ty(it).shape[down.clone()] == right_type.shape[down.clone()]);
    let ((a, a_is_centred), (b, b_is_centred)) =
        (bytes(site, left, left_dtype)?, bytes(site, shared.unwrap_or(right), DType::I8)?);
    let (a_zero, b_zero) = (over_result(site, 0, a.parameter)?, over_result(site, 1, b.parameter)?);
    let operands = [a.integers, site.view(View::Broadcast, b.integers, &right_type.shape)];
    let mut sums = site.add(site.op.clone(), &operands, site.result.clone());
    let mut take_away = |zero, totals| sums = site.map(MapOp::Sub, &[sums, site.map(MapOp::Mul, &[zero, totals])]);
    if !a_is_centred {
        take_away(a_zero, over_result(site, 1, total(site, site.cast(b.integers, DType::I32), down))?);
    }
    if !b_is_centred {
        matches!(site.op, Op::MatMul(_)).then_some(())?;
        let zero = site.view(View::Broadcast, a.parameter, &site.graph.ty(left).shape);
        let centred = site.map(MapOp::Sub, &[site.cast(a.integers, DType::I32), zero]);
        take_away(b_zero, over_result(site, 0, total(site, centred, across))?);
    }
    Some(sums)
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
            None => number(site, shift, &vec![Size::ONE; shape.len()]),
        };
        Some((Parts { integers, parameter }, known == Some((-shift, -shift))))
    };
    through_views(site, value, split, |parts| site.cast(site.view(View::Reshape, parts.parameter, &[]), wanted))
}

fn shifted(site: &Site, x: Value, by: i64) -> Value {
    site.map(MapOp::Add, &[site.cast(x, DType::I32), number(site, by, &site.ty(x).shape)])
}

fn number(site: &Site, number: i64, shape: &[Size]) -> Value {
    let one = Tensor::from_literals(DType::I32, vec![1; shape.len()], [Literal::from_i64(DType::I32, number)]);
    site.view(View::Broadcast, site.constant(one), shape)
}

/// The axes stay, with size 1.
fn total(site: &Site, x: Value, axes: std::ops::Range<usize>) -> Value {
    let mut shape = site.ty(x).shape;
    let dropped: Shape = [&shape[..axes.start], &shape[axes.end..]].concat();
    shape[axes.clone()].fill(Size::ONE);
    let sum = Op::Reduce { combine: Combine::Add, axes: axes.collect() };
    site.view(View::Reshape, site.add(sum, &[x], TensorType::new(DType::I32, dropped)), &shape)
}
