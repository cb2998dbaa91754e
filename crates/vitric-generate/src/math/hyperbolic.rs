//! Hyperbolic functions and their inverses.

use std::f64::consts::LN_2;

use super::constants::{TANH_ABOVE, TANH_BELOW};
use super::exp::half_exp;
use super::format::Format;
use super::{Term, expm1, inverse_factorial, log1p, saturating_ratio};

pub(crate) fn tanh(x: Term) -> Term {
    if Format::of(x).is_single {
        return saturating_ratio(x, 8.014_197, &TANH_ABOVE, &TANH_BELOW);
    }
    let growth = expm1(x.abs().at_most(20.0) * 2.0);
    (growth / (growth + 2.0)).times_sign_of(x)
}

pub(crate) fn sinh(x: Term) -> Term {
    let a = x.abs();
    let (half, square) = (half_exp(a), a * a);
    let series = square.polynomial((1..=Format::of(x).either(5, 9)).map(|k| inverse_factorial(2 * k + 1)));
    (half - a.like(0.25) / half).unless(a.below(1.0), (a * square).mul_add(series, a)).times_sign_of(x)
}

pub(crate) fn cosh(x: Term) -> Term {
    let half = half_exp(x.abs());
    half + x.like(0.25) / half
}

/// `ln(1 + usual)`, or `ln(2a)` where `a` is so large that `usual` could overflow.
fn log_of_sum<'a>(a: Term<'a>, usual: Term<'a>) -> Term<'a> {
    let is_large = a.above(1.0 / Format::of(a).epsilon());
    let logarithm = log1p(usual.unless(is_large, a));
    logarithm.unless(is_large, logarithm + LN_2)
}

pub(crate) fn asinh(x: Term) -> Term {
    let a = x.abs();
    log_of_sum(a, a.mul_add(a / (a.mul_add(a, 1.0).sqrt() + 1.0), a)).times_sign_of(x)
}

pub(crate) fn acosh(x: Term) -> Term {
    let excess = x - 1.0;
    log_of_sum(x, excess + x.cancel(x, x.like(-1.0)).sqrt()).unless(x.below(1.0), f64::NAN)
}

pub(crate) fn atanh(x: Term) -> Term {
    let a = x.abs();
    (log1p((a + a) / (a.like(1.0) - a)) * 0.5).times_sign_of(x)
}
