//! The back end: kernel IR in, position-independent machine code out.
//!
//! A function goes through [`select`], [`allocate_registers`] and [`encode`] by itself, and [`link`] joins the
//! results. The scheduler may run on either side of allocation. Only the `x86_64` and `aarch64` modules know any
//! instruction, and the rest reaches them through `MachineBackend`.
//!
//! Internal to vitric: nothing here, the printed forms included, is a stable interface.

mod aarch64;
mod allocate;
mod backend;
mod blocks;
pub mod counters;
mod dead;
mod definitions;
mod export;
mod function;
mod link;
mod print;
mod reciprocal;
mod schedule;
mod select;
#[cfg(test)]
mod tests;
mod verify;
mod x86_64;

use std::sync::atomic::{AtomicBool, Ordering};

use vitric_kernel::Function;
use vitric_pass::{Lowering, Pass};
use vitric_target::Target;

pub use export::{Data, Elf, Library, Reference};
pub use function::MachineFunction;
pub use link::{Encoded, Image, link};

/// Chooses instructions, over virtual registers. The function's vectors must have the lanes of `target`.
pub fn select(target: Target) -> Lowering<'static, Function, MachineFunction> {
    Lowering::new("select", move |function: Function, counts| {
        let mut selected = backend::of(target).select(target, &function);
        dead::remove_dead_instructions(&mut selected);
        counts.add(counters::INSTRUCTIONS, selected.instructions().count());
        selected
    })
}

/// Has the first caller in the process fill the encoder's tables, which takes a millisecond. The others go on with
/// their work, where they would later all wait for it.
pub fn fill_tables(target: Target) {
    static IS_CLAIMED: AtomicBool = AtomicBool::new(false);
    if target.is_machine() && !IS_CLAIMED.swap(true, Ordering::Relaxed) {
        backend::of(target).fill_tables();
    }
}

/// Interleaves independent chains of work in innermost loops, as far as there are registers for them.
pub fn schedule_before_allocation() -> Pass<'static, MachineFunction> {
    scheduling("schedule-before-allocation")
}

/// Schedules again, now that the spills and the registers are known.
pub fn schedule_after_allocation() -> Pass<'static, MachineFunction> {
    scheduling("schedule-after-allocation").after(&["allocate-registers"])
}

fn scheduling(name: &'static str) -> Pass<'static, MachineFunction> {
    Pass::new(name, |function, counts| schedule::schedule(function, schedule::Policy::Thrifty, counts))
}

/// Gives each operand a physical register, and adds the moves, spills and reloads that this takes.
pub fn allocate_registers() -> Pass<'static, MachineFunction> {
    Pass::new("allocate-registers", |function: &mut MachineFunction, counts| {
        let is_virtual = !function.is_allocated;
        if is_virtual {
            allocate::allocate(function, counts);
        }
        is_virtual
    })
}

/// Lays out the frame and the blocks, and writes the bytes.
pub fn encode() -> Lowering<'static, MachineFunction, Encoded> {
    Lowering::new("encode", |function: MachineFunction, counts| {
        assert!(function.is_allocated, "{} has virtual registers", function.name);
        let (code, relocations) = backend::of(function.target).encode(&function);
        counts.add(counters::BYTES, code.len());
        let MachineFunction { name, origin, target, constants, .. } = function;
        Encoded { name, origin, target, code, constants, relocations }
    })
    .after(&["allocate-registers"])
}
