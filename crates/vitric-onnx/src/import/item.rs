//! What a name in the model stands for. The graph knows only tensors, so sequences, optionals and maps end here.

use vitric_graph::{Builder, DType, Result, Tensor, Value};

use super::Packed;
use crate::Form;
use crate::error::bail;

/// An optional that surely holds a value is just that value.
#[derive(Clone, Debug)]
pub enum Item {
    /// An empty optional, or an input that a node leaves out.
    Absent,
    Tensor(Value),
    /// A sequence whose length is known.
    List(DType, Vec<Value>),
    Packed(Packed),
    /// An optional that holds the item where the `Bool` scalar does.
    Flagged(Value, Box<Item>),
    /// A vector of keys, and one of values.
    Map(Value, Value),
    /// A sequence of maps: their keys as a caller sees them, and a row of values for each.
    Maps(Tensor, Value),
}

impl Item {
    pub fn kind(&self) -> &'static str {
        match self {
            Item::Absent => "absent",
            Item::Tensor(_) => "a tensor",
            Item::List(..) | Item::Packed(_) => "a sequence",
            Item::Flagged(..) => "an optional",
            Item::Map(..) => "a map",
            Item::Maps(..) => "a sequence of maps",
        }
    }

    pub fn tensor(&self) -> Result<Value> {
        match self {
            Item::Tensor(value) => Ok(*value),
            other => bail!("expected a tensor, but the value is {}", other.kind()),
        }
    }

    /// What an optional holds. The run fails if it is empty.
    pub fn content(self, b: &Builder) -> Result<Item> {
        const EMPTY: &str = "an optional is empty where its value is needed";
        match self {
            Item::Absent => bail!("{EMPTY}"),
            Item::Flagged(present, content) => b.assert(present, EMPTY).map(|()| *content),
            bare => Ok(bare),
        }
    }

    pub fn element_type(&self, b: &Builder) -> Option<DType> {
        match self {
            Item::Absent => None,
            Item::Tensor(value) | Item::Map(_, value) | Item::Maps(_, value) => Some(b.dtype(*value)),
            Item::List(dtype, _) => Some(*dtype),
            Item::Packed(packed) => Some(b.dtype(packed.elements)),
            Item::Flagged(_, content) => content.element_type(b),
        }
    }

    /// With its elements converted.
    pub fn converted(self, b: &Builder, convert: &dyn Fn(Value) -> Result<Value>) -> Result<Item> {
        Ok(match self {
            Item::Absent => Item::Absent,
            Item::Tensor(value) => Item::Tensor(convert(value)?),
            Item::List(dtype, values) => {
                let values = values.into_iter().map(convert).collect::<Result<Vec<_>>>()?;
                Item::List(values.first().map_or(dtype, |&first| b.dtype(first)), values)
            }
            Item::Packed(packed) => Item::Packed(Packed { elements: convert(packed.elements)?, ..packed }),
            Item::Flagged(present, content) => Item::Flagged(present, content.converted(b, convert)?.into()),
            Item::Map(keys, values) => Item::Map(keys, convert(values)?),
            Item::Maps(keys, values) => Item::Maps(keys, convert(values)?),
        })
    }

    /// All that it consists of.
    pub fn tensors(&self) -> Vec<Value> {
        let mut tensors = Vec::new();
        self.flatten(&mut tensors);
        tensors
    }

    /// Appends the tensors that it consists of.
    pub fn flatten(&self, tensors: &mut Vec<Value>) -> Form {
        let (own, form) = match self {
            Item::Absent => (&[][..], Form::Absent),
            Item::Tensor(value) => (&[*value][..], Form::Tensor),
            Item::List(_, values) => (&values[..], Form::List(values.len())),
            Item::Packed(packed) => (&[packed.elements, packed.shapes][..], Form::Packed),
            Item::Map(keys, values) => (&[*keys, *values][..], Form::Map),
            Item::Maps(keys, values) => (&[*values][..], Form::Maps(keys.clone())),
            Item::Flagged(present, content) => {
                tensors.push(*present);
                return Form::Flagged(content.flatten(tensors).into());
            }
        };
        tensors.extend(own);
        form
    }
}

/// What an operator gives: one or more tensors or items.
pub trait Outputs {
    fn into_items(self) -> Vec<Item>;
}

impl Outputs for Item {
    fn into_items(self) -> Vec<Item> {
        vec![self]
    }
}

impl Outputs for Value {
    fn into_items(self) -> Vec<Item> {
        vec![Item::Tensor(self)]
    }
}

impl Outputs for Vec<Item> {
    fn into_items(self) -> Vec<Item> {
        self
    }
}

impl Outputs for Vec<Value> {
    fn into_items(self) -> Vec<Item> {
        self.into_iter().map(Item::Tensor).collect()
    }
}

impl<const N: usize> Outputs for [Value; N] {
    fn into_items(self) -> Vec<Item> {
        self.map(Item::Tensor).into()
    }
}
