//! Interval arithmetic, for every analysis that bounds integers.

use std::ops::{Add, Mul, Sub};

/// The least and the greatest value.
pub type Range = (i64, i64);

pub const ANY: Range = (i64::MIN, i64::MAX);
pub const INT32: Range = (i32::MIN as i64, i32::MAX as i64);

/// The range of a sum or a product, before it is settled what becomes of values beyond 64 bits.
#[derive(Clone, Copy)]
pub struct Wide(i128, i128);

impl Wide {
    #[inline]
    pub fn of((low, high): Range) -> Self {
        Self(low.into(), high.into())
    }

    #[inline]
    pub fn number(number: i64) -> Self {
        Self::of((number, number))
    }

    /// For arithmetic that is taken not to overflow.
    #[inline]
    pub fn saturated(self) -> Range {
        let narrow = |bound: i128| bound.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        (narrow(self.0), narrow(self.1))
    }

    /// For arithmetic that wraps around, after which the result may be anything.
    #[inline]
    pub fn wrapped(self) -> Range {
        self.0.try_into().ok().zip(self.1.try_into().ok()).unwrap_or(ANY)
    }
}

impl Add for Wide {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0), self.1.saturating_add(other.1))
    }
}

impl Sub for Wide {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.1), self.1.saturating_sub(other.0))
    }
}

impl Mul for Wide {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        let (low, high) = corners((self.0, self.1), (other.0, other.1), i128::saturating_mul);
        Self(low, high)
    }
}

/// The range of an operation that is monotonic in each operand.
#[inline]
pub fn corners<T: Copy + Ord>(a: (T, T), b: (T, T), op: impl Fn(T, T) -> T) -> (T, T) {
    let [p, q, r, s] = [op(a.0, b.0), op(a.0, b.1), op(a.1, b.0), op(a.1, b.1)];
    (p.min(q).min(r).min(s), p.max(q).max(r).max(s))
}

/// A constant plus multiples of values in these ranges. It saturates.
pub fn sum(constant: i64, terms: impl IntoIterator<Item = (i64, Range)>) -> Range {
    let multiples = terms.into_iter().map(|(factor, range)| Wide::of(range) * Wide::number(factor));
    multiples.fold(Wide::number(constant), Wide::add).saturated()
}

/// Rounded down. The divisor is taken to be positive.
pub fn quotient(dividend: Range, divisor: Range) -> Range {
    corners(dividend, (divisor.0.max(1), divisor.1.max(1)), i64::div_euclid)
}

/// What [`quotient`] leaves.
pub fn remainder((low, high): Range, divisor: Range) -> Range {
    let most = divisor.1.max(1);
    let stays_in_one_period = divisor.0 == divisor.1 && low.div_euclid(most) == high.div_euclid(most);
    if stays_in_one_period { (low.rem_euclid(most), high.rem_euclid(most)) } else { (0, most - 1) }
}

/// For a value that is in either range.
pub fn hull(a: Range, b: Range) -> Range {
    (a.0.min(b.0), a.1.max(b.1))
}

/// For a value that is in both.
pub fn intersection(a: Range, b: Range) -> Range {
    (a.0.max(b.0), a.1.min(b.1))
}

pub fn is_within(range: Range, limits: Range) -> bool {
    limits.0 <= range.0 && range.1 <= limits.1
}

/// For an index from `start` up to but without `end`. Where it can have no value, it gets the first.
pub fn of_index(start: i64, end: Range) -> Range {
    (start, end.1.saturating_sub(1).max(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_overflow_loses_a_wrapping_range() {
        let next = |high| Wide::of((0, high)) + Wide::number(1);
        assert_eq!([i64::MAX - 1, i64::MAX].map(|high| next(high).wrapped()), [(1, i64::MAX), ANY]);
        assert_eq!(next(i64::MAX).saturated(), (1, i64::MAX));
        assert_eq!((Wide::of((-3, 2)) * Wide::of((-5, 4)) - Wide::of((1, 2))).wrapped(), (-14, 14));
    }
}
