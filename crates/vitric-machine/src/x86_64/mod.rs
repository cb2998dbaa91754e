//! x86-64 under the System V calling convention.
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
mod host;
mod instruction;
mod registers;
mod select;
mod timing;

use std::fmt;

use regalloc2::PReg;
use vitric_kernel::{Dot, Export, Function, Signedness, Target};

pub(crate) use self::instruction::Operation;
use crate::Isa;
use crate::allocate::RegisterFile;
use crate::backend::Backend;
use crate::export::{Elf, Library};
use crate::function::{Instruction, MachineFunction};
use crate::link::{Encoded, Relocation};
use crate::schedule::{Access, Cost};

pub(crate) struct X86_64;

impl Isa {
    pub(crate) fn has_avx512(self) -> bool {
        matches!(self, Isa::X86_64V4 | Isa::X86_64V4Vnni)
    }

    fn has_vnni(self) -> bool {
        matches!(self, Isa::X86_64V3Vnni | Isa::X86_64V4Vnni)
    }
}

impl Backend for X86_64 {
    fn usual_target(&self, isa: Isa) -> Target {
        let (lanes, vector_registers, l2_bytes) = if isa.has_avx512() { (16, 32, 1 << 20) } else { (8, 16, 512 << 10) };
        let dot = if isa.has_vnni() { Dot::Quads(Signedness::Unsigned) } else { Dot::Pairs };
        Target { lanes, vector_registers, l1_bytes: 32 << 10, l2_bytes, dot, multiplies_by_lane: false }
    }

    fn runs_here(&self, isa: Isa) -> bool {
        host::runs(isa)
    }

    fn data_caches(&self) -> [Option<u32>; 2] {
        host::data_caches()
    }

    fn select(&self, isa: Isa, function: &Function) -> MachineFunction {
        select::Selector::select(isa, function)
    }

    fn register_file(&self, function: &MachineFunction) -> RegisterFile {
        registers::register_file(function)
    }

    fn register_name(&self, register: PReg, function: &MachineFunction) -> String {
        registers::register_name(register, function)
    }

    fn cost(&self, instruction: &Instruction, isa: Isa) -> Option<Cost> {
        timing::cost(instruction, isa)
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

    fn relocate(&self, code: &mut [u8], at: usize, target: i64) {
        assembler::relocate(&mut code[at..], target);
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

    fn append_gates(&self, isa: Isa, library: &mut Library, exports: &[Export]) {
        gate::append(isa, library, exports);
    }

    fn resolve(&self, code: &mut [u8], distance: i64) {
        assembler::relocate(code, distance);
    }
}
