//! Joins encoded functions into one image, which runs at any multiple of 64 bytes and imports nothing.

use std::fmt;

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;
use vitric_kernel::FunctionId;
use vitric_pass::{Ir, Origin};
use vitric_target::Target;

use crate::backend;
use crate::function::{Constant, ConstantId};
use crate::print::show_constant;

/// A cache line. Loops are aligned within their function, so functions are aligned too.
const FUNCTION_ALIGNMENT: usize = 64;

/// A function's code, with its references to constants and other functions still open.
#[derive(Clone, Debug)]
pub struct Encoded {
    pub name: String,
    pub origin: Origin,
    pub(crate) target: Target,
    pub(crate) code: Vec<u8>,
    pub(crate) constants: PrimaryMap<ConstantId, Constant>,
    /// In the order of the code.
    pub(crate) relocations: Vec<Relocation>,
}

/// A reference that waits for its symbol to be placed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Relocation {
    pub at: usize,
    pub symbol: Symbol,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Symbol {
    Constant(ConstantId),
    Function(FunctionId),
}

/// The functions, and after them one pool of the constants that they do not hold themselves.
#[derive(Clone, Debug, Default)]
pub struct Image {
    pub bytes: Vec<u8>,
    /// Where each function starts.
    pub offsets: Vec<usize>,
}

/// `functions` are in the order of their [`FunctionId`]s, and include all that any of them launches.
pub fn link(functions: Vec<Encoded>) -> Image {
    let Image { mut bytes, mut offsets } = Image::default();
    for function in &functions {
        offsets.push(bytes.len());
        bytes.extend_from_slice(&function.code);
        bytes.resize(bytes.len().next_multiple_of(FUNCTION_ALIGNMENT), backend::of(function.target).trap());
    }
    let mut pool = FxHashMap::default();
    for (function, &start) in functions.iter().zip(&offsets) {
        for &Relocation { at, symbol } in &function.relocations {
            let destination = match symbol {
                Symbol::Function(id) => offsets[id.index()],
                Symbol::Constant(id) => {
                    let constant = &function.constants[id];
                    *pool.entry(constant).or_insert_with(|| append_aligned(&mut bytes, constant))
                }
            };
            backend::of(function.target).relocate(&mut bytes[start..], at, destination as i64 - start as i64);
        }
    }
    Image { bytes, offsets }
}

fn append_aligned(bytes: &mut Vec<u8>, constant: &[u8]) -> usize {
    let offset = bytes.len().next_multiple_of(constant.len());
    bytes.resize(offset, 0);
    bytes.extend_from_slice(constant);
    offset
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(id) => id.fmt(f),
            Self::Function(id) => id.fmt(f),
        }
    }
}

impl fmt::Display for Encoded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "function {:?} {}, {} bytes", self.name, self.origin, self.code.len())?;
        backend::of(self.target).disassemble(self, f)?;
        self.constants.iter().try_for_each(|(id, bytes)| writeln!(f, "{id}: {}", show_constant(bytes)))
    }
}

impl Ir for Encoded {
    fn part(&self) -> Option<(&str, &vitric_pass::Origin)> {
        Some((&self.name, &self.origin))
    }

    fn verify(&self) -> Result<(), String> {
        backend::of(self.target).check_decoding(self).map_err(|fault| format!("{}: {fault}", self.name))
    }
}
