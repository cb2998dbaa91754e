//! DFT and STFT: the mixed-radix FFT, with each stage as a product by a small matrix.
//!
//! All of it is in `F64`, so that a frequency which is absent comes out near 0 even beside a strong one.

mod chirp;

use std::f64::consts::TAU;

use super::prelude::*;

/// The largest transform that is one product, unless its length is prime.
const RADIX: i64 = 16;
/// A longer one with no shorter factor is done as a convolution.
const LONGEST_PRODUCT: i64 = 256;

/// Signals along the last axis.
#[derive(Clone, Copy)]
struct Complex {
    real: Value,
    /// `None` is 0.
    imaginary: Option<Value>,
}

pub fn dft(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let axis = match node.opset {
        ..20 => node.get_or("axis", 1)?,
        _ => node.optional(2)?.map_or(Ok(-2), |axis| single_number(b, axis, "the axis"))?,
    };
    let (axis, last) = (b.axis(x, axis)?, b.rank(x) - 1);
    ensure!(axis != last, "the last axis holds the real and imaginary parts, and cannot be transformed");
    let (inverse, onesided) = (node.get_or("inverse", false)?, node.get_or("onesided", false)?);
    let implied = if inverse && onesided { (b.size(x, axis) - 1) * 2 } else { b.size(x, axis) };
    let length = fixed_length(b, node.optional(1)?.map_or(Ok(implied), |length| b.single_size(length))?)?;
    let signal = Complex::split(b, b.move_axis(x, axis, last - 1)?)?;
    let resized = |length: &Size| signal.each(|it| b.pad_axis(it, last - 1, 0, length - b.size(it, last - 1), 0));
    let y = match (inverse, onesided) {
        (false, _) => resized(&length)?.spectrum(b, onesided)?,
        (true, false) => b.div(resized(&length)?.transform(b, 1.0)?.join(b)?, &length)?,
        (true, true) => {
            let whole = resized(&(length.floor_div(2) + 1))?.mirrored(b, &length)?;
            b.div(b.unsqueeze(whole.transform(b, 1.0)?.real, &[last])?, &length)?
        }
    };
    b.like(b.move_axis(y, last - 1, axis)?, x)
}

pub fn stft(b: &Builder, node: &Node) -> Result<Value> {
    let ([x, step], window) = (node.inputs()?, node.optional(2)?);
    // PyTorch leaves out the last axis of a real signal.
    let x = if b.rank(x) == 2 { b.unsqueeze(x, &[2])? } else { x };
    let [_, samples, _] = b.dims(x)?;
    let implied = window.map_or(samples, |window| volume(&b.shape(window)));
    let length = [fixed_length(b, node.optional(3)?.map_or(Ok(implied), |length| b.single_size(length))?)?];
    let step = b.single_size(step)?;
    let mut frames = Complex::split(b, x)?.each(|signal| frames(b, signal, &length[0], &step))?;
    if let Some(window) = window {
        let window = b.require_shape(b.cast(window, DType::F64)?, &length, "the window must be as long as a frame")?;
        frames = frames.each(|frames| b.mul(frames, window))?;
    }
    b.like(frames.spectrum(b, node.get_or("onesided", true)?)?, x)
}

/// `[batch, samples]` as `[batch, frames, length]`.
fn frames(b: &Builder, signal: Value, length: &Size, step: &Size) -> Result<Value> {
    if let Some(step) = step.known() {
        return b.windows(signal, std::slice::from_ref(length), &[step], &[1]);
    }
    b.require_at_most(1, step, "frame_step must be positive")?;
    let (samples, step) = (b.size(signal, 1), b.resolve(step).maximum(1));
    b.require_at_most(length, &samples + &step, "a frame must fit in its signal")?;
    let shape = [((samples - length).floor_div(&step) + 1).maximum(0), length.clone()];
    b.gather_axis(signal, 1, b.add(b.mul(b.iota_along(&shape, 0)?, step)?, b.iota_along(&shape, 1)?)?)
}

/// Its factors decide the stages, so it becomes a number where a program for each length is acceptable.
fn fixed_length(b: &Builder, length: Size) -> Result<Size> {
    b.require_at_most(1, &length, "the transform's length must be positive")?;
    let is_pinned = b.guards_freely() && b.example(&length).is_some() && !b.is_made_up(&length);
    Ok(if is_pinned { b.pin(&length, "the length")?.into() } else { b.resolve(length) })
}

impl Complex {
    /// From a last axis that holds the real part and perhaps the imaginary one.
    fn split(b: &Builder, x: Value) -> Result<Self> {
        let (x, last) = (b.cast(x, DType::F64)?, b.rank(x) - 1);
        let parts = b.pin(&b.size(x, last), "the size of the last axis")?;
        ensure!(matches!(parts, 1 | 2), "the last axis must have size 1 or 2, found {parts}");
        Ok(Self {
            real: b.index_axis(x, last, 0)?,
            imaginary: (parts == 2).then(|| b.index_axis(x, last, 1)).transpose()?,
        })
    }

    fn join(self, b: &Builder) -> Result<Value> {
        b.stack(&self.parts(), b.rank(self.real))
    }

    fn parts(self) -> [Value; 2] {
        [self.real, self.imaginary.expect("a product by a root has both parts")]
    }

    fn each(self, change: impl Fn(Value) -> Result<Value>) -> Result<Self> {
        Ok(Self { real: change(self.real)?, imaginary: self.imaginary.map(change).transpose()? })
    }

    fn spectrum(self, b: &Builder, onesided: bool) -> Result<Value> {
        let last = b.rank(self.real) - 1;
        let length = b.size(self.real, last);
        let kept = if onesided { length.floor_div(2) + 1 } else { length.clone() };
        let spectrum = self.transform(b, -1.0)?.each(|part| b.narrow(part, last, 0, &kept))?;
        if self.imaginary.is_some() { spectrum } else { spectrum.with_real_ends(b, &length)? }.join(b)
    }

    /// A real signal's spectrum is real at frequency 0 and at half the sample rate, so rounding noise there would decide
    /// between a phase of π and -π: PyTorch exports `atan2` with a test for an imaginary part above 0. At frequency 0,
    /// PyTorch gets π for a negative real part. So does onnxruntime, through its own rounding, unless the length is a
    /// power of two. The least positive float follows them both.
    fn with_real_ends(self, b: &Builder, length: &Size) -> Result<Self> {
        let [real, imaginary] = self.parts();
        let frequency = b.iota(b.size(real, b.rank(real) - 1))?;
        let is_first = b.equal(frequency, 0)?;
        let is_real = b.or(is_first, b.equal(b.mul(frequency, 2)?, length)?)?;
        let exact = b.mul(imaginary, b.like(b.not(is_real)?, real)?)?;
        let leans_up = b.and(b.and(is_first, b.not_equal(b.and(length, length - 1)?, 0)?)?, b.less(real, 0)?)?;
        Ok(Self { real, imaginary: Some(b.select(leans_up, f64::from(f32::MIN_POSITIVE), exact)?) })
    }

    /// The whole spectrum of a real signal, from its first half.
    fn mirrored(self, b: &Builder, length: &Size) -> Result<Self> {
        let frequency = b.iota(length)?;
        let source = b.min(frequency, b.sub(length, frequency)?)?;
        let whole = self.each(|part| b.gather_axis(part, b.rank(part) - 1, source))?;
        let conjugate = |part| b.select(b.equal(source, frequency)?, part, b.neg(part)?);
        Ok(Self { imaginary: whole.imaginary.map(conjugate).transpose()?, ..whole })
    }

    /// `sign` is that of the exponent. Each level of recursion divides the length by its radix.
    fn transform(self, b: &Builder, sign: f64) -> Result<Self> {
        let last = b.rank(self.real) - 1;
        let length = b.size(self.real, last);
        let Some(number) = length.known() else { return self.by_chirp(b, sign) };
        let Some(radix) = radix(number).map(Size::from) else {
            if number > LONGEST_PRODUCT {
                return self.by_chirp(b, sign);
            }
            return self.times(b, roots(b, &length, &length, &length, sign)?, |x, root| b.matmul(x, root));
        };
        let rest = length.floor_div(&radix);
        let rows = self.each(|part| b.reshape_axes(part, last..last + 1, &[radix.clone(), rest.clone()]))?;
        let mixed = rows.times(b, roots(b, &radix, &radix, &radix, sign)?, |x, root| b.matmul(root, x))?;
        let turned = mixed.times(b, roots(b, &radix, &rest, &length, sign)?, |x, root| b.mul(x, root))?;
        let in_order =
            |part| b.reshape_axes(b.swap_axes(part, last, last + 1)?, last..last + 2, std::slice::from_ref(&length));
        turned.transform(b, sign)?.each(in_order)
    }

    fn times(
        self,
        b: &Builder,
        [cos, sin]: [Value; 2],
        product: impl Fn(Value, Value) -> Result<Value>,
    ) -> Result<Self> {
        let (real, imaginary) = (product(self.real, cos)?, product(self.real, sin)?);
        let Some(own) = self.imaginary else { return Ok(Self { real, imaginary: Some(imaginary) }) };
        Ok(Self { real: b.sub(real, product(own, sin)?)?, imaginary: Some(b.add(imaginary, product(own, cos)?)?) })
    }
}

/// A factor to split off. Up to [`RADIX`], it is near what would make all stages alike, as a last stage of 2 has too few
/// columns for a vector. Otherwise it is the smallest.
fn radix(length: i64) -> Option<i64> {
    let stages = (length - 1).max(1).ilog(RADIX) + 1;
    let even = (2..RADIX).find(|it| it.saturating_pow(stages) >= length).unwrap_or(RADIX);
    let candidates = (even..=RADIX).chain((2..even).rev()).chain(RADIX + 1..=length.isqrt().min(LONGEST_PRODUCT));
    candidates.take_while(|_| length > RADIX).find(|factor| length % factor == 0)
}

/// The cosine and sine of `row * column / period` turns. The product is reduced exactly, so no angle is large.
fn roots(b: &Builder, rows: &Size, columns: &Size, period: &Size, sign: f64) -> Result<[Value; 2]> {
    let steps = b.rem(b.mul(b.unsqueeze(b.iota(rows)?, &[1])?, b.iota(columns)?)?, period)?;
    let angle = b.mul(b.div(b.cast(steps, DType::F64)?, period)?, sign * TAU)?;
    Ok([b.cos(angle)?, b.sin(angle)?])
}
