//! The bytes behind a tensor.

use bytes::Bytes;
use vitric_compile::View;
use vitric_runtime::Filled;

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
            Storage::Borrowed(bytes) => View::aligned_copy(bytes),
            Storage::Shared(bytes) => bytes.clone(),
        }
    }

    /// Copies only what does not start at a multiple of `alignment`.
    pub fn aligned(self, alignment: usize) -> Self {
        let bytes = self.bytes();
        if bytes.as_ptr().addr().is_multiple_of(alignment) { self } else { Storage::Shared(View::aligned_copy(bytes)) }
    }
}

/// As aligned as a copy. `write` is given zeros.
pub(crate) fn written(length: usize, write: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Bytes> {
    let mut block = Filled::zeroed(length).ok_or_else(|| Error::memory(length))?;
    write(block.as_mut())?;
    Ok(Bytes::from_owner(block))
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
