//! Arithmetic and logic in the general registers.

use iced_x86::{Code, OpKind};
use regalloc2::VReg;
use vitric_kernel::{Binary, Scalar, Unary, Value};

use super::Selector;
use super::emit::{Arg, byte, dword};
use crate::function::{Condition, Effect};
use crate::x86_64::forms::{self, Arithmetic, Integer};
use crate::x86_64::instruction::{Address, Base};
use crate::x86_64::registers::Size;

/// The shortest form that holds `number`.
pub(super) fn with_immediate(form: Arithmetic, size: Size, number: i32) -> (Code, Arg) {
    if i8::try_from(number).is_err() {
        return (form.2.sized(size), dword(number, size));
    }
    let kind = if size == Size::Qword { OpKind::Immediate8to64 } else { OpKind::Immediate8to32 };
    (form.1.sized(size), Arg::Immediate(kind, number.into()))
}

impl Selector<'_> {
    pub(super) fn integer_unary(&mut self, op: Unary, a: Value) -> VReg {
        let (size, register) = (self.size(a), self.register(a));
        match op {
            Unary::Not if self.defs.ty(a).scalar == Scalar::Bool => {
                self.arithmetic_immediate(forms::XOR, size, register, 1)
            }
            Unary::Not => self.update(forms::NOT.sized(size), size, register, &[]),
            Unary::Neg => self.update(forms::NEG.sized(size), size, register, &[]),
            Unary::Abs => {
                let negated = self.update(forms::NEG.sized(size), size, register, &[]);
                self.prefer(Condition::Greater, size, negated, register)
            }
            Unary::Sqrt | Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Round => {
                unreachable!("{op:?} takes floats")
            }
        }
    }

    pub(super) fn integer_binary(&mut self, result: Value, op: Binary, a: Value, b: Value) -> VReg {
        use Binary::*;
        // The left operand is overwritten, and only the right one can be an immediate or in memory.
        let fitness_as_left = |value| match value {
            _ if self.immediate(value).is_some() => 0,
            _ if self.is_in_memory(value) => 1,
            _ => 2 + u8::from(self.is_spare(value, result)),
        };
        let commutes = matches!(op, Add | Mul | Min | Max | And | Or | Xor);
        let (a, b) = if commutes && fitness_as_left(b) > fitness_as_left(a) { (b, a) } else { (a, b) };
        let (size, left) = (self.size(a), self.register(a));
        match op {
            Add if !self.dies_at(a, result) && !self.is_in_memory(b) => self.add_apart(left, b),
            Add => self.arithmetic_with(forms::ADD, left, b),
            Sub => self.arithmetic_with(forms::SUB, left, b),
            And => self.arithmetic_with(forms::AND, left, b),
            Or => self.arithmetic_with(forms::OR, left, b),
            Xor => self.arithmetic_with(forms::XOR, left, b),
            Mul => self.multiply(left, b),
            Div => self.divide_signed(left, b),
            DivUnsigned => self.divide_unsigned(left, b),
            Min | Max => {
                let right = self.register(b);
                self.prefer(if op == Min { Condition::Less } else { Condition::Greater }, size, left, right)
            }
            ShiftLeft => self.shift(forms::SHL, forms::SHLX, left, b),
            ShiftRight => self.shift(forms::SAR, forms::SARX, left, b),
            ShiftRightUnsigned => self.shift(forms::SHR, forms::SHRX, left, b),
        }
    }

    pub(super) fn arithmetic_with(&mut self, form: Arithmetic, left: VReg, right: Value) -> VReg {
        let size = self.size(right);
        if let Some(number) = self.immediate(right) {
            return self.arithmetic_immediate(form, size, left, number);
        }
        let right = self.source(right);
        self.update(form.0.sized(size), size, left, &[right])
    }

    pub(super) fn arithmetic(&mut self, form: Arithmetic, size: Size, left: VReg, right: VReg) -> VReg {
        self.update(form.0.sized(size), size, left, &[Arg::Read(right, size)])
    }

    pub(super) fn arithmetic_immediate(&mut self, form: Arithmetic, size: Size, left: VReg, number: i32) -> VReg {
        let (code, right) = with_immediate(form, size, number);
        self.update(code, size, left, &[right])
    }

    pub(super) fn shift_by(&mut self, form: Integer, size: Size, register: VReg, count: u32) -> VReg {
        match count % (size.bytes() as u32 * 8) {
            0 => register,
            count => self.update(form.sized(size), size, register, &[byte(count as u8)]),
        }
    }

    /// A sum that leaves both operands as they are.
    fn add_apart(&mut self, left: VReg, right: Value) -> VReg {
        let (size, base) = (self.size(right), Base::Register(left));
        let sum = match self.immediate(right) {
            Some(number) => Address::new(base, number),
            None => Address { index: Some(self.register(right)), ..Address::new(base, 0) },
        };
        self.compute(forms::LEA.sized(size), size, &[Arg::Memory(sum)])
    }

    fn multiply(&mut self, left: VReg, right: Value) -> VReg {
        let size = self.size(right);
        if let Some(factor) = self.defs.bits(right).filter(|factor| factor.is_power_of_two()) {
            self.shift_by(forms::SHL, size, left, factor.ilog2())
        } else if let Some(factor) = self.immediate(right) {
            self.compute(forms::IMUL_IMMEDIATE.sized(size), size, &[Arg::Read(left, size), dword(factor, size)])
        } else {
            let right = self.source(right);
            self.update(forms::IMUL.sized(size), size, left, &[right])
        }
    }

    fn shift(&mut self, by_constant: Integer, by_register: Integer, left: VReg, count: Value) -> VReg {
        let size = self.size(count);
        if let Some(count) = self.defs.bits(count) {
            return self.shift_by(by_constant, size, left, count as u32);
        }
        let count = self.read(count);
        self.compute(by_register.sized(size), size, &[Arg::Read(left, size), count])
    }

    /// `right` if it compares so with `left`, and otherwise `left`.
    fn prefer(&mut self, condition: Condition, size: Size, left: VReg, right: VReg) -> VReg {
        self.emit(forms::CMP.0.sized(size), Effect::Compares, &[Arg::Read(right, size), Arg::Read(left, size)]);
        self.choose(condition, right, left)
    }
}
