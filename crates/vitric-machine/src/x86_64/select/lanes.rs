//! Between scalars and vectors. Single lanes can be reached only within a quad, a group of four.

use iced_x86::Code;
use regalloc2::VReg;
use vitric_kernel::{Access, Binary, Expr, Scalar, Shuffle, Value, Width};

use super::Selector;
use super::emit::{Arg, byte};
use super::vector::binary_form;
use crate::x86_64::forms;
use crate::x86_64::instruction::Address;
use crate::x86_64::registers::Size;

impl Selector<'_> {
    pub(super) fn splat(&mut self, scalar: Value) -> VReg {
        if let Some(access) = self.repeatable_load(scalar).filter(|access| access.width == Width::Full) {
            let address = self.address(access.pointer, access.offset);
            return self.broadcast(address);
        }
        let low = match self.defs.ty(scalar).scalar {
            Scalar::Bool if self.is_avx512() => return self.mask_from_truth(scalar),
            Scalar::Bool => self.mask_from_truth(scalar),
            Scalar::I32 if self.is_avx512() => {
                let number = self.read(scalar);
                return self.compute(Code::EVEX_Vpbroadcastd_zmm_k1z_r32, Size::Zmm, &[number]);
            }
            _ => self.low_lane(scalar),
        };
        self.avx(forms::VBROADCAST_REGISTER, self.vector(), &[Arg::Read(low, Size::Xmm)])
    }

    pub(super) fn broadcast(&mut self, address: Address<VReg>) -> VReg {
        self.avx(forms::VBROADCAST_MEMORY, self.vector(), &[Arg::Memory(address)])
    }

    /// A vector register with an `I32` or an `F32` in lane 0.
    pub(super) fn low_lane(&mut self, scalar: Value) -> VReg {
        if self.defs.ty(scalar).is_float() {
            return self.register(scalar);
        }
        let number = self.source(scalar);
        self.avx(forms::VMOVD_IN, Size::Xmm, &[number])
    }

    /// The `Pack` and the lane, if that is all that a load is for.
    pub(super) fn packed_lane(&self, value: Value) -> Option<(Value, u8)> {
        let definition = self.defs.of(value);
        let pack = definition
            .last_user
            .expand()
            .filter(|_| definition.uses == 1 && definition.load.is_some_and(|a| a.width == Width::Full))?;
        let Expr::Pack(lanes) = self.defs.expr(pack)? else { return None };
        Some((pack, lanes.iter().position(|&lane| lane == value)? as u8))
    }

    /// The lane is filled at once. Left to the `Pack`, all of a gather's addresses would be live together.
    pub(super) fn load_lane(&mut self, pack: Value, lane: u8, access: Access) {
        let source = Arg::Memory(self.address(access.pointer, access.offset));
        let quad = match self.state.quads.get(&(pack, lane / 4)) {
            Some(&quad) => {
                self.avx(forms::VINSERTPS, Size::Xmm, &[Arg::Read(quad, Size::Xmm), source, byte((lane % 4) << 4)])
            }
            None if lane.is_multiple_of(4) => self.avx(forms::VLOAD.1, Size::Xmm, &[source]),
            None => self.avx(forms::VBROADCAST_XMM, Size::Xmm, &[source]),
        };
        self.state.quads.insert((pack, lane / 4), quad);
    }

    pub(super) fn pack(&mut self, result: Value, lanes: &[Value]) -> VReg {
        let size = self.vector();
        let mut vector = self.quad(result, 0, &lanes[..4]);
        for (number, lanes) in (0..).zip(lanes.chunks(4)).skip(1) {
            let quad = Arg::Read(self.quad(result, number, lanes), Size::Xmm);
            vector = self.avx(forms::VINSERT_QUAD, size, &[Arg::Read(vector, size), quad, byte(number)]);
        }
        vector
    }

    fn quad(&mut self, pack: Value, number: u8, lanes: &[Value]) -> VReg {
        let loaded = self.state.quads.remove(&(pack, number));
        let mut quad = loaded.unwrap_or_else(|| self.low_lane(lanes[0]));
        for (position, &lane) in (0..).zip(lanes).skip(usize::from(loaded.is_none())) {
            if self.packed_lane(lane).is_none() {
                let is_float = self.defs.ty(lane).is_float();
                let (form, place) =
                    if is_float { (forms::VINSERTPS, position << 4) } else { (forms::VPINSRD, position) };
                let source = self.source(lane);
                quad = self.avx(form, Size::Xmm, &[Arg::Read(quad, Size::Xmm), source, byte(place)]);
            }
        }
        quad
    }

    pub(super) fn extract(&mut self, vector: Value, lane: u8) -> VReg {
        let register = self.register(vector);
        let quad = self.extract_quad(register, lane / 4);
        self.lane_of_quad(quad, lane % 4, self.defs.ty(vector).scalar)
    }

    pub(super) fn permute(&mut self, vector: Value, lanes: Value) -> VReg {
        let sources = [self.read(lanes), self.source(vector)];
        self.avx(forms::VPERMPS, self.vector(), &sources)
    }

    pub(super) fn shuffle(&mut self, how: Shuffle, a: Value, b: Value) -> VReg {
        let (size, lanes, first) = (self.vector(), self.target.lanes.into(), self.register(a));
        let sources = [Arg::Read(first, size), self.read(b)];
        if self.is_avx512() {
            let order = Arg::Memory(self.pool_lanes((0..lanes).map(|lane| how.source(lane, lanes) as u32)));
            let order = Arg::Read(self.avx(forms::VLOAD.0, size, &[order]), size);
            return self.update(Code::EVEX_Vpermt2ps_zmm_k1z_zmm_zmmm512b32, size, first, &[order, sources[1]]);
        }
        // The first step works within each quad, and the second puts the pieces in order.
        if let Shuffle::Even | Shuffle::Odd = how {
            let chosen = byte(if how == Shuffle::Even { 0b10_00_10_00 } else { 0b11_01_11_01 });
            let pairs = self.compute(Code::VEX_Vshufps_ymm_ymm_ymmm256_imm8, size, &[sources[0], sources[1], chosen]);
            return self.compute(
                Code::VEX_Vpermpd_ymm_ymmm256_imm8,
                size,
                &[Arg::Read(pairs, size), byte(0b11_01_10_00)],
            );
        }
        let [low, high] = [Code::VEX_Vunpcklps_ymm_ymm_ymmm256, Code::VEX_Vunpckhps_ymm_ymm_ymmm256]
            .map(|code| Arg::Read(self.compute(code, size, &sources), size));
        let quads = byte(if how == Shuffle::Low { 0x20 } else { 0x31 });
        self.compute(Code::VEX_Vperm2f128_ymm_ymm_ymmm256_imm8, size, &[low, high, quads])
    }

    pub(super) fn extract_quad(&mut self, vector: VReg, number: u8) -> VReg {
        match number {
            0 => vector,
            _ => self.avx(forms::VEXTRACT_QUAD, Size::Xmm, &[Arg::Read(vector, self.vector()), byte(number)]),
        }
    }

    fn lane_of_quad(&mut self, quad: VReg, lane: u8, scalar: Scalar) -> VReg {
        let source = Arg::Read(quad, Size::Xmm);
        match (scalar, lane) {
            (Scalar::F32, 0) => quad,
            (Scalar::F32, _) => self.avx(forms::VPERMILPS_XMM, Size::Xmm, &[source, byte(lane)]),
            (_, 0) => self.avx(forms::VMOVD_OUT, Size::Dword, &[source]),
            _ => self.avx(forms::VPEXTRD, Size::Dword, &[source, byte(lane)]),
        }
    }

    pub(super) fn fold(&mut self, op: Binary, vector: Value) -> VReg {
        let (ty, size) = (self.defs.ty(vector), self.vector());
        if ty.scalar == Scalar::Bool {
            let holds = self.test_lanes(op, vector);
            return self.truth(holds);
        }
        let (mut low, mut lanes) = (self.register(vector), ty.lanes);
        while lanes > 1 {
            let whole = Arg::Read(low, size);
            let high = match lanes {
                16 => self.compute(Code::EVEX_Vextractf64x4_ymmm256_k1z_zmm_imm8, Size::Ymm, &[whole, byte(1)]),
                8 => self.extract_quad(low, 1),
                4 => self.avx(forms::VPERMILPS, size, &[whole, byte(0b01_00_11_10)]),
                _ => self.avx(forms::VPERMILPS, size, &[whole, byte(0b10_11_00_01)]),
            };
            low = self.avx(binary_form(op, ty), size, &[whole, Arg::Read(high, size)]);
            lanes /= 2;
        }
        self.lane_of_quad(low, 0, ty.scalar)
    }
}
