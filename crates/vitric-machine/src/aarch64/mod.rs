//! AArch64 with NEON, under Arm's procedure call standard.
//!
//! Integers, pointers and scalar `Bool`s lie in the `Int` class, and floats and vectors in `Float`. The bits of a
//! register above its value mean nothing. A scalar `Bool` is a 32-bit 0 or 1, and a lane of one is all ones or 0.

mod assembler;
mod disassemble;
mod encode;
mod field;
mod form;
mod forms;
mod frame;
mod gate;
mod immediate;
mod instruction;
mod lanes;
mod registers;
mod select;
#[cfg(test)]
mod tests;
mod timing;

use std::fmt;

use regalloc2::PReg;
use vitric_kernel::{Export, Function};
use vitric_target::Target;

pub(crate) use self::instruction::Operation;
use crate::allocate::RegisterFile;
use crate::backend::MachineBackend;
use crate::export::{Elf, Library};
use crate::function::{Instruction, MachineFunction};
use crate::link::{Encoded, Relocation};
use crate::schedule::{Access, Cost};

pub(crate) struct AArch64;

impl MachineBackend for AArch64 {
    fn select(&self, target: Target, function: &Function) -> MachineFunction {
        select::Selector::select(target, function)
    }

    fn register_file(&self, function: &MachineFunction) -> RegisterFile {
        registers::register_file(function.target)
    }

    fn register_name(&self, register: PReg, _: &MachineFunction) -> String {
        registers::register_name(register)
    }

    fn cost(&self, instruction: &Instruction, _: Target) -> Option<Cost> {
        timing::cost(instruction)
    }

    fn access(&self, instruction: &Instruction) -> Option<Access<u8>> {
        timing::access(instruction)
    }

    fn takes_frame_address(&self, instruction: &Instruction) -> bool {
        timing::takes_frame_address(instruction)
    }

    fn encode(&self, function: &MachineFunction) -> (Vec<u8>, Vec<Relocation>) {
        encode::encode(function)
    }

    /// Four of these are `udf`.
    fn trap(&self) -> u8 {
        0
    }

    fn relocate(&self, code: &mut [u8], at: usize, destination: i64) {
        assembler::aim(&mut code[at..], destination - at as i64).expect("code is smaller than 128 MiB");
    }

    fn disassemble(&self, function: &Encoded, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        disassemble::disassemble(function, f)
    }

    fn check_decoding(&self, function: &Encoded) -> Result<(), String> {
        disassemble::check_decoding(function)
    }

    fn elf(&self) -> Elf {
        gate::ELF
    }

    fn append_gates(&self, library: &mut Library, exports: &[Export]) {
        gate::append(library, exports);
    }

    fn resolve(&self, code: &mut [u8], distance: i64) {
        code[..8].copy_from_slice(&distance.to_le_bytes());
    }
}
