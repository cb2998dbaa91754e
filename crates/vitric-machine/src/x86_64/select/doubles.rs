//! Vectors of doubles. No operand is broadcast from memory, since that would repeat 32 bits as 64.

use iced_x86::Code;
use regalloc2::VReg;
use vitric_kernel::{Binary, Compare, Doubles, Unary, Value};

use super::Selector;
use super::emit::{Arg, byte};
use super::mask::float_predicates;
use super::vector::rounding;
use crate::x86_64::forms;
use crate::x86_64::registers::Size;

impl Selector<'_> {
    pub(super) fn doubles(&mut self, result: Value, op: Doubles, operands: &[Value]) -> VReg {
        let (size, half, a, b) = (self.vector(), self.half_vector(), operands[0], operands[operands.len() - 1]);
        match op {
            Doubles::Unary(Unary::Sqrt) => {
                let source = self.source_with(a, false);
                self.avx(forms::VSQRTPD, size, &[source])
            }
            Doubles::Unary(op) => {
                let sources = [self.source_with(a, false), rounding(op)];
                self.avx(forms::VROUNDPD, size, &sources)
            }
            Doubles::Binary(op) => {
                let form = match op {
                    Binary::Add => forms::VADDPD,
                    Binary::Sub => forms::VSUBPD,
                    Binary::Mul => forms::VMULPD,
                    Binary::Div => forms::VDIVPD,
                    Binary::Min => forms::VMINPD,
                    _ => forms::VMAXPD,
                };
                let sources = [self.read(a), self.source_with(b, false)];
                self.accumulate(result, form, &[a], sources)
            }
            Doubles::MulAdd => {
                let forms = [forms::VFMADD132PD, forms::VFMADD213PD, forms::VFMADD231PD];
                self.mul_add(result, [a, operands[1], b], forms, false)
            }
            Doubles::Compare(op) => self.compare_doubles(op, a, b),
            Doubles::WidenLow | Doubles::WidenHigh => {
                let mut lanes = self.register(a);
                if op == Doubles::WidenHigh {
                    lanes = self.avx(forms::VEXTRACT_HALF, half, &[Arg::Read(lanes, size), byte(1)]);
                }
                let form = if self.defs.ty(a).is_float() { forms::VCVTPS2PD } else { forms::VCVTDQ2PD };
                self.avx(form, size, &[Arg::Read(lanes, half)])
            }
            Doubles::Narrow => {
                let form = if self.defs.ty(result).is_float() { forms::VCVTPD2PS } else { forms::VCVTTPD2DQ };
                let [low, high] = [a, b].map(|it| {
                    let source = self.read(it);
                    self.avx(form, half, &[source])
                });
                self.avx(forms::VINSERT_HALF, size, &[Arg::Read(low, size), Arg::Read(high, half), byte(1)])
            }
            Doubles::Splat => {
                let (form, source) = match self.repeatable_load(a) {
                    Some(at) => (forms::VBROADCASTSD_MEMORY, Arg::Memory(self.address(at.pointer, at.offset))),
                    None => (forms::VBROADCASTSD_REGISTER, self.read(a)),
                };
                self.avx(form, size, &[source])
            }
            Doubles::Pack => self.pack_doubles(operands),
        }
    }

    fn compare_doubles(&mut self, op: Compare, a: Value, b: Value) -> VReg {
        let [predicate, _] = float_predicates(op);
        let sources = [self.read(a), self.source_with(b, false), byte(predicate)];
        if !self.is_avx512() {
            return self.avx(forms::VCMPPD, Size::Ymm, &sources);
        }
        // By way of a vector, each bit of the mask becomes two.
        let bits = Arg::Read(self.avx(forms::VCMPPD, Size::Mask, &sources), Size::Mask);
        let lanes = Arg::Read(self.compute(Code::EVEX_Vpmovm2q_zmm_kr, Size::Zmm, &[bits]), Size::Zmm);
        self.compute(Code::EVEX_Vpmovd2m_kr_zmm, Size::Mask, &[lanes])
    }

    fn pack_doubles(&mut self, scalars: &[Value]) -> VReg {
        let (size, mut vector) = (self.vector(), None);
        for (number, pair) in (0..).zip(scalars.chunks(2)) {
            let sources = [self.read(pair[0]), self.read(pair[1])];
            let quad = self.avx(forms::VUNPCKLPD_XMM, Size::Xmm, &sources);
            vector = Some(vector.map_or(quad, |it| {
                self.avx(forms::VINSERT_QUAD, size, &[Arg::Read(it, size), Arg::Read(quad, Size::Xmm), byte(number)])
            }));
        }
        vector.expect("a vector has lanes")
    }
}
