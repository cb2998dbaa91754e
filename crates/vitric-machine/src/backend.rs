//! All that the shared passes ask of an architecture.

use std::fmt;

use regalloc2::PReg;
use vitric_kernel::{Export, Function};
use vitric_target::{Architecture, Backend, Convention, Target};

use crate::aarch64::AArch64;
use crate::allocate::RegisterFile;
use crate::export::{Elf, Library};
use crate::function::{Instruction, MachineFunction};
use crate::link::{Encoded, Relocation};
use crate::schedule::{Access, Cost};
use crate::x86_64::X86_64;

/// What writes a target's code.
pub(crate) fn of(target: Target) -> &'static dyn MachineBackend {
    match (target.backend, target.convention) {
        (Backend::Machine(Architecture::X86_64), Convention::SystemV | Convention::Windows) => &X86_64,
        (Backend::Machine(Architecture::AArch64), Convention::Aapcs64) => &AArch64,
        _ => panic!("no back end writes machine code for {}", target.name),
    }
}

/// Each method takes only the targets and the instructions of its own architecture.
pub(crate) trait MachineBackend: Sync {
    fn select(&self, target: Target, function: &Function) -> MachineFunction;

    fn register_file(&self, function: &MachineFunction) -> RegisterFile;
    fn register_name(&self, register: PReg, function: &MachineFunction) -> String;

    /// Absent for an instruction that the scheduler must leave in its place.
    fn cost(&self, instruction: &Instruction, target: Target) -> Option<Cost>;
    /// With operands named by position. Absent where the order does not matter: for hints, and for constants.
    fn access(&self, instruction: &Instruction) -> Option<Access<u8>>;
    fn takes_frame_address(&self, instruction: &Instruction) -> bool;

    /// Fills the tables that the first encoding would.
    fn fill_tables(&self) {}
    fn encode(&self, function: &MachineFunction) -> (Vec<u8>, Vec<Relocation>);
    /// Fills the gaps between functions.
    fn trap(&self) -> u8;
    /// Aims the reference at `at` in a function's `code` at `destination`. Both count from the function's start.
    fn relocate(&self, code: &mut [u8], at: usize, destination: i64);

    fn disassemble(&self, function: &Encoded, f: &mut fmt::Formatter<'_>) -> fmt::Result;
    /// Checks that the code is all valid instructions, and that each jump lands on one.
    fn check_decoding(&self, function: &Encoded) -> Result<(), String>;

    fn elf(&self) -> Elf;
    fn append_gates(&self, library: &mut Library, exports: &[Export]);
    /// Fills in a gate's reference, which `code` starts with, to what lies this far from it.
    fn resolve(&self, code: &mut [u8], distance: i64);
}
