//! Weights as codes of a few bits, in groups along the depth that share a scale.
//!
//! For each group, a panel has a row of scales, perhaps a row of zero points or offsets, and then rows of 32-bit words.
//! A word holds neighbouring codes of one column. The first four lie in the low bits of its four bytes, and the next
//! four above those, so that one shift and one mask give the cell that a product of bytes takes.

use vitric_graph::DType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Groups {
    /// The elements in each. It divides the depth, and fills whole words.
    pub size: i64,
    /// The greatest code that may occur. The least is 0.
    pub largest: u8,
    pub levels: Levels,
    /// The float type of the scales, and of the zero points or offsets.
    pub parameters: DType,
}

/// What a code stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Levels {
    /// `(code - centre) * scale`
    Centred(i16),
    /// `(code - zero point) * scale`
    ZeroPoints,
    /// `code * scale + offset`
    Offsets,
    /// `table[code] * scale`, with the bits of each `F32`.
    Table([u32; 16]),
}

impl Groups {
    pub fn bits(self) -> i64 {
        match self.largest {
            0..4 => 2,
            4..16 => 4,
            _ => 8,
        }
    }

    pub fn codes_per_word(self) -> i64 {
        32 / self.bits()
    }

    /// Of the lowest bit of a word's code with this number.
    pub fn shift(self, code: i64) -> i64 {
        8 * (code % 4) + self.bits() * (code / 4)
    }

    /// What one column has ahead of a group's words.
    pub fn parameter_bytes(self) -> i64 {
        let count = if matches!(self.levels, Levels::ZeroPoints | Levels::Offsets) { 2 } else { 1 };
        count * self.parameters.bytes() as i64
    }

    pub fn column_bytes(self) -> i64 {
        self.parameter_bytes() + self.size * self.bits() / 8
    }

    /// The longest piece that divides a group, among the powers of two up to `most`.
    pub fn piece(self, most: i64) -> i64 {
        most.min(1 << self.size.trailing_zeros())
    }

    /// The elements that are decoded in one trip.
    pub fn decoded_piece(self) -> i64 {
        self.piece(32)
    }

    /// How many cells of products with signed bytes can be summed in halves of 16 bits.
    pub fn cells_in_16_bits(self) -> i64 {
        i64::from(i16::MAX) / (2 * i64::from(self.largest.max(1)) * i64::from(i8::MAX))
    }
}
