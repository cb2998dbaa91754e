//! Element types.

use std::fmt;

/// Every element takes at least one whole byte. A narrower one lies in the low bits, and the other bits are 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
    F8E4M3FN,
    F8E4M3FNUZ,
    F8E5M2,
    F8E5M2FNUZ,
    F8E8M0,
    F4E2M1,
    I4,
    U4,
    I2,
    U2,
    /// A string within a graph: the number that a run knows it by. It can be moved, and compared for equality.
    Text,
    /// A string outside a graph, laid out as in [`vitric_text::layout`].
    String,
}

impl DType {
    #[rustfmt::skip]
    pub const ALL: [DType; 25] = {
        use DType::*;
        [
            Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ,
            F8E8M0, F4E2M1, I4, U4, I2, U2, Text, String,
        ]
    };

    /// `I32` where that is enough, as it takes half the registers.
    pub fn counting_to(most: &vitric_size::Size) -> Self {
        if most.at_most(i64::from(i32::MAX)) { DType::I32 } else { DType::I64 }
    }

    pub fn bytes(self) -> usize {
        match self {
            DType::I64 | DType::U64 | DType::F64 => 8,
            DType::I32 | DType::U32 | DType::F32 | DType::Text | DType::String => 4,
            DType::I16 | DType::U16 | DType::F16 | DType::BF16 => 2,
            _ => 1,
        }
    }

    /// A float that maps compute with.
    pub fn is_float(self) -> bool {
        matches!(self, DType::F16 | DType::BF16 | DType::F32 | DType::F64)
    }

    /// A float of 16 bits.
    pub fn is_half(self) -> bool {
        matches!(self, DType::F16 | DType::BF16)
    }

    /// An integer that maps compute with.
    pub fn is_integer(self) -> bool {
        self.is_signed() || matches!(self, DType::U8 | DType::U16 | DType::U32 | DType::U64)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, DType::I8 | DType::I16 | DType::I32 | DType::I64)
    }

    /// What a graph takes a caller's elements as.
    pub fn in_graph(self) -> Self {
        if self == DType::String { DType::Text } else { self }
    }

    /// The reverse.
    pub fn outside(self) -> Self {
        if self == DType::Text { DType::String } else { self }
    }

    /// Such elements can be moved, selected and bit-cast to integers, in whose maps any conversion is spelt out.
    pub fn is_storage_only(self) -> bool {
        !(self.is_float() || self.is_integer() || self == DType::Bool)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
