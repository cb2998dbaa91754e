//! The transform of a length that has no small factor, or is known only at run time. Bluestein's algorithm turns it
//! into a cyclic convolution whose length is a power of two. Where that is unknown, Stockham's FFT loops over its stages.

use std::f64::consts::PI;

use vitric_size::Var;

use super::Complex;
use crate::ops::prelude::*;

impl Complex {
    /// `2jk = j² + k² - (k - j)²`, so the transform is a convolution with the chirp `exp(±iπj²/n)`.
    pub(super) fn by_chirp(self, b: &Builder, sign: f64) -> Result<Self> {
        let last = b.rank(self.real) - 1;
        let length = b.size(self.real, last);
        let (period, stages) = period(b, &length)?;

        // Squares are reduced exactly, so no angle is large.
        let chirp = |positions: Value, sign: f64| {
            let steps = b.rem(b.mul(positions, positions)?, (&length * 2).maximum(1))?;
            turn(b, b.div(b.cast(steps, DType::F64)?, &length)?, sign)
        };
        let twisted = |signal: Self| signal.times(b, chirp(b.iota(&length)?, sign)?, |x, root| b.mul(x, root));
        let signal = twisted(self)?.each(|part| b.pad_axis(part, last, 0, &period - &length, 0))?;
        let positions = b.iota(&period)?;
        let [real, imaginary] = chirp(b.min(positions, b.sub(&period, positions)?)?, -sign)?;
        let filter = Complex { real, imaginary: Some(imaginary) }.in_stages(b, &stages, -1.0)?;

        let product = signal.in_stages(b, &stages, -1.0)?.times(b, filter.parts(), |x, root| b.mul(x, root))?;
        twisted(product.in_stages(b, &stages, 1.0)?.each(|part| b.div(b.narrow(part, last, 0, &length)?, &period))?)
    }

    /// The transform of a length that is 2 to the power of `stages`.
    fn in_stages(self, b: &Builder, stages: &Size, sign: f64) -> Result<Self> {
        let last = b.rank(self.real) - 1;
        let period = b.size(self.real, last);
        if period.known().is_some() {
            return self.transform(b, sign);
        }
        let parts = b.repeat(Some(stages.clone()), false, &self.parts(), |stage, parts| {
            // Runs of this length are transformed already, and each two of them become one.
            let (run, positions) = (b.shift_left(1, &stage)?, b.iota(&period)?);
            let within = b.and(positions, b.sub(run, 1)?)?;
            let first = b.add(b.mul(b.shift_right(positions, stage + 1)?, run)?, within)?;
            let second = b.add(first, period.floor_div(2))?;
            let steps = b.cast(b.and(positions, b.sub(b.mul(run, 2)?, 1)?)?, DType::F64)?;
            let root = turn(b, b.div(steps, b.cast(run, DType::F64)?)?, sign)?;

            let earlier = Complex { real: parts[0], imaginary: Some(parts[1]) };
            let turned =
                earlier.each(|it| b.gather_axis(it, last, second))?.times(b, root, |x, root| b.mul(x, root))?;
            let sum = |(&part, turned)| b.add(b.gather_axis(part, last, first)?, turned);
            parts.iter().zip(turned.parts()).map(sum).collect::<Result<_>>()
        })?;
        Ok(Complex { real: parts[0], imaginary: Some(parts[1]) })
    }
}

/// The least power of two that holds the convolution, and its exponent.
fn period(b: &Builder, length: &Size) -> Result<(Size, Size)> {
    if let Some(length) = length.known() {
        let stages = i64::from((2 * length - 2).ilog2()) + 1;
        return Ok(((1 << stages).into(), stages.into()));
    }
    let powers = b.shift_left(1, b.iota(i64::from(Var::LIMIT.ilog2()))?)?;
    let stages = b.sum(b.cast(b.less(powers, length * 2 - 1)?, DType::I64)?, &[0], false)?;
    Ok((b.measure(b.shift_left(1, stages)?, 1)?, b.measure(stages, 0)?))
}

/// The cosine and sine of this many half turns.
fn turn(b: &Builder, half_turns: Value, sign: f64) -> Result<[Value; 2]> {
    let angle = b.mul(half_turns, sign * PI)?;
    Ok([b.cos(angle)?, b.sin(angle)?])
}
