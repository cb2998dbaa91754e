//! What a model takes and gives.

use std::fmt;

use bytes::Bytes;
use vitric_compile::{Call, Content};

use crate::{Error, Map, Port, Result, Tensor};

const TENSORS_SHOWN: usize = 4;

/// One input or output of a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value<'a> {
    /// What nearly all inputs and outputs are.
    Tensor(Tensor<'a>),
    /// Tensors of one element type.
    Sequence(Vec<Tensor<'a>>),
    /// A tensor, a sequence, or nothing. As an input, a bare value serves as well as an optional that holds it.
    Optional(Option<Box<Value<'a>>>),
    /// A map, or a sequence of maps.
    Map(Map<'a>),
}

impl<'a> Value<'a> {
    /// Reads the contents of a `.pb` file: a `TensorProto`, a `SequenceProto`, an `OptionalProto` or a `MapProto`.
    /// The file does not say which it is, so `port` must.
    pub fn from_pb(file: &[u8], port: &Port) -> Result<Value<'static>> {
        crate::npy::refuse_stand_in(file)?;
        let value = vitric_onnx::Value::decode(Bytes::copy_from_slice(file), &port.onnx.ty);
        value.map(Value::from_onnx).map_err(|error| Error::value(error.to_string()))
    }

    /// The contents of a `.pb` file, which carries `name`.
    pub fn to_pb(&self, name: &str) -> Vec<u8> {
        self.to_onnx().encode(name)
    }

    /// The tensor, unless this is a sequence, an optional or a map.
    pub fn as_tensor(&self) -> Option<&Tensor<'a>> {
        match self {
            Value::Tensor(tensor) => Some(tensor),
            Value::Sequence(_) | Value::Optional(_) | Value::Map(_) => None,
        }
    }

    /// Returns whether that input had no value yet.
    pub(crate) fn give_to<'call>(&'call self, call: &mut Call<'call>, input: usize) -> bool {
        let (mut value, mut optionals) = (self, 0);
        let (content, tensors) = loop {
            match value {
                Value::Tensor(tensor) => break (Content::Tensor, std::slice::from_ref(tensor)),
                Value::Sequence(tensors) => break (Content::Sequence, tensors),
                Value::Map(map) => {
                    break (if map.is_sequence() { Content::Maps } else { Content::Map }, &map.parts[..]);
                }
                Value::Optional(None) => break (Content::EmptyOptional, &[]),
                Value::Optional(Some(content)) => (value, optionals) = (content, optionals + 1),
            }
        };
        call.give(input, (optionals, content), tensors.iter().map(Tensor::view))
    }

    pub(crate) fn from_onnx(value: vitric_onnx::Value) -> Value<'static> {
        match value {
            vitric_onnx::Value::Tensor(tensor) => Value::Tensor(Tensor::from_graph(tensor)),
            vitric_onnx::Value::Sequence(all) => Value::Sequence(all.into_iter().map(Tensor::from_graph).collect()),
            vitric_onnx::Value::Optional(content) => Value::Optional(content.map(|it| Value::from_onnx(*it).into())),
            vitric_onnx::Value::Map(parts) | vitric_onnx::Value::Maps(parts) => {
                Value::Map(Map { parts: parts.map(Tensor::from_graph).into() })
            }
        }
    }

    pub(crate) fn to_onnx(&self) -> vitric_onnx::Value {
        match self {
            Value::Tensor(tensor) => vitric_onnx::Value::Tensor(tensor.to_graph()),
            Value::Sequence(all) => vitric_onnx::Value::Sequence(all.iter().map(Tensor::to_graph).collect()),
            Value::Optional(content) => vitric_onnx::Value::Optional(content.as_ref().map(|it| it.to_onnx().into())),
            Value::Map(map) if map.is_sequence() => {
                vitric_onnx::Value::Maps(map.parts.each_ref().map(Tensor::to_graph))
            }
            Value::Map(map) => vitric_onnx::Value::Map(map.parts.each_ref().map(Tensor::to_graph)),
        }
    }
}

impl<'a> From<Tensor<'a>> for Value<'a> {
    fn from(tensor: Tensor<'a>) -> Self {
        Value::Tensor(tensor)
    }
}

impl<'a> From<Map<'a>> for Value<'a> {
    fn from(map: Map<'a>) -> Self {
        Value::Map(map)
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Tensor(tensor) => tensor.fmt(f),
            Value::Sequence(tensors) => {
                write!(f, "a sequence of {}", tensors.len())?;
                tensors.iter().take(TENSORS_SHOWN).try_for_each(|tensor| write!(f, "\n  {tensor}"))?;
                f.write_str(if tensors.len() > TENSORS_SHOWN { "\n  ..." } else { "" })
            }
            Value::Map(map) => map.fmt(f),
            Value::Optional(Some(content)) => content.fmt(f),
            Value::Optional(None) => f.write_str("nothing"),
        }
    }
}
