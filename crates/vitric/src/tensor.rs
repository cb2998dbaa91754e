//! Arrays of one element type.

use std::fmt;

use bytes::Bytes;
use vitric_graph::Literal;
use vitric_graph::limits::{self, MOST_ELEMENTS_READ};

use crate::storage::{self, Storage};
use crate::{Element, ElementType, Error, Result};

const ELEMENTS_SHOWN: usize = 10;

/// Elements in row-major order, which the tensor owns or borrows for `'a`. A clone shares them.
///
/// It prints as its type, its shape and its first elements.
#[derive(Clone)]
pub struct Tensor<'a> {
    element: ElementType,
    shape: Vec<usize>,
    /// Aligned for the element type, and as long as the shape says.
    storage: Storage<'a>,
}

impl Tensor<'static> {
    /// Takes the elements over, without a copy. Their number must be the product of `shape`.
    pub fn from_vec<T: Element>(shape: &[usize], elements: Vec<T>) -> Result<Self> {
        Self::new(T::TYPE, shape.into(), Storage::Shared(storage::from_elements(elements)))
    }

    /// A tensor of rank 0.
    pub fn scalar<T: Element>(element: T) -> Self {
        Self { element: T::TYPE, shape: vec![], storage: Storage::Shared(storage::from_elements(vec![element])) }
    }

    pub(crate) fn from_graph(vitric_graph::Tensor { dtype, shape, data }: vitric_graph::Tensor) -> Self {
        Self { element: ElementType::from_dtype(dtype), shape, storage: Storage::Shared(data).aligned(dtype.bytes()) }
    }
}

impl<'a> Tensor<'a> {
    /// Borrows the elements, without a copy. Their number must be the product of `shape`.
    pub fn from_slice<T: Element>(shape: &[usize], elements: &'a [T]) -> Result<Self> {
        Self::new(T::TYPE, shape.into(), Storage::Borrowed(bytemuck::cast_slice(elements)))
    }

    /// Borrows little-endian elements of any type. They are copied only if they are not aligned to their size.
    pub fn from_bytes(element: ElementType, shape: &[usize], bytes: &'a [u8]) -> Result<Self> {
        if let Some(byte) = element.largest_byte().and_then(|largest| bytes.iter().find(|&&byte| byte > largest)) {
            return Err(Error::value(format!("the byte {byte} is no {element}")));
        }
        Self::new(element, shape.into(), Storage::Borrowed(bytes))
    }

    fn new(element: ElementType, shape: Vec<usize>, storage: Storage<'a>) -> Result<Self> {
        let (needed, given) = (byte_count(element, &shape)?, storage.bytes().len());
        if needed != given {
            return Err(Error::value(format!("{element}{shape:?} takes {needed} bytes, but there are {given}")));
        }
        Ok(Self { element, shape, storage: storage.aligned(element.size()) })
    }

    /// The type of the elements.
    pub fn element_type(&self) -> ElementType {
        self.element
    }

    /// The size of each axis, outermost first.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements, if they are of type `T`. Nothing is converted.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        if self.element != T::TYPE {
            return Err(Error::value(format!("the tensor's elements are {}, not {}", self.element, T::TYPE)));
        }
        Ok(bytemuck::checked::cast_slice(self.as_bytes()))
    }

    /// The elements as they lie in memory.
    pub fn as_bytes(&self) -> &[u8] {
        self.storage.bytes()
    }

    /// Copies the elements if they are borrowed.
    pub fn into_owned(self) -> Tensor<'static> {
        Tensor { storage: Storage::Shared(self.storage.to_shared()), element: self.element, shape: self.shape }
    }

    /// Copies the elements if they are borrowed.
    pub(crate) fn to_graph(&self) -> vitric_graph::Tensor {
        vitric_graph::Tensor { dtype: self.element.dtype(), shape: self.shape.clone(), data: self.storage.to_shared() }
    }

    /// As the importer needs it: a large one has no elements.
    pub(crate) fn to_example(&self) -> vitric_graph::Tensor {
        if self.literals().len() <= MOST_ELEMENTS_READ {
            return self.to_graph();
        }
        vitric_graph::Tensor { dtype: self.element.dtype(), shape: self.shape.clone(), data: Bytes::new() }
    }

    pub(crate) fn literals(&self) -> impl ExactSizeIterator<Item = Literal> {
        let dtype = self.element.dtype();
        let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        self.as_bytes().chunks_exact(dtype.bytes()).map(move |bytes| Literal { dtype, bits: bits(bytes) })
    }

    pub(crate) fn elements_in_full(&self) -> String {
        format!("[{}]", self.literals().map(|literal| self.show(literal)).collect::<Vec<_>>().join(", "))
    }

    fn show(&self, literal: Literal) -> String {
        match self.element {
            ElementType::Bool => (literal.bits != 0).to_string(),
            ElementType::F64 => format!("{:?}", literal.to_f64()),
            ElementType::F16 | ElementType::BF16 | ElementType::F32 => format!("{:?}", literal.to_f64() as f32),
            _ if literal.dtype.is_storage_only() => format!("{:#04x}", literal.bits),
            _ if literal.dtype.is_signed() => literal.to_i64().to_string(),
            _ => literal.bits.to_string(),
        }
    }
}

/// Refuses a shape that no tensor may have.
pub(crate) fn byte_count(element: ElementType, shape: &[usize]) -> Result<usize> {
    let count = limits::element_count(shape).map_err(|refusal| Error::value(refusal.0))?;
    Ok(count * element.size())
}

impl fmt::Display for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first: Vec<String> = self.literals().take(ELEMENTS_SHOWN).map(|literal| self.show(literal)).collect();
        let more = if self.literals().len() > first.len() { ", ..." } else { "" };
        write!(f, "{}{:?} = [{}{more}]", self.element, self.shape, first.join(", "))
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
