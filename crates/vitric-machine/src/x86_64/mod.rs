//! x86-64 under System V's calling convention or that of Windows.
//!
//! Integers, pointers and scalar `Bool`s lie in the `Int` class, floats and vectors in `Float`, and AVX-512's masks
//! in `Vector`. The bits of a register above its value mean nothing, and a scalar `Bool` is a low byte of 0 or 1.
//! For AVX-512 every `Float` operand is in an EVEX form, so that all 32 registers serve everywhere.

mod assembler;
mod disassemble;
mod encode;
mod forms;
mod frame;
mod gate;
mod instruction;
mod registers;
mod select;
mod timing;

use std::fmt;

use regalloc2::PReg;
use vitric_kernel::{Export, Function};
use vitric_target::{Feature, Target};

pub(crate) use self::instruction::Operation;
use crate::allocate::RegisterFile;
use crate::backend::MachineBackend;
use crate::export::{Elf, Library};
use crate::function::{Instruction, MachineFunction};
use crate::link::{Encoded, Relocation};
use crate::schedule::{Access, Cost};

pub(crate) struct X86_64;

/// Whether there are dot products as wide as the target's vectors.
fn has_vnni(target: Target) -> bool {
    target.has(if target.has(Feature::Avx512) { Feature::Avx512Vnni } else { Feature::AvxVnni })
}

impl MachineBackend for X86_64 {
    fn select(&self, target: Target, function: &Function) -> MachineFunction {
        select::Selector::select(target, function)
    }

    fn register_file(&self, function: &MachineFunction) -> RegisterFile {
        registers::register_file(function)
    }

    fn register_name(&self, register: PReg, function: &MachineFunction) -> String {
        registers::register_name(register, function)
    }

    fn cost(&self, instruction: &Instruction, target: Target) -> Option<Cost> {
        timing::cost(instruction, target)
    }

    fn access(&self, instruction: &Instruction) -> Option<Access<u8>> {
        timing::access(instruction)
    }

    fn takes_frame_address(&self, instruction: &Instruction) -> bool {
        timing::takes_frame_address(instruction)
    }

    fn fill_tables(&self) {
        assembler::Assembler::new();
    }

    fn encode(&self, function: &MachineFunction) -> (Vec<u8>, Vec<Relocation>) {
        encode::encode(function)
    }

    fn trap(&self) -> u8 {
        assembler::TRAP
    }

    fn relocate(&self, code: &mut [u8], at: usize, destination: i64) {
        assembler::relocate(&mut code[at..], destination);
    }

    fn disassemble(&self, function: &Encoded, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        disassemble::disassemble(function, f)
    }

    fn check_decoding(&self, function: &Encoded) -> Result<(), String> {
        disassemble::check_decoding(&function.code)
    }

    fn elf(&self) -> Elf {
        gate::ELF
    }

    fn append_gates(&self, library: &mut Library, exports: &[Export]) {
        gate::append(library, exports);
    }

    fn resolve(&self, code: &mut [u8], distance: i64) {
        assembler::relocate(code, distance);
    }
}
