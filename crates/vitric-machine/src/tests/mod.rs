//! These are unit tests because regalloc2's checker runs only in those.
//!
//! Code for every instruction set is compiled, verified and decoded. What this machine supports is also run.
#![allow(unsafe_code)]

mod loops;
mod memory;
mod operations;
mod pressure;
mod printed;
mod product;
mod random;
mod scheduling;
mod verifier;

use cranelift_entity::EntityRef;
use regalloc2::RegClass;
use vitric_kernel::{Function, FunctionId, Module};
use vitric_pass::{Counters, Ir};
use vitric_runtime::{Code, Status};

use crate::function::Operation;
use crate::schedule::{Policy, schedule};
use crate::{Encoded, Isa, MachineFunction, allocate_registers, encode, link, select, x86_64};

/// The function of a module that has one.
fn only() -> FunctionId {
    FunctionId::new(0)
}

#[track_caller]
fn verified<T: Ir>(ir: T) -> T {
    ir.verify().unwrap_or_else(|fault| panic!("{fault}\n{ir}"));
    ir
}

fn compile(isa: Isa, function: Function, counts: &mut Counters) -> Encoded {
    verified((encode().run)(allocated(isa, function, Some(Policy::Thrifty), counts), counts))
}

fn allocated(isa: Isa, function: Function, policy: Option<Policy>, counts: &mut Counters) -> MachineFunction {
    let mut machine = verified((select(isa).run)(verified(function), counts));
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
        let fits = if machine.isa.has_avx512() { is_evex || !has_vector_register } else { !is_evex };
        assert!(fits, "{:?}", single.code);
    }
}

fn module_of(function: Function) -> Module {
    Module { functions: [function].into_iter().collect() }
}

/// A module's code, in executable memory.
struct Program {
    code: Code,
    offsets: Vec<usize>,
}

impl Program {
    /// Compiles in any case, and returns the program if it runs here.
    fn new(isa: Isa, module: &Module) -> Option<Self> {
        Self::scheduled(isa, module, Policy::Thrifty)
    }

    fn scheduled(isa: Isa, module: &Module, policy: Policy) -> Option<Self> {
        let counts = &mut Counters::default();
        let compile = |function: &Function| {
            verified((encode().run)(allocated(isa, function.clone(), Some(policy), counts), counts))
        };
        let image = link(module.functions.values().map(compile).collect());
        isa.runs_here().then(|| Self { code: Code::new(&image.bytes).unwrap(), offsets: image.offsets })
    }

    /// # Safety
    /// Every access that the function makes with these arguments is valid.
    unsafe fn call(&self, function: FunctionId, arguments: &[u64]) -> Status {
        // SAFETY: the code is for this machine, and the caller vouches for the rest.
        unsafe { self.code.function(self.offsets[function.index()])(arguments.as_ptr(), 0, 0) }
    }
}
