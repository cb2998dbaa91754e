//! The exponential and its near relations.

use std::f64::consts::{LN_2, LOG2_E};

use super::constants::{DECAY, EXP, LOG_OF_TWO};
use super::format::{Format, power_of_two};
use super::{Term, inverse_factorial};

/// `x` as `n` times `step ln 2`, and a remainder of at most half that.
pub(super) struct Reduced<'a> {
    pub(super) n: Term<'a>,
    /// `2ⁿ`, or 0 for the `n` just below the normal exponents.
    pub(super) power: Term<'a>,
    /// The remainder, exact but for the low parts of `ln 2`.
    pub(super) rough: Term<'a>,
    step: f64,
}

impl<'a> Reduced<'a> {
    /// `power` is further multiplied by `2^shift`.
    pub(super) fn new(x: Term<'a>, step: f64, shift: i64) -> Self {
        let format = Format::of(x);
        // A sum with this is rounded to an integer, which its low bits then hold as a biased exponent.
        let rounder = 1.5 * power_of_two(format.fraction_bits) + (format.bias + shift) as f64;
        let biased = x.mul_add(LOG2_E / step, rounder);
        let n = biased - rounder;
        let unit = -step * format.parts(LOG_OF_TWO)[0];
        // `n` is short, so its product with either half of the digits is exact.
        let leading = f64::from_bits(unit.to_bits() & u64::MAX << (52 - format.fraction_bits / 2));
        let rough = if x.has_mul_add() { n.mul_add(unit, x) } else { n.mul_add(unit - leading, n.mul_add(leading, x)) };
        Self { n, power: (biased.bitcast() << format.fraction_bits).bitcast(), rough, step }
    }

    fn remainder(&self) -> Term<'a> {
        self.n.mul_add(-self.step * Format::of(self.n).parts(LOG_OF_TWO)[1], self.rough)
    }
}

/// Even half of the exponential overflows here.
pub(super) fn overflowing(format: Format) -> f64 {
    (format.bias + 3) as f64 * LN_2
}

/// At this argument the power is exactly 0, so anything lower gives 0 without a denormal on the way.
pub(super) fn vanishing(format: Format) -> f64 {
    -2.0 * format.bias as f64 * LN_2
}

/// `(p, s)` such that `exp(x)` is `p s s`. Taking the power twice reaches the denormals and infinity, at the price of
/// one more term in the polynomial.
fn factors(x: Term, limit: f64) -> (Term, Term) {
    let format = Format::of(x);
    let reduced = Reduced::new(x.at_least(vanishing(format)).at_most(limit), 2.0, 0);
    let r = reduced.remainder();
    let p = if format.is_single { r.polynomial(EXP.into_iter()) } else { r.polynomial((0..18).map(inverse_factorial)) };
    (p, reduced.power)
}

pub(crate) fn exp(x: Term) -> Term {
    let (p, power) = factors(x, overflowing(Format::of(x)));
    p * power * power
}

/// Nothing can overflow, and no denormal need be reached, so one power serves. The low part of `ln 2` would mend less
/// than the subtraction of the largest score has rounded away.
pub(crate) fn decay(x: Term) -> Term {
    let format = Format::of(x);
    if !format.is_single {
        return exp(x);
    }
    let reduced = Reduced::new(x.at_least(vanishing(format) / 2.0), 1.0, 0);
    reduced.rough.polynomial(DECAY.into_iter()) * reduced.power
}

/// `exp(x) / 2`, even where `exp(x)` overflows.
pub(super) fn half_exp(x: Term) -> Term {
    let (p, power) = factors(x, overflowing(Format::of(x)));
    p * power * (power * 0.5)
}

pub(crate) fn sigmoid(x: Term) -> Term {
    // From here on, adding 1 changes nothing and the quotient is exactly 1.
    let (p, power) = factors(x, (Format::of(x).fraction_bits + 3) as f64 * LN_2);
    let e = p * power * power;
    e / (e + 1.0)
}

pub(crate) fn expm1(x: Term) -> Term {
    let format = Format::of(x);
    // Half of the power, since the whole of it overflows before the result does.
    let reduced = Reduced::new(x.at_least(-40.0).at_most((format.bias as f64 + 1.25) * LN_2), 1.0, -1);
    let (r, half_power) = (reduced.remainder(), reduced.power);
    let growth = (r * r).mul_add(r.polynomial((2..=format.either(7, 13)).map(inverse_factorial)), r);
    let half = half_power.mul_add(growth, half_power - 0.5);
    (half + half).unless(x.abs().below(format.epsilon() / 4.0), x)
}
