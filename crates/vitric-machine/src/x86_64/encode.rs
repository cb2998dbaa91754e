//! Writes an allocated function: its prologue, its blocks, its epilogue, and last the paths on which it fails.

use iced_x86::{Code, OpKind, Register};
use regalloc2::PReg;
use vitric_abi::Status;

use super::assembler::{Assembler, in_frame, memory};
use super::forms;
use super::frame::Frame;
use super::instruction::{Address, Base, Field, Single};
use super::registers::{Size, convention};
use crate::blocks::{Jumps, Label, write_blocks};
use crate::function::{Callee, Condition, Instruction, MachineFunction, Operation};
use crate::link::{Relocation, Symbol};

type Native = iced_x86::Instruction;

pub(super) fn encode(function: &MachineFunction) -> (Vec<u8>, Vec<Relocation>) {
    Writer { function, frame: Frame::of(function), code: Assembler::new(), failures: Vec::new() }.write().finish()
}

struct Writer<'a> {
    function: &'a MachineFunction,
    frame: Frame,
    code: Assembler,
    /// Each label leads to an instruction that sets the status.
    failures: Vec<(Label, Code, Status)>,
}

impl Writer<'_> {
    fn write(mut self) -> Assembler {
        write_blocks(self.function, &mut self, |writer| &mut writer.code, Self::instruction);
        let epilogue = self.code.label_here();
        self.frame.leave(&mut self.code);
        for (label, code, status) in self.failures {
            self.code.place(label);
            self.code.put(Native::with2(code, Register::EAX, status));
            self.code.jump(None, epilogue);
        }
        self.code
    }

    fn instruction(&mut self, instruction: &Instruction) {
        match instruction.operation {
            Operation::Entry => self.frame.enter(&mut self.code),
            Operation::Copy => {
                let (size, load, _) = self.moves(instruction.register(0));
                self.code.put(Native::with2(load, size.of(instruction.register(0)), size.of(instruction.register(1))));
            }
            Operation::Spill(offset) => {
                let (size, _, store) = self.moves(instruction.register(0));
                self.code.put(Native::with2(store, in_frame(offset), size.of(instruction.register(0))));
            }
            Operation::Reload(offset) => {
                let (size, load, _) = self.moves(instruction.register(0));
                self.code.put(Native::with2(load, size.of(instruction.register(0)), in_frame(offset)));
            }
            Operation::Call { callee, status_base } => self.call(callee, status_base),
            Operation::FailIf(condition, status) => self.fail_if(condition, Code::Mov_r32_imm32, status),
            Operation::Jump | Operation::Branch(_) => {}
            Operation::Return => self.code.put(Native::with2(Code::Xor_r32_rm32, Register::EAX, Register::EAX)),
            Operation::X86_64(super::Operation::Single(ref single)) => self.single(single, instruction),
            Operation::X86_64(super::Operation::CopyLanes(size)) => self.copy_lanes(size, instruction),
            _ => unreachable!("an instruction of another architecture"),
        }
    }

    /// The size in which a register is moved whole, the instruction that fills it, and the one that stores it.
    fn moves(&self, register: PReg) -> (Size, Code, Code) {
        let (size, target) = (Size::whole(register.class(), self.function), self.function.target);
        match size {
            Size::Byte | Size::Word | Size::Dword | Size::Qword => (size, Code::Mov_r64_rm64, Code::Mov_rm64_r64),
            Size::Xmm => (size, forms::VLOAD_XMM.on(target), forms::VSTORE_XMM.on(target)),
            Size::Ymm | Size::Zmm => (size, forms::VLOAD.0.on(target), forms::VSTORE.0.on(target)),
            Size::Mask => (size, Code::VEX_Kmovw_kr_km16, Code::VEX_Kmovw_m16_kr),
        }
    }

    fn fail_if(&mut self, condition: Condition, set_status: Code, status: Status) {
        let label = self.code.label();
        self.code.jump(Some(condition), label);
        self.failures.push((label, set_status, status));
    }

    fn call(&mut self, callee: Callee, status_base: Option<Status>) {
        let host = Size::Qword.of(convention(self.function.target).arguments[0]);
        self.frame.call(&mut self.code, |code| match callee {
            Callee::Function(id) => code.call(Symbol::Function(id)),
            Callee::Host(offset) => code.put(Native::with1(Code::Call_rm64, memory(host, Register::None, 1, offset))),
        });
        if let Some(base) = status_base {
            self.code.put(Native::with2(Code::Test_rm32_r32, Register::EAX, Register::EAX));
            self.fail_if(Condition::NotEqual, Code::Add_EAX_imm32, base);
        }
    }

    fn single(&mut self, single: &Single, instruction: &Instruction) {
        let mut native = Native::default();
        native.set_code(single.code);
        for (position, &field) in (0..).zip(&single.fields) {
            match field {
                Field::Register(operand, size) => {
                    native.set_op_kind(position, OpKind::Register);
                    native.set_op_register(position, size.of(instruction.register(operand)));
                }
                Field::Memory => native.set_op_kind(position, OpKind::Memory),
                Field::Immediate(kind) => {
                    native.set_op_kind(position, kind);
                    native.set_immediate_i64(position, single.immediate);
                }
            }
        }
        if let Some(mask) = single.mask {
            native.set_op_mask(Size::Mask.of(instruction.register(mask)));
            native.set_zeroing_masking(single.zeroes);
        }
        if let Some(address) = single.address {
            set_address(&mut native, address.map(|operand| Size::Qword.of(instruction.register(operand))));
        }
        match single.address {
            Some(Address { base: Base::Symbol(symbol), .. }) => self.code.encode_with_symbol(&native, symbol),
            _ => self.code.encode(&native),
        }
    }

    fn copy_lanes(&mut self, size: Size, instruction: &Instruction) {
        let [to, from, count, lane] = [0, 1, 2, 3].map(|operand| Size::Qword.of(instruction.register(operand)));
        let (element, scale) = (instruction.register(4), size.bytes() as u8);
        let (load, store) = match size {
            Size::Byte => (Code::Movzx_r32_rm8, Code::Mov_rm8_r8),
            _ => (Code::Movzx_r32_rm16, Code::Mov_rm16_r16),
        };
        let step = self.code.label();
        self.code.put(Native::with2(Code::Mov_r64_rm64, lane, count));
        self.code.jump(None, step);
        let copy = self.code.label_here();
        self.code.put(Native::with2(load, Size::Dword.of(element), memory(from, lane, scale, 0)));
        self.code.put(Native::with2(store, memory(to, lane, scale, 0), size.of(element)));
        self.code.place(step);
        self.code.put(Native::with2(Code::Sub_rm64_imm8, lane, 1));
        self.code.jump(Some(Condition::GreaterEqual), copy);
    }
}

fn set_address(native: &mut Native, address: Address<Register>) {
    let base = match address.base {
        Base::Register(register) => register,
        Base::Frame => Register::RSP,
        Base::Symbol(_) => Register::RIP,
    };
    let operand = memory(base, address.index.unwrap_or(Register::None), address.scale, address.displacement);
    native.set_memory_base(operand.base);
    native.set_memory_index(operand.index);
    native.set_memory_index_scale(operand.scale);
    native.set_memory_displacement64(operand.displacement as u64);
    native.set_memory_displ_size(if base == Register::RIP { 8 } else { operand.displ_size });
    native.set_is_broadcast(address.broadcasts);
}
