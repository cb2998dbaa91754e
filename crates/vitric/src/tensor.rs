//! Arrays of one element type.

use std::fmt;

use vitric_compile::View;
use vitric_graph::limits;

use crate::shape::Shape;
use crate::storage::{self, Storage};
use crate::{Element, ElementType, Error, Result};

/// Elements in row-major order, which the tensor owns or borrows for `'a`. A clone shares them.
///
/// It prints as its type, its shape and its first elements.
#[derive(Clone)]
pub struct Tensor<'a> {
    element: ElementType,
    shape: Shape,
    /// Aligned for the element type, and as long as the shape says.
    storage: Storage<'a>,
}

impl Tensor<'static> {
    /// Takes the elements over, without a copy. Their number must be the product of `shape`.
    pub fn from_vec<T: Element>(shape: &[usize], elements: Vec<T>) -> Result<Self> {
        Self::new(T::TYPE, shape.into(), Storage::Shared(storage::from_elements(elements)))
    }

    /// Copies the strings, which may have 4 GiB in all. Their number must be the product of `shape`.
    pub fn from_strings(shape: &[usize], strings: &[impl AsRef<str>]) -> Result<Self> {
        let (needed, given) = (byte_count(ElementType::U8, shape)?, strings.len());
        if needed != given {
            return Err(Error::value(format!("string{shape:?} takes {needed} strings, but there are {given}")));
        }
        let tensor = vitric_graph::Tensor::from_strings(shape.into(), strings.iter());
        tensor.map(Self::from_graph).map_err(|error| Error::value(error.to_string()))
    }

    /// A tensor of rank 0.
    pub fn scalar<T: Element>(element: T) -> Self {
        let storage = Storage::Shared(storage::from_elements(vec![element]));
        Self { element: T::TYPE, shape: Shape::Owned(Vec::new()), storage }
    }

    pub(crate) fn from_graph(vitric_graph::Tensor { dtype, shape, data }: vitric_graph::Tensor) -> Self {
        let storage = Storage::Shared(data).aligned(dtype.bytes());
        Self { element: ElementType::from_dtype(dtype), shape: Shape::Owned(shape), storage }
    }
}

impl<'a> Tensor<'a> {
    /// Borrows the elements, without a copy. Their number must be the product of `shape`.
    pub fn from_slice<T: Element>(shape: &[usize], elements: &'a [T]) -> Result<Self> {
        Self::new(T::TYPE, shape.into(), Storage::Borrowed(bytemuck::cast_slice(elements)))
    }

    /// Borrows little-endian elements of any type but strings. They are copied only if they are not aligned to their size.
    pub fn from_bytes(element: ElementType, shape: &[usize], bytes: &'a [u8]) -> Result<Self> {
        if element == ElementType::String {
            return Err(Error::value("strings have no fixed size; make their tensor with `from_strings`"));
        }
        if let Some(byte) = element.largest_byte().and_then(|largest| bytes.iter().find(|&&byte| byte > largest)) {
            return Err(Error::value(format!("the byte {byte} is no {element}")));
        }
        Self::new(element, shape.into(), Storage::Borrowed(bytes))
    }

    fn new(element: ElementType, shape: Shape, storage: Storage<'a>) -> Result<Self> {
        let (needed, given) = (byte_count(element, &shape)?, storage.bytes().len());
        if needed != given {
            return Err(Error::value(format!("{element}{:?} takes {needed} bytes, but there are {given}", &*shape)));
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

    /// The elements, if they are strings.
    pub fn strings(&self) -> Result<impl ExactSizeIterator<Item = &str>> {
        if self.element != ElementType::String {
            return Err(Error::value(format!("the tensor's elements are {}, not strings", self.element)));
        }
        Ok(self.view().strings())
    }

    /// The elements as they lie in memory. How strings do may change.
    pub fn as_bytes(&self) -> &[u8] {
        self.storage.bytes()
    }

    /// Copies the elements if they are borrowed.
    pub fn into_owned(self) -> Tensor<'static> {
        Tensor { storage: Storage::Shared(self.storage.to_shared()), element: self.element, shape: self.shape }
    }

    /// Copies the elements if they are borrowed.
    pub(crate) fn to_graph(&self) -> vitric_graph::Tensor {
        vitric_graph::Tensor { dtype: self.element.dtype(), shape: self.shape.to_vec(), data: self.storage.to_shared() }
    }

    pub(crate) fn view(&self) -> View<'_> {
        View::new(self.element.dtype(), &self.shape, self.as_bytes())
    }
}

/// Refuses a shape that no tensor may have.
pub(crate) fn byte_count(element: ElementType, shape: &[usize]) -> Result<usize> {
    let count = limits::element_count(shape).map_err(|refusal| Error::value(refusal.0))?;
    Ok(count * element.size())
}

impl fmt::Display for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
