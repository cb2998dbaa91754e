//! Arithmetic and logic in the vector registers, on vectors and on scalar floats.

use regalloc2::VReg;
use vitric_kernel::{Binary, Scalar, Type, Unary, Value};

use super::Selector;
use super::emit::{Arg, byte};
use crate::function::Effect;
use crate::x86_64::forms::{self, Avx, Float};
use crate::x86_64::registers::Size;

/// The immediate that picks a rounding, and keeps the instruction from signalling an inexact result.
pub(super) fn rounding(op: Unary) -> Arg {
    const QUIETLY: u8 = 8;
    let mode = match op {
        Unary::Round => 0,
        Unary::Floor => 1,
        Unary::Ceil => 2,
        Unary::Trunc => 3,
        _ => unreachable!("{op:?} does not round"),
    };
    byte(mode | QUIETLY)
}

pub(super) fn binary_form(op: Binary, ty: Type) -> Avx {
    let either = |float: Float, integer| if ty.is_float() { float.typed(ty) } else { integer };
    match op {
        Binary::Add => either(forms::VADD, forms::VPADDD),
        Binary::Sub => either(forms::VSUB, forms::VPSUBD),
        Binary::Mul => either(forms::VMUL, forms::VPMULLD),
        Binary::Min => either(forms::VMIN, forms::VPMINSD),
        Binary::Max => either(forms::VMAX, forms::VPMAXSD),
        Binary::Div if ty.is_float() => forms::VDIV.typed(ty),
        Binary::Div | Binary::DivUnsigned => unreachable!("only scalar integers are divided"),
        Binary::And => forms::VANDPS,
        Binary::Or => forms::VORPS,
        Binary::Xor => forms::VXORPS,
        Binary::ShiftLeft => forms::VPSLLVD,
        Binary::ShiftRight => forms::VPSRAVD,
        Binary::ShiftRightUnsigned => forms::VPSRLVD,
    }
}

impl Selector<'_> {
    pub(super) fn vector_unary(&mut self, op: Unary, a: Value) -> VReg {
        let (ty, size) = (self.defs.ty(a), self.size(a));
        let sign = if ty.scalar == Scalar::F64 { 1 << 63 } else { 1 << 31 };
        match op {
            Unary::Neg if ty.is_float() => self.with_bits(forms::VXORPS, forms::VXORPS_XMM, a, sign),
            Unary::Abs if ty.is_float() => self.with_bits(forms::VANDPS, forms::VANDPS_XMM, a, sign - 1),
            Unary::Not => self.with_bits(forms::VXORPS, forms::VXORPS_XMM, a, u64::MAX),
            Unary::Neg => {
                let sources = [Arg::Read(self.zero(), size), self.source(a)];
                self.avx(forms::VPSUBD, size, &sources)
            }
            Unary::Abs => {
                let source = self.source(a);
                self.avx(forms::VPABSD, size, &[source])
            }
            Unary::Sqrt => self.float_unary(forms::VSQRT, a, None),
            Unary::Round | Unary::Floor | Unary::Ceil | Unary::Trunc => {
                self.float_unary(forms::VROUND, a, Some(rounding(op)))
            }
        }
    }

    fn with_bits(&mut self, on_vector: Avx, on_scalar: Avx, a: Value, bits: u64) -> VReg {
        let (size, a) = (self.size(a), self.read(a));
        let (form, bits) = match size {
            Size::Xmm => (on_scalar, Arg::Memory(self.pool(u128::from(bits).to_le_bytes()))),
            _ => (on_vector, self.in_every_lane(bits as u32)),
        };
        self.avx(form, size, &[a, bits])
    }

    fn float_unary(&mut self, form: Float, a: Value, immediate: Option<Arg>) -> VReg {
        let ty = self.defs.ty(a);
        // A scalar form copies the lanes above from a source of their own.
        let mut sources = if ty.is_vector() { vec![self.source(a)] } else { vec![self.read(a); 2] };
        sources.extend(immediate);
        self.avx(form.typed(ty), self.size(a), &sources)
    }

    pub(super) fn vector_binary(&mut self, result: Value, op: Binary, a: Value, b: Value) -> VReg {
        use Binary::*;
        let ty = self.defs.ty(a);
        let form = binary_form(op, ty);
        let commutes = match op {
            ShiftLeft => return self.vector_shift(forms::VPSLLD, form, a, b),
            ShiftRight => return self.vector_shift(forms::VPSRAD, form, a, b),
            ShiftRightUnsigned => return self.vector_shift(forms::VPSRLD, form, a, b),
            Add | Mul | And | Or | Xor => true,
            Min | Max => !ty.is_float(),
            Sub | Div | DivUnsigned => false,
        };
        let (a, b) = if commutes && self.is_in_memory(a) && !self.is_in_memory(b) { (b, a) } else { (a, b) };
        let sources = [self.read(a), self.source(b)];
        self.accumulate(result, form, &[a, b], sources)
    }

    /// `operands` are the values behind the first of `sources`.
    pub(super) fn accumulate(&mut self, result: Value, form: Avx, operands: &[Value], sources: [Arg; 2]) -> VReg {
        let size = self.size(result);
        let Some(position) = self.take_over_accumulator(result, operands) else {
            return self.avx(form, size, &sources);
        };
        let register = self.fresh(size);
        self.emit(
            form.on(self.target),
            Effect::Computes,
            &[Arg::Tied(register, size, position + 1), sources[0], sources[1]],
        );
        register
    }

    fn vector_shift(&mut self, by_constant: Avx, by_lanes: Avx, a: Value, count: Value) -> VReg {
        let (size, a) = (self.vector(), self.read(a));
        if let Some(count) = self.defs.bits(count) {
            return self.avx(by_constant, size, &[a, byte(count as u8 % 32)]);
        }
        let sources = [self.read(count), self.in_every_lane(31)];
        let count = self.avx(forms::VANDPS, size, &sources);
        self.avx(by_lanes, size, &[a, Arg::Read(count, size)])
    }

    /// The instruction overwrites one operand and may take one other from memory. Its three forms allow any choice.
    pub(super) fn mul_add(
        &mut self,
        result: Value,
        [a, b, c]: [Value; 3],
        [on_132, on_213, on_231]: [Avx; 3],
        may_broadcast: bool,
    ) -> VReg {
        let in_memory = [a, b, c].into_iter().filter(|&value| self.is_in_memory(value)).count();
        let fitness_to_overwrite = |value| match value {
            _ if self.is_in_memory(value) => {
                if in_memory > 1 {
                    2
                } else {
                    1
                }
            }
            _ if self.is_carried(value) && self.dies_at(value, result) => 4,
            _ if self.is_spare(value, result) => 3,
            _ => 0,
        };
        let (a, b) = if fitness_to_overwrite(b) > fitness_to_overwrite(a) { (b, a) } else { (a, b) };
        let (form, overwritten, second, third) = match fitness_to_overwrite(c) >= fitness_to_overwrite(a) {
            true if self.is_in_memory(a) => (on_231, c, b, a),
            true => (on_231, c, a, b),
            false if self.is_in_memory(b) => (on_132, a, c, b),
            false => (on_213, a, b, c),
        };
        if self.is_carried(overwritten) {
            self.carried.insert(result);
        }
        let (from, sources) = (self.register(overwritten), [self.read(second), self.source_with(third, may_broadcast)]);
        self.update(form.on(self.target), self.size(result), from, &sources)
    }
}
