//! Each kind of damage to a machine function is reported.

use vitric_pass::{Counters, Ir};
use vitric_target::Target;

use super::compile;
use super::printed::{SUM, parse};
use crate::function::Effect;
use crate::{MachineFunction, select};

fn fault_after(damage: impl FnOnce(&mut MachineFunction)) -> String {
    let mut machine = (select(Target::X86_64_V3).run)(parse(Target::X86_64_V3, SUM), &mut Counters::default());
    damage(&mut machine);
    machine.verify().unwrap_err()
}

#[test]
fn damaged_functions() {
    assert_eq!(fault_after(|machine| drop(machine.blocks[0].instructions.pop())), "sum: block0 has no end");
    assert_eq!(
        fault_after(|machine| machine.blocks[1].arguments.clear()),
        "sum: block1 has arguments that do not match its successor's parameters"
    );
    assert_eq!(
        fault_after(|machine| machine.blocks[0].instructions.retain(|one| one.operation.effect() != Effect::Compares)),
        "sum: block0 reads flags that are not set"
    );
    assert_eq!(
        fault_after(|machine| drop(machine.blocks[0].instructions.remove(0))),
        "sum: register 0 is used before it is defined"
    );
    assert_eq!(fault_after(|machine| machine.is_allocated = true), "sum: block0 still has a virtual register");
}

#[test]
fn damaged_code() {
    let mut encoded = compile(Target::X86_64_V3, parse(Target::X86_64_V3, SUM), &mut Counters::default());
    encoded.code.truncate(2);
    assert_eq!(encoded.verify().unwrap_err(), "sum: no valid instruction at 0x0");
}
