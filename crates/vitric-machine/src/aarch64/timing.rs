//! Latencies, pipes and memory accesses, for the scheduler.
//!
//! The figures are those of Arm's Neoverse N1: three integer pipes, two for loads and stores, and two for floats and
//! vectors. Only the first of those divides, converts and multiplies integers, and only the second shifts.

use super::instruction::{Argument, Operation as Native, Single};
use crate::function::{Instruction, Operation};
use crate::schedule::{Access, Area, CYCLE, Cost, Port};

/// Instructions that cost the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Integer,
    IntegerMultiply,
    IntegerDivide,
    Control,
    Load,
    Store,
    Prefetch,
    /// Either vector pipe, for two cycles.
    Simple,
    Multiply,
    MultiplyAdd,
    Divide,
    FirstPipe,
    /// Takes a whole vector in two halves.
    FirstPipeTwice,
    SecondPipe,
    FromGeneral,
}

/// [`Port::Multiply`] stands for both vector pipes together, [`Port::Divide`] for the first and [`Port::Shuffle`] for
/// the second. A load has no latency here: in a loop, its address is known long before the data is needed.
fn unit_cost(unit: Unit) -> Cost {
    let either = |cycles| Some((Port::Multiply, cycles * CYCLE / 2));
    let (cycles, ports) = match unit {
        Unit::Integer | Unit::Control => (1, [Some((Port::Integer, 1)), None]),
        Unit::IntegerMultiply => (4, [Some((Port::Integer, CYCLE)), None]),
        Unit::IntegerDivide => (12, [Some((Port::Integer, 4 * CYCLE)), None]),
        Unit::Load | Unit::Prefetch => (0, [None, Some((Port::Load, CYCLE / 2))]),
        Unit::Store => (0, [either(1), Some((Port::Store, CYCLE))]),
        Unit::Simple => (2, [either(1), None]),
        Unit::Multiply => (3, [either(1), None]),
        Unit::MultiplyAdd => (4, [either(1), None]),
        Unit::Divide => (10, [either(1), Some((Port::Divide, 7 * CYCLE))]),
        Unit::FirstPipe => (4, [either(1), Some((Port::Divide, CYCLE))]),
        Unit::FirstPipeTwice => (5, [either(2), Some((Port::Divide, 2 * CYCLE))]),
        Unit::SecondPipe => (2, [either(1), Some((Port::Shuffle, CYCLE))]),
        Unit::FromGeneral => (3, [Some((Port::Integer, CYCLE)), None]),
    };
    Cost { latency: cycles * CYCLE, ports }
}

fn single(instruction: &Instruction) -> Option<&Single> {
    match &instruction.operation {
        Operation::AArch64(Native::Single(single)) => Some(single),
        _ => None,
    }
}

pub(super) fn cost(instruction: &Instruction) -> Option<Cost> {
    let unit = match &instruction.operation {
        Operation::AArch64(Native::Single(single)) if single.effect.ignores_flags() => single.opcode.form.unit,
        Operation::AArch64(Native::Literal(_)) | Operation::Reload(_) => Unit::Load,
        Operation::Spill(_) => Unit::Store,
        Operation::Copy if instruction.operands[0].class() == regalloc2::RegClass::Int => Unit::Integer,
        Operation::Copy => Unit::Simple,
        _ => return None,
    };
    Some(unit_cost(unit))
}

pub(super) fn takes_frame_address(instruction: &Instruction) -> bool {
    single(instruction).is_some_and(|Single { opcode, arguments, .. }| {
        opcode.form.bytes == 0 && arguments.iter().any(|argument| matches!(argument, Argument::Frame))
    })
}

pub(super) fn access(instruction: &Instruction) -> Option<Access<u8>> {
    let Single { opcode, arguments, .. } = single(instruction)?;
    let form = opcode.form;
    if !matches!(form.unit, Unit::Load | Unit::Store) {
        return None;
    }
    let (area, base) = match arguments[1] {
        Argument::Operand(base) => (Area::Anywhere, Some(base)),
        _ => (Area::Frame, None),
    };
    let (index, start) = match arguments[2..] {
        [Argument::Operand(index), Argument::Number(scale)] => (Some((index, 1 << scale)), 0),
        [Argument::Number(displacement)] => (None, displacement),
        _ => (None, 0),
    };
    Some(Access { area, base, index, start, end: start + i64::from(form.bytes), writes: form.unit == Unit::Store })
}
