//! Transcendental functions as kernel IR, for `F32` scalars and vectors and for `F64`. `docs/numerics.md` gives their
//! methods and errors.
//!
//! Every multiply-add that matters is explicit, so the bounds hold whether or not the simplifier contracts the rest.

mod constants;
mod erf;
mod exp;
mod format;
mod hyperbolic;
mod log;
mod pair;
mod pow;
mod term;
#[cfg(test)]
mod tests;
mod trigonometric;

pub(crate) use erf::erf;
pub(crate) use exp::{decay, exp, expm1, sigmoid};
pub(crate) use hyperbolic::{acosh, asinh, atanh, cosh, sinh, tanh};
pub(crate) use log::{log, log1p};
pub(crate) use pow::pow;
pub(crate) use term::Term;
pub(crate) use trigonometric::{acos, asin, atan, cos, sin, tan};

fn inverse_factorial(n: u32) -> f64 {
    1.0 / (1..=n).map(f64::from).product::<f64>()
}

/// `(-1)ⁿ`.
fn alternating(n: u32) -> f64 {
    if n.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// `x P(x²) / Q(x²)`, which first gives exactly 1 at `limit`, and is held there.
fn saturating_ratio<'a>(x: Term<'a>, limit: f32, above: &[f32], below: &[f32]) -> Term<'a> {
    let x = x.at_least((-limit).into()).at_most(limit.into());
    let square = x * x;
    let ratio = x * square.polynomial(above.iter().copied()) / square.polynomial(below.iter().copied());
    // The coefficients are fitted to the roundings of multiply-adds.
    if x.has_mul_add() { ratio } else { ratio.at_least(-1.0).at_most(1.0) }
}
