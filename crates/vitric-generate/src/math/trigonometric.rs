//! Trigonometric functions and their inverses.

use std::f64::consts::{FRAC_2_PI, PI, SQRT_2};

use super::constants::{HALF_PI, TWO_OVER_PI};
use super::format::{Format, power_of_two};
use super::pair::Pair;
use super::{Term, alternating, inverse_factorial};

/// The magnitude of an angle, as whole quarter turns and the sine and cosine of what remains.
struct Quartered<'a> {
    /// An integer, right in its two lowest bits.
    quarters: Term<'a>,
    sine: Term<'a>,
    cosine: Term<'a>,
}

impl<'a> Quartered<'a> {
    fn new(x: Term<'a>) -> Self {
        let (format, a) = (Format::of(x), x.abs());
        let n = (a * FRAC_2_PI).round();
        let r = format.parts(HALF_PI).into_iter().fold(a, |rest, part| n.cancel(-part, rest));
        let [n, r] = a.above(power_of_two(format.fraction_bits - 6)).rarely([n, r], || reduce_huge(a));

        let square = r * r;
        let series =
            |first, last| square.polynomial((first..=last).map(|k| alternating(k) * inverse_factorial(2 * k + first)));
        let (sine, cosine) = ((r * square).mul_add(series(1, format.either(4, 8)), r), series(0, format.either(5, 8)));
        Self { quarters: (n + 1.5 * power_of_two(format.fraction_bits)).bitcast(), sine, cosine }
    }

    /// The sine of the angle, once it has been turned by more quarters.
    fn sine_after(&self, quarters: i64) -> Term<'a> {
        let quarters = self.quarters + quarters;
        let half_turns_as_sign = (quarters << i64::from(quarters.ty().scalar.bits() - 2)).bitcast();
        self.sine.unless((quarters & 1).equal(1), self.cosine).times_sign_of(half_turns_as_sign)
    }
}

/// Quarter turns and remainder for any magnitude: multiplies exactly by each piece of `2 / π`, and drops whole turns.
fn reduce_huge(a: Term) -> [Term; 2] {
    let format = Format::of(a);
    let width = format.fraction_bits + 1;
    // Scaling both factors keeps the last piece clear of the denormals.
    let (pieces, scale) = format.either((8, 90), (22, 300));
    let scaled = a * power_of_two(-scale);
    let (mut whole, mut fraction) = (a.like(0.0), Pair::of(a.like(0.0)));
    for piece in 0..pieces {
        let bit = |i: i64| (TWO_OVER_PI[i as usize / 64] >> (63 - i % 64)) & 1;
        let digits = (piece * width..(piece + 1) * width).fold(0, |digits, i| digits << 1 | bit(i));
        let product = Pair::product(scaled, a.like(digits as f64 * power_of_two(scale - (piece + 1) * width)));
        for part in [product.high, product.low] {
            let sum = Pair::sum(fraction.high, (part * 0.25).round().mul_add(-4.0, part));
            let nearest = sum.high.round();
            (whole, fraction) = (whole + nearest, Pair { high: sum.high - nearest, low: fraction.low + sum.low });
        }
    }
    let [high, low, _] = format.parts(HALF_PI).map(|part| a.like(part));
    let remainder = fraction.normalized() * Pair { high, low };
    [whole, remainder.high + remainder.low]
}

pub(crate) fn sin(x: Term) -> Term {
    Quartered::new(x).sine_after(0).times_sign_of(x)
}

pub(crate) fn cos(x: Term) -> Term {
    Quartered::new(x).sine_after(1)
}

pub(crate) fn tan(x: Term) -> Term {
    let angle = Quartered::new(x);
    (angle.sine_after(0) / angle.sine_after(1)).times_sign_of(x)
}

/// The angle of the point `(x, y)`, neither of which is negative, measured from the nearest multiple of `π / 4`.
fn angle<'a>(y: Term<'a>, x: Term<'a>) -> Term<'a> {
    let format = Format::of(x);
    let (is_middling, is_steep) = (y.above(x * (SQRT_2 - 1.0)), y.above(x * (SQRT_2 + 1.0)));
    let by_slope = |flat: Term<'a>, middling, steep| flat.unless(is_middling, middling).unless(is_steep, steep);
    let slope = by_slope(y, y - x, -x) / by_slope(x, y + x, y);
    let quarters = by_slope(x.like(0.0), x.like(0.5), x.like(1.0));
    let ([high, low, _], square) = (format.parts(HALF_PI), slope * slope);
    let series = square.polynomial((1..=format.either(8, 20)).map(|k| alternating(k) / f64::from(2 * k + 1)));
    quarters.mul_add(high, slope + (slope * square).mul_add(series, quarters * low))
}

/// `√(1 - x²)`.
fn other_side(x: Term) -> Term {
    (-x).cancel(x, x.like(1.0)).sqrt()
}

pub(crate) fn atan(x: Term) -> Term {
    angle(x.abs(), x.like(1.0)).times_sign_of(x)
}

pub(crate) fn asin(x: Term) -> Term {
    angle(x.abs(), other_side(x)).times_sign_of(x)
}

pub(crate) fn acos(x: Term) -> Term {
    let acute = angle(other_side(x), x.abs());
    acute.unless(x.below(0.0), x.like(PI) - acute)
}
