//! Cheaper ways to the same numbers. Each rule says what it keeps; NaN and infinities survive all of them.

use vitric_pass::Pass;
use vitric_size::{Shape, Size};

use super::driver::{Rule, Site, rewrite};
use super::lookups::one_hot_product;
use crate::{DType, Graph, Literal, MapOp, Op, TensorType, Value, View};

pub fn simplify_algebra<'a>() -> Pass<'a, Graph> {
    Pass::new("simplify-algebra", |graph, counters| rewrite(graph, counters, rules_for))
}

fn rules_for(op: &Op) -> &'static [Rule] {
    const NEUTRAL: Rule = Rule::new("neutral_operands", "Number of maps with a neutral operand", drop_neutral);
    const ABSORBING: Rule = Rule::new("absorbing_operands", "Number of logical maps that one operand settled", absorb);
    const POWER: Rule = Rule::new("powers_expanded", "Number of powers that became simpler maps", expand_power);
    const DIVISION: Rule = Rule::new("divisions_as_products", "Number of divisions by a power of two", divide_exactly);
    const CASTS: Rule = Rule::new("casts_merged", "Number of casts merged with a lossless one", merge_casts);
    const SELECT: Rule = Rule::new("selects_settled", "Number of selects with only one outcome", settle_select);
    const EARLY: Rule = Rule::new("maps_before_broadcasts", "Number of maps moved ahead of a broadcast", map_early);
    const UNIT: Rule = Rule::new("unit_reductions", "Number of reductions over one element", drop_unit_reduction);
    const LOOKUP: Rule =
        Rule::new("one_hot_products", "Number of products by one-hot rows made gathers", one_hot_product);
    match op {
        Op::MatMul(_) => &[LOOKUP],
        Op::Map(MapOp::Add | MapOp::Sub | MapOp::Mul) => &[NEUTRAL, EARLY],
        Op::Map(MapOp::And | MapOp::Or) => &[NEUTRAL, ABSORBING, EARLY],
        Op::Map(MapOp::Div) => &[NEUTRAL, DIVISION, EARLY],
        Op::Map(MapOp::Pow) => &[NEUTRAL, POWER, EARLY],
        Op::Map(MapOp::Cast | MapOp::Bitcast) => &[CASTS, EARLY],
        Op::Map(MapOp::Select) => &[SELECT, EARLY],
        Op::Map(_) => &[EARLY],
        Op::Reduce { .. } => &[UNIT],
        _ => &[],
    }
}

/// `x * 1`, `x - 0` and the like. Bit-exact: adding +0.0 stays, since it turns -0.0 into +0.0.
fn drop_neutral(site: &Site) -> Option<Value> {
    let (Op::Map(op), &[a, b], dtype) = (site.op, site.operands, site.result.dtype) else { return None };
    let (neutral, commutes) = match op {
        MapOp::Add => (-0.0, true),
        MapOp::Sub => (0.0, false),
        MapOp::Mul => (1.0, true),
        MapOp::Div | MapOp::Pow => (1.0, false),
        MapOp::And => (-1.0, true),
        MapOp::Or => (0.0, true),
        _ => return None,
    };
    let is_neutral = |value| site.graph.splat(value) == Some(Literal::from_f64(dtype, neutral));
    if is_neutral(b) { Some(a) } else { (commutes && is_neutral(a)).then_some(b) }
}

/// `x & 0`, and `x | true`.
fn absorb(site: &Site) -> Option<Value> {
    let absorbing = Literal::from_i64(site.result.dtype, if *site.op == Op::Map(MapOp::And) { 0 } else { -1 });
    site.operands.iter().copied().find(|&operand| site.graph.splat(operand) == Some(absorbing))
}

/// Correctly rounded, except for the cube, which rounds twice. Zeros keep the signs that `pow` gives them.
fn expand_power(site: &Site) -> Option<Value> {
    let (x, exponent) = (site.operands[0], site.graph.splat(site.operands[1])?.to_f64());
    let square = || site.map(MapOp::Mul, &[x, x]);
    Some(match exponent {
        2.0 => square(),
        3.0 => site.map(MapOp::Mul, &[square(), x]),
        -1.0 if site.result.dtype.is_float() => site.map(MapOp::Div, &[site.splat(1.0), x]),
        // Unlike the square root, this power is +0.0 at -0.0, and infinite at -inf.
        0.5 => {
            let root = site.map(MapOp::Abs, &[site.map(MapOp::Sqrt, &[x])]);
            let is_lowest = site.map(MapOp::Equal, &[x, site.splat(f64::NEG_INFINITY)]);
            site.map(MapOp::Select, &[is_lowest, site.splat(f64::INFINITY), root])
        }
        _ => return None,
    })
}

/// Multiplies by the reciprocal of a power of two, where the type holds that exactly. Bit-exact. Integers are left
/// alone, since they round toward zero.
fn divide_exactly(site: &Site) -> Option<Value> {
    let dtype = site.result.dtype;
    let divisor = site.graph.splat(site.operands[1]).filter(|_| matches!(dtype, DType::F32 | DType::F64))?.to_f64();
    let is_power = divisor.to_bits() << 12 == 0;
    // A denormal factor would read as 0 where the user flushes denormals.
    let least = f64::from(f32::MIN_POSITIVE);
    let is_normal = (least..=least.recip()).contains(&divisor.abs());
    (is_power && is_normal).then(|| site.map(MapOp::Mul, &[site.operands[0], site.splat(divisor.recip())]))
}

/// Skips a first cast that loses nothing. Bit-exact, but for the payload of a NaN.
fn merge_casts(site: &Site) -> Option<Value> {
    let Op::Map(op) = *site.op else { return None };
    let x = site.open_map(site.operands[0], op)?[0];
    let (from, via, to) = (site.graph.ty(x).dtype, site.graph.ty(site.operands[0]).dtype, site.result.dtype);
    // An integer wraps where a float of the same value would be out of range.
    let wraps_alike = from.is_float() || !via.is_float() || !to.is_integer() || holds(to, from);
    let keeps = op == MapOp::Bitcast || (holds(via, from) && wraps_alike);
    keeps.then(|| if from == to { x } else { site.add(Op::Map(op), &[x], site.result.clone()) })
}

/// Whether every value of `narrow` is one of `wide`.
fn holds(wide: DType, narrow: DType) -> bool {
    match narrow {
        DType::Bool => true,
        _ if wide.bytes() <= narrow.bytes() => wide == narrow,
        _ if wide.is_float() => true,
        _ => narrow.is_integer() && (wide.is_signed() || !narrow.is_signed()),
    }
}

/// Bit-exact.
fn settle_select(site: &Site) -> Option<Value> {
    let &[condition, then, otherwise] = site.operands else { return None };
    if then == otherwise {
        return Some(then);
    }
    Some(if site.graph.splat(condition)?.bits != 0 { then } else { otherwise })
}

/// Computes once what every operand repeats. Bit-exact.
fn map_early(site: &Site) -> Option<Value> {
    if site.operands.iter().any(|&operand| site.unbroadcast(operand) == operand) {
        return None;
    }
    let is_repeated =
        |axis| site.operands.iter().all(|&it| Size::is(&site.graph.ty(site.unbroadcast(it)).shape[axis], 1));
    let large = &site.result.shape;
    let small: Shape =
        (0..large.len()).map(|axis| if is_repeated(axis) { Size::ONE } else { large[axis].clone() }).collect();
    // Over no elements at all, a division by 0 does not fail.
    let may_newly_fail = site.op.may_fail(site.result.dtype) && !large.iter().all(|size| size.at_least(1));
    if small == *large || may_newly_fail {
        return None;
    }
    let shrink = |&operand: &Value| site.view(View::Broadcast, site.unbroadcast(operand), &small);
    let operands: Vec<Value> = site.operands.iter().map(shrink).collect();
    let once = site.add(site.op.clone(), &operands, TensorType::new(site.result.dtype, small));
    Some(site.view(View::Broadcast, once, large))
}

/// The sum of one -0.0 is then -0.0, as reordering the sum allows.
fn drop_unit_reduction(site: &Site) -> Option<Value> {
    let (Op::Reduce { axes, .. }, x) = (site.op, site.operands[0]) else { return None };
    axes.iter().all(|&axis| site.graph.ty(x).shape[axis].is(1)).then(|| site.view(View::Reshape, x, &site.result.shape))
}
