//! Between `TensorProto` and our tensors.

use bytes::Bytes;
use vitric_graph::limits::{self, MOST_BYTES_DENSIFIED};
use vitric_graph::{DType, Tensor};

use super::mapped::Files;
use super::{element, proto};
use crate::error::{Result, bail, ensure, invalid};

/// A tensor as a file has it: elements that are narrower than a byte share one.
#[derive(Clone, Debug)]
pub struct Packed {
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// A vector of `U8`.
    pub bytes: Tensor,
    pub per_byte: usize,
}

impl Packed {
    pub fn unpacked(self) -> Tensor {
        let data = unpack(self.bytes.data, self.dtype, self.shape.iter().product());
        Tensor { dtype: self.dtype, shape: self.shape, data }
    }
}

pub fn decode(proto: proto::Tensor, files: &mut Files) -> Result<Tensor> {
    read(proto, files).map(Packed::unpacked)
}

pub fn read(mut proto: proto::Tensor, files: &mut Files) -> Result<Packed> {
    let dtype = element::dtype(proto.data_type.into())?;
    ensure!(proto.segment.is_none(), "tensors that are stored in segments are not supported");
    let (shape, count) = checked_shape(&proto.dims)?;
    if dtype == DType::String {
        let given = proto.string_data.len();
        ensure!(
            given == count,
            "string{shape:?} takes {count} strings, but {given} are stored; the file may be cut off"
        );
        let data = strings(&proto.string_data)?.data;
        return Ok(Packed {
            dtype,
            shape,
            bytes: Tensor { dtype: DType::U8, shape: vec![data.len()], data },
            per_byte: 1,
        });
    }
    let expected = (count * dtype.bytes()).div_ceil(element::per_byte(dtype));
    let stored = match proto.raw_data.take() {
        _ if proto.data_location == proto::Tensor::EXTERNAL => external(&proto.external_data, expected, files)?,
        Some(raw) if !raw.is_empty() => raw,
        _ => typed_field(proto, dtype),
    };
    ensure!(
        stored.len() == expected,
        "{dtype}{shape:?} takes {expected} bytes, but {} are stored; the file may be cut off",
        stored.len()
    );
    let bytes = Tensor { dtype: DType::U8, shape: vec![expected], data: stored };
    Ok(Packed { dtype, shape, bytes, per_byte: element::per_byte(dtype) })
}

/// As a vector.
pub fn strings(stored: &[Bytes]) -> Result<Tensor> {
    let text =
        |(number, bytes)| str::from_utf8(bytes).map_err(|error| invalid!("string {number} is not UTF-8: {error}"));
    let strings: Vec<&str> = stored.iter().map(|it| &it[..]).enumerate().map(text).collect::<Result<_, _>>()?;
    Ok(Tensor::from_strings(vec![strings.len()], strings.into_iter()).map_err(|error| invalid!("{error}"))?)
}

pub fn string_data(tensor: &Tensor) -> Vec<Bytes> {
    tensor.strings().map(|string| tensor.data.slice_ref(string.as_bytes())).collect()
}

pub fn encode(tensor: &Tensor, name: &str) -> proto::Tensor {
    let is_text = tensor.dtype == DType::String;
    proto::Tensor {
        name: name.into(),
        dims: tensor.shape.iter().map(|&size| size as i64).collect(),
        data_type: element::code(tensor.dtype),
        raw_data: (!is_text).then(|| pack(tensor)),
        string_data: if is_text { string_data(tensor) } else { Vec::new() },
        ..Default::default()
    }
}

/// `densified` counts the bytes of the model's sparse tensors so far.
pub fn decode_sparse(proto: proto::SparseTensor, files: &mut Files, densified: &mut usize) -> Result<Tensor> {
    let (values, indices) = (decode(proto.values, files)?, decode(proto.indices, files)?);
    ensure!(values.dtype != DType::String, "a sparse tensor of strings is not supported");
    let (shape, count) = checked_shape(&proto.dims)?;
    let (dtype, width, stored) = (values.dtype, values.dtype.bytes(), values.elements().len());
    *densified += count * width;
    let limit = MOST_BYTES_DENSIFIED >> 30;
    ensure!(
        *densified <= MOST_BYTES_DENSIFIED,
        "with {dtype}{shape:?}, sparse tensors are over the limit of {limit} GiB"
    );
    ensure!(indices.dtype.is_integer(), "a sparse tensor's indices must be integers, not {}", indices.dtype);
    let indexed = match indices.shape[..] {
        [rows] if rows == stored => &[count][..],
        [rows, rank] if rows == stored && rank == shape.len() => &shape,
        _ => bail!("indices of shape {:?} do not fit {stored} values of a sparse {shape:?}", indices.shape),
    };
    let no_memory = |()| invalid!("there is not enough memory for {dtype}{shape:?}");
    let mut data: Vec<u8> = bytemuck::try_zeroed_vec(count * width).map_err(no_memory)?;
    let mut indices = indices.elements().map(|index| index.to_i64());
    for value in values.data.chunks_exact(width) {
        let position = indexed.iter().zip(&mut indices).try_fold(0, |before, (&size, index)| {
            ensure!((0..size as i64).contains(&index), "the sparse index {index} is outside 0..{size}");
            Result::<_>::Ok(before * size + index as usize)
        })?;
        data[position * width..][..width].copy_from_slice(value);
    }
    Ok(Tensor { dtype, shape, data: data.into() })
}

/// The shape and its number of elements.
fn checked_shape(dims: &[i64]) -> Result<(Vec<usize>, usize)> {
    limits::check_rank(dims.len())?;
    ensure!(dims.iter().all(|&size| size >= 0), "the shape {dims:?} has a negative size");
    let shape: Vec<usize> = dims.iter().map(|&size| size as usize).collect();
    let count = limits::element_count(&shape)?;
    Ok((shape, count))
}

fn external(entries: &[proto::Entry], expected: usize, files: &mut Files) -> Result<Bytes> {
    let entry = |key| entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str());
    let number = |key, default| match entry(key) {
        Some(text) => text.parse::<usize>().map_err(|_| invalid!("its external data has the {key} {text:?}")),
        None => Ok(default),
    };
    let location = entry("location").ok_or_else(|| invalid!("its external data has no location"))?;
    let (offset, length, file) = (number("offset", 0)?, number("length", expected)?, files.external(location)?);
    ensure!(
        offset.checked_add(length).is_some_and(|end| end <= file.len()),
        "its {length} bytes at offset {offset} lie outside {location:?}, which has {}; that file may be cut off",
        file.len()
    );
    Ok(file.slice(offset..offset + length))
}

/// The bytes that `raw_data` would have held.
fn typed_field(proto: proto::Tensor, dtype: DType) -> Bytes {
    match dtype {
        DType::F32 => owned(proto.float_data),
        DType::F64 => owned(proto.double_data),
        DType::I64 => owned(proto.int64_data),
        DType::U64 => owned(proto.uint64_data),
        DType::I32 => owned(proto.int32_data),
        DType::U32 => owned(proto.uint64_data.iter().map(|&it| it as u32).collect()),
        DType::Bool => proto.int32_data.iter().map(|&it| u8::from(it != 0)).collect(),
        _ if dtype.bytes() == 2 => owned(proto.int32_data.iter().map(|&it| it as u16).collect()),
        _ => proto.int32_data.iter().map(|&it| it as u8).collect(),
    }
}

fn owned<T: bytemuck::Pod + Send>(elements: Vec<T>) -> Bytes {
    struct Elements<T>(Vec<T>);

    impl<T: bytemuck::Pod> AsRef<[u8]> for Elements<T> {
        fn as_ref(&self) -> &[u8] {
            bytemuck::cast_slice(&self.0)
        }
    }

    Bytes::from_owner(Elements(elements))
}

/// Gives each element its own byte, and makes each boolean 0 or 1.
fn unpack(stored: Bytes, dtype: DType, count: usize) -> Bytes {
    match element::per_byte(dtype) {
        1 if dtype == DType::Bool && stored.iter().any(|&byte| byte > 1) => {
            stored.iter().map(|&byte| byte.min(1)).collect()
        }
        1 => stored,
        sharing => {
            let bits = 8 / sharing;
            (0..count).map(|at| stored[at / sharing] >> (at % sharing * bits) & ((1 << bits) - 1)).collect()
        }
    }
}

fn pack(tensor: &Tensor) -> Bytes {
    match element::per_byte(tensor.dtype) {
        1 => tensor.data.clone(),
        sharing => {
            let join = |group: &[u8]| group.iter().rev().fold(0, |byte, element| byte << (8 / sharing) | element);
            tensor.data.chunks(sharing).map(join).collect()
        }
    }
}
