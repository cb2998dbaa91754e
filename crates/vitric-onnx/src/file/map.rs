//! Between `MapProto` and a vector of keys with one of values.

use vitric_graph::{DType, Literal, Tensor};

use super::mapped::Files;
use super::{element, proto, tensor};
use crate::error::{Result, ensure, invalid};

/// An empty map has no values to tell their type, so that is `value_type`.
pub fn decode(map: proto::Map, value_type: DType) -> Result<[Tensor; 2]> {
    let keys = match element::dtype(map.key_type.into())? {
        DType::String => tensor::strings(&map.string_keys)?,
        _ => Tensor::from_literals(
            DType::I64,
            vec![map.keys.len()],
            map.keys.iter().map(|&it| Literal::from_i64(DType::I64, it)),
        ),
    };
    let values = map.values.tensors.into_iter().map(|proto| tensor::decode(proto, &mut Files::default()));
    let values = values.collect::<Result<Vec<_>>>()?;
    let (count, dtype) = (keys.shape[0], values.first().map_or(value_type, |first| first.dtype));
    ensure!(values.len() == count, "a map has {count} keys, but {} values", values.len());
    let is_single = |value: &Tensor| value.dtype == dtype && value.shape.iter().all(|&size| size == 1);
    ensure!(values.iter().all(is_single), "a map's values must be single elements of one type");
    Ok([keys, joined(dtype, vec![count], &values)?])
}

/// The elements of all parts, which have this type.
pub fn joined(dtype: DType, shape: Vec<usize>, parts: &[Tensor]) -> Result<Tensor> {
    if dtype != DType::String {
        return Ok(Tensor { dtype, shape, data: parts.iter().flat_map(|part| part.data.iter().copied()).collect() });
    }
    let strings = Vec::from_iter(parts.iter().flat_map(Tensor::strings));
    Ok(Tensor::from_strings(shape, strings.into_iter()).map_err(|error| invalid!("{error}"))?)
}

/// One for each row of the values.
pub fn encode(keys: &Tensor, values: &Tensor, name: &str) -> Vec<proto::Map> {
    let mut empty = proto::Map { name: name.into(), key_type: element::code(keys.dtype), ..Default::default() };
    match keys.dtype {
        DType::String => empty.string_keys = tensor::string_data(keys),
        _ => empty.keys = keys.elements().map(Literal::to_i64).collect(),
    }
    let scalar = proto::Tensor { data_type: element::code(values.dtype), ..Default::default() };
    let mut scalars: Box<dyn Iterator<Item = proto::Tensor>> = match values.dtype {
        DType::String => Box::new(
            tensor::string_data(values).into_iter().map(|it| proto::Tensor { string_data: vec![it], ..scalar.clone() }),
        ),
        _ => Box::new(values.elements().map(|it| tensor::encode(&Tensor::scalar(it), ""))),
    };
    let row = |_| {
        let tensors = scalars.by_ref().take(keys.shape[0]).collect();
        proto::Map {
            values: proto::Container { kind: proto::Container::TENSORS, tensors, ..Default::default() },
            ..empty.clone()
        }
    };
    (0..values.shape[..values.shape.len() - 1].iter().product()).map(row).collect()
}
