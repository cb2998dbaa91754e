//! Writes an allocated function: its prologue, its blocks, its epilogue, the paths on which it fails, and its constants.

use cranelift_entity::PrimaryMap;
use regalloc2::{PReg, RegClass};
use vitric_abi::Status;

use super::assembler::{Assembler, Reach};
use super::field::STACK_POINTER;
use super::form::Values;
use super::forms::{self, Transfer};
use super::frame::Frame;
use super::instruction::{Argument, Operation as Native};
use super::lanes::LaneAccess;
use super::registers::{SCRATCH, VECTOR_BYTES};
use crate::blocks::{Jumps, Label, write_blocks};
use crate::function::{Callee, ConstantId, Instruction, MachineFunction, Operation};
use crate::link::{Relocation, Symbol};

/// Holds the host on the way into a call, and a status on the way out.
const FIRST_REGISTER: i64 = 0;

pub(super) fn encode(function: &MachineFunction) -> (Vec<u8>, Vec<Relocation>) {
    let encoded = [Reach::Near, Reach::Far].into_iter().find_map(|reach| encode_within(function, reach));
    encoded.expect("a function is smaller than 128 MiB")
}

pub(super) fn encode_within(function: &MachineFunction, reach: Reach) -> Option<(Vec<u8>, Vec<Relocation>)> {
    let mut code = Assembler::new(reach);
    let literals = function.constants.keys().map(|_| code.label()).collect();
    Writer { function, frame: Frame::of(function), code, literals, failures: Vec::new() }.write().finish()
}

struct Writer<'a> {
    function: &'a MachineFunction,
    frame: Frame,
    code: Assembler,
    literals: PrimaryMap<ConstantId, Label>,
    /// Each label leads to code that sets the status, or adds it to a callee's.
    failures: Vec<(Label, Status, bool)>,
}

impl Writer<'_> {
    fn write(mut self) -> Assembler {
        write_blocks(self.function, &mut self, |writer| &mut writer.code, Self::instruction);
        let epilogue = self.code.label();
        self.code.place(epilogue);
        self.frame.leave(&mut self.code);
        for (label, status, is_added) in std::mem::take(&mut self.failures) {
            self.code.place(label);
            self.set_status(status, is_added);
            self.code.jump(None, epilogue);
        }
        // Each function has its own constants, since a literal load does not reach far.
        for (id, constant) in &self.function.constants {
            self.code.align(VECTOR_BYTES);
            self.code.place(self.literals[id]);
            self.code.data(constant);
        }
        self.code
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let number = |operand| instruction.register(operand).hw_enc() as i64;
        match instruction.operation {
            Operation::Entry => self.frame.enter(&mut self.code),
            Operation::Copy => {
                let is_general = instruction.register(0).class() == RegClass::Int;
                self.code.put(if is_general { forms::MOV.wide() } else { forms::V_MOV }, &[number(0), number(1)]);
            }
            Operation::Spill(offset) => {
                self.in_frame([forms::STORE_X, forms::STORE_Q], instruction.register(0), offset)
            }
            Operation::Reload(offset) => self.in_frame([forms::LOAD_X, forms::LOAD_Q], instruction.register(0), offset),
            Operation::Call { callee, status_base } => self.call(callee, status_base),
            Operation::FailIf(condition, status) => {
                let failure = self.failure(status, false);
                self.code.jump(Some(condition), failure);
            }
            Operation::Jump | Operation::Branch(_) => {}
            Operation::Return => self.set_status(0, false),
            Operation::AArch64(Native::Single(ref single)) => {
                let value = |argument: &Argument| match *argument {
                    Argument::Operand(operand) => number(operand),
                    Argument::Frame => STACK_POINTER,
                    Argument::Number(number) => number,
                };
                self.code.put(single.opcode, &single.arguments.iter().map(value).collect::<Values>());
            }
            Operation::AArch64(Native::Literal(id)) => self.code.load_literal(number(0), self.literals[id]),
            Operation::AArch64(Native::AddressOf(id)) => self.code.address_of(number(0), Symbol::Function(id)),
            Operation::AArch64(Native::Partial { bytes, is_store }) => {
                self.partial(LaneAccess { bytes, is_store }, [0, 1, 2].map(number));
            }
            _ => unreachable!("an instruction of another architecture"),
        }
    }

    fn in_frame(&mut self, [general, vector]: [Transfer; 2], register: PReg, offset: u32) {
        let transfer = if register.class() == RegClass::Int { general } else { vector };
        self.code.in_frame(transfer, register.hw_enc() as i64, offset);
    }

    fn failure(&mut self, status: Status, is_added: bool) -> Label {
        let label = self.code.label();
        self.failures.push((label, status, is_added));
        label
    }

    fn set_status(&mut self, status: Status, is_added: bool) {
        if is_added && forms::ADD_LOW.holds(status.into()) {
            self.code.put(forms::ADD_LOW, &[FIRST_REGISTER, FIRST_REGISTER, status.into()]);
        } else if is_added {
            self.code.set_word(status as i32);
            self.code.put(forms::ADD, &[FIRST_REGISTER, FIRST_REGISTER, SCRATCH[0], 0]);
        } else {
            self.code.put(forms::MOVZ, &[FIRST_REGISTER, (status & 0xffff).into()]);
            if status > 0xffff {
                self.code.put(forms::MOVK, &[FIRST_REGISTER, (status >> 16).into(), 16]);
            }
        }
    }

    fn call(&mut self, callee: Callee, status_base: Option<Status>) {
        match callee {
            Callee::Function(id) => self.code.call(Symbol::Function(id)),
            Callee::Host(offset) => {
                self.code.put(forms::LOAD_X.scaled, &[SCRATCH[0], FIRST_REGISTER, offset.into()]);
                self.code.put(forms::BLR, &[SCRATCH[0]]);
            }
        }
        if let Some(base) = status_base {
            let failure = self.failure(base, true);
            self.code.jump_unless_zero(FIRST_REGISTER, failure);
        }
    }

    /// Each bit of the count stands for one access. A load of a narrow register clears the lanes above it.
    fn partial(&mut self, access: LaneAccess, [vector, address, count]: [i64; 3]) {
        let code = &mut self.code;
        let [below_four, below_two, done] = [(); 3].map(|()| code.label());
        code.refer(forms::TBZ, &[count, 2], below_four);
        code.put(access.first(4).scaled, &[vector, address, 0]);
        code.jump(None, done);

        code.place(below_four);
        code.refer(forms::TBZ, &[count, 1], below_two);
        code.put(access.first(2).scaled, &[vector, address, 0]);
        code.refer(forms::TBZ, &[count, 0], done);
        code.put(forms::ADD_LOW.wide(), &[SCRATCH[0], address, 2 * i64::from(access.bytes)]);
        code.put(access.third(), &[vector, SCRATCH[0]]);
        code.jump(None, done);

        code.place(below_two);
        if !access.is_store {
            code.put(forms::V_ZERO, &[vector]);
        }
        code.refer(forms::TBZ, &[count, 0], done);
        code.put(access.first(1).scaled, &[vector, address, 0]);
        code.place(done);
    }
}
