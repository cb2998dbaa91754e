//! Arithmetic and logic in the general registers.

use regalloc2::VReg;
use vitric_kernel::{Binary, Expr, Scalar, Type, Unary, Value};

use super::Selector;
use super::emit::Arg::{self, Number, Read};
use crate::aarch64::form::Opcode;
use crate::aarch64::forms;
use crate::function::{Condition, Effect};
use crate::reciprocal::Reciprocal;

/// An addition holds this many bits of a number: the lowest, or the next.
const IMMEDIATE_BITS: u32 = 12;

impl Selector<'_> {
    pub(super) fn integer_unary(&mut self, op: Unary, a: Value) -> VReg {
        let (ty, register) = (self.defs.ty(a), self.register(a));
        match op {
            Unary::Not if ty.scalar == Scalar::Bool => self.compute(forms::EOR_BITMASK, &[Read(register), Number(1)]),
            Unary::Not => self.on_registers(forms::MVN.on(ty), [register]),
            Unary::Neg => self.on_registers(forms::NEG.on(ty), [register]),
            Unary::Abs => {
                self.emit(forms::CMP_LOW.on(ty), Effect::Compares, &[Read(register), Number(0)]);
                self.conditional(forms::CNEG.on(ty), &[register], Condition::Less)
            }
            Unary::Sqrt | Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Round => {
                unreachable!("{op:?} takes floats")
            }
        }
    }

    pub(super) fn integer_binary(&mut self, op: Binary, a: Value, b: Value) -> VReg {
        use Binary::*;
        // Only the right operand can be absorbed.
        let fitness_as_right = |value| (self.defs.is_constant(value), self.product(value).is_some());
        let commutes = matches!(op, Add | Mul | And | Or | Xor);
        let (a, b) = if commutes && fitness_as_right(a) > fitness_as_right(b) { (b, a) } else { (a, b) };
        let (ty, left) = (self.defs.ty(a), self.register(a));
        match op {
            Add => self.add(left, b),
            Sub => match self.defs.integer(b) {
                Some(number) => self.add_immediate(ty, Read(left), number.wrapping_neg()),
                None => self.with_term([forms::SUB, forms::MSUB], left, b),
            },
            And => self.logical([forms::AND, forms::AND_BITMASK], left, b),
            Or => self.logical([forms::ORR, forms::ORR_BITMASK], left, b),
            Xor => self.logical([forms::EOR, forms::EOR_BITMASK], left, b),
            Mul => self.multiply(left, b),
            // Both give 0 for a divisor of 0, and the signed one wraps.
            Div => self.with_register(forms::SDIV, left, b),
            DivUnsigned => self.divide_unsigned(left, b),
            Min | Max => {
                let right = self.register(b);
                self.emit(forms::CMP.on(ty), Effect::Compares, &[Read(left), Read(right)]);
                let condition = if op == Min { Condition::Less } else { Condition::Greater };
                self.conditional(forms::CSEL.on(ty), &[left, right], condition)
            }
            ShiftLeft => self.shift([forms::LSL, forms::LSL_BY], left, b),
            ShiftRight => self.shift([forms::ASR, forms::ASR_BY], left, b),
            ShiftRightUnsigned => self.shift([forms::LSR, forms::LSR_BY], left, b),
        }
    }

    pub(super) fn add(&mut self, left: VReg, right: Value) -> VReg {
        match self.defs.integer(right) {
            Some(number) => self.add_immediate(self.defs.ty(right), Read(left), number),
            None => self.with_term([forms::ADD, forms::MADD], left, right),
        }
    }

    /// `left` is a register or the frame.
    pub(super) fn add_immediate(&mut self, ty: Type, left: Arg, number: i64) -> VReg {
        let [add_low, add_high] =
            if number < 0 { [forms::SUB_LOW, forms::SUB_HIGH] } else { [forms::ADD_LOW, forms::ADD_HIGH] };
        let (high, low) = (number.unsigned_abs() >> IMMEDIATE_BITS, number.unsigned_abs() % (1 << IMMEDIATE_BITS));
        let mut sum = left;
        if high >> IMMEDIATE_BITS != 0 {
            let (left, right) = (self.add_immediate(ty, left, 0), self.number(number as u64 & ty.scalar.mask()));
            return self.compute(forms::ADD.on(ty), &[Read(left), Read(right), Number(0)]);
        } else if high != 0 {
            sum = Read(self.compute(add_high.on(ty), &[sum, Number(high as i64)]));
        }
        match sum {
            Read(register) if low == 0 => register,
            _ => self.compute(add_low.on(ty), &[sum, Number(low as i64)]),
        }
    }

    /// The value and the count, if this is a shift to the left that an addition can make.
    pub(super) fn shifted(&self, value: Value) -> Option<(Value, u32)> {
        let &Expr::Binary(op, a, b) = self.defs.expr(value)? else { return None };
        let count = match (op, self.defs.bits(b)?) {
            (Binary::ShiftLeft, count) => count as u32 % self.defs.ty(a).scalar.bits(),
            (Binary::Mul, factor) if factor.is_power_of_two() => factor.ilog2(),
            _ => return None,
        };
        (count < 32 && self.is_local(value)).then_some((a, count))
    }

    /// The factors, if nothing else needs their product.
    fn product(&self, value: Value) -> Option<(Value, Value)> {
        let &Expr::Binary(Binary::Mul, a, b) = self.defs.expr(value)? else { return None };
        (self.defs.of(value).uses == 1 && self.is_local(value)).then_some((a, b))
    }

    fn with_term(&mut self, [plain, with_product]: [Opcode; 2], left: VReg, term: Value) -> VReg {
        let ty = self.defs.ty(term);
        let (right, count) = match (self.shifted(term), self.product(term)) {
            (None, Some((a, b))) => {
                let sources = [self.register(a), self.register(b), left];
                return self.on_registers(with_product.on(ty), sources);
            }
            (shifted, _) => shifted.unwrap_or((term, 0)),
        };
        let right = self.register(right);
        self.compute(plain.on(ty), &[Read(left), Read(right), Number(count.into())])
    }

    fn with_register(&mut self, opcode: Opcode, left: VReg, right: Value) -> VReg {
        let sources = [left, self.register(right)];
        self.on_registers(opcode.on(self.defs.ty(right)), sources)
    }

    fn logical(&mut self, [plain, with_bitmask]: [Opcode; 2], left: VReg, right: Value) -> VReg {
        let with_bitmask = with_bitmask.on(self.defs.ty(right));
        match self.defs.integer(right).filter(|&number| with_bitmask.holds(number)) {
            Some(number) => self.compute(with_bitmask, &[Read(left), Number(number)]),
            None => self.with_register(plain, left, right),
        }
    }

    /// A 64-bit multiplication holds its pipe for three cycles, so a shift, or a shift and an addition, is better.
    fn multiply(&mut self, left: VReg, right: Value) -> VReg {
        let ty = self.defs.ty(right);
        match self.defs.bits(right) {
            Some(factor) if factor.is_power_of_two() => self.shift_by(forms::LSL_BY.on(ty), left, factor.ilog2()),
            Some(factor @ 3..=17) if (factor - 1).is_power_of_two() => {
                self.compute(forms::ADD.on(ty), &[Read(left), Read(left), Number(factor.ilog2().into())])
            }
            _ => self.with_register(forms::MUL, left, right),
        }
    }

    fn shift(&mut self, [by_register, by_constant]: [Opcode; 2], left: VReg, count: Value) -> VReg {
        let ty = self.defs.ty(count);
        match self.defs.bits(count) {
            Some(count) => self.shift_by(by_constant.on(ty), left, count as u32 % ty.scalar.bits()),
            None => self.with_register(by_register, left, count),
        }
    }

    fn shift_by(&mut self, opcode: Opcode, register: VReg, count: u32) -> VReg {
        if count == 0 { register } else { self.compute(opcode, &[Read(register), Number(count.into())]) }
    }

    fn divide_unsigned(&mut self, dividend: VReg, divisor: Value) -> VReg {
        let (ty, right) = (self.defs.ty(divisor), forms::LSR_BY.wide());
        let divisor = match self.defs.bits(divisor) {
            None | Some(0) => return self.with_register(forms::UDIV, dividend, divisor),
            Some(it) if it.is_power_of_two() => return self.shift_by(forms::LSR_BY.on(ty), dividend, it.ilog2()),
            Some(divisor) => divisor,
        };
        let Reciprocal { multiplier, has_65th_bit, shift } = Reciprocal::new(divisor, ty.scalar.bits());
        let dividend = if ty == Type::I64 { dividend } else { self.on_registers(forms::MOV, [dividend]) };
        let multiplier = self.number(multiplier);
        let mut high = self.on_registers(forms::UMULH, [dividend, multiplier]);
        if has_65th_bit {
            let rest = self.compute(forms::SUB.wide(), &[Read(dividend), Read(high), Number(0)]);
            let half = self.shift_by(right, rest, 1);
            high = self.compute(forms::ADD.wide(), &[Read(half), Read(high), Number(0)]);
        }
        self.shift_by(right, high, shift)
    }

    /// With one instruction where that can be done, and otherwise sixteen bits at a time.
    pub(super) fn number(&mut self, bits: u64) -> VReg {
        let ty = if bits >> 32 == 0 { Type::I32 } else { Type::I64 };
        let mut moves = [forms::MOVZ, forms::MOVN, forms::MOV_BITMASK].into_iter().map(|opcode| opcode.on(ty));
        if let Some(opcode) = moves.find(|opcode| opcode.holds(bits as i64)) {
            return self.compute(opcode, &[Number(bits as i64)]);
        }
        let halves = (0..ty.scalar.bits()).step_by(16).map(|at| (at, bits >> at & 0xffff));
        let count = |filler| halves.clone().filter(|&(_, half)| half == filler).count();
        let (start, filler, rest) =
            if count(0xffff) > count(0) { (forms::MOVN, 0xffff, !0) } else { (forms::MOVZ, 0, 0) };
        let mut others = halves.filter(|&(_, half)| half != filler);
        let (at, half) = others.next().expect("a number with no other half takes one instruction");
        let first = self.compute(start.on(ty), &[Number((rest ^ (half ^ filler) << at) as i64)]);
        others.fold(first, |register, (at, half)| {
            self.update(forms::MOVK.on(ty), register, &[Number(half as i64), Number(at.into())])
        })
    }
}
