//! Arithmetic and logic in the vector registers, on vectors and on scalar floats.

use regalloc2::VReg;
use vitric_kernel::{Binary, Compare, Type, Unary, Value};

use super::Selector;
use super::emit::Arg::{self, Number, Read};
use crate::aarch64::form::Opcode;
use crate::aarch64::forms;
use crate::function::{Condition, Effect};

/// For all but shifts, and the minimum and maximum of floats.
fn binary_form(op: Binary, ty: Type) -> Opcode {
    let either = |scalar: Opcode, float, integer| match (ty.is_vector(), ty.is_float()) {
        (false, _) => scalar.on(ty),
        (true, true) => float,
        (true, false) => integer,
    };
    match op {
        Binary::Add => either(forms::FADD, forms::V_FADD, forms::V_ADD),
        Binary::Sub => either(forms::FSUB, forms::V_FSUB, forms::V_SUB),
        Binary::Mul => either(forms::FMUL, forms::V_FMUL, forms::V_MUL),
        Binary::Div if ty.is_vector() => forms::V_FDIV,
        Binary::Div => forms::FDIV.on(ty),
        Binary::Min => forms::V_SMIN,
        Binary::Max => forms::V_SMAX,
        Binary::And => forms::V_AND,
        Binary::Or => forms::V_ORR,
        Binary::Xor => forms::V_EOR,
        Binary::DivUnsigned | Binary::ShiftLeft | Binary::ShiftRight | Binary::ShiftRightUnsigned => {
            unreachable!("{op:?} is not one instruction on {ty}")
        }
    }
}

impl Selector<'_> {
    pub(super) fn vector_unary(&mut self, op: Unary, a: Value) -> VReg {
        let ty = self.defs.ty(a);
        let either = |scalar, vector| if ty.is_vector() { vector } else { scalar };
        let opcode = match op {
            Unary::Neg if ty.is_float() => either(forms::FNEG, forms::V_FNEG),
            Unary::Abs if ty.is_float() => either(forms::FABS, forms::V_FABS),
            Unary::Neg => forms::V_NEG,
            Unary::Abs => forms::V_ABS,
            Unary::Not => forms::V_MVN,
            Unary::Sqrt => either(forms::FSQRT, forms::V_FSQRT),
            Unary::Floor => either(forms::FRINTM, forms::V_FRINTM),
            Unary::Ceil => either(forms::FRINTP, forms::V_FRINTP),
            Unary::Trunc => either(forms::FRINTZ, forms::V_FRINTZ),
            Unary::Round => either(forms::FRINTN, forms::V_FRINTN),
        };
        self.on_values(opcode, [a])
    }

    pub(super) fn vector_binary(&mut self, result: Value, op: Binary, a: Value, b: Value) -> VReg {
        let ty = self.defs.ty(a);
        match op {
            Binary::ShiftLeft => self.vector_shift([forms::V_USHL, forms::V_SHL_BY], false, a, b),
            Binary::ShiftRight => self.vector_shift([forms::V_SSHL, forms::V_SSHR_BY], true, a, b),
            Binary::ShiftRightUnsigned => self.vector_shift([forms::V_USHL, forms::V_USHR_BY], true, a, b),
            Binary::Min | Binary::Max if ty.is_float() => self.float_extreme(result, op, a, b),
            Binary::Add if let Some((left, right)) = self.bare_dot_pairs(b) => self.dot_pairs(result, left, right, a),
            Binary::Mul if ty.is_float() && self.has_lane_factor(a, b) => self.multiply_by_lane(a, b),
            _ => {
                let sources = [a, b].map(|value| self.register(value));
                self.accumulate(result, binary_form(op, ty), &[a, b], sources)
            }
        }
    }

    pub(super) fn combine(&mut self, op: Binary, ty: Type, sources: [VReg; 2]) -> VReg {
        if ty.is_float() && matches!(op, Binary::Min | Binary::Max) {
            let first_wins = self.first_wins(op, sources);
            return self.update(forms::V_BSL, first_wins, &sources.map(Read));
        }
        self.on_registers(binary_form(op, ty), sources)
    }

    /// `operands` are the values behind the first of `sources`.
    pub(super) fn accumulate(&mut self, result: Value, opcode: Opcode, operands: &[Value], sources: [VReg; 2]) -> VReg {
        let Some(position) = self.take_over_accumulator(result, operands) else {
            return self.on_registers(opcode, sources);
        };
        let register = self.result_of(opcode);
        self.emit(opcode, Effect::Computes, &[Arg::Tied(register, position + 1), Read(sources[0]), Read(sources[1])]);
        register
    }

    /// `fmin` and `fmax` keep a NaN on either side, and tell the zeros apart. So they serve only against a constant on
    /// the left that is neither, and all else takes a comparison.
    fn float_extreme(&mut self, result: Value, op: Binary, a: Value, b: Value) -> VReg {
        let (ty, bound) = (self.defs.ty(a), self.defs.bits(a).map(|bits| f32::from_bits(bits as u32)));
        let sources = [a, b].map(|value| self.register(value));
        if !ty.is_vector() {
            self.emit(forms::FCMP.on(ty), Effect::Compares, &greater_first(op, sources).map(Read));
            return self.conditional(forms::FCSEL.on(ty), &sources, Condition::Greater);
        } else if bound.is_some_and(|bound| bound.abs() > 0.0) {
            return self.on_registers(if op == Binary::Min { forms::V_FMIN } else { forms::V_FMAX }, sources);
        }
        let first_wins = self.first_wins(op, sources);
        self.choose(result, first_wins, true, [a, b], sources)
    }

    fn first_wins(&mut self, op: Binary, sources: [VReg; 2]) -> VReg {
        self.on_registers(forms::V_FCMGT, greater_first(op, sources))
    }

    pub(super) fn blend(&mut self, result: Value, condition: Value, then: Value, otherwise: Value) -> VReg {
        let [mask, sources @ ..] = [condition, then, otherwise].map(|value| self.register(value));
        self.choose(result, mask, self.is_spare(condition, result), [then, otherwise], sources)
    }

    /// There is an instruction that overwrites each of the three operands.
    fn choose(&mut self, result: Value, mask: VReg, is_spare: bool, values: [Value; 2], sources: [VReg; 2]) -> VReg {
        let [then, otherwise] = sources;
        match values.map(|value| self.defs.bits(value) == Some(0)) {
            [true, _] => return self.on_registers(forms::V_BIC, [otherwise, mask]),
            [_, true] => return self.on_registers(forms::V_AND, [then, mask]),
            _ => {}
        }
        let accumulator = self.take_over_accumulator(result, &values);
        let spare = values.iter().position(|&value| !is_spare && self.is_spare(value, result));
        match accumulator.or(spare) {
            Some(0) => self.update(forms::V_BIF, then, &[Read(otherwise), Read(mask)]),
            Some(_) => self.update(forms::V_BIT, otherwise, &[Read(then), Read(mask)]),
            None => self.update(forms::V_BSL, mask, &[Read(then), Read(otherwise)]),
        }
    }

    pub(super) fn lane_compare(&mut self, op: Compare, a: Value, b: Value) -> VReg {
        let either = |float, integer| if self.defs.ty(a).is_float() { float } else { integer };
        let opcode = match op {
            Compare::Equal | Compare::NotEqual => either(forms::V_FCMEQ, forms::V_CMEQ),
            Compare::Less => either(forms::V_FCMGT, forms::V_CMGT),
            Compare::LessEqual => either(forms::V_FCMGE, forms::V_CMGE),
            Compare::LessUnsigned => forms::V_CMHI,
        };
        let mask = self.on_values(opcode, [b, a]);
        if op == Compare::NotEqual { self.on_registers(forms::V_MVN, [mask]) } else { mask }
    }

    /// With a count in each lane, there is only a shift to the left, which goes right for a negative count.
    fn vector_shift(&mut self, [by_lanes, by_constant]: [Opcode; 2], is_right: bool, a: Value, count: Value) -> VReg {
        let a = self.register(a);
        match self.defs.bits(count).map(|count| count % 32) {
            Some(0) => a,
            Some(count) => self.compute(by_constant, &[Read(a), Number(count as i64)]),
            None => {
                let sources = [self.register(count), self.in_every_lane(31)];
                let count = self.on_registers(forms::V_AND, sources);
                let count = if is_right { self.on_registers(forms::V_NEG, [count]) } else { count };
                self.on_registers(by_lanes, [a, count])
            }
        }
    }
}

/// The order in which the first is greater just when a minimum or a maximum takes its left operand.
pub(super) fn greater_first(op: Binary, [a, b]: [VReg; 2]) -> [VReg; 2] {
    if op == Binary::Min { [b, a] } else { [a, b] }
}
