//! All that the shared passes ask of an architecture.

use std::fmt;

use regalloc2::PReg;
use vitric_kernel::{Export, Function, Target};

use crate::Isa;
use crate::allocate::RegisterFile;
use crate::export::{Elf, Library};
use crate::function::{Instruction, MachineFunction};
use crate::link::{Encoded, Relocation};
use crate::schedule::{Access, Cost};

/// Each method takes only the instruction sets and the instructions of its own architecture.
pub(crate) trait Backend: Sync {
    /// With the caches of a common processor of its kind.
    fn usual_target(&self, isa: Isa) -> Target;
    fn runs_here(&self, isa: Isa) -> bool;
    /// The bytes in this machine's first two levels, where it tells.
    fn data_caches(&self) -> [Option<u32>; 2];

    fn select(&self, isa: Isa, function: &Function) -> MachineFunction;

    fn register_file(&self, function: &MachineFunction) -> RegisterFile;
    fn register_name(&self, register: PReg, function: &MachineFunction) -> String;

    /// Absent for an instruction that the scheduler must leave in its place.
    fn cost(&self, instruction: &Instruction, isa: Isa) -> Option<Cost>;
    /// With operands named by position. Absent where the order does not matter: for hints, and for constants.
    fn access(&self, instruction: &Instruction) -> Option<Access<u8>>;
    fn takes_frame_address(&self, instruction: &Instruction) -> bool;

    /// Fills the tables that the first encoding would.
    fn fill_tables(&self) {}
    fn encode(&self, function: &MachineFunction) -> (Vec<u8>, Vec<Relocation>);
    /// Fills the gaps between functions.
    fn trap(&self) -> u8;
    /// Aims the reference at `at` in a function's `code` at `target`. Both count from the function's start.
    fn relocate(&self, code: &mut [u8], at: usize, target: i64);

    fn disassemble(&self, function: &Encoded, f: &mut fmt::Formatter<'_>) -> fmt::Result;
    /// Checks that the code is all valid instructions, and that each jump lands on one.
    fn check_decoding(&self, function: &Encoded) -> Result<(), String>;

    fn elf(&self) -> Elf;
    fn append_gates(&self, isa: Isa, library: &mut Library, exports: &[Export]);
    /// Fills in a gate's reference, which `code` starts with, to what lies this far from it.
    fn resolve(&self, code: &mut [u8], distance: i64);
}
