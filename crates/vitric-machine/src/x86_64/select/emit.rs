//! Appends instructions, and tells the allocator what each does with its registers.

use iced_x86::{Code, OpKind};
use regalloc2::{Operand, PReg, VReg};
use smallvec::SmallVec;
use vitric_kernel::{Scalar, Type};

use super::Selector;
use crate::function::{Effect, Operation};
use crate::x86_64::forms::{Avx, Float, Integer};
use crate::x86_64::instruction::{self, Address, Field, Single};
use crate::x86_64::registers::Size;

#[derive(Clone, Copy)]
pub(super) enum Arg {
    Read(VReg, Size),
    Write(VReg, Size),
    /// One field, which is read as `from` and written as `to`.
    Update {
        from: VReg,
        to: VReg,
        size: Size,
    },
    /// A result that must take the register of the instruction's operand with this number.
    Tied(VReg, Size, usize),
    /// The first operand's register once more.
    Again(Size),
    Memory(Address<VReg>),
    Immediate(OpKind, i64),
    /// A write mask. What the lanes outside it get depends on the instruction.
    Mask(VReg),
    ZeroingMask(VReg),
    /// Registers that the instruction implies.
    ReadIn(VReg, PReg),
    WriteIn(VReg, PReg),
}

pub(super) fn byte(number: u8) -> Arg {
    Arg::Immediate(OpKind::Immediate8, number.into())
}

/// A 32-bit immediate, for an instruction of either size.
pub(super) fn dword(number: i32, size: Size) -> Arg {
    let kind = if size == Size::Qword { OpKind::Immediate32to64 } else { OpKind::Immediate32 };
    Arg::Immediate(kind, number.into())
}

impl Integer {
    pub(super) fn sized(self, size: Size) -> Code {
        if size == Size::Qword { self.1 } else { self.0 }
    }
}

impl Float {
    pub(super) fn typed(self, ty: Type) -> Avx {
        match ty.scalar {
            _ if ty.is_vector() => self.0,
            Scalar::F64 => self.2,
            _ => self.1,
        }
    }
}

impl Selector<'_> {
    pub(super) fn fresh(&mut self, size: Size) -> VReg {
        self.machine.new_register(size.class())
    }

    /// An instruction whose first field is a new result.
    pub(super) fn compute(&mut self, code: Code, size: Size, sources: &[Arg]) -> VReg {
        let result = self.fresh(size);
        self.emit(code, Effect::Computes, [Arg::Write(result, size)].iter().chain(sources));
        result
    }

    pub(super) fn avx(&mut self, form: Avx, size: Size, sources: &[Arg]) -> VReg {
        self.compute(form.on(self.target), size, sources)
    }

    /// An instruction whose first field is both a source and the result.
    pub(super) fn update(&mut self, code: Code, size: Size, from: VReg, sources: &[Arg]) -> VReg {
        let to = self.fresh(size);
        self.emit(code, Effect::Computes, [Arg::Update { from, to, size }].iter().chain(sources));
        to
    }

    /// An instruction that may write memory.
    pub(super) fn act(&mut self, code: Code, args: &[Arg]) {
        self.emit(code, Effect::Acts, args);
        self.epoch += 1;
    }

    pub(super) fn emit<'a>(&mut self, code: Code, effect: Effect, args: impl IntoIterator<Item = &'a Arg>) {
        let fields = SmallVec::new();
        let single = Single { code, effect, fields, address: None, immediate: 0, mask: None, zeroes: false };
        let mut draft = Draft { single, operands: SmallVec::new() };
        args.into_iter().for_each(|&arg| draft.add(arg));
        self.push(Operation::X86_64(instruction::Operation::Single(draft.single)), draft.operands);
    }
}

struct Draft {
    single: Single,
    operands: SmallVec<[Operand; 4]>,
}

impl Draft {
    fn add(&mut self, arg: Arg) {
        match arg {
            Arg::Read(register, size) => self.register(Operand::reg_use(register), size),
            Arg::Write(register, size) => self.register(Operand::reg_def(register), size),
            Arg::Tied(register, size, input) => self.register(Operand::reg_reuse_def(register, input), size),
            Arg::Update { from, to, size } => {
                let input = self.operand(Operand::reg_use(from));
                self.register(Operand::reg_reuse_def(to, input.into()), size);
            }
            Arg::Again(size) => self.single.fields.push(Field::Register(0, size)),
            Arg::Memory(address) => {
                self.single.address = Some(address.map(|register| self.operand(Operand::reg_use(register))));
                self.single.fields.push(Field::Memory);
            }
            Arg::Immediate(kind, number) => {
                self.single.immediate = number;
                self.single.fields.push(Field::Immediate(kind));
            }
            Arg::Mask(mask) | Arg::ZeroingMask(mask) => {
                self.single.mask = Some(self.operand(Operand::reg_use(mask)));
                self.single.zeroes = matches!(arg, Arg::ZeroingMask(_));
            }
            Arg::ReadIn(register, place) => self.operands.push(Operand::reg_fixed_use(register, place)),
            Arg::WriteIn(register, place) => self.operands.push(Operand::reg_fixed_def(register, place)),
        }
    }

    fn operand(&mut self, operand: Operand) -> u8 {
        self.operands.push(operand);
        self.operands.len() as u8 - 1
    }

    fn register(&mut self, operand: Operand, size: Size) {
        let field = Field::Register(self.operand(operand), size);
        self.single.fields.push(field);
    }
}
