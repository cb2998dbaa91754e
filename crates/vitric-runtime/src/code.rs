//! Executable memory.
#![allow(unsafe_code)]

use std::io;

use memmap2::{Mmap, MmapMut};

use crate::{Task, processor};

/// Machine code, starting on a page. Its pages are written first and become executable only when read-only.
#[derive(Debug)]
pub struct Code(Mmap);

impl Code {
    pub fn new(bytes: &[u8]) -> io::Result<Self> {
        let mut pages = MmapMut::map_anon(bytes.len())?;
        pages.copy_from_slice(bytes);
        processor::publish_code(&pages);
        Ok(Self(pages.make_exec()?))
    }

    /// The function that starts at `offset`. It may be called only while `self` lives.
    pub fn function(&self, offset: usize) -> Task {
        processor::fetch_afresh();
        let start: *const u8 = self.0[offset..].as_ptr();
        // SAFETY: the pointer is not null, and a `Task` is unsafe to call: its caller vouches for what lies there.
        unsafe { std::mem::transmute::<*const u8, Task>(start) }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}
