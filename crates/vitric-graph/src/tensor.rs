//! Tensors whose elements are known.

use std::hash::{Hash, Hasher};

use bytes::Bytes;
use half::{bf16, f16};
use vitric_text::{TooMuchText, layout};

use crate::{DType, TensorType};

/// One element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Literal {
    pub dtype: DType,
    /// The element's bytes as they lie in memory, zero-extended.
    pub bits: u64,
}

impl Literal {
    pub fn from_bytes(dtype: DType, bytes: &[u8]) -> Self {
        Self { dtype, bits: bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)) }
    }

    /// Rounds to a float type, and truncates to an integer one.
    pub fn from_f64(dtype: DType, number: f64) -> Self {
        let bits = match dtype {
            DType::F16 => f16::from_f64(number).to_bits().into(),
            DType::BF16 => bf16::from_f64(number).to_bits().into(),
            DType::F32 => (number as f32).to_bits().into(),
            DType::F64 => number.to_bits(),
            _ => return Self::from_i64(dtype, number as i64),
        };
        Self { dtype, bits }
    }

    /// Wraps to an integer type.
    pub fn from_i64(dtype: DType, number: i64) -> Self {
        match dtype {
            DType::Bool => Self { dtype, bits: (number != 0).into() },
            _ if dtype.is_float() => Self::from_f64(dtype, number as f64),
            _ => Self { dtype, bits: number as u64 & (u64::MAX >> (64 - 8 * dtype.bytes())) },
        }
    }

    /// A storage-only type gives its bits.
    pub fn to_f64(self) -> f64 {
        match self.dtype {
            DType::F16 => f16::from_bits(self.bits as u16).into(),
            DType::BF16 => bf16::from_bits(self.bits as u16).into(),
            DType::F32 => f32::from_bits(self.bits as u32).into(),
            DType::F64 => f64::from_bits(self.bits),
            DType::U64 => self.bits as f64,
            _ => self.to_i64() as f64,
        }
    }

    /// A float is truncated, and a storage-only type gives its bits.
    pub fn to_i64(self) -> i64 {
        let unused = 64 - 8 * self.dtype.bytes();
        match self.dtype {
            dtype if dtype.is_float() => self.to_f64() as i64,
            dtype if dtype.is_signed() => (self.bits << unused) as i64 >> unused,
            _ => self.bits as i64,
        }
    }
}

/// Elements in row-major order, little-endian, at any alignment. Weights point into the mapped file.
///
/// Small tensors are equal where their contents are. Large ones are equal only where they share their memory, so that
/// comparing or hashing never reads a weight.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub data: Bytes,
}

impl Tensor {
    const MOST_BYTES_COMPARED: usize = 256;

    pub fn scalar(literal: Literal) -> Self {
        Self::from_literals(literal.dtype, vec![], [literal])
    }

    pub fn from_literals(dtype: DType, shape: Vec<usize>, elements: impl IntoIterator<Item = Literal>) -> Self {
        let (elements, width) = (elements.into_iter(), dtype.bytes());
        let mut data = Vec::with_capacity(elements.size_hint().0 * width + size_of::<u64>());
        for element in elements {
            // To copy a whole word is quicker than to copy a part.
            data.extend_from_slice(&element.bits.to_le_bytes());
            data.truncate(data.len() - size_of::<u64>() + width);
        }
        Self { dtype, shape, data: data.into() }
    }

    /// There must be as many as the shape says.
    pub fn from_strings(
        shape: Vec<usize>,
        strings: impl ExactSizeIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, TooMuchText> {
        assert_eq!(strings.len(), shape.iter().product::<usize>());
        Ok(Self { dtype: DType::String, shape, data: layout::pack(strings)?.into() })
    }

    /// Of a tensor of [`DType::String`].
    pub fn strings(&self) -> impl ExactSizeIterator<Item = &str> {
        layout::unpack(&self.data, self.shape.iter().product())
    }

    pub fn ty(&self) -> TensorType {
        TensorType { dtype: self.dtype, shape: self.shape.iter().map(|&size| (size as i64).into()).collect() }
    }

    pub fn elements(&self) -> impl ExactSizeIterator<Item = Literal> + '_ {
        self.data.chunks_exact(self.dtype.bytes()).map(|bytes| Literal::from_bytes(self.dtype, bytes))
    }

    /// The element of a tensor that has just one.
    pub fn single(&self) -> Option<Literal> {
        // To read a weight at all would bring its pages into memory.
        (self.elements().len() == 1).then(|| Literal::from_bytes(self.dtype, &self.data))
    }

    /// Whether their contents are equal, however large they are.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.dtype, &self.shape, &self.data) == (other.dtype, &other.shape, &other.data)
    }

    fn identity(&self) -> (DType, &[usize], Result<&[u8], *const u8>) {
        let small = self.data.len() <= Self::MOST_BYTES_COMPARED;
        (self.dtype, &self.shape, if small { Ok(&self.data) } else { Err(self.data.as_ptr()) })
    }
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Tensor {}

impl Hash for Tensor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}
