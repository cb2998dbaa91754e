//! Loads, stores and their addresses.
//!
//! An access adds either a displacement or an index to its base, never both.

use regalloc2::{Operand, RegClass, VReg};
use vitric_kernel::{Access, Expr, Type, Value, Width};

use super::emit::Arg::{self, Number, Read};
use super::{Selector, Shared, class};
use crate::aarch64::form::Opcode;
use crate::aarch64::forms::{self, Transfer};
use crate::aarch64::instruction::Operation as Native;
use crate::aarch64::lanes::LaneAccess;
use crate::aarch64::registers::LANES;
use crate::function::{Effect, Operation};

/// The most offsets that a pointer is followed through, which keeps selection linear.
const REACH: usize = 8;
/// One addition reaches the multiples of this, and any aligned access reaches from there to the next.
const ANCHOR_SPACING: i64 = 1 << 12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Base {
    Register(VReg),
    Frame,
}

impl Base {
    fn arg(self) -> Arg {
        match self {
            Self::Register(register) => Read(register),
            Self::Frame => Arg::Frame,
        }
    }
}

impl Selector<'_> {
    pub(super) fn load(&mut self, value: Value, access: Access) -> VReg {
        let ty = self.defs.ty(value);
        let lanes = LaneAccess { bytes: access.width.bytes(ty.scalar) as u8, is_store: false };
        if !ty.is_vector() {
            let transfer = match access.width {
                Width::Full if ty.is_float() || self.only_fills_lanes(value) => lanes.first(1),
                Width::Full if ty == Type::I32 => forms::LOAD_W,
                Width::Full => forms::LOAD_X,
                Width::I8 => forms::LOAD_I8,
                Width::U8 => forms::LOAD_U8,
                Width::I16 => forms::LOAD_I16,
                Width::U16 => forms::LOAD_U16,
            };
            return self.load_with(transfer, access);
        }
        let narrow = match self.lane_count(access) {
            Ok(0) => self.compute(forms::V_ZERO, &[]),
            Ok(3) => {
                let (two, third) = (self.load_with(lanes.first(2), access), self.third_address(lanes, access));
                self.update(lanes.third(), two, &[Read(third)])
            }
            Ok(count) => self.load_with(lanes.first(count), access),
            Err(count) => {
                let sources = [self.address_in_register(access.pointer, access.offset.into()), self.register(count)];
                self.produce(Native::Partial { bytes: lanes.bytes, is_store: false }, RegClass::Float, &sources)
            }
        };
        if lanes.bytes == 2 {
            self.state.halves.insert(value, narrow);
        }
        let widening: &[Opcode] = match access.width {
            Width::Full => &[],
            Width::I8 => &[forms::V_SXTL_B, forms::V_SXTL_H],
            Width::U8 => &[forms::V_UXTL_B, forms::V_UXTL_H],
            Width::I16 => &[forms::V_SXTL_H],
            Width::U16 => &[forms::V_UXTL_H],
        };
        self.chain(widening, narrow)
    }

    pub(super) fn store(&mut self, value: Value, access: Access) {
        let (ty, register) = (self.defs.ty(value), self.register(value));
        let lanes = LaneAccess { bytes: access.width.bytes(ty.scalar) as u8, is_store: true };
        let size = lanes.bytes.ilog2() as usize;
        if !ty.is_vector() {
            let general = [forms::STORE_8, forms::STORE_16, forms::STORE_W, forms::STORE_X][size];
            let transfer = if class(ty) == RegClass::Int { general } else { lanes.first(1) };
            return self.transfer(transfer, Some(Read(register)), access);
        }
        let narrow = self.chain(&[forms::V_XTN_H, forms::V_XTN_B][..2 - size], register);
        match self.lane_count(access) {
            Ok(0) => {}
            Ok(3) => {
                self.transfer(lanes.first(2), Some(Read(narrow)), access);
                let third = self.third_address(lanes, access);
                self.emit(lanes.third(), Effect::Acts, &[Read(narrow), Read(third)]);
            }
            Ok(count) => self.transfer(lanes.first(count), Some(Read(narrow)), access),
            Err(count) => {
                let address = self.address_in_register(access.pointer, access.offset.into());
                let operands = [narrow, address, self.register(count)].map(Operand::reg_use);
                self.push(Operation::AArch64(Native::Partial { bytes: lanes.bytes, is_store: true }), operands);
            }
        }
    }

    /// The lanes of an access to a vector, or else the value that will tell.
    fn lane_count(&self, access: Access) -> Result<u8, Value> {
        self.partial_count(access).map_or(Ok(LANES), |count| self.constant_count(count).ok_or(count))
    }

    fn third_address(&mut self, lanes: LaneAccess, access: Access) -> VReg {
        self.address_in_register(access.pointer, i64::from(access.offset) + 2 * i64::from(lanes.bytes))
    }

    fn load_with(&mut self, transfer: Transfer, access: Access) -> VReg {
        let result = self.result_of(transfer.scaled);
        self.transfer(transfer, Some(Arg::Write(result)), access);
        result
    }

    /// A prefetch has no `data`.
    pub(super) fn transfer(&mut self, transfer: Transfer, data: Option<Arg>, access: Access) {
        let (pointer, displacement) = self.without_constants(access.pointer, access.offset.into());
        // A sum from outside the loop stays there: the loop has one register to keep, and not two.
        match self.defs.expr(pointer).filter(|_| displacement == 0 && self.is_local(pointer)) {
            Some(&Expr::Offset(base, bytes)) if self.defs.of(pointer).uses <= 2 => {
                // Scaling by 2 or 16 takes an extra cycle.
                let size = transfer.indexed.form.bytes;
                let scaled = self.shifted(bytes).filter(|&(_, count)| 1 << count == u32::from(size) && count / 2 == 1);
                let (index, scale) = scaled.unwrap_or((bytes, 0));
                let place = [Read(self.register(base)), Read(self.register(index)), Number(scale.into())];
                self.emit_transfer(transfer.indexed, data, &place);
            }
            _ => {
                let (base, start) = self.base(pointer);
                self.transfer_at(transfer, data, base, start.wrapping_add(displacement));
            }
        }
    }

    pub(super) fn transfer_at(&mut self, transfer: Transfer, data: Option<Arg>, base: Base, displacement: i64) {
        let fitting = |displacement| [transfer.scaled, transfer.unscaled].into_iter().find(|it| it.holds(displacement));
        if let Some(opcode) = fitting(displacement) {
            return self.emit_transfer(opcode, data, &[base.arg(), Number(displacement)]);
        }
        let rest = displacement.rem_euclid(ANCHOR_SPACING);
        let (opcode, rest) = fitting(rest).map_or((transfer.scaled, 0), |opcode| (opcode, rest));
        let distance = displacement - rest;
        let anchor = self.shared(Shared::Anchor(base, distance), |selector| selector.sum(base, distance));
        self.emit_transfer(opcode, data, &[Read(anchor), Number(rest)]);
    }

    fn emit_transfer(&mut self, opcode: Opcode, data: Option<Arg>, place: &[Arg]) {
        let effect = if matches!(data, Some(Arg::Write(_))) { Effect::Computes } else { Effect::Acts };
        self.emit(opcode, effect, data.iter().chain(place));
    }

    pub(super) fn address_in_register(&mut self, pointer: Value, offset: i64) -> VReg {
        let (pointer, displacement) = self.without_constants(pointer, offset);
        let (base, start) = self.base(pointer);
        self.sum(base, start.wrapping_add(displacement))
    }

    pub(super) fn sum(&mut self, base: Base, distance: i64) -> VReg {
        self.add_immediate(Type::PTR, base.arg(), distance)
    }

    fn without_constants(&self, mut pointer: Value, mut offset: i64) -> (Value, i64) {
        for _ in 0..REACH {
            let Some(&Expr::Offset(base, bytes)) = self.defs.expr(pointer) else { break };
            let Some(bytes) = self.defs.integer(bytes) else { break };
            (pointer, offset) = (base, offset.wrapping_add(bytes));
        }
        (pointer, offset)
    }

    fn base(&mut self, pointer: Value) -> (Base, i64) {
        match self.defs.expr(pointer) {
            Some(&Expr::Slot(slot)) => (Base::Frame, self.slots[slot].into()),
            _ => (Base::Register(self.register(pointer)), 0),
        }
    }
}
