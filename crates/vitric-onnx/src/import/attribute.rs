//! A node's attributes, and the Rust types that they are read as.

use std::cell::Cell;
use std::sync::Arc;

use smallvec::SmallVec;
use vitric_graph::{DType, Error, Result, Tensor};

use super::scope::supported;
use crate::Type;
use crate::error::invalid;
use crate::file::body::{Attribute, Body};
use crate::file::element;
use crate::ops::Ensemble;

/// Tools leave notes on nodes under such names, which ONNX's checker and onnxruntime pass over.
pub fn is_internal(name: &str) -> bool {
    name.starts_with("__")
}

/// Each with whether it has been read.
pub struct Attributes<'a>(SmallVec<[(&'a str, &'a Attribute, Cell<bool>); 6]>);

impl<'a> Attributes<'a> {
    pub fn new(all: impl Iterator<Item = (&'a str, &'a Attribute)>) -> Self {
        Self(all.map(|(name, value)| (name, value, Cell::new(false))).collect())
    }

    /// An attribute, as `i64`, `bool`, `f64`, `DType`, `&str`, a slice, a tensor, a type or a graph.
    pub fn get<T: FromAttribute<'a>>(&self, name: &str) -> Result<Option<T>> {
        let Some((_, value, read)) = self.0.iter().find(|(own, ..)| *own == name) else { return Ok(None) };
        read.set(true);
        T::from_attribute(value).map(Some).map_err(|error| invalid!("attribute {name:?}: {error}"))
    }

    pub fn get_or<T: FromAttribute<'a>>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.get(name)?.unwrap_or(default))
    }

    pub fn required<T: FromAttribute<'a>>(&self, name: &str) -> Result<T> {
        self.get(name)?.ok_or_else(|| invalid!("attribute {name:?} is missing"))
    }

    /// What a string attribute selects. The first choice is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let Some(given) = self.get::<&str>(name)? else { return Ok(choices[0].1) };
        choices.iter().find(|(own, _)| *own == given).map(|&(_, choice)| choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| name).collect();
            invalid!("attribute {name:?} must be one of {names:?}, but it is {given:?}")
        })
    }

    pub fn unread(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(|(.., read)| !read.get()).map(|&(name, ..)| name)
    }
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
    DType, "an element type", Attribute::Int(it) => element::dtype(*it)?.in_graph();
    f64, "a float", Attribute::Float(it) => f64::from(*it);
    &'a str, "a string", Attribute::String(it) => it;
    &'a [i64], "integers", Attribute::Ints(it) => it;
    &'a [f32], "floats", Attribute::Floats(it) => it;
    &'a [String], "strings", Attribute::Strings(it) => it;
    &'a Tensor, "a tensor", Attribute::Tensor(it) => supported(it)?;
    &'a Body, "a graph", Attribute::Graph(it) => it;
    &'a Arc<Ensemble>, "trees", Attribute::Ensemble(it) => it;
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
        Attribute::Undecodable => "text that is not UTF-8".into(),
        Attribute::Reference(_) | Attribute::Ensemble(_) | Attribute::Other => "a value of another kind".into(),
    };
    invalid!("expected {expected}, found {found}")
}
