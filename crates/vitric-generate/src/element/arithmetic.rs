//! The exact maps that take more than one operation.

use vitric_graph::DType;
use vitric_kernel::{Binary, Compare, Scalar};

use crate::math::Term;

pub(super) fn is_unsigned(dtype: DType) -> bool {
    dtype.is_integer() && !dtype.is_signed()
}

/// Narrower unsigned integers never reach a register's sign bit, so signed operations serve them.
fn needs_unsigned(dtype: DType) -> bool {
    matches!(dtype, DType::U32 | DType::U64)
}

pub(super) fn less<'a>(a: Term<'a>, b: Term<'a>, dtype: DType) -> Term<'a> {
    a.compare(if needs_unsigned(dtype) { Compare::LessUnsigned } else { Compare::Less }, b)
}

pub(super) fn less_equal<'a>(a: Term<'a>, b: Term<'a>, dtype: DType) -> Term<'a> {
    if needs_unsigned(dtype) { !less(b, a, dtype) } else { a.compare(Compare::LessEqual, b) }
}

pub(super) fn min<'a>(a: Term<'a>, b: Term<'a>, dtype: DType) -> Term<'a> {
    if needs_unsigned(dtype) { a.unless(less(b, a, dtype), b) } else { extreme(Binary::Min, a, b) }
}

pub(super) fn max<'a>(a: Term<'a>, b: Term<'a>, dtype: DType) -> Term<'a> {
    if needs_unsigned(dtype) { a.unless(less(a, b, dtype), b) } else { extreme(Binary::Max, a, b) }
}

/// Only `b` is tested for a NaN, so where it is a constant, as in a ReLU, one operation remains after folding.
fn extreme<'a>(op: Binary, a: Term<'a>, b: Term<'a>) -> Term<'a> {
    if a.ty().is_float() { b.binary(op, a).unless(b.is_nan(), b) } else { a.binary(op, b) }
}

pub(super) fn quotient<'a>(a: Term<'a>, b: Term<'a>, dtype: DType) -> Term<'a> {
    // There are no vectors of integer quotients, but that of two doubles has the same whole part.
    if a.ty().is_vector() && dtype.is_integer() {
        return (a.to(Scalar::F64) / b.to(Scalar::F64)).to(Scalar::I32).unless(b.equal(0), 0);
    }
    a.binary(if is_unsigned(dtype) { Binary::DivUnsigned } else { Binary::Div }, b)
}

/// While the quotient is far from filling a float, one multiply-add leaves an exact remainder, if perhaps a negative one.
pub(super) fn float_remainder<'a>(a: Term<'a>, b: Term<'a>) -> Term<'a> {
    let divisor = b.abs();
    let dividend = a.like(f64::NAN).unless(a.abs().below(f64::INFINITY) & divisor.above(0.0), a.abs());
    let quotient = (dividend / divisor).round();
    let rest = (-quotient).cancel(divisor, dividend);
    let rest = rest.unless(rest.below(0.0), rest + divisor).unless(dividend.below(divisor), dividend);
    let mut is_far = quotient.above(f64::from(1 << 20));
    if !a.has_mul_add() {
        // The product alone could overflow.
        is_far = is_far | dividend.above(f64::MAX / 2.0);
    }
    let [rest] = is_far.rarely([rest], || [long_remainder(dividend, divisor)]);
    rest.times_sign_of(a)
}

/// Long division in binary, where every subtraction is exact.
fn long_remainder<'a>(dividend: Term<'a>, divisor: Term<'a>) -> Term<'a> {
    let at_most = |a: Term<'a>, b| a.compare(Compare::LessEqual, b);
    let [multiple] = Term::repeat([divisor], |[multiple]| at_most(multiple + multiple, dividend), |[it]| [it + it]);
    let [rest, _] = Term::repeat(
        [dividend, multiple],
        |[rest, _]| at_most(divisor, rest),
        |[rest, multiple]| [rest.unless(at_most(multiple, rest), rest - multiple), multiple * 0.5],
    );
    rest
}

/// By squaring. A negative exponent leaves something only of 1 and -1, and for those its lowest bit decides.
pub(super) fn integer_power<'a>(base: Term<'a>, exponent: Term<'a>, dtype: DType) -> Term<'a> {
    let [power, ..] = Term::repeat(
        [base.like(1), base, exponent],
        |[.., rest]| rest.not_equal(0),
        |[power, square, rest]| [power.unless((rest & 1).equal(1), power * square), square * square, rest >> 1],
    );
    if dtype.is_signed() { power.unless(exponent.below(0) & base.abs().not_equal(1), 0) } else { power }
}

fn is_outside(count: Term, dtype: DType) -> Term {
    count.like(8 * dtype.bytes() as i64 - 1).compare(Compare::LessUnsigned, count)
}

pub(super) fn shift_left<'a>(a: Term<'a>, count: Term<'a>, dtype: DType) -> Term<'a> {
    (a << count).unless(is_outside(count, dtype), 0)
}

pub(super) fn shift_right<'a>(a: Term<'a>, count: Term<'a>, dtype: DType) -> Term<'a> {
    let outside = is_outside(count, dtype);
    // A count of -1 is taken as the widest that there is.
    if dtype.is_signed() {
        a.binary(Binary::ShiftRight, count.unless(outside, -1))
    } else {
        (a >> count).unless(outside, 0)
    }
}
