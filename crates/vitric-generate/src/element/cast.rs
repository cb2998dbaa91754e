//! Conversions between element types, and between registers and memory.

use vitric_graph::DType;
use vitric_kernel::{Binary, Compare, Convert, Scalar, Type};

use super::register;
use crate::math::Term;

/// Restores the extension of a narrow integer, whose high bits an operation may have changed.
pub(super) fn wrap(x: Term, dtype: DType) -> Term {
    let bits = 8 * dtype.bytes() as i64;
    match register(dtype) {
        Scalar::I32 if bits < 32 && dtype.is_signed() => (x << (32 - bits)).binary(Binary::ShiftRight, 32 - bits),
        Scalar::I32 if bits < 32 => x & ((1 << bits) - 1),
        _ => x,
    }
}

/// An element in a register, from what a load of its width gives.
pub(super) fn decode(stored: Term, dtype: DType) -> Term {
    match dtype {
        DType::Bool => stored.not_equal(0),
        DType::F16 => stored.convert(Convert::FromHalf, Scalar::F32),
        DType::BF16 => (stored << 16).bitcast(),
        _ => stored,
    }
}

/// What a store of the element's width takes. Narrow floats round to nearest, ties to even.
pub(super) fn encode(x: Term, dtype: DType) -> Term {
    match dtype {
        DType::Bool => one_or_zero(x, Scalar::I32),
        DType::F16 => x.convert(Convert::ToHalf, Scalar::I32),
        DType::BF16 => {
            let (bits, quiet) = (x.bitcast(), 0x40);
            let kept = bits >> 16;
            ((bits + (kept & 1) + 0x7fff) >> 16).unless(x.is_nan(), kept | quiet)
        }
        _ => x,
    }
}

fn one_or_zero(condition: Term, scalar: Scalar) -> Term {
    let ty: Type = condition.ty().with_scalar(scalar);
    let [zero, one] = [0, 1].map(|number: i32| {
        condition.emit(|to| if ty.is_float() { to.float(ty, number.into()) } else { to.integer(ty, number.into()) })
    });
    zero.unless(condition, one)
}

pub(super) fn bitcast(x: Term, from: DType, to: DType) -> Term {
    let is_wide_float = |dtype| matches!(dtype, DType::F32 | DType::F64);
    let bits = if is_wide_float(from) { x.bitcast() } else { encode(x, from) };
    match to {
        DType::F32 | DType::F64 => bits.bitcast(),
        DType::F16 | DType::BF16 => decode(bits, to),
        _ => wrap(bits, to),
    }
}

/// Whether going by way of `F32` could round twice. An integer that `F32` cannot hold is too large for a float16.
pub(super) fn needs_double(from: DType, to: DType) -> bool {
    match from {
        DType::F64 => to.is_half(),
        _ => from.is_integer() && from.bytes() >= 4 && to == DType::BF16,
    }
}

pub(super) fn cast(x: Term, from: DType, to: DType) -> Term {
    let scalar = register(to);
    match (from, to) {
        (DType::Bool, DType::Bool) => x,
        (DType::Bool, _) => one_or_zero(x, scalar),
        (_, DType::Bool) if from.is_float() => x.not_equal(0.0),
        (_, DType::Bool) => x.not_equal(0),
        _ if needs_double(from, to) => decode(encode(single_rounded_to_odd(double_rounded_to_odd(x, from)), to), to),
        _ if to.is_float() => decode(encode(to_float(x, from, scalar), to), to),
        (_, DType::U32 | DType::U64) if from.is_float() => float_to_unsigned(x, scalar),
        (DType::U32, _) if scalar == Scalar::I64 => x.convert(Convert::ZeroExtend, scalar),
        _ if from.is_integer() && from.bytes() < to.bytes() && (to.is_signed() || !from.is_signed()) => x.to(scalar),
        _ => wrap(x.to(scalar), to),
    }
}

fn to_float(x: Term, from: DType, scalar: Scalar) -> Term {
    match from {
        // Both halves convert exactly, so only the sum rounds.
        DType::U32 => (x >> 16).to(scalar).mul_add(65536.0, (x & 0xffff).to(scalar)),
        // The bit that halving loses still has a say in the rounding.
        DType::U64 => x.to(scalar).unless(x.below(0), ((x >> 1) | (x & 1)).to(scalar) * 2.0),
        _ => x.to(scalar),
    }
}

fn float_to_unsigned(x: Term, scalar: Scalar) -> Term {
    let top = 1_u64 << (scalar.bits() - 1);
    let has_top = x.like(top as f64).compare(Compare::LessEqual, x);
    let rest = x.unless(has_top, x - top as f64).to(scalar);
    rest.unless(has_top, rest ^ top as i64)
}

/// Rounding to odd truncates, and sets the last bit if anything was lost. To round that again, to at least two bits
/// fewer, is the same as to round once.
fn double_rounded_to_odd(x: Term, from: DType) -> Term {
    if register(from) != Scalar::I64 {
        return to_float(x, from, Scalar::F64);
    }
    let (lost, magnitude) = (0xfff, if from.is_signed() { x.abs() } else { x });
    let odd = (x | ((x & lost) + lost)) & !lost;
    to_float(odd.unless(magnitude.compare(Compare::LessUnsigned, 1 << 53), x), from, Scalar::F64)
}

fn single_rounded_to_odd(x: Term) -> Term {
    let nearest = x.to(Scalar::F32);
    let (bits, back) = (nearest.bitcast(), nearest.to(Scalar::F64));
    let truncated = bits.unless(back.abs().above(x.abs()), bits - 1);
    bits.unless(back.not_equal(x), truncated | 1).bitcast()
}
