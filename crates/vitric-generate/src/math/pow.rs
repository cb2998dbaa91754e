//! Powers of floats. A power that a float can hold comes out exactly.

use vitric_kernel::{Scalar, Unary};

use super::constants::LOG_OF_TWO;
use super::exp::{Reduced, overflowing, vanishing};
use super::format::Format;
use super::log::{decompose, series, with_edges};
use super::pair::Pair;
use super::{Term, exp, inverse_factorial, log};

/// `F32` takes a detour through `F64`.
pub(crate) fn pow<'a>(x: Term<'a>, y: Term<'a>) -> Term<'a> {
    let a = x.abs();
    let magnitude = if Format::of(x).is_single {
        exp(y.to(Scalar::F64) * log(a.to(Scalar::F64))).to(Scalar::F32)
    } else {
        precise_exp(precise_log(a) * Pair::of(y))
    };
    let magnitude = magnitude.unless(a.equal(1.0) | y.equal(0.0), 1.0);
    let is_whole = |number: Term<'a>| number.unary(Unary::Trunc).equal(number);
    let signed = magnitude.unless(is_whole(y) & !is_whole(y * 0.5), magnitude.times_sign_of(x));
    signed.unless(x.below(0.0) & a.below(f64::INFINITY) & !is_whole(y), f64::NAN)
}

fn precise_log(x: Term) -> Pair {
    let (e, f) = decompose(x);
    let divisor = Pair::sum(f, f.like(2.0));
    let high = f / divisor.high;
    let s = Pair { high, low: (-high).mul_add(divisor.low, (-high).cancel(divisor.high, f)) / divisor.high };
    let square = s * s;
    let leading = [5.0, 3.0, 1.0].into_iter().map(|odd| Pair::ratio(x, 2.0, odd));
    let sum = leading.fold(Pair::of(series(square.high, 3)), |sum, coefficient| sum * square + coefficient);
    let log_of_two = Pair { high: x.like(LOG_OF_TWO[0]), low: x.like(LOG_OF_TWO[1]) };
    let Pair { high, low } = (Pair::of(e) * log_of_two + s * sum).normalized();
    Pair { high: with_edges(high, x), low }
}

/// `x.low` is ignored wherever the result is 0, infinite or a NaN.
fn precise_exp(x: Pair) -> Term {
    let format = Format::of(x.high);
    let high = x.high.at_least(vanishing(format)).at_most(overflowing(format));
    let low = x.low.unless(high.not_equal(x.high), 0.0);
    let Reduced { n, power, rough, .. } = Reduced::new(high, 2.0, 0);
    let r = Pair::sum(rough, n.mul_add(-2.0 * LOG_OF_TWO[1], low));
    let leading = [6.0, 2.0, 1.0, 1.0].into_iter().map(|factorial| Pair::ratio(high, 1.0, factorial));
    let tail = Pair::of(r.high.polynomial((4..19).map(inverse_factorial)));
    let sum = leading.fold(tail, |sum, coefficient| sum * r + coefficient);
    (sum.high + sum.low) * power * power
}
