//! Operations on single elements.

use crate::DType;

/// Operands and result have one type, unless a variant says otherwise. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MapOp {
    /// Between any two types that are not storage-only. Floats round to nearest, become integers toward zero, and
    /// become `Bool` by comparison with 0. Integers narrow by truncation.
    Cast,
    /// As `Cast`, to a 16-bit float, but the rounding is put off until the value is an output or its bits are read.
    Narrow,
    /// Between two types of the same width, other than `Bool`.
    Bitcast,
    /// A `Bool`, the value where it holds, and the value where it does not.
    Select,

    // Integers and floats.
    Neg,
    Abs,
    Add,
    Sub,
    Mul,
    /// Integers round toward zero. An integer divisor of 0 fails the run, here and in `Rem`.
    Div,
    /// What `Div` toward zero leaves, exactly: it has the dividend's sign, like C's `%` and `fmod`.
    Rem,
    /// C's `pow` on floats. On integers it is exact; a negative exponent gives the true power, truncated.
    Pow,
    /// A NaN on either side gives NaN.
    Min,
    Max,

    // These give `Bool`, which is false for a NaN. `Equal` takes `Bool` and `Text` too.
    Equal,
    Less,
    LessEqual,

    // `Bool` and integers, bit by bit.
    Not,
    And,
    Or,
    Xor,

    // Integers. A count outside the width shifts every bit out; signed types shift their sign in from the left.
    ShiftLeft,
    ShiftRight,

    // Floats.
    Floor,
    Ceil,
    /// To the nearest integer, ties to even.
    Round,
    Sqrt,
    Exp,
    /// `Exp` of a number that is at most 0, for a softmax. What would be a denormal float32 may be 0.
    Decay,
    Expm1,
    Log,
    Log1p,
    Sigmoid,
    Tanh,
    Erf,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Asinh,
    Acosh,
    Atanh,
}

impl MapOp {
    #[rustfmt::skip]
    pub const ALL: [MapOp; 46] = {
        use MapOp::*;
        [
            Cast, Narrow, Bitcast, Select, Neg, Abs, Add, Sub, Mul, Div, Rem, Pow, Min, Max, Equal, Less, LessEqual,
            Not, And, Or, Xor, ShiftLeft, ShiftRight, Floor, Ceil, Round, Sqrt, Exp, Decay, Expm1, Log, Log1p, Sigmoid, Tanh,
            Erf, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh,
        ]
    };

    pub fn arity(self) -> usize {
        use MapOp::*;
        match self {
            Select => 3,
            Add | Sub | Mul | Div | Rem | Pow | Min | Max | Equal | Less | LessEqual | And | Or | Xor | ShiftLeft
            | ShiftRight => 2,
            _ => 1,
        }
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, MapOp::Equal | MapOp::Less | MapOp::LessEqual)
    }

    /// Whether it works on values of this type.
    pub fn accepts(self, dtype: DType) -> bool {
        use MapOp::*;
        match self {
            Select => true,
            Bitcast => dtype != DType::Bool,
            Cast | Narrow => !dtype.is_storage_only(),
            Equal => !dtype.is_storage_only() || dtype == DType::Text,
            Neg | Abs | Add | Sub | Mul | Div | Rem | Pow | Min | Max | Less | LessEqual => {
                dtype.is_float() || dtype.is_integer()
            }
            Not | And | Or | Xor => dtype.is_integer() || dtype == DType::Bool,
            ShiftLeft | ShiftRight => dtype.is_integer(),
            Floor | Ceil | Round | Sqrt | Exp | Decay | Expm1 | Log | Log1p | Sigmoid | Tanh | Erf | Sin | Cos
            | Tan | Asin | Acos | Atan | Sinh | Cosh | Asinh | Acosh | Atanh => dtype.is_float(),
        }
    }

    /// Roughly how many instructions it takes, to weigh recomputing a value against storing it.
    pub fn cost(self) -> u32 {
        use MapOp::*;
        match self {
            Narrow | Bitcast => 0,
            Cast | Select | Neg | Abs | Add | Sub | Mul | Min | Max | Equal | Less | LessEqual | Not | And | Or
            | Xor | ShiftLeft | ShiftRight | Floor | Ceil | Round => 1,
            Div | Sqrt => 6,
            Decay => 16,
            Exp | Sigmoid | Tanh | Erf | Log => 20,
            Rem | Pow | Expm1 | Log1p | Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Asinh | Acosh | Atanh => {
                60
            }
        }
    }
}
