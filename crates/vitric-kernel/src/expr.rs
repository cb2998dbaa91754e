//! Pure operations. None can trap, so any of them may be moved or dropped.

use vitric_target::Signedness;

use crate::{Opaque, Slot, Value};

/// Operations work lane by lane, on operands with as many lanes as the result, unless they say otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// The same bits in every lane, zero-extended to 64. A `Bool` is 0 or 1.
    Const(u64),
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    Compare(Compare, Value, Value),
    /// To the result's type.
    Convert(Convert, Value),
    /// `a * b + c` on floats, rounded once.
    MulAdd(Value, Value, Value),
    /// `c` plus the two products of the signed 16-bit halves of `a` and `b`, wrapping. Vectors of `I32` only.
    DotPairs(Value, Value, Value),
    /// `c` plus the four products of the bytes of `a` and the signed bytes of `b`, wrapping. Vectors of `I32` only.
    DotQuads(Signedness, Value, Value, Value),
    /// In each 16-bit half: `c` plus the two products of the unsigned bytes of `a` and the signed bytes of `b`. The sum
    /// of the products saturates, and the addition wraps. Vectors of `I32` only.
    DotBytes(Value, Value, Value),
    /// Each byte of `a` times the sign, -1, 0 or 1, of the same byte of `b`, wrapping. Vectors of `I32` only.
    SignBytes(Value, Value),
    /// A condition, the value where it holds, and the value where it does not.
    Select(Value, Value, Value),
    /// A pointer plus an `I64` number of bytes.
    Offset(Value, Value),
    /// The address of a stack slot.
    Slot(Slot),
    /// A scalar in every lane.
    Splat(Value),
    /// A vector of numbers from one scalar for each lane.
    Pack(Box<[Value]>),
    /// One lane of a vector of numbers.
    Extract(Value, u8),
    /// The lanes of a vector of `I32` or `F32` that a vector of `I32` names, modulo their number.
    Permute(Value, Value),
    /// Lanes from two vectors of `I32` or `F32`.
    Shuffle(Shuffle, Value, Value),
    /// On vectors of `I32` in which each two lanes hold one `F64`. Wide vectors come to these on their way to a machine.
    Doubles(Doubles, Box<[Value]>),
    /// The `I32` vector 0, 1, 2, ...
    LaneNumbers,
    /// A vector's lanes combined into a scalar: the low half with the high half, again and again.
    /// `Add`, `Mul`, `Min` and `Max` on numbers; `And` and `Or` on `Bool`.
    Fold(Binary, Value),
    /// Scalars only.
    Opaque(Opaque, Box<[Value]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    /// Every other lane of the first vector, and then of the second.
    Even,
    Odd,
    /// The lanes of one half of both, in turn.
    Low,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Doubles {
    /// `Sqrt` and the roundings.
    Unary(Unary),
    Binary(Binary),
    MulAdd,
    /// Gives the answer in both lanes of a vector of `Bool`.
    Compare(Compare),
    /// Converts half of a plain vector of `I32` or `F32`.
    WidenLow,
    WidenHigh,
    /// Converts two vectors into a plain one.
    Narrow,
    /// From one scalar, and from one for each pair.
    Splat,
    Pack,
}

impl Shuffle {
    /// Where a lane of the result comes from, counting on through both vectors.
    pub fn source(self, lane: usize, lanes: usize) -> usize {
        match self {
            Shuffle::Even => 2 * lane,
            Shuffle::Odd => 2 * lane + 1,
            Shuffle::Low => lane / 2 + lane % 2 * lanes,
            Shuffle::High => (lanes + lane) / 2 + lane % 2 * lanes,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Floats and integers. Integers wrap.
    Neg,
    Abs,
    /// `Bool` and integers.
    Not,
    /// The rest take floats.
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    /// To the nearest integer, ties to even.
    Round,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// Floats and integers. Integers wrap.
    Add,
    Sub,
    Mul,
    /// Floats, and scalar signed integers: toward zero, wrapping, and 0 for a divisor of 0.
    Div,
    /// Scalar integers; 0 for a divisor of 0.
    DivUnsigned,
    /// `if a < b { a } else { b }` on floats and signed integers, so a NaN on either side gives `b`.
    Min,
    /// `if a > b { a } else { b }`, likewise.
    Max,
    /// `Bool` and integers.
    And,
    Or,
    Xor,
    /// Integers. The count has the same type, and is taken modulo the width.
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
}

/// On floats, only `NotEqual` holds for a NaN. Pointers take `Equal` and `NotEqual`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    LessUnsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Convert {
    /// Between any two of `I32`, `I64`, `F32` and `F64`, with integers read as signed. Integers narrow by truncation,
    /// floats round to nearest, and a float becomes an integer toward zero; out of range, that integer is unspecified.
    Numeric,
    /// `I32` to `I64`.
    ZeroExtend,
    /// Between an integer and the float of its width.
    Bits,
    /// `F32` to the nearest float16, ties to even, as the low bits of an `I32` whose other bits are 0.
    ToHalf,
    /// The low 16 bits of an `I32`, as a float16, to `F32`.
    FromHalf,
}
