//! Conversions between types.

use regalloc2::VReg;
use vitric_kernel::{Convert, Scalar, Type, Value};

use super::Selector;
use crate::aarch64::form::Opcode;
use crate::aarch64::forms;

impl Selector<'_> {
    pub(super) fn convert(&mut self, how: Convert, a: Value, to: Type) -> VReg {
        use Scalar::*;
        if let (Convert::FromHalf, Some(&halves)) = (how, self.state.halves.get(&a)) {
            return self.chain(&[forms::V_FCVTL], halves);
        }
        let (from, register) = (self.defs.ty(a), self.register(a));
        let steps: &[Opcode] = match (how, from.scalar, to.scalar) {
            (Convert::Bits, ..) if to.is_vector() => &[],
            (Convert::Numeric, I32, _) if to.is_vector() => &[forms::V_SCVTF],
            (Convert::Numeric, ..) if to.is_vector() => &[forms::V_FCVTZS],
            (Convert::ToHalf, ..) if to.is_vector() => &[forms::V_FCVTN, forms::V_UXTL_H],
            (Convert::FromHalf, ..) if to.is_vector() => &[forms::V_XTN_H, forms::V_FCVTL],
            (Convert::ToHalf, ..) => &[forms::FCVT_H_S, forms::FMOV_W_S],
            (Convert::FromHalf, ..) => &[forms::FMOV_S_W, forms::FCVT_S_H],
            (Convert::ZeroExtend, ..) if self.defs.is_zero_extended(a) => &[],
            (Convert::ZeroExtend, ..) => &[forms::MOV],
            (Convert::Bits, I32, _) => &[forms::FMOV_S_W],
            (Convert::Bits, I64, _) => &[forms::FMOV_D_X],
            (Convert::Bits, F32, _) => &[forms::FMOV_W_S],
            (Convert::Bits, ..) => &[forms::FMOV_X_D],
            (Convert::Numeric, I64, I32) => &[],
            (Convert::Numeric, I32, I64) => &[forms::SXTW],
            (Convert::Numeric, F32, F64) => &[forms::FCVT_D_S],
            (Convert::Numeric, F64, F32) => &[forms::FCVT_S_D],
            (Convert::Numeric, F32 | F64, _) => &[forms::FCVTZS.on(from).on(to)],
            (Convert::Numeric, ..) => &[forms::SCVTF.on(from).on(to)],
        };
        self.chain(steps, register)
    }

    /// Each step takes the result of the one before.
    pub(super) fn chain(&mut self, steps: &[Opcode], register: VReg) -> VReg {
        steps.iter().fold(register, |register, &step| self.on_registers(step, [register]))
    }
}
