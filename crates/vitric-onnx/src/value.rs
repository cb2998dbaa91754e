//! The values that a model takes and gives, their files, and how they lie in a graph's flat list of tensors.

use std::fmt;

use bytes::Bytes;
use prost::Message;
use vitric_graph::{DType, Tensor};

use crate::Type;
use crate::error::{Result, bail, ensure, invalid};
use crate::file::mapped::Files;
use crate::file::{map, proto, tensor};

#[derive(Clone, Debug)]
pub enum Value {
    Tensor(Tensor),
    Sequence(Vec<Tensor>),
    Optional(Option<Box<Value>>),
    /// A vector of keys, and one of values.
    Map([Tensor; 2]),
    /// A sequence of maps that share their keys: those, and a row of values for each map.
    Maps([Tensor; 2]),
}

/// Which of a graph's inputs or outputs, taken in order, make up one value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// None: an empty optional, or an input that is left to its default.
    Absent,
    Tensor,
    /// A sequence of this many tensors.
    List(usize),
    /// A sequence whose length depends on data: all elements end to end, then an `I64` row for each tensor, which ends
    /// in its shape and its rank.
    Packed,
    /// An input of any length, laid out as [`Form::Packed`]. Its tensors all have this type and rank, and these of
    /// their sizes.
    Joined(DType, Vec<Option<usize>>),
    /// An optional that holds a value.
    Present(Box<Form>),
    /// An optional that depends on data: a `Bool` scalar, then the value, which counts only where that holds.
    Flagged(Box<Form>),
    /// A map's keys and its values.
    Map,
    /// Only the values of maps, which have these keys.
    Maps(Tensor),
}

impl Value {
    /// Reads a `TensorProto`, `SequenceProto`, `OptionalProto` or `MapProto`. Only `ty` can tell which the bytes are.
    pub fn decode(bytes: Bytes, ty: &Type) -> Result<Self> {
        let unreadable = |message, error| invalid!("this is no ONNX {message}, or it is cut off: {error}");
        let container = |message| proto::Container::decode(bytes.clone()).map_err(|error| unreadable(message, error));
        match ty {
            Type::Tensor { .. } => {
                let proto = proto::Tensor::decode(bytes).map_err(|error| unreadable("TensorProto", error))?;
                tensor::decode(proto, &mut Files::default()).map(Value::Tensor)
            }
            Type::Sequence(_) => tensors_of(container("SequenceProto")?).map(Value::Sequence),
            Type::Optional(_) => {
                let mut optional = container("OptionalProto")?;
                let content = match optional.sequences.pop() {
                    Some(sequence) => Some(Value::Sequence(tensors_of(sequence)?)),
                    None => tensors_of(optional)?.pop().map(Value::Tensor),
                };
                Ok(Value::Optional(content.map(Box::new)))
            }
            Type::Map(_, value) => {
                let proto = proto::Map::decode(bytes).map_err(|error| unreadable("MapProto", error))?;
                map::decode(proto, *value).map(Value::Map)
            }
            Type::Maps(key, value) => maps_of(container("SequenceProto")?, *key, *value).map(Value::Maps),
            Type::Unsupported(name) => bail!("values of the type {name} are not supported"),
        }
    }

    pub fn encode(&self, name: &str) -> Vec<u8> {
        match self {
            Value::Tensor(tensor) => tensor::encode(tensor, name).encode_to_vec(),
            Value::Sequence(tensors) => container_of(tensors, name).encode_to_vec(),
            Value::Map([keys, values]) => map::encode(keys, values, name)[0].encode_to_vec(),
            Value::Maps([keys, values]) => {
                let (name, maps) = (name.into(), map::encode(keys, values, ""));
                proto::Container { name, kind: proto::Container::MAPS, maps, ..Default::default() }.encode_to_vec()
            }
            Value::Optional(content) => {
                let empty = proto::Container { name: name.into(), ..Default::default() };
                let optional = match content.as_deref() {
                    None => empty,
                    Some(Value::Sequence(tensors)) => {
                        let sequences = vec![container_of(tensors, "")];
                        proto::Container { kind: proto::Container::SEQUENCES, sequences, ..empty }
                    }
                    Some(other) => container_of(other.tensors(), name),
                };
                optional.encode_to_vec()
            }
        }
    }

    /// Those that it consists of.
    pub fn tensors(&self) -> &[Tensor] {
        match self {
            Value::Tensor(tensor) => std::slice::from_ref(tensor),
            Value::Sequence(tensors) => tensors,
            Value::Map(parts) | Value::Maps(parts) => parts,
            Value::Optional(content) => content.as_ref().map_or(&[], |content| content.tensors()),
        }
    }
}

fn tensors_of(container: proto::Container) -> Result<Vec<Tensor>> {
    let of_tensors = container.kind <= proto::Container::TENSORS;
    let empty = container.kind == proto::Container::SEQUENCES && container.sequences.is_empty();
    ensure!(of_tensors || empty, "only tensors are supported as the elements of a sequence");
    container.tensors.into_iter().map(|proto| tensor::decode(proto, &mut Files::default())).collect()
}

fn maps_of(container: proto::Container, key: DType, value: DType) -> Result<[Tensor; 2]> {
    ensure!(container.tensors.is_empty() && container.sequences.is_empty(), "this is no sequence of maps");
    let maps = container.maps.into_iter().map(|it| map::decode(it, value)).collect::<Result<Vec<_>>>()?;
    let (keys, rows): (Vec<_>, Vec<_>) = maps.into_iter().map(|[keys, values]| (keys, values)).unzip();
    let first = keys.first().cloned().unwrap_or(Tensor { dtype: key, shape: vec![0], data: Bytes::new() });
    let are_alike = keys.iter().all(|it| it.is_same_as(&first)) && rows.iter().all(|it| it.dtype == value);
    ensure!(are_alike, "the maps of a sequence must have the same keys, and values of {value}");
    let values = map::joined(value, vec![rows.len(), first.shape[0]], &rows)?;
    Ok([first, values])
}

fn container_of(tensors: &[Tensor], name: &str) -> proto::Container {
    let tensors = tensors.iter().map(|it| tensor::encode(it, "")).collect();
    proto::Container { name: name.into(), kind: proto::Container::TENSORS, tensors, ..Default::default() }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Tensor(tensor) => write!(f, "{}{:?}", tensor.dtype, tensor.shape),
            Value::Sequence(tensors) => {
                let mut dtypes: Vec<_> = tensors.iter().map(|tensor| tensor.dtype.to_string()).collect();
                dtypes.sort();
                dtypes.dedup();
                write!(f, "a sequence of {} tensors ({})", tensors.len(), dtypes.join(", "))
            }
            Value::Map([keys, values]) => write!(f, "a map from {} to {}", keys.dtype, values.dtype),
            Value::Maps([keys, values]) => write!(f, "a sequence of maps from {} to {}", keys.dtype, values.dtype),
            Value::Optional(Some(content)) => write!(f, "an optional that holds {content}"),
            Value::Optional(None) => f.write_str("an empty optional"),
        }
    }
}

impl Form {
    pub fn tensor_count(&self) -> usize {
        match self {
            Form::Absent => 0,
            Form::Tensor | Form::Maps(_) => 1,
            Form::List(length) => *length,
            Form::Packed | Form::Joined(..) | Form::Map => 2,
            Form::Present(form) => form.tensor_count(),
            Form::Flagged(form) => 1 + form.tensor_count(),
        }
    }

    /// What an optional holds, or else the form itself.
    pub fn content(&self) -> &Form {
        if let Form::Present(content) | Form::Flagged(content) = self { content } else { self }
    }

    /// Takes the tensors of one value from a graph's outputs. Only strings are copied.
    pub fn assemble(&self, outputs: &mut dyn Iterator<Item = Tensor>) -> Value {
        let mut next = || outputs.next().expect("the graph has an output for each part of a form");
        match self {
            Form::Absent => Value::Optional(None),
            Form::Tensor => Value::Tensor(next()),
            Form::List(length) => Value::Sequence((0..*length).map(|_| next()).collect()),
            Form::Packed | Form::Joined(..) => Value::Sequence(unpack(next(), &next())),
            Form::Map => Value::Map([next(), next()]),
            Form::Maps(keys) => Value::Maps([keys.clone(), next()]),
            Form::Present(form) => Value::Optional(Some(Box::new(form.assemble(outputs)))),
            Form::Flagged(form) => {
                let present = next().data[0] != 0;
                Value::Optional(Some(Box::new(form.assemble(outputs))).filter(|_| present))
            }
        }
    }
}

fn unpack(mut elements: Tensor, shapes: &Tensor) -> Vec<Tensor> {
    let numbers: Vec<usize> = shapes.elements().map(|number| number.to_i64() as usize).collect();
    let all = elements.clone();
    let mut strings = (all.dtype == DType::String).then(|| all.strings());
    let next = |row: &[usize]| {
        let (rank, sizes) = row.split_last().expect("a row holds a rank");
        let shape = sizes[sizes.len() - rank..].to_vec();
        let count = shape.iter().product();
        if let Some(strings) = &mut strings {
            return Tensor::from_strings(shape, strings.take(count)).expect("they fitted into one tensor");
        }
        let data = elements.data.split_to(count * elements.dtype.bytes());
        Tensor { dtype: elements.dtype, shape, data }
    };
    numbers.chunks(shapes.shape[1]).map(next).collect()
}
