//! The error function.

use std::f64::consts::FRAC_2_SQRT_PI;

use super::constants::{ERF_ABOVE, ERF_BELOW, ERF_NEAR, ERFC_ROOT, SCALED_ERFC};
use super::format::Format;
use super::{Term, alternating, exp, inverse_factorial, saturating_ratio};

pub(crate) fn erf(x: Term) -> Term {
    if Format::of(x).is_single {
        return if x.has_mul_add() {
            saturating_ratio(x, 3.610_051_4, &ERF_ABOVE, &ERF_BELOW)
        } else {
            in_two_parts(x)
        };
    }
    let a = x.abs().at_most(6.0);
    let square = a * a;
    let taylor = |n| FRAC_2_SQRT_PI * alternating(n) * inverse_factorial(n) / f64::from(2 * n + 1);
    let near = a * square.polynomial((0..19).map(taylor));
    let far = (-exp(-square)).mul_add(((a - 2.5) / (a + 2.5)).polynomial(SCALED_ERFC.into_iter()), 1.0);
    far.unless(a.below(1.0), near).times_sign_of(x)
}

/// With rounded products the ratio is several units off near -1, which is all that is left of GELU's `1 + erf(x)` there.
fn in_two_parts(x: Term) -> Term {
    let a = x.abs().at_most(4.0);
    let near = a * (a * a).polynomial(ERF_NEAR.into_iter());
    let tail = (0..3).fold((a - 1.0).polynomial(ERFC_ROOT.into_iter()), |power, _| power * power);
    (x.like(1.0) - tail).unless(a.below(1.0), near).times_sign_of(x)
}
