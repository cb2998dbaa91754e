//! Conversions to and from the types that serve only as storage, spelt out on their bits.

use super::prelude::*;

/// What a conversion does with a number that the target cannot hold.
#[derive(Clone, Copy)]
pub struct Rounding {
    pub saturate: bool,
    /// Only for `F8E8M0`.
    pub direction: Direction,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Up,
    Down,
    Nearest,
}

/// A float with a sign, an exponent and a fraction. Codes are without the sign bit, `nan` aside.
struct Format {
    sign: i64,
    fraction_bits: i64,
    bias: i64,
    greatest: i64,
    infinity: Option<i64>,
    /// Where this is the sign bit alone, there is no -0.
    nan: Option<i64>,
}

impl Format {
    fn of(dtype: DType) -> Option<Format> {
        let (sign, fraction_bits, bias, greatest, infinity, nan) = match dtype {
            DType::F8E4M3FN => (0x80, 3, 7, 0x7e, None, Some(0x7f)),
            DType::F8E4M3FNUZ => (0x80, 3, 8, 0x7f, None, Some(0x80)),
            DType::F8E5M2 => (0x80, 2, 15, 0x7b, Some(0x7c), Some(0x7e)),
            DType::F8E5M2FNUZ => (0x80, 2, 16, 0x7f, None, Some(0x80)),
            DType::F4E2M1 => (0x8, 1, 1, 0x7, None, None),
            _ => return None,
        };
        Some(Format { sign, fraction_bits, bias, greatest, infinity, nan })
    }

    /// The least positive number.
    fn quantum(&self) -> f64 {
        2f64.powi((1 - self.bias - self.fraction_bits) as i32)
    }

    fn decode(&self, b: &Builder, bits: Value) -> Result<Value> {
        let code = b.and(bits, self.sign - 1)?;
        let normal = b.add(b.shift_left(code, 23 - self.fraction_bits)?, (127 - self.bias) << 23)?;
        let small = b.mul(b.cast(code, DType::F32)?, self.quantum())?;
        let mut x = b.select(b.less(code, 1 << self.fraction_bits)?, small, b.bitcast(normal, DType::F32)?)?;
        x = b.select(b.greater(code, self.greatest)?, f64::NAN, x)?;
        if let Some(infinity) = self.infinity {
            x = b.select(b.equal(code, infinity)?, f64::INFINITY, x)?;
        }
        x = b.select(b.less(bits, self.sign)?, x, b.neg(x)?)?;
        if self.nan == Some(self.sign) { b.select(b.equal(bits, self.sign)?, f64::NAN, x) } else { Ok(x) }
    }

    /// To nearest, ties to even, in one rounding.
    fn encode(&self, b: &Builder, x: Value, saturate: bool) -> Result<Value> {
        let (float, integer, fraction_bits, bias) = match b.dtype(x) {
            DType::F64 => (DType::F64, DType::I64, 52, 1023),
            _ => (DType::F32, DType::I32, 23, 127),
        };
        let x = b.cast(x, float)?;
        let magnitude = b.abs(x)?;
        let (bits, dropped) = (b.bitcast(magnitude, integer)?, fraction_bits - self.fraction_bits);
        let half = b.add(b.and(b.shift_right(bits, dropped)?, 1)?, (1 << (dropped - 1)) - 1)?;
        let normal = b.sub(b.shift_right(b.add(bits, half)?, dropped)?, (bias - self.bias) << self.fraction_bits)?;
        let small = b.cast(b.round(b.div(magnitude, self.quantum())?)?, integer)?;
        let code = b.select(b.less(magnitude, 2f64.powi(1 - self.bias as i32))?, small, normal)?;
        let beyond = self.infinity.or(self.nan).filter(|_| !saturate).unwrap_or(self.greatest);
        let code = b.select(b.greater(code, self.greatest)?, beyond, code)?;
        let code = b.select(b.is_nan(x)?, self.nan.unwrap_or(self.sign), code)?;
        let mut is_negative = b.less(b.bitcast(x, integer)?, 0)?;
        if self.nan == Some(self.sign) {
            is_negative = b.and(is_negative, b.not_equal(code, 0)?)?;
        }
        b.select(is_negative, b.or(code, self.sign)?, code)
    }
}

/// The least and greatest value of an integer type of up to 32 bits.
pub fn integer_range(dtype: DType) -> Option<(i64, i64)> {
    let (bits, signed) = match dtype {
        DType::I2 | DType::U2 => (2, dtype == DType::I2),
        DType::I4 | DType::U4 => (4, dtype == DType::I4),
        _ if dtype.is_integer() && dtype.bytes() <= 4 => (8 * dtype.bytes(), dtype.is_signed()),
        _ => return None,
    };
    let least = if signed { -1 << (bits - 1) } else { 0 };
    Some((least, least + (1 << bits) - 1))
}

/// The same numbers in a type that maps compute with: `F32` for a narrow float, and `I8` for a narrow integer.
pub fn decode(b: &Builder, x: Value) -> Result<Value> {
    let dtype = b.dtype(x);
    if !dtype.is_storage_only() {
        return Ok(x);
    }
    ensure!(dtype != DType::Text, "expected numbers, found text");
    if let Some((least, _)) = integer_range(dtype) {
        let bits = b.bitcast(x, DType::I8)?;
        return if least == 0 { Ok(bits) } else { b.add(b.xor(bits, -least)?, least) };
    }
    let bits = b.cast(b.bitcast(x, DType::U8)?, DType::I32)?;
    if let Some(format) = Format::of(dtype) {
        return format.decode(b, bits);
    }
    // The least power, 2^-127, is a denormal.
    let power = b.bitcast(b.max(b.shift_left(bits, 23)?, 1 << 22)?, DType::F32)?;
    b.select(b.equal(bits, 0xff)?, f64::NAN, power)
}

/// Between any two types of numbers.
pub fn convert(b: &Builder, x: Value, to: DType, rounding: Rounding) -> Result<Value> {
    if b.dtype(x) == to {
        return Ok(x);
    }
    let x = decode(b, x)?;
    if !to.is_storage_only() {
        return b.cast(x, to);
    }
    ensure!(to != DType::Text, "it cannot give text");
    let bits = match (integer_range(to), Format::of(to)) {
        (Some((least, greatest)), _) => {
            let whole = if b.dtype(x).is_float() { b.round(x)? } else { x };
            b.and(b.cast(whole, DType::I32)?, greatest - least)?
        }
        (_, Some(format)) => format.encode(b, x, rounding.saturate)?,
        _ => encode_power(b, x, rounding)?,
    };
    b.bitcast(b.cast(bits, DType::U8)?, to)
}

/// `F8E8M0` is an exponent alone, and the sign is lost.
fn encode_power(b: &Builder, x: Value, rounding: Rounding) -> Result<Value> {
    let magnitude = b.abs(b.cast(x, DType::F64)?)?;
    let carry = match rounding.direction {
        Direction::Up => (1 << 52) - 1,
        Direction::Down => 0,
        Direction::Nearest => 1 << 51,
    };
    let code = b.sub(b.shift_right(b.add(b.bitcast(magnitude, DType::I64)?, carry)?, 52)?, 1023 - 127)?;
    let held = b.clamp(code, 0, 0xfe)?;
    let is_nan = if rounding.saturate { b.is_nan(magnitude)? } else { b.not_equal(code, held)? };
    b.select(is_nan, 0xff, held)
}
