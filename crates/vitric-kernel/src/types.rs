//! The types of values, and the widths that they can have in memory.

/// Integers have no sign: the operations do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    I32,
    I64,
    F32,
    F64,
    Ptr,
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Scalar::Bool => 1,
            Scalar::I32 | Scalar::F32 => 32,
            Scalar::I64 | Scalar::F64 | Scalar::Ptr => 64,
        }
    }

    /// All of a lane's bits, set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// A lane's bits as a signed integer.
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused) as i64 >> unused
    }
}

/// A scalar, or a vector with the target's number of lanes. There are no vectors of pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: u8,
}

impl Type {
    pub const BOOL: Type = Type { scalar: Scalar::Bool, lanes: 1 };
    pub const I32: Type = Type { scalar: Scalar::I32, lanes: 1 };
    pub const I64: Type = Type { scalar: Scalar::I64, lanes: 1 };
    pub const F32: Type = Type { scalar: Scalar::F32, lanes: 1 };
    pub const F64: Type = Type { scalar: Scalar::F64, lanes: 1 };
    pub const PTR: Type = Type { scalar: Scalar::Ptr, lanes: 1 };

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// Whether it is a vector that takes two registers.
    pub fn is_wide(self) -> bool {
        self.is_vector() && self.scalar.bits() > 32
    }

    pub fn is_float(self) -> bool {
        matches!(self.scalar, Scalar::F32 | Scalar::F64)
    }

    pub fn is_integer(self) -> bool {
        matches!(self.scalar, Scalar::I32 | Scalar::I64)
    }

    pub fn with_scalar(self, scalar: Scalar) -> Type {
        Type { scalar, ..self }
    }

    pub fn with_lanes(self, lanes: u8) -> Type {
        Type { lanes, ..self }
    }
}

/// How each lane lies in memory. The narrow widths load into `I32` by extension, and store from it by truncation.
/// `Bool` is never in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    Full,
    I8,
    U8,
    I16,
    U16,
}

impl Width {
    /// The bytes that one lane takes in memory.
    pub fn bytes(self, scalar: Scalar) -> usize {
        match self {
            Width::Full => scalar.bits() as usize / 8,
            Width::I8 | Width::U8 => 1,
            Width::I16 | Width::U16 => 2,
        }
    }
}
