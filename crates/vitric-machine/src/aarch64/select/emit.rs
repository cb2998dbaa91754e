//! Appends instructions, and tells the allocator what each does with its registers.

use regalloc2::{Operand, RegClass, VReg};
use smallvec::SmallVec;
use vitric_kernel::Value;

use super::Selector;
use crate::aarch64::field::Field;
use crate::aarch64::form::Opcode;
use crate::aarch64::instruction::{self, Argument, Single};
use crate::function::{Effect, Operation};

/// What one field of an instruction gets.
#[derive(Clone, Copy)]
pub(super) enum Arg {
    Read(VReg),
    Write(VReg),
    /// Read as `from`, and written as `to`.
    Update {
        from: VReg,
        to: VReg,
    },
    /// A result that must take the register of the instruction's operand with this number.
    Tied(VReg, usize),
    Frame,
    Number(i64),
}

impl Selector<'_> {
    /// A register for the form's first field.
    pub(super) fn result_of(&mut self, opcode: Opcode) -> VReg {
        let is_general = matches!(opcode.form.fields().next(), Some(Field::Register { bank: b'R' | b'W' | b'X', .. }));
        self.machine.new_register(if is_general { RegClass::Int } else { RegClass::Float })
    }

    /// An instruction whose first field is a new result.
    pub(super) fn compute(&mut self, opcode: Opcode, sources: &[Arg]) -> VReg {
        self.compute_with(opcode, Effect::Computes, sources)
    }

    pub(super) fn compute_with(&mut self, opcode: Opcode, effect: Effect, sources: &[Arg]) -> VReg {
        let result = self.result_of(opcode);
        self.emit(opcode, effect, [Arg::Write(result)].iter().chain(sources));
        result
    }

    pub(super) fn on_registers<const N: usize>(&mut self, opcode: Opcode, sources: [VReg; N]) -> VReg {
        self.compute(opcode, &sources.map(Arg::Read))
    }

    /// In the width of the first source.
    pub(super) fn on_values<const N: usize>(&mut self, opcode: Opcode, sources: [Value; N]) -> VReg {
        let registers = sources.map(|value| self.register(value));
        self.on_registers(opcode.on(self.defs.ty(sources[0])), registers)
    }

    /// An instruction whose first field is both a source and the result.
    pub(super) fn update(&mut self, opcode: Opcode, from: VReg, sources: &[Arg]) -> VReg {
        let to = self.result_of(opcode);
        self.emit(opcode, Effect::Computes, [Arg::Update { from, to }].iter().chain(sources));
        to
    }

    pub(super) fn emit<'a>(&mut self, opcode: Opcode, effect: Effect, args: impl IntoIterator<Item = &'a Arg>) {
        let mut operands = SmallVec::<[Operand; 4]>::new();
        let mut operand = |operand| {
            operands.push(operand);
            operands.len() as u8 - 1
        };
        let argument = |arg: &Arg| match *arg {
            Arg::Read(register) => Argument::Operand(operand(Operand::reg_use(register))),
            Arg::Write(register) => Argument::Operand(operand(Operand::reg_def(register))),
            Arg::Tied(register, input) => Argument::Operand(operand(Operand::reg_reuse_def(register, input))),
            Arg::Update { from, to } => {
                let input = operand(Operand::reg_use(from));
                Argument::Operand(operand(Operand::reg_reuse_def(to, input.into())))
            }
            Arg::Frame => Argument::Frame,
            Arg::Number(number) => Argument::Number(number),
        };
        let single = Single { opcode, effect, arguments: args.into_iter().map(argument).collect() };
        debug_assert_eq!(single.arguments.len(), opcode.form.fields().count(), "{:?}", opcode.form);
        self.push(Operation::AArch64(instruction::Operation::Single(single)), operands);
    }
}
