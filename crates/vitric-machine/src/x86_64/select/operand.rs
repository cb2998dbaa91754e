//! The ways to hand a value to an instruction: in a register, in memory or as an immediate.

use iced_x86::{Code, OpKind};
use regalloc2::{RegClass, VReg};
use vitric_kernel::{Access, Expr, Scalar, Value, Width};

use super::Selector;
use super::emit::{Arg, dword};
use crate::link::Symbol;
use crate::x86_64::forms;
use crate::x86_64::instruction::{Address, Base};
use crate::x86_64::registers::Size;

impl Selector<'_> {
    pub(super) fn remake(&mut self, value: Value) -> VReg {
        let size = self.size(value);
        match (self.defs.bits(value), size.class()) {
            (None, RegClass::Int) => self.address_in_register(value, 0),
            (Some(bits), RegClass::Int) => self.number(bits),
            (Some(0), RegClass::Float) => self.zero(),
            (Some(bits), RegClass::Vector) => self.constant_mask(if bits == 0 { 0 } else { self.target.lanes }),
            _ => {
                let source = self.constant_source(value, self.is_avx512());
                let broadcasts = matches!(source, Arg::Memory(Address { broadcasts: true, .. }));
                match source {
                    Arg::Memory(address) if broadcasts => self.broadcast(Address { broadcasts: false, ..address }),
                    _ => self.avx(forms::VLOAD.typed(self.defs.ty(value)), size, &[source]),
                }
            }
        }
    }

    pub(super) fn read(&mut self, value: Value) -> Arg {
        Arg::Read(self.register(value), self.size(value))
    }

    /// For a field that takes a register or memory, and with AVX-512 also a broadcast element.
    pub(super) fn source(&mut self, value: Value) -> Arg {
        self.source_with(value, self.is_avx512())
    }

    pub(super) fn source_with(&mut self, value: Value, may_broadcast: bool) -> Arg {
        if let Some(access) = self.absorbable_load(value) {
            Arg::Memory(self.address(access.pointer, access.offset))
        } else if let Some(access) = self.absorbable_splat(value).filter(|_| may_broadcast) {
            Arg::Memory(Address { broadcasts: true, ..self.address(access.pointer, access.offset) })
        } else if self.is_in_pool(value) {
            self.constant_source(value, may_broadcast)
        } else {
            self.read(value)
        }
    }

    /// Whether [`Selector::source`] needs no register for the value itself.
    pub(super) fn is_in_memory(&self, value: Value) -> bool {
        self.absorbable_load(value).is_some() || self.absorbable_splat(value).is_some() || self.is_in_pool(value)
    }

    pub(super) fn immediate(&self, value: Value) -> Option<i32> {
        self.defs.integer(value)?.try_into().ok()
    }

    /// The load that defines `value`, if it takes all lanes and would read the same here.
    pub(super) fn repeatable_load(&self, value: Value) -> Option<Access> {
        let access = *self.defs.of(value).load?;
        (self.state.loaded_in[value] == self.epoch && self.partial_count(access).is_none()).then_some(access)
    }

    fn absorbable_load(&self, value: Value) -> Option<Access> {
        self.repeatable_load(value).filter(|access| access.width == Width::Full && self.defs.of(value).uses == 1)
    }

    fn absorbable_splat(&self, value: Value) -> Option<Access> {
        let &Expr::Splat(scalar) = self.defs.expr(value)? else { return None };
        self.absorbable_load(scalar).filter(|_| self.is_avx512() && self.defs.of(value).uses == 1)
    }

    fn is_in_pool(&self, value: Value) -> bool {
        self.size(value).class() == RegClass::Float && self.defs.is_constant(value) && self.defs.bits(value) != Some(0)
    }

    fn constant_source(&mut self, value: Value, may_broadcast: bool) -> Arg {
        let ty = self.defs.ty(value);
        let Some(bits) = self.defs.bits(value) else {
            let lanes = self.defs.table(value).expect("a value is defined before it is used");
            return Arg::Memory(self.pool_lanes(lanes));
        };
        let lane = if ty.scalar == Scalar::Bool { (bits as u32).wrapping_neg() } else { bits as u32 };
        match ty.scalar {
            Scalar::F64 => Arg::Memory(self.pool(bits.to_le_bytes())),
            _ if ty.is_vector() && may_broadcast => self.in_every_lane(lane),
            _ => Arg::Memory(self.pool_lanes(std::iter::repeat_n(lane, ty.lanes.into()))),
        }
    }

    /// A memory operand for an instruction that can broadcast with AVX-512.
    pub(super) fn in_every_lane(&mut self, bits: u32) -> Arg {
        let broadcasts = self.is_avx512();
        let copies = if broadcasts { 1 } else { self.target.lanes.into() };
        Arg::Memory(Address { broadcasts, ..self.pool_lanes(std::iter::repeat_n(bits, copies)) })
    }

    pub(super) fn pool_lanes(&mut self, lanes: impl IntoIterator<Item = u32>) -> Address<VReg> {
        self.pool(lanes.into_iter().flat_map(u32::to_le_bytes))
    }

    pub(super) fn pool(&mut self, bytes: impl IntoIterator<Item = u8>) -> Address<VReg> {
        Address::new(Base::Symbol(Symbol::Constant(self.constant(bytes))), 0)
    }

    pub(super) fn number(&mut self, bits: u64) -> VReg {
        if u32::try_from(bits).is_ok() {
            self.compute(Code::Mov_r32_imm32, Size::Dword, &[dword(bits as i32, Size::Dword)])
        } else if let Ok(number) = i32::try_from(bits as i64) {
            self.compute(Code::Mov_rm64_imm32, Size::Qword, &[dword(number, Size::Qword)])
        } else {
            self.compute(Code::Mov_r64_imm64, Size::Qword, &[Arg::Immediate(OpKind::Immediate64, bits as i64)])
        }
    }

    /// In all lanes, since writing an xmm register clears the rest.
    pub(super) fn zero(&mut self) -> VReg {
        self.avx(forms::VXORPS_XMM, Size::Xmm, &[Arg::Again(Size::Xmm), Arg::Again(Size::Xmm)])
    }
}
