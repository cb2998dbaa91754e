//! Numbers of nearly twice the precision, as sums of two floats.

use std::ops::{Add, Mul};

use super::Term;

#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub(super) high: Term<'a>,
    pub(super) low: Term<'a>,
}

impl<'a> Pair<'a> {
    pub(super) fn of(high: Term<'a>) -> Self {
        Self { high, low: high.like(0.0) }
    }

    /// `above / below`, for an `F64` like `x`.
    pub(super) fn ratio(x: Term<'a>, above: f64, below: f64) -> Self {
        let high = above / below;
        Self { high: x.like(high), low: x.like(high.mul_add(-below, above) / below) }
    }

    /// Exact.
    pub(super) fn sum(a: Term<'a>, b: Term<'a>) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// Exact. The rounded product has more than one use, so it is never contracted.
    pub(super) fn product(a: Term<'a>, b: Term<'a>) -> Self {
        let high = a * b;
        Self { high, low: a.cancel(b, -high) }
    }

    /// The same number, with `high` the nearest float to it.
    pub(super) fn normalized(self) -> Self {
        Self::sum(self.high, self.low)
    }
}

impl Add for Pair<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let Self { high, low } = Self::sum(self.high, other.high);
        Self { high, low: low + self.low + other.low }
    }
}

impl Mul for Pair<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let Self { high, low } = Self::product(self.high, other.high);
        Self { high, low: self.high.mul_add(other.low, self.low.mul_add(other.high, low)) }
    }
}
