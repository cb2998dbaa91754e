//! The Rust types that attributes are read as.

use vitric_graph::{DType, Error, Result, Tensor};

use super::scope::supported;
use crate::Type;
use crate::error::invalid;
use crate::file::body::{Attribute, Body};
use crate::file::element;

/// Tools leave notes on nodes under such names, which ONNX's checker and onnxruntime pass over.
pub fn is_internal(name: &str) -> bool {
    name.starts_with("__")
}

pub trait FromAttribute<'a>: Sized {
    fn from_attribute(attribute: &'a Attribute) -> Result<Self>;
}

macro_rules! conversions {
    ($($ty:ty, $expected:literal, $pattern:pat => $value:expr;)*) => {$(
        impl<'a> FromAttribute<'a> for $ty {
            fn from_attribute(attribute: &'a Attribute) -> Result<Self> {
                match attribute {
                    $pattern => Ok($value),
                    other => Err(mismatch($expected, other)),
                }
            }
        }
    )*};
}

conversions! {
    i64, "an integer", Attribute::Int(it) => *it;
    bool, "an integer", Attribute::Int(it) => *it != 0;
    DType, "an element type", Attribute::Int(it) => element::dtype(*it)?;
    f64, "a float", Attribute::Float(it) => f64::from(*it);
    &'a str, "a string", Attribute::String(it) => it;
    &'a [i64], "integers", Attribute::Ints(it) => it;
    &'a [f32], "floats", Attribute::Floats(it) => it;
    &'a [String], "strings", Attribute::Strings(it) => it;
    &'a Tensor, "a tensor", Attribute::Tensor(it) => supported(it)?;
    &'a Body, "a graph", Attribute::Graph(it) => it;
    &'a Type, "a type", Attribute::Type(it) => it;
}

fn mismatch(expected: &str, found: &Attribute) -> Error {
    let found = match found {
        Attribute::Float(it) => format!("the float {it}"),
        Attribute::Int(it) => format!("the integer {it}"),
        Attribute::String(it) => format!("the string {it:?}"),
        Attribute::Tensor(_) => "a tensor".into(),
        Attribute::Graph(_) => "a graph".into(),
        Attribute::Floats(_) => "floats".into(),
        Attribute::Ints(_) => "integers".into(),
        Attribute::Strings(_) => "strings".into(),
        Attribute::Type(_) => "a type".into(),
        Attribute::Reference(_) | Attribute::Other => "a value of another kind".into(),
    };
    invalid!("expected {expected}, found {found}")
}
