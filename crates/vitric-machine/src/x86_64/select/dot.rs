//! Sums of products of the 16-bit and 8-bit parts of lanes.

use iced_x86::Code;
use regalloc2::VReg;
use vitric_kernel::{Signedness, Value};

use super::Selector;
use super::emit::{Arg, byte};
use crate::x86_64::forms::{self, Avx};
use crate::x86_64::has_vnni;
use crate::x86_64::registers::Size;

impl Selector<'_> {
    /// The instruction cannot broadcast an operand.
    fn multiply_pairs(&mut self, a: Value, b: Value) -> VReg {
        let (a, b) = if self.is_in_memory(a) && !self.is_in_memory(b) { (b, a) } else { (a, b) };
        let sources = [self.read(a), self.source_with(b, false)];
        self.avx(forms::VPMADDWD, self.vector(), &sources)
    }

    pub(super) fn dot_pairs(&mut self, result: Value, a: Value, b: Value, c: Value) -> VReg {
        if self.defs.bits(c) == Some(0) {
            return self.multiply_pairs(a, b);
        }
        if has_vnni(self.target) {
            return self.fused_dot(result, forms::VPDPWSSD, a, b, c);
        }
        let products = self.multiply_pairs(a, b);
        self.add_to(result, c, products)
    }

    pub(super) fn dot_bytes(&mut self, result: Value, a: Value, b: Value, c: Value) -> VReg {
        let sources = [self.read(a), self.source_with(b, false)];
        let products = self.avx(forms::VPMADDUBSW, self.vector(), &sources);
        if self.defs.bits(c) == Some(0) {
            return products;
        }
        let terms = [self.read(c), Arg::Read(products, self.vector())];
        self.accumulate(result, forms::VPADDW, &[c], terms)
    }

    pub(super) fn sign_bytes(&mut self, a: Value, b: Value) -> VReg {
        let size = self.vector();
        if !self.is_avx512() {
            let sources = [self.read(a), self.source(b)];
            return self.compute(Code::VEX_Vpsignb_ymm_ymm_ymmm256, size, &sources);
        }
        // AVX-512 has no such instruction. Products there do without it, so it need only be right.
        let (a, b, zero) = (self.read(a), self.read(b), Arg::Read(self.zero(), size));
        let mut apply = |code, sources: &[Arg]| Arg::Read(self.compute(code, size, sources), size);
        let negative = apply(Code::EVEX_Vpminsb_zmm_k1z_zmm_zmmm512, &[b, zero]);
        let positive = apply(Code::EVEX_Vpmaxsb_zmm_k1z_zmm_zmmm512, &[b, zero]);
        let [subtracted, added] = [negative, positive].map(|part| {
            let (mask, nonzero) = (Code::EVEX_Vptestmb_kr_k1_zmm_zmmm512, Code::EVEX_Vpmovm2b_zmm_kr);
            let holds = self.compute(mask, Size::Mask, &[part, part]);
            let ones = self.compute(nonzero, size, &[Arg::Read(holds, Size::Mask)]);
            Arg::Read(self.avx(forms::VANDPS, size, &[a, Arg::Read(ones, size)]), size)
        });
        self.compute(Code::EVEX_Vpsubb_zmm_k1z_zmm_zmmm512, size, &[added, subtracted])
    }

    pub(super) fn dot_quads(&mut self, result: Value, left: Signedness, a: Value, b: Value, c: Value) -> VReg {
        if has_vnni(self.target) && left == Signedness::Unsigned {
            return self.fused_dot(result, forms::VPDPBUSD, a, b, c);
        }
        // Products never ask for this, so it need only be right.
        let (size, a, b) = (self.vector(), self.read(a), self.read(b));
        let mut sum = None;
        for position in 0..4 {
            let factors = [self.widen_byte(a, position, left), self.widen_byte(b, position, Signedness::Signed)];
            let product = self.avx(forms::VPMULLD, size, &factors);
            let terms = sum.map(|sum| [Arg::Read(sum, size), Arg::Read(product, size)]);
            sum = Some(terms.map_or(product, |terms| self.avx(forms::VPADDD, size, &terms)));
        }
        self.add_to(result, c, sum.expect("a lane has bytes"))
    }

    fn widen_byte(&mut self, lanes: Arg, position: u8, signedness: Signedness) -> Arg {
        let size = self.vector();
        let on_top = self.avx(forms::VPSLLD, size, &[lanes, byte(24 - 8 * position)]);
        let shift = if signedness == Signedness::Signed { forms::VPSRAD } else { forms::VPSRLD };
        Arg::Read(self.avx(shift, size, &[Arg::Read(on_top, size), byte(24)]), size)
    }

    fn add_to(&mut self, result: Value, sum: Value, term: VReg) -> VReg {
        let terms = [self.read(sum), Arg::Read(term, self.vector())];
        self.accumulate(result, forms::VPADDD, &[sum], terms)
    }

    fn fused_dot(&mut self, result: Value, form: Avx, a: Value, b: Value, c: Value) -> VReg {
        if self.is_carried(c) {
            self.carried.insert(result);
        }
        let (from, sources) = (self.register(c), [self.read(a), self.source(b)]);
        self.update(form.on(self.target), self.vector(), from, &sources)
    }
}
