//! An image that C can call, for a shared library or an object file.

use std::ops::Range;

use vitric_kernel::Export;
use vitric_target::Target;

use crate::{Image, backend};

/// An image with a gate for each export after it. It runs at any multiple of 64 bytes.
#[derive(Clone, Debug)]
pub struct Library {
    pub target: Target,
    pub code: Vec<u8>,
    pub functions: Vec<Range<usize>>,
    pub gates: Vec<Range<usize>>,
    pub references: Vec<Reference>,
}

/// A place in the code that waits for the address of some data, as an ELF relocation.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub at: usize,
    pub data: Data,
    pub r_type: u32,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    Weights,
    /// Eight writable bytes, at first 0, in which gates remember that the processor will do.
    State,
}

/// What an ELF file must know of an architecture.
#[derive(Clone, Copy, Debug)]
pub struct Elf {
    pub machine: u16,
    /// The largest page size in use.
    pub page: u64,
}

impl Library {
    pub fn new(target: Target, Image { bytes, offsets }: Image, exports: &[Export]) -> Self {
        let ends = offsets.iter().skip(1).copied().chain([bytes.len()]);
        let functions = offsets.iter().zip(ends).map(|(&start, end)| start..end).collect();
        let mut library = Library { target, code: bytes, functions, gates: Vec::new(), references: Vec::new() };
        backend::of(target).append_gates(&mut library, exports);
        library
    }

    pub fn elf(&self) -> Elf {
        backend::of(self.target).elf()
    }

    /// Does a linker's work, for a copy of the code that will lie at `start` and data that will lie at `address`.
    pub fn resolve(&self, code: &mut [u8], reference: &Reference, start: u64, address: u64) {
        let (place, destination) = (start + reference.at as u64, address.wrapping_add_signed(reference.addend));
        backend::of(self.target).resolve(&mut code[reference.at..], destination.wrapping_sub(place) as i64);
    }
}
