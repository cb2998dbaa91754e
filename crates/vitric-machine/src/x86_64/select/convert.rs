//! Conversions between types, and the narrowing of lanes.

use iced_x86::Code;
use regalloc2::VReg;
use vitric_kernel::{Convert, Scalar, Type, Value, Width};

use super::Selector;
use super::emit::{Arg, byte};
use crate::x86_64::forms::{self, Avx};
use crate::x86_64::registers::Size;

/// The rounding mode of `vcvtps2ph`.
const TO_NEAREST: u8 = 0;

impl Selector<'_> {
    pub(super) fn convert(&mut self, how: Convert, a: Value, to: Type) -> VReg {
        match how {
            Convert::Numeric if to.is_vector() => {
                self.convert_with(if to.is_float() { forms::VCVTDQ2PS } else { forms::VCVTTPS2DQ }, a, self.vector())
            }
            Convert::Numeric => self.convert_scalar(a, to.scalar),
            Convert::ZeroExtend if self.defs.is_zero_extended(a) => self.register(a),
            Convert::ZeroExtend => {
                let source = self.source(a);
                self.compute(Code::Mov_r32_rm32, Size::Dword, &[source])
            }
            Convert::Bits if to.is_vector() => self.register(a),
            Convert::Bits => {
                let (form, size) = match to.scalar {
                    Scalar::F32 => (forms::VMOVD_IN, Size::Xmm),
                    Scalar::F64 => (forms::VMOVQ_IN, Size::Xmm),
                    Scalar::I32 => (forms::VMOVD_OUT, Size::Dword),
                    _ => (forms::VMOVQ_OUT, Size::Qword),
                };
                let source = self.read(a);
                self.avx(form, size, &[source])
            }
            Convert::ToHalf => self.round_to_half(a),
            Convert::FromHalf => self.widen_half(a),
        }
    }

    pub(super) fn zero_extend(&mut self, register: VReg) -> VReg {
        self.compute(Code::Mov_r32_rm32, Size::Dword, &[Arg::Read(register, Size::Dword)])
    }

    fn convert_with(&mut self, form: Avx, a: Value, size: Size) -> VReg {
        let source = self.source(a);
        self.avx(form, size, &[source])
    }

    fn convert_scalar(&mut self, a: Value, to: Scalar) -> VReg {
        use Scalar::{F32, F64, I32, I64};
        let to_float = match (self.defs.ty(a).scalar, to) {
            (I64, I32) => return self.register(a),
            (I32, I64) => {
                let source = self.source(a);
                return self.compute(Code::Movsxd_r64_rm32, Size::Qword, &[source]);
            }
            (F32, I32) => return self.convert_with(forms::F32_TO_I32, a, Size::Dword),
            (F64, I32) => return self.convert_with(forms::F64_TO_I32, a, Size::Dword),
            (F32, I64) => return self.convert_with(forms::F32_TO_I64, a, Size::Qword),
            (F64, I64) => return self.convert_with(forms::F64_TO_I64, a, Size::Qword),
            (I32, F32) => forms::I32_TO_F32,
            (I64, F32) => forms::I64_TO_F32,
            (F64, F32) => forms::F64_TO_F32,
            (I32, F64) => forms::I32_TO_F64,
            (I64, F64) => forms::I64_TO_F64,
            (F32, F64) => forms::F32_TO_F64,
            (from, to) => unreachable!("no conversion leads from {from:?} to {to:?}"),
        };
        // The lanes above come from a zero, so that the result waits for no unrelated register.
        let sources = [Arg::Read(self.zero(), Size::Xmm), self.source(a)];
        self.avx(to_float, Size::Xmm, &sources)
    }

    fn round_to_half(&mut self, a: Value) -> VReg {
        let sources = [self.read(a), byte(TO_NEAREST)];
        if self.defs.ty(a).is_vector() {
            let halves = self.avx(forms::VCVTPS2PH, self.half_vector(), &sources);
            return self.avx(forms::VPMOVZXWD, self.vector(), &[Arg::Read(halves, self.half_vector())]);
        }
        let halves = self.avx(forms::VCVTPS2PH_XMM, Size::Xmm, &sources);
        let pair = self.avx(forms::VMOVD_OUT, Size::Dword, &[Arg::Read(halves, Size::Xmm)]);
        self.compute(Code::Movzx_r32_rm16, Size::Dword, &[Arg::Read(pair, Size::Word)])
    }

    fn widen_half(&mut self, a: Value) -> VReg {
        if !self.defs.ty(a).is_vector() {
            let half = self.low_lane(a);
            return self.avx(forms::VCVTPH2PS_XMM, Size::Xmm, &[Arg::Read(half, Size::Xmm)]);
        }
        let halves = match self.repeatable_load(a).filter(|access| matches!(access.width, Width::I16 | Width::U16)) {
            Some(access) => Arg::Memory(self.address(access.pointer, access.offset)),
            None => {
                let lanes = self.register(a);
                Arg::Read(self.narrow(lanes, Size::Word), self.half_vector())
            }
        };
        self.avx(forms::VCVTPH2PS, self.vector(), &[halves])
    }

    pub(super) fn half_vector(&self) -> Size {
        if self.is_avx512() { Size::Ymm } else { Size::Xmm }
    }

    /// The low byte or word of each lane, side by side. AVX-512 narrows to bytes only as it stores them.
    pub(super) fn narrow(&mut self, vector: VReg, element: Size) -> VReg {
        if self.is_avx512() {
            assert_eq!(element, Size::Word);
            return self.compute(Code::EVEX_Vpmovdw_ymmm256_k1z_zmm, Size::Ymm, &[Arg::Read(vector, Size::Zmm)]);
        }
        // `vpshufb` works within each quad, so the two results are joined afterwards.
        let width = element.bytes() as u8;
        let order = Arg::Memory(self.pool((0..32).map(|place| place / width % 4 * 4 + place % width)));
        let low = self.compute(Code::VEX_Vpshufb_ymm_ymm_ymmm256, Size::Ymm, &[Arg::Read(vector, Size::Ymm), order]);
        let high = self.extract_quad(low, 1);
        let join =
            if width == 1 { Code::VEX_Vpunpckldq_xmm_xmm_xmmm128 } else { Code::VEX_Vpunpcklqdq_xmm_xmm_xmmm128 };
        self.compute(join, Size::Xmm, &[Arg::Read(low, Size::Xmm), Arg::Read(high, Size::Xmm)])
    }
}
