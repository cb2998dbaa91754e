//! The back end for GPUs: a shader's kernel IR becomes a SPIR-V module for Vulkan. This crate knows no tensors.
//!
//! A pointer is a device address, or an offset into a slot of the workgroup's memory. So a shader has no descriptors,
//! and takes its arguments as push constants.
//!
//! Internal to vitric: nothing here is a stable interface.

mod assembler;
mod control;
mod floats;
mod matrices;
mod memory;
mod operations;
mod survey;
mod translator;

use std::fmt::{self, Display, Formatter};

use rspirv::binary::Disassemble;
use vitric_abi::device::Role;
use vitric_kernel::Function;
use vitric_pass::{Counter, Ir, Lowering, Origin};
use vitric_target::Gpu;

const WORDS: Counter = Counter::new("emit-spirv", "words", "Number of words of SPIR-V");

pub struct Shader {
    pub name: String,
    pub origin: Origin,
    pub words: Vec<u32>,
    /// For each argument.
    pub roles: Vec<Role>,
}

pub fn emit_spirv(gpu: Gpu) -> Lowering<'static, Function, Shader> {
    Lowering::new(WORDS.component, move |function: Function, counters| {
        let (words, roles) = translator::translate(&function, gpu);
        counters.add(WORDS, words.len());
        Shader { name: function.name, origin: function.origin, words, roles }
    })
}

impl Display for Shader {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let module = rspirv::dr::load_words(&self.words).map_err(|_| fmt::Error)?;
        writeln!(f, "{}", module.disassemble())
    }
}

impl Ir for Shader {
    fn part(&self) -> Option<(&str, &Origin)> {
        Some((&self.name, &self.origin))
    }

    fn verify(&self) -> Result<(), String> {
        rspirv::dr::load_words(&self.words).map(drop).map_err(|fault| format!("in shader {:?}: {fault}", self.name))
    }
}
