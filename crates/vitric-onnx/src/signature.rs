//! What a model declares about its inputs and outputs.

use std::fmt;

use vitric_abi::Dim;
use vitric_graph::{DType, Tensor};

use crate::error::{Error, Result};
use crate::file::{element, proto};
use crate::value::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    pub name: String,
    pub ty: Type,
    /// Whether an initializer stands in for this input where a call leaves it out.
    pub has_default: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// What is `None` was not declared.
    Tensor {
        dtype: Option<DType>,
        shape: Option<Vec<Dim>>,
    },
    Sequence(Box<Type>),
    Optional(Box<Type>),
    /// From keys of one type to single elements of another.
    Map(DType, DType),
    /// A sequence of such maps.
    Maps(DType, DType),
    /// Such as "opaque" or "complex64 tensor".
    Unsupported(String),
}

impl Port {
    pub(crate) fn from_proto(info: proto::ValueInfo) -> Self {
        Self { name: info.name, ty: Type::from_proto(info.ty), has_default: false }
    }

    pub fn dtype(&self) -> Option<DType> {
        self.ty.tensor().0
    }

    pub fn shape(&self) -> Option<&[Dim]> {
        self.ty.tensor().1
    }

    /// For a map, or a sequence of them.
    pub fn key_dtype(&self) -> Option<DType> {
        if let Type::Map(key, _) | Type::Maps(key, _) = self.ty { Some(key) } else { None }
    }

    /// Whether it is a sequence, or an optional one.
    pub fn is_sequence(&self) -> bool {
        matches!(
            if let Type::Optional(content) = &self.ty { content } else { &self.ty },
            Type::Sequence(_) | Type::Maps(..)
        )
    }

    pub fn is_optional(&self) -> bool {
        matches!(self.ty, Type::Optional(_))
    }

    /// The names that a message offers in place of a wrong one.
    pub fn listed<'a>(ports: impl IntoIterator<Item = &'a Port>) -> String {
        let names = Vec::from_iter(ports.into_iter().filter(|it| !it.has_default).map(|it| format!("{:?}", it.name)));
        if names.is_empty() { "none".into() } else { names.join(", ") }
    }

    /// Refuses a value that the declared type does not admit. Sizes of one name may differ: exporters reuse names loosely.
    pub fn check(&self, value: &Value) -> Result<()> {
        if self.ty.admits(value) {
            return Ok(());
        }
        let (wanted, given) = (self.ty.tensor().0, value.tensors().last().map(|last| last.dtype));
        let advice = wanted.filter(|_| given.is_some() && given != wanted).and_then(numpy_name);
        let advice = advice.map(|name| format!("; convert it, in NumPy with array.astype(numpy.{name})"));
        let (name, ty) = (&self.name, &self.ty);
        Err(Error::Input(format!("input {name:?} must be {ty}, but it is {value}{}", advice.unwrap_or_default())))
    }
}

fn numpy_name(dtype: DType) -> Option<String> {
    let kind = match dtype {
        DType::Bool => return Some("bool_".into()),
        DType::String => return Some("str_".into()),
        DType::F16 | DType::F32 | DType::F64 => "float",
        _ if dtype.is_integer() && dtype.is_signed() => "int",
        _ if dtype.is_integer() => "uint",
        _ => return None,
    };
    Some(format!("{kind}{}", 8 * dtype.bytes()))
}

impl Type {
    pub(crate) fn from_proto(ty: Option<proto::Type>) -> Self {
        match ty.unwrap_or_default() {
            proto::Type { tensor: Some(tensor), .. } => Self::tensor_from_proto(tensor),
            proto::Type { sequence: Some(it), .. } => match Self::from_proto(it.element) {
                element @ Type::Tensor { .. } => Type::Sequence(Box::new(element)),
                Type::Map(key, value) => Type::Maps(key, value),
                element => Type::Unsupported(format!("sequence<{element}>")),
            },
            proto::Type { optional: Some(it), .. } => match Self::from_proto(it.element) {
                element @ (Type::Tensor { .. } | Type::Sequence(_)) => Type::Optional(Box::new(element)),
                element => Type::Unsupported(format!("optional<{element}>")),
            },
            proto::Type { map: Some(it), .. } => match (element::dtype(it.key.into()), Self::from_proto(it.value)) {
                (Ok(key @ (DType::I64 | DType::String)), Type::Tensor { dtype: Some(value), .. }) => {
                    Type::Map(key, value)
                }
                (_, value) => Type::Unsupported(format!("map to {value}")),
            },
            proto::Type { opaque: Some(_), .. } => Type::Unsupported("opaque".into()),
            proto::Type { sparse_tensor: Some(_), .. } => Type::Unsupported("sparse tensor".into()),
            _ => Type::Tensor { dtype: None, shape: None },
        }
    }

    fn tensor_from_proto(tensor: proto::TensorType) -> Self {
        let dtype = element::dtype(tensor.element.into()).ok();
        if dtype.is_none() && tensor.element != 0 {
            return Type::Unsupported(format!("{} tensor", element::unsupported_name(tensor.element.into())));
        }
        let dim = |dim: proto::Dimension| match dim.value {
            Some(size @ 0..) => Dim::Fixed(size as usize),
            _ if dim.name.is_empty() => Dim::Open,
            _ => Dim::Named(dim.name),
        };
        Type::Tensor { dtype, shape: tensor.shape.map(|shape| shape.dims.into_iter().map(dim).collect()) }
    }

    /// The declared element type and shape of the tensors within.
    pub fn tensor(&self) -> (Option<DType>, Option<&[Dim]>) {
        match self {
            Type::Tensor { dtype, shape } => (*dtype, shape.as_deref()),
            Type::Sequence(element) | Type::Optional(element) => element.tensor(),
            Type::Map(_, value) | Type::Maps(_, value) => (Some(*value), None),
            Type::Unsupported(_) => (None, None),
        }
    }

    fn admits(&self, value: &Value) -> bool {
        match (self, value) {
            (Type::Tensor { .. }, Value::Tensor(tensor)) => self.admits_tensor(tensor),
            // The standard's own tests declare one element's shape for sequences whose elements differ.
            (Type::Sequence(element), Value::Sequence(tensors)) => {
                let dtype = element.tensor().0.or(tensors.first().map(|first| first.dtype));
                tensors.iter().all(|tensor| Some(tensor.dtype) == dtype)
            }
            (Type::Map(key, value), Value::Map([keys, values]))
            | (Type::Maps(key, value), Value::Maps([keys, values])) => (*key, *value) == (keys.dtype, values.dtype),
            (Type::Optional(element), Value::Optional(value)) => value.as_ref().is_none_or(|it| element.admits(it)),
            (Type::Optional(element), _) => element.admits(value),
            _ => false,
        }
    }

    fn admits_tensor(&self, tensor: &Tensor) -> bool {
        let (dtype, shape) = self.tensor();
        let fits = |(dim, size): (&Dim, &usize)| !matches!(dim, Dim::Fixed(fixed) if fixed != size);
        dtype.is_none_or(|dtype| dtype == tensor.dtype)
            && shape.is_none_or(|dims| dims.len() == tensor.shape.len() && dims.iter().zip(&tensor.shape).all(fits))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Tensor { dtype, shape } => {
                let dtype = dtype.map_or("tensor".into(), |dtype| dtype.to_string());
                let dims = shape.as_ref().map(|dims| dims.iter().map(Dim::to_string).collect::<Vec<_>>().join(", "));
                write!(f, "{dtype}[{}]", dims.as_deref().unwrap_or(".."))
            }
            Type::Sequence(element) => write!(f, "sequence<{element}>"),
            Type::Optional(element) => write!(f, "optional<{element}>"),
            Type::Map(key, value) => write!(f, "map<{key}, {value}>"),
            Type::Maps(key, value) => write!(f, "sequence<map<{key}, {value}>>"),
            Type::Unsupported(name) => f.write_str(name),
        }
    }
}
