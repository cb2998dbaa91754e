//! Conversions to and from float16, for which WebAssembly has no instruction. No step makes a denormal of a normal number.

use vitric_kernel::Convert;

use crate::routine::I;
use crate::writer::Writer;

const SIGN: u32 = 1 << 31;
/// The bits of a single's fraction that a half lacks.
const DROPPED: u32 = 13;
/// Between the biases of the two exponents, in a single's place for it.
const REBIAS: u32 = (127 - 15) << 23;
const LEAST_NORMAL: u32 = REBIAS + (1 << 23);
/// A half's least denormal is the last place of this single, 0.5.
const DENORMALS: u32 = 126 << 23;
const INFINITY: u32 = 0x7c00;
const NAN: u32 = 0x7e00;

impl Writer<'_> {
    /// Of the vector on top of the stack.
    pub fn convert_halves(&mut self, how: Convert) {
        let x = self.kept_vector();
        self.put([x.clone()]);
        self.with_constants([(I::V128And, if how == Convert::ToHalf { !SIGN } else { 0x7fff })]);
        let magnitude = self.kept_vector();
        if how == Convert::ToHalf {
            self.narrow(&x, &magnitude)
        } else {
            self.widen(&x, &magnitude)
        }
        self.put([I::V128Or]);
    }

    fn derived(&mut self, from: &I, chain: impl IntoIterator<Item = (I, u32)>) {
        self.put([from.clone()]);
        self.with_constants(chain);
    }

    /// This and the next leave the result's magnitude and its sign.
    fn widen(&mut self, x: &I, magnitude: &I) {
        self.derived(magnitude, [(I::V128Or, DENORMALS), (I::F32x4Sub, DENORMALS)]);
        // Twice the difference takes a half's greatest exponent to a single's, where the product leaves it.
        self.derived(
            magnitude,
            [(I::I32x4Shl, DROPPED), (I::I32x4Add, 2 * REBIAS), (I::F32x4Mul, (127 << 23) - REBIAS)],
        );
        self.derived(magnitude, [(I::I32x4LtS, 0x400)]);
        self.put([I::V128Bitselect]);
        self.derived(x, [(I::I32x4Shl, 16), (I::V128And, SIGN)]);
    }

    fn narrow(&mut self, x: &I, magnitude: &I) {
        self.derived(magnitude, [(I::I32x4ShrU, DROPPED), (I::V128And, 0x3ff), (I::V128Or, NAN)]);
        self.derived(magnitude, [(I::F32x4Add, DENORMALS), (I::I32x4Sub, DENORMALS)]);
        // Just under half of the last place, and one more where that is odd, so that a tie goes to the even.
        self.derived(magnitude, [(I::I32x4ShrU, DROPPED), (I::V128And, 1)]);
        self.derived(magnitude, [(I::I32x4Sub, REBIAS - 0xfff)]);
        self.put([I::I32x4Add]);
        self.with_constants([(I::I32x4ShrU, DROPPED), (I::I32x4MinS, INFINITY)]);
        self.derived(magnitude, [(I::I32x4LtS, LEAST_NORMAL)]);
        self.put([I::V128Bitselect, x.clone(), x.clone(), I::F32x4Ne, I::V128Bitselect]);
        self.derived(x, [(I::V128And, SIGN), (I::I32x4ShrU, 16)]);
    }
}
