//! A tensor that belongs to a caller.

use std::fmt;

use bytes::Bytes;
use vitric_graph::limits::MOST_ELEMENTS_READ;
use vitric_graph::{DType, Literal, Tensor};
use vitric_runtime::Filled;
use vitric_text::layout;

const ELEMENTS_SHOWN: usize = 10;
/// Of a string.
const BYTES_SHOWN: usize = 80;

/// It has as many bytes as its shape says, or as many strings, which is what makes it safe for a program to read. The outline of a state
/// may have none: a program reads the state itself.
///
/// It prints as its type, its shape and its first elements.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(crate) dtype: DType,
    pub(crate) shape: &'a [usize],
    pub(crate) data: &'a [u8],
}

impl<'a> View<'a> {
    pub fn new(dtype: DType, shape: &'a [usize], data: &'a [u8]) -> Self {
        let bytes = shape.iter().copied().fold(dtype.bytes(), usize::saturating_mul);
        assert!(bytes == data.len() || (dtype == DType::String && bytes < data.len()));
        Self { dtype, shape, data }
    }

    pub fn of(Tensor { dtype, shape, data }: &'a Tensor) -> Self {
        Self::new(*dtype, shape, data)
    }

    pub fn count(self) -> usize {
        self.shape.iter().product()
    }

    /// Of a tensor of [`DType::String`].
    pub fn strings(self) -> impl ExactSizeIterator<Item = &'a str> {
        layout::unpack(self.data, self.count())
    }

    /// Of any other.
    pub fn elements(self) -> impl ExactSizeIterator<Item = Literal> {
        self.data.chunks_exact(self.dtype.bytes()).map(move |bytes| Literal::from_bytes(self.dtype, bytes))
    }

    /// As the importer needs it: a large one has no elements, and neither have strings. A small one has a copy, which guards may keep.
    pub(crate) fn to_example(self) -> Tensor {
        let data = if self.elements().len() <= MOST_ELEMENTS_READ && self.dtype != DType::String {
            Self::aligned_copy(self.data)
        } else {
            Bytes::new()
        };
        Tensor { dtype: self.dtype, shape: self.shape.into(), data }
    }

    pub(crate) fn to_tensor(self) -> Tensor {
        Tensor { dtype: self.dtype, shape: self.shape.into(), data: Self::aligned_copy(self.data) }
    }

    /// Starts on a cache line, which suits every element type and every vector load.
    pub fn aligned_copy(bytes: &[u8]) -> Bytes {
        let out_of_memory = || std::alloc::handle_alloc_error(std::alloc::Layout::for_value(bytes));
        Bytes::from_owner(Filled::copied(bytes).unwrap_or_else(out_of_memory))
    }

    /// In brackets, and at most so many.
    pub fn list_elements(self, most: usize) -> String {
        let shown: Vec<String> = match self.dtype {
            DType::String => self.strings().take(most).map(quote).collect(),
            _ => self.elements().take(most).map(show).collect(),
        };
        format!("[{}{}]", shown.join(", "), if self.count() > most { ", ..." } else { "" })
    }
}

fn quote(string: &str) -> String {
    let start = &string[..string.floor_char_boundary(BYTES_SHOWN)];
    format!("{start:?}{}", if start.len() < string.len() { "..." } else { "" })
}

fn show(literal: Literal) -> String {
    match literal.dtype {
        DType::Bool => (literal.bits != 0).to_string(),
        DType::F64 => format!("{:?}", literal.to_f64()),
        DType::F16 | DType::BF16 | DType::F32 => format!("{:?}", literal.to_f64() as f32),
        dtype if dtype.is_storage_only() => format!("{:#04x}", literal.bits),
        dtype if dtype.is_signed() => literal.to_i64().to_string(),
        _ => literal.bits.to_string(),
    }
}

impl fmt::Display for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} = {}", self.dtype, self.shape, self.list_elements(ELEMENTS_SHOWN))
    }
}
