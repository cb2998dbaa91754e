//! How each operation and type is spelled.

use vitric_abi::Purpose;
use vitric_abi::Request;

use crate::{Binary, Compare, Convert, Doubles, Locality, Scalar, Shuffle, Signedness, Unary, Width};

pub(super) trait Named: Sized {
    fn name(self) -> &'static str;
    fn named(name: &str) -> Option<Self>;
}

macro_rules! names {
    ($($enum:ident { $($variant:ident $name:literal),+ })+) => {$(
        impl Named for $enum {
            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }

            fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    )+};
}

names! {
    Scalar { Bool "bool", I32 "i32", I64 "i64", F32 "f32", F64 "f64", Ptr "ptr" }
    Width { Full "", I8 ".i8", U8 ".u8", I16 ".i16", U16 ".u16" }
    Signedness { Signed "signed", Unsigned "unsigned" }
    Locality { L1 "prefetch.l1", L2 "prefetch.l2" }
    Purpose { Temporary "allocate.temporary", Output "allocate.output" }
    Request {
        Allocate "device.allocate", Free "device.free", Upload "device.upload", Download "device.download",
        Dispatch "device.dispatch", Time "device.time", Wait "device.wait", Text "strings.apply"
    }
    Unary { Neg "neg", Abs "abs", Not "not", Sqrt "sqrt", Floor "floor", Ceil "ceil", Trunc "trunc", Round "round" }
    Binary {
        Add "add", Sub "sub", Mul "mul", Div "div", DivUnsigned "div_unsigned", Min "min", Max "max",
        And "and", Or "or", Xor "xor",
        ShiftLeft "shift_left", ShiftRight "shift_right", ShiftRightUnsigned "shift_right_unsigned"
    }
    Compare { Equal "equal", NotEqual "not_equal", Less "less", LessEqual "less_equal", LessUnsigned "less_unsigned" }
    Shuffle { Even "shuffle.even", Odd "shuffle.odd", Low "shuffle.low", High "shuffle.high" }
    Convert { Numeric "convert", ZeroExtend "zero_extend", Bits "bits", ToHalf "to_half", FromHalf "from_half" }
}

impl Named for Doubles {
    fn name(self) -> &'static str {
        match self {
            Self::Unary(op) => op.name(),
            Self::Binary(op) => op.name(),
            Self::Compare(op) => op.name(),
            Self::MulAdd => "mul_add",
            Self::WidenLow => "widen_low",
            Self::WidenHigh => "widen_high",
            Self::Narrow => "narrow",
            Self::Splat => "splat",
            Self::Pack => "pack",
        }
    }

    fn named(name: &str) -> Option<Self> {
        let plain = [Self::MulAdd, Self::WidenLow, Self::WidenHigh, Self::Narrow, Self::Splat, Self::Pack];
        (plain.into_iter().find(|it| it.name() == name))
            .or(Named::named(name).map(Self::Unary))
            .or(Named::named(name).map(Self::Binary))
            .or(Named::named(name).map(Self::Compare))
    }
}
