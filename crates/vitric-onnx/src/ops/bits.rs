//! Codes of 2 to 8 bits that share bytes.

use super::prelude::*;
use super::quantize::repeat_blocks;
use crate::file::tensor::Packed;

/// Chooses a part of a weight. It is applied to the weight as it is stored, so that the rest is never widened.
pub type Pick<'a> = &'a dyn Fn(Value) -> Result<Value>;

/// How wide the codes in a byte are. The first lies in the lowest bits.
#[derive(Clone, Copy)]
pub struct Bits(i64);

impl Bits {
    pub fn new(bits: i64) -> Result<Self> {
        ensure!([2, 4, 8].contains(&bits), "weights of {bits} bits are not supported, only of 2, 4 and 8");
        Ok(Self(bits))
    }

    pub fn per_byte(self) -> i64 {
        8 / self.0
    }

    /// The zero point, where a file gives none.
    pub fn middle(self) -> i64 {
        1 << (self.0 - 1)
    }

    /// The first `count` codes along the last axis, as `I32`.
    pub fn unpack(self, b: &Builder, bytes: Value, count: &Size, pick: Pick) -> Result<Value> {
        ensure!(b.dtype(bytes) == DType::U8, "packed codes must be u8, found {}", b.ty(bytes));
        let last = b.axis(bytes, -1)?;
        let repeated = b.cast(pick(repeat_blocks(b, bytes, last, self.per_byte(), count)?)?, DType::I32)?;
        let shifts = b.vector(DType::I32, &Vec::from_iter((0..self.per_byte()).map(|code| (code * self.0) as f64)));
        let each_byte = b.broadcast_to(shifts, &[count.ceil_div(self.per_byte()), self.per_byte().into()])?;
        let shifts = b.narrow(b.flatten(each_byte), 0, 0, count)?;
        b.and(b.shift_right(repeated, shifts)?, (1 << self.0) - 1)
    }
}

/// A weight of a type that is narrower than a byte, which stays as the file has it until it is read.
pub fn packed_constant(b: &Builder, Packed { dtype, shape, bytes, per_byte }: &Packed) -> Result<Value> {
    let shape = Vec::from_iter(shape.iter().map(|&size| Size::from(size as i64)));
    let codes = Bits::new(8 / *per_byte as i64)?.unpack(b, b.constant(bytes.clone()), &volume(&shape), &Ok)?;
    b.reshape(b.bitcast(b.cast(codes, DType::U8)?, *dtype)?, &shape)
}
