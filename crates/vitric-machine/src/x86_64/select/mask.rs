//! Masks, and choosing by them. With AVX2 a mask is a vector whose lanes are all ones or all zeros.

use iced_x86::Code;
use regalloc2::VReg;
use vitric_kernel::{Binary, Compare, Expr, Value};

use super::Selector;
use super::emit::{Arg, byte};
use crate::x86_64::forms;
use crate::x86_64::registers::Size;

/// For this order of the operands, and for the other one.
pub(super) fn float_predicates(op: Compare) -> [u8; 2] {
    match op {
        Compare::Equal => [0x00, 0x00],
        Compare::NotEqual => [0x04, 0x04],
        Compare::Less | Compare::LessUnsigned => [0x11, 0x1e],
        Compare::LessEqual => [0x12, 0x1d],
    }
}

impl Selector<'_> {
    /// Also takes scalar floats, and then only the low lane means anything.
    pub(super) fn lane_compare(&mut self, op: Compare, a: Value, b: Value) -> VReg {
        let ty = self.defs.ty(a);
        if !ty.is_float() && !self.is_avx512() {
            return self.compare_integers_as_vectors(op, a, b);
        }
        // The predicates for this order of the operands and for the other one.
        let (code, predicates) = match (op, ty.is_float()) {
            (_, true) => (None, float_predicates(op)),
            (Compare::Equal, false) => (Some(Code::EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8), [0, 0]),
            (Compare::NotEqual, false) => (Some(Code::EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8), [4, 4]),
            (Compare::Less, false) => (Some(Code::EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8), [1, 6]),
            (Compare::LessEqual, false) => (Some(Code::EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8), [2, 5]),
            (Compare::LessUnsigned, false) => (Some(Code::EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8), [1, 6]),
        };
        let swaps = self.is_in_memory(a) && !self.is_in_memory(b);
        let (a, b) = if swaps { (b, a) } else { (a, b) };
        let size = if self.is_avx512() { Size::Mask } else { self.size(a) };
        let sources = [self.read(a), self.source(b), byte(predicates[usize::from(swaps)])];
        self.compute(code.unwrap_or(forms::VCMP.typed(ty).on(self.target)), size, &sources)
    }

    /// AVX2 compares integers only for equal and for greater.
    fn compare_integers_as_vectors(&mut self, op: Compare, a: Value, b: Value) -> VReg {
        let (equal, greater) = (Code::VEX_Vpcmpeqd_ymm_ymm_ymmm256, Code::VEX_Vpcmpgtd_ymm_ymm_ymmm256);
        let (code, sources, is_negated) = match op {
            Compare::Equal | Compare::NotEqual => (equal, [self.read(a), self.source(b)], op == Compare::NotEqual),
            Compare::Less => (greater, [self.read(b), self.source(a)], false),
            Compare::LessEqual => (greater, [self.read(a), self.source(b)], true),
            Compare::LessUnsigned => {
                let sources = [self.read(a), self.source(b)];
                let larger = self.compute(Code::VEX_Vpmaxud_ymm_ymm_ymmm256, Size::Ymm, &sources);
                (equal, [sources[0], Arg::Read(larger, Size::Ymm)], true)
            }
        };
        let mask = self.compute(code, Size::Ymm, &sources);
        if !is_negated {
            return mask;
        }
        let ones = self.in_every_lane(u32::MAX);
        self.avx(forms::VXORPS, Size::Ymm, &[Arg::Read(mask, Size::Ymm), ones])
    }

    /// `Select` on vectors and on scalar floats.
    pub(super) fn blend(&mut self, condition: Value, then: Value, otherwise: Value) -> VReg {
        let size = self.size(then);
        let is_vector = size != Size::Xmm;
        let mask = if is_vector { self.register(condition) } else { self.scalar_mask(condition, then) };
        if is_vector && !self.is_avx512() && self.defs.bits(otherwise) == Some(0) {
            let then = self.source(then);
            return self.avx(forms::VANDPS, size, &[Arg::Read(mask, size), then]);
        }
        // These read 16 bytes even for a scalar, so it cannot come from memory.
        let then = if is_vector { self.source(then) } else { self.read(then) };
        let (code, mask) = match (self.is_avx512(), is_vector) {
            (true, true) => (Code::EVEX_Vblendmps_zmm_k1z_zmm_zmmm512b32, Arg::Mask(mask)),
            (true, false) => (Code::EVEX_Vblendmpd_xmm_k1z_xmm_xmmm128b64, Arg::Mask(mask)),
            (false, true) => (Code::VEX_Vblendvps_ymm_ymm_ymmm256_ymm, Arg::Read(mask, size)),
            (false, false) => (Code::VEX_Vblendvps_xmm_xmm_xmmm128_xmm, Arg::Read(mask, size)),
        };
        let otherwise = self.read(otherwise);
        self.compute(code, size, &[otherwise, then, mask])
    }

    /// A mask that covers a scalar of the type of `chosen`.
    fn scalar_mask(&mut self, condition: Value, chosen: Value) -> VReg {
        match self.defs.expr(condition).filter(|_| self.is_local(condition)) {
            Some(&Expr::Compare(op, a, b)) if self.defs.ty(a) == self.defs.ty(chosen) => self.lane_compare(op, a, b),
            _ => self.mask_from_truth(condition),
        }
    }

    /// With AVX2, only the low 64 bits of the mask are set.
    pub(super) fn mask_from_truth(&mut self, truth: Value) -> VReg {
        let bits = self.spread(truth);
        if self.is_avx512() {
            self.compute(Code::VEX_Kmovw_kr_r32, Size::Mask, &[Arg::Read(bits, Size::Dword)])
        } else {
            self.avx(forms::VMOVQ_IN, Size::Xmm, &[Arg::Read(bits, Size::Qword)])
        }
    }

    /// The mask of the first `count` lanes.
    pub(super) fn constant_mask(&mut self, count: u8) -> VReg {
        if self.is_avx512() {
            let bits = Arg::Memory(self.pool_lanes([(1 << count) - 1]));
            return self.compute(Code::VEX_Kmovw_kr_km16, Size::Mask, &[bits]);
        }
        let lanes = self.pool_lanes((0..self.target.lanes).map(|lane| if lane < count { u32::MAX } else { 0 }));
        self.avx(forms::VLOAD.0, Size::Ymm, &[Arg::Memory(lanes)])
    }

    pub(super) fn lanes_below(&mut self, count: VReg) -> VReg {
        let count = Arg::Read(count, Size::Dword);
        if self.is_avx512() {
            let ones = Arg::Read(self.number(u32::MAX.into()), Size::Dword);
            let bits = self.compute(Code::VEX_Bzhi_r32_rm32_r32, Size::Dword, &[ones, count]);
            return self.compute(Code::VEX_Kmovw_kr_r32, Size::Mask, &[Arg::Read(bits, Size::Dword)]);
        }
        let low = self.avx(forms::VMOVD_IN, Size::Xmm, &[count]);
        let counts = self.avx(forms::VBROADCAST_REGISTER, Size::Ymm, &[Arg::Read(low, Size::Xmm)]);
        let numbers = Arg::Memory(self.pool_lanes(0..self.target.lanes.into()));
        self.compute(Code::VEX_Vpcmpgtd_ymm_ymm_ymmm256, Size::Ymm, &[Arg::Read(counts, Size::Ymm), numbers])
    }

    /// This and what follows work on AVX-512's mask registers.
    pub(super) fn mask_not(&mut self, a: Value) -> VReg {
        let a = self.read(a);
        self.compute(Code::VEX_Knotw_kr_kr, Size::Mask, &[a])
    }

    pub(super) fn mask_binary(&mut self, op: Binary, a: Value, b: Value) -> VReg {
        let code = match op {
            Binary::And => Code::VEX_Kandw_kr_kr_kr,
            Binary::Or => Code::VEX_Korw_kr_kr_kr,
            Binary::Xor => Code::VEX_Kxorw_kr_kr_kr,
            _ => unreachable!("{op:?} takes numbers"),
        };
        let sources = [self.read(a), self.read(b)];
        self.compute(code, Size::Mask, &sources)
    }

    pub(super) fn mask_select(&mut self, condition: Value, then: Value, otherwise: Value) -> VReg {
        let [condition, then, otherwise] = [condition, then, otherwise].map(|value| self.read(value));
        let chosen = self.compute(Code::VEX_Kandw_kr_kr_kr, Size::Mask, &[condition, then]);
        let rest = self.compute(Code::VEX_Kandnw_kr_kr_kr, Size::Mask, &[condition, otherwise]);
        self.compute(Code::VEX_Korw_kr_kr_kr, Size::Mask, &[Arg::Read(chosen, Size::Mask), Arg::Read(rest, Size::Mask)])
    }
}
