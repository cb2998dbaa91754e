//! The types of a tensor's elements.

use std::fmt;

use vitric_graph::DType;

macro_rules! element_types {
    ($($name:ident $meaning:literal,)*) => {
        /// ONNX's element types. In memory each takes whole bytes; a narrower one lies in the low bits of its own byte.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $(#[doc = $meaning] $name,)*
        }

        impl ElementType {
            pub(crate) fn from_dtype(dtype: DType) -> Self {
                match dtype { $(DType::$name => Self::$name,)* DType::Text => Self::String }
            }

            pub(crate) fn dtype(self) -> DType {
                match self { $(Self::$name => DType::$name,)* }
            }
        }
    };
}

element_types! {
    Bool "`bool`",
    I8 "`i8`",
    I16 "`i16`",
    I32 "`i32`",
    I64 "`i64`",
    U8 "`u8`",
    U16 "`u16`",
    U32 "`u32`",
    U64 "`u64`",
    F16 "IEEE 754 half precision",
    BF16 "bfloat16: the upper half of an `f32`",
    F32 "`f32`",
    F64 "`f64`",
    F8E4M3FN "An 8-bit float with 4 exponent bits and no infinity",
    F8E4M3FNUZ "An 8-bit float with 4 exponent bits, no infinity and no negative zero",
    F8E5M2 "An 8-bit float with 5 exponent bits",
    F8E5M2FNUZ "An 8-bit float with 5 exponent bits, no infinity and no negative zero",
    F8E8M0 "An 8-bit power of two",
    F4E2M1 "A 4-bit float with 2 exponent bits",
    I4 "A signed 4-bit integer",
    U4 "An unsigned 4-bit integer",
    I2 "A signed 2-bit integer",
    U2 "An unsigned 2-bit integer",
    String "UTF-8 text of any length, through [`Tensor::from_strings`](crate::Tensor::from_strings) and [`Tensor::strings`](crate::Tensor::strings)",
}

impl ElementType {
    /// The bytes that one element takes in memory. A string takes its text besides.
    pub fn size(self) -> usize {
        self.dtype().bytes()
    }

    /// For a type that leaves bits of its byte unused.
    pub(crate) fn largest_byte(self) -> Option<u8> {
        match self {
            Self::Bool => Some(1),
            Self::I2 | Self::U2 => Some(3),
            Self::I4 | Self::U4 | Self::F4E2M1 => Some(15),
            _ => None,
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dtype().fmt(f)
    }
}

/// A Rust type that tensors hold. The other element types are reached through a tensor's bytes.
pub trait Element: sealed::Plain {
    /// The element type that it stands for.
    const TYPE: ElementType;
}

mod sealed {
    pub trait Plain: bytemuck::NoUninit + bytemuck::CheckedBitPattern + Send + Sync {}
}

macro_rules! elements {
    ($($rust:ty => $name:ident),*) => {$(
        impl sealed::Plain for $rust {}

        impl Element for $rust {
            const TYPE: ElementType = ElementType::$name;
        }
    )*};
}

elements!(bool => Bool, f32 => F32, f64 => F64);
elements!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64);
