//! Float operations that Vulkan lets a device do more loosely than kernel IR allows.

use rspirv::spirv::{Decoration, GlslStd450Op, Op};
use vitric_kernel::Binary;

use crate::assembler::{Element, Id};
use crate::translator::Translator;

const SINGLE: Element = Element::Float(32);
const INFINITY: u64 = f32::INFINITY.to_bits() as u64;
const ONE_HALF: u64 = 0.5_f32.to_bits() as u64;

impl Translator<'_> {
    pub fn float_binary(&mut self, op: Binary, [a, b]: [Id; 2]) -> Id {
        match op {
            Binary::Add => self.a.binary(Op::FAdd, a, b),
            Binary::Sub => self.a.binary(Op::FSub, a, b),
            Binary::Mul => self.a.binary(Op::FMul, a, b),
            Binary::Div => {
                let quotient = self.a.binary(Op::FDiv, a, b);
                self.corrected(quotient, [b, a], b)
            }
            Binary::Min | Binary::Max => {
                let takes_first =
                    self.a.test(if op == Binary::Min { Op::FOrdLessThan } else { Op::FOrdGreaterThan }, a, b);
                self.a.select(takes_first, a, b)
            }
            _ => unreachable!("floats have no {op:?}"),
        }
    }

    pub fn square_root(&mut self, a: Id) -> Id {
        let root = self.a.library(GlslStd450Op::Sqrt, a.ty, &[a]);
        let slope = self.a.binary(Op::FAdd, root, root);
        self.corrected(root, [root, a], slope)
    }

    /// A device may miss a quotient or a root by a few last bits, so that 6 / 3 rounds down to 1. One step of Newton's
    /// method mends that, for an estimate that should give `product` when multiplied by `factor`.
    fn corrected(&mut self, estimate: Id, [factor, product]: [Id; 2], slope: Id) -> Id {
        if estimate.ty.element != SINGLE {
            return estimate;
        }
        let (negated, one) =
            (self.a.op(Op::FNegate, factor.ty, &[factor]), self.a.constant(slope.ty, 1_f32.to_bits().into()));
        let (rest, reciprocal) = (self.multiply_add([negated, estimate, product]), self.a.binary(Op::FDiv, one, slope));
        let better = self.multiply_add([rest, reciprocal, estimate]);
        let size = self.a.library(GlslStd450Op::FAbs, better.ty, &[better]);
        let (is_finite, is_off) =
            (self.a.test_with(Op::FOrdLessThan, size, INFINITY), self.a.test_with(Op::FOrdNotEqual, rest, 0));
        let helps = self.a.binary(Op::LogicalAnd, is_finite, is_off);
        self.a.select(helps, better, estimate)
    }

    /// The error bounds of the math functions rest on a product that is not rounded. Vulkan has no way to ask for that:
    /// GPUs fuse by themselves, and lavapipe needs doubles.
    pub fn multiply_add(&mut self, operands: [Id; 3]) -> Id {
        let ty = operands[0].ty;
        if !self.gpu.is_software || !self.gpu.has_doubles || ty.element != SINGLE {
            let fused = self.a.library(GlslStd450Op::Fma, ty, &operands);
            self.a.b.decorate(fused.word, Decoration::NoContraction, []);
            return fused;
        }
        let [a, b, c] = operands.map(|it| self.a.convert(Op::FConvert, it, ty.of(Element::Float(64))));
        let product = self.a.binary(Op::FMul, a, b);
        let sum = self.a.binary(Op::FAdd, product, c);
        self.a.convert(Op::FConvert, sum, ty)
    }

    pub fn widen_half(&mut self, bits: Id) -> Id {
        self.a.by_lanes(bits.ty.lanes, |a, lane| {
            let bits = a.lane(bits, lane);
            let pair = a.library(GlslStd450Op::UnpackHalf2x16, bits.ty.of(SINGLE).with_lanes(2), &[bits]);
            a.lane(pair, 0)
        })
    }

    /// `PackHalf2x16` may round either way, so this works on the bits, unless the shader has float16 in any case.
    pub fn round_to_half(&mut self, x: Id) -> Id {
        let (a, integer) = (&mut self.a, x.ty.of(Element::Integer(32)));
        if self.matrices.is_some() && self.gpu.rounds_to_nearest {
            let halves = a.convert(Op::FConvert, x, x.ty.of(Element::Float(16)));
            return a.by_lanes(x.ty.lanes, |a, lane| {
                let parts = [a.lane(halves, lane), a.constant(halves.ty.with_lanes(1), 0)];
                let pair = a.by_lanes(2, |_, part| parts[usize::from(part)]);
                a.convert(Op::Bitcast, pair, integer.with_lanes(1))
            });
        }
        const DROPPED: u64 = 13;
        const REBIAS: u64 = (127 - 15) << 23;
        let bits = a.convert(Op::Bitcast, x, integer);
        let size = a.binary_with(Op::BitwiseAnd, bits, i32::MAX as u64);

        let kept = a.binary_with(Op::ShiftRightLogical, size, DROPPED);
        let odd = a.binary_with(Op::BitwiseAnd, kept, 1);
        let nudged = a.binary(Op::IAdd, size, odd);
        let nudged = a.binary_with(Op::ISub, nudged, REBIAS - ((1 << (DROPPED - 1)) - 1));
        let normal = a.binary_with(Op::ShiftRightLogical, nudged, DROPPED);

        // Near 0.5, floats lie as far apart as float16's subnormal numbers do.
        let magnitude = a.convert(Op::Bitcast, size, x.ty);
        let on_grid = a.binary_with(Op::FAdd, magnitude, ONE_HALF);
        let on_grid = a.convert(Op::Bitcast, on_grid, integer);
        let subnormal = a.binary_with(Op::ISub, on_grid, ONE_HALF);

        let [infinite, not_a_number] = [0x7c00, 0x7e00].map(|it| a.constant(integer, it));
        let limits = [(1.0 / 16384_f32).to_bits().into(), 65536_f32.to_bits().into(), INFINITY + 1];
        let half = limits.into_iter().zip([normal, infinite, not_a_number]).fold(subnormal, |below, (limit, from)| {
            let is_below = a.test_with(Op::ULessThan, size, limit);
            a.select(is_below, below, from)
        });
        let sign = a.binary_with(Op::ShiftRightLogical, bits, 16);
        let sign = a.binary_with(Op::BitwiseAnd, sign, 0x8000);
        a.binary(Op::BitwiseOr, half, sign)
    }
}
