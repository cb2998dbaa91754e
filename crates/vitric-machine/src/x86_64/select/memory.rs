//! Loads, stores and prefetches.

use iced_x86::Code;
use regalloc2::{Operand, RegClass, VReg};
use vitric_kernel::{Access, Locality, Type, Value, Width};

use super::Selector;
use super::emit::{Arg, byte, dword};
use crate::function::{Effect, Operation};
use crate::x86_64::forms;
use crate::x86_64::instruction::{self, Address, Base};
use crate::x86_64::registers::Size;

/// The size of a lane in memory, if it is narrower than in a register.
fn narrow_size(width: Width) -> Option<Size> {
    match width {
        Width::Full => None,
        Width::I8 | Width::U8 => Some(Size::Byte),
        Width::I16 | Width::U16 => Some(Size::Word),
    }
}

impl Selector<'_> {
    pub(super) fn prefetch(&mut self, pointer: Value, offset: i32, locality: Locality) {
        let code = match locality {
            Locality::L1 => Code::Prefetcht0_m8,
            Locality::L2 => Code::Prefetcht1_m8,
        };
        let place = Arg::Memory(self.address(pointer, offset));
        self.emit(code, Effect::Acts, &[place]);
    }

    pub(super) fn load(&mut self, value: Value, access: Access) {
        if let Some((pack, lane)) = self.packed_lane(value) {
            return self.load_lane(pack, lane, access);
        }
        let (ty, size) = (self.defs.ty(value), self.size(value));
        let code = self.load_code(ty, size, access.width);
        let address = self.address(access.pointer, access.offset);
        let register = match (self.partial_count(access), narrow_size(access.width)) {
            (None, _) => self.compute(code, size, &[Arg::Memory(address)]),
            (Some(count), element) if self.is_avx512() => self.load_masked(code, address, count, element),
            (Some(count), None) => {
                let mask = Arg::Read(self.count_mask(count), size);
                self.compute(Code::VEX_Vmaskmovps_ymm_ymm_m256, size, &[mask, Arg::Memory(address)])
            }
            (Some(count), Some(element)) => {
                let (scratch, zero) = (self.scratch(), self.zero());
                self.store_narrowed(scratch, zero, element);
                self.copy_lanes(scratch, address, count, element);
                self.compute(code, size, &[Arg::Memory(scratch)])
            }
        };
        self.state.loaded_in[value] = self.epoch;
        self.bind(value, register);
    }

    /// Narrow lanes are widened in a second step, since some emulators let a widening load fault outside its mask.
    fn load_masked(&mut self, code: Code, address: Address<VReg>, count: Value, element: Option<Size>) -> VReg {
        let sources = [Arg::ZeroingMask(self.count_mask(count)), Arg::Memory(address)];
        let (load, size) = match element {
            None => return self.compute(code, Size::Zmm, &sources),
            Some(Size::Byte) => (Code::EVEX_Vmovdqu8_xmm_k1z_xmmm128, Size::Xmm),
            Some(_) => (Code::EVEX_Vmovdqu16_ymm_k1z_ymmm256, Size::Ymm),
        };
        let narrow = self.compute(load, size, &sources);
        self.compute(code, Size::Zmm, &[Arg::Read(narrow, size)])
    }

    fn load_code(&self, ty: Type, size: Size, width: Width) -> Code {
        let (scalar, vector) = match width {
            Width::Full => (forms::LOAD.sized(size), forms::VLOAD.typed(ty)),
            Width::I8 => (Code::Movsx_r32_rm8, forms::VPMOVSXBD),
            Width::U8 => (Code::Movzx_r32_rm8, forms::VPMOVZXBD),
            Width::I16 => (Code::Movsx_r32_rm16, forms::VPMOVSXWD),
            Width::U16 => (Code::Movzx_r32_rm16, forms::VPMOVZXWD),
        };
        if size.class() == RegClass::Int { scalar } else { vector.on(self.target) }
    }

    pub(super) fn store(&mut self, value: Value, access: Access) {
        let (ty, size) = (self.defs.ty(value), self.size(value));
        let (address, element) = (self.address(access.pointer, access.offset), narrow_size(access.width));
        if size.class() == RegClass::Int {
            return self.store_integer(address, value, element);
        }
        let (register, count) = (self.register(value), self.partial_count(access));
        let (place, source) = (Arg::Memory(address), Arg::Read(register, size));
        let code = match element {
            None => forms::VSTORE.typed(ty).on(self.target),
            Some(element) if !self.is_avx512() => return self.store_narrow_lanes(address, register, element, count),
            Some(Size::Byte) => Code::EVEX_Vpmovdb_xmmm128_k1z_zmm,
            Some(_) => Code::EVEX_Vpmovdw_ymmm256_k1z_zmm,
        };
        let Some(count) = count else { return self.act(code, &[place, source]) };
        if self.is_avx512() {
            let mask = Arg::Mask(self.count_mask(count));
            self.act(code, &[place, mask, source]);
        } else if let Some(count) = self.constant_count(count).filter(|_| address.displacement < i32::MAX - 32) {
            self.store_in_pieces(address, register, count);
        } else {
            let mask = Arg::Read(self.count_mask(count), size);
            self.act(Code::VEX_Vmaskmovps_m256_ymm_ymm, &[place, mask, source]);
        }
    }

    pub(super) fn store_argument(&mut self, value: Value, offset: i32) {
        let place = Address::new(Base::Frame, offset);
        if !self.is_fixed_offset(value) {
            return self.store_integer(place, value, None);
        }
        let address = Arg::Read(self.address_in_register(value, 0), Size::Qword);
        self.act(Code::Mov_rm64_r64, &[Arg::Memory(place), address]);
    }

    fn store_integer(&mut self, address: Address<VReg>, value: Value, element: Option<Size>) {
        let size = element.unwrap_or(self.size(value));
        let (code, source) = match (element, self.immediate(value)) {
            (None, Some(number)) => (forms::STORE_IMMEDIATE.sized(size), dword(number, size)),
            (None, None) => (forms::STORE.sized(size), self.read(value)),
            (Some(Size::Byte), _) => (Code::Mov_rm8_r8, Arg::Read(self.register(value), size)),
            (Some(_), _) => (Code::Mov_rm16_r16, Arg::Read(self.register(value), size)),
        };
        self.act(code, &[Arg::Memory(address), source]);
    }

    /// `vmaskmovps` stores slowly on AMD's processors, and up to three plain stores can stand in for it.
    fn store_in_pieces(&mut self, address: Address<VReg>, vector: VReg, count: u8) {
        let at =
            |lane: u8| Arg::Memory(Address { displacement: address.displacement + 4 * i32::from(lane), ..address });
        if count & 4 != 0 {
            self.act(Code::VEX_Vmovups_xmmm128_xmm, &[at(0), Arg::Read(vector, Size::Xmm)]);
        }
        let rest = Arg::Read(self.extract_quad(vector, count / 4), Size::Xmm);
        if count & 2 != 0 {
            self.act(Code::VEX_Vmovq_xmmm64_xmm, &[at(count & 4), rest]);
        }
        if count & 1 != 0 {
            self.act(Code::VEX_Vextractps_rm32_xmm_imm8, &[at(count - 1), rest, byte(count & 2)]);
        }
    }

    /// AVX2 masks no lanes narrower than 32 bits, so a partial vector of them goes through the frame.
    fn store_narrow_lanes(&mut self, address: Address<VReg>, vector: VReg, element: Size, count: Option<Value>) {
        let narrowed = self.narrow(vector, element);
        let Some(count) = count else { return self.store_narrowed(address, narrowed, element) };
        let scratch = self.scratch();
        self.store_narrowed(scratch, narrowed, element);
        self.copy_lanes(address, scratch, count, element);
    }

    fn store_narrowed(&mut self, address: Address<VReg>, lanes: VReg, element: Size) {
        let code = if element == Size::Byte { Code::VEX_Vmovq_xmmm64_xmm } else { Code::VEX_Vmovups_xmmm128_xmm };
        self.act(code, &[Arg::Memory(address), Arg::Read(lanes, Size::Xmm)]);
    }

    fn copy_lanes(&mut self, to: Address<VReg>, from: Address<VReg>, count: Value, element: Size) {
        let inputs = [self.lea(to), self.lea(from), self.register(count)].map(Operand::reg_use_at_end);
        let temporaries = [(); 2].map(|()| Operand::reg_temp(self.fresh(Size::Qword)));
        self.push(Operation::X86_64(instruction::Operation::CopyLanes(element)), inputs.into_iter().chain(temporaries));
        self.epoch += 1;
    }

    fn scratch(&mut self) -> Address<VReg> {
        let offset = *self.state.scratch.get_or_insert_with(|| self.machine.grow_frame(Size::Xmm.bytes()));
        Address::new(Base::Frame, offset as i32)
    }

    fn count_mask(&mut self, count: Value) -> VReg {
        match self.state.masks.get(&count) {
            Some(&mask) => mask,
            None => self.constant_mask(self.constant_count(count).unwrap_or(0)),
        }
    }
}
