//! The bytes behind a tensor.
#![allow(unsafe_code)]

use bytes::Bytes;
use vitric_runtime::Block;

use crate::{Element, Error, Result};

#[derive(Clone)]
pub(crate) enum Storage<'a> {
    Borrowed(&'a [u8]),
    Shared(Bytes),
}

impl Storage<'_> {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Storage::Borrowed(bytes) => bytes,
            Storage::Shared(bytes) => bytes,
        }
    }

    /// Copies only what is borrowed.
    pub fn to_shared(&self) -> Bytes {
        match self {
            Storage::Borrowed(bytes) => aligned_copy(bytes),
            Storage::Shared(bytes) => bytes.clone(),
        }
    }

    /// Copies only what does not start at a multiple of `alignment`.
    pub fn aligned(self, alignment: usize) -> Self {
        let bytes = self.bytes();
        if bytes.as_ptr().addr().is_multiple_of(alignment) { self } else { Storage::Shared(aligned_copy(bytes)) }
    }
}

/// Starts on a cache line, which suits every element type and every vector load.
pub(crate) fn aligned_copy(bytes: &[u8]) -> Bytes {
    let out_of_memory = || std::alloc::handle_alloc_error(std::alloc::Layout::for_value(bytes));
    let mut block = Block::new(bytes.len()).unwrap_or_else(out_of_memory);
    // SAFETY: the block is new and has room for these bytes, which fill it.
    Bytes::from_owner(unsafe {
        block.as_mut_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        block.filled(bytes.len())
    })
}

/// As aligned as a copy. `write` is given zeros.
pub(crate) fn written(length: usize, write: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Bytes> {
    let mut block = Block::new(length).ok_or_else(|| Error::memory(length))?;
    // SAFETY: the block is new, and its bytes are all initialised before they are borrowed. That ends with `write`.
    unsafe {
        block.as_mut_ptr().write_bytes(0, length);
        write(std::slice::from_raw_parts_mut(block.as_mut_ptr(), length))?;
        Ok(Bytes::from_owner(block.filled(length)))
    }
}

pub(crate) fn from_elements<T: Element>(elements: Vec<T>) -> Bytes {
    struct Elements<T>(Vec<T>);

    impl<T: Element> AsRef<[u8]> for Elements<T> {
        fn as_ref(&self) -> &[u8] {
            bytemuck::cast_slice(&self.0)
        }
    }

    Bytes::from_owner(Elements(elements))
}
