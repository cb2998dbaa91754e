//! These are unit tests because regalloc2's checker runs only in those.
//!
//! Code for every instruction set is compiled, verified and decoded. What this machine supports is also run,
//! and so is code for AArch64, in an emulator.

mod emulator;
mod loops;
mod memory;
mod operations;
mod pressure;
mod printed;
mod product;
mod program;
mod random;
mod scheduling;
mod verifier;
#[cfg(target_arch = "x86_64")]
mod windows;

use cranelift_entity::EntityRef;
use regalloc2::RegClass;
use vitric_kernel::{Function, FunctionId, Module};
use vitric_pass::{Counters, Ir};
use vitric_target::{Feature, Target};

pub(crate) use self::emulator::is_installed;
use self::program::Arguments;
pub(crate) use self::program::Program;
use crate::function::Operation;
use crate::schedule::{Policy, schedule};
use crate::{Encoded, MachineFunction, allocate_registers, encode, select, x86_64};

/// The function of a module that has one.
fn only() -> FunctionId {
    FunctionId::new(0)
}

#[track_caller]
fn verified<T: Ir>(ir: T) -> T {
    ir.verify().unwrap_or_else(|fault| panic!("{fault}\n{ir}"));
    ir
}

pub(crate) fn compile(target: Target, function: Function, counts: &mut Counters) -> Encoded {
    verified((encode().run)(allocated(target, function, Some(Policy::Thrifty), counts), counts))
}

pub(crate) fn allocated(
    target: Target,
    function: Function,
    policy: Option<Policy>,
    counts: &mut Counters,
) -> MachineFunction {
    let mut function = verified(function);
    (vitric_kernel::split_wide_vectors().run)(&mut function, counts);
    let mut machine = verified((select(target).run)(verified(function), counts));
    check_encodings(&machine);
    policy.map(|policy| schedule(&mut machine, policy, counts));
    machine = verified(machine);
    (allocate_registers().run)(&mut machine, counts);
    policy.map(|policy| schedule(&mut machine, policy, counts));
    verified(machine)
}

/// A VEX form would fail only once it met a register above 15, and an EVEX form only on a processor without them.
fn check_encodings(machine: &MachineFunction) {
    for instruction in machine.instructions() {
        let Operation::X86_64(x86_64::Operation::Single(single)) = &instruction.operation else { continue };
        let has_vector_register = instruction.operands.iter().any(|operand| operand.class() == RegClass::Float);
        let is_evex = format!("{:?}", single.code).starts_with("EVEX");
        let fits = if machine.target.has(Feature::Avx512) { is_evex || !has_vector_register } else { !is_evex };
        assert!(fits, "{:?}", single.code);
    }
}

fn module_of(function: Function) -> Module {
    Module { functions: [function].into_iter().collect() }
}
