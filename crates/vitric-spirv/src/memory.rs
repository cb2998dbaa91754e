//! Loads and stores, in the device's memory and in the workgroup's.
//!
//! A slot is an array of units, each as wide as its widest access. An access there is a whole unit, or 32 bits of one.

use cranelift_entity::EntityRef;
use rspirv::dr::Operand;
use rspirv::spirv::{MemoryAccess, Op, StorageClass, Word};
use vitric_kernel::{Access, Slot, Value, Width};

use crate::assembler::{Element, Id, Ty, references};
use crate::survey::Root;
use crate::translator::{Translator, ty_of};

/// Without it, a barrier would not order the access.
pub const SHARED: Operand = Operand::MemoryAccess(MemoryAccess::NON_PRIVATE_POINTER);

impl Translator<'_> {
    pub fn unit(&self, slot: Slot) -> Ty {
        Ty::WORD.with_lanes((self.survey.units[slot] / 4).max(1) as u8)
    }

    pub fn declare_slot(&mut self, slot: Slot, bytes: u32) -> Word {
        let unit = self.unit(slot);
        let (element, length) = (self.a.ty(unit), self.a.number(bytes.div_ceil(4 * u32::from(unit.lanes))));
        let array = self.a.b.type_array(element, length);
        let variable = self.a.global(StorageClass::Workgroup, array);
        self.a.b.name(variable, format!("slot{}", slot.index()));
        variable
    }

    /// A pointer to so many bytes, and their type. The access's own offset stays a constant, for the driver to fold.
    pub fn in_slot(&mut self, slot: Slot, Access { pointer, offset, .. }: Access, bytes: u32) -> (Word, Ty) {
        let (unit, start, a) = (self.unit(slot), self.held(pointer), &mut self.a);
        let (unit_bytes, ty) = (4 * i32::from(unit.lanes), Ty::WORD.with_lanes((bytes / 4) as u8));
        assert!(ty == unit || ty == Ty::WORD, "an access of {bytes} bytes to units of {unit_bytes}");
        let start = a.binary_with(Op::IAdd, start, offset.rem_euclid(unit_bytes) as u64);
        let number = a.binary_with(Op::ShiftRightArithmetic, start, unit_bytes.ilog2().into());
        let mut path =
            vec![self.slots[slot], a.binary_with(Op::IAdd, number, offset.div_euclid(unit_bytes) as u64).word];
        if ty != unit {
            let words = a.binary_with(Op::ShiftRightLogical, start, 2);
            path.push(a.binary_with(Op::BitwiseAnd, words, u64::from(unit.lanes) - 1).word);
        }
        let pointee = a.ty(ty);
        let pointer = a.pointer_to(StorageClass::Workgroup, pointee);
        (a.define(Op::AccessChain, pointer, references(path)), ty)
    }

    pub fn load(&mut self, value: Value, access: Access) -> Id {
        let (ty, stored) = self.types_of(value, access);
        let param = match self.survey.root(access.pointer) {
            Root::Argument(param) => param,
            Root::Slot(slot) => {
                let (place, words) = self.in_slot(slot, access, bytes(stored));
                let declared = self.a.ty(words);
                let word = self.a.define(Op::Load, declared, vec![Operand::IdRef(place), SHARED]);
                return self.a.convert(Op::Bitcast, Id { word, ty: words }, ty);
            }
        };
        let extension = if matches!(access.width, Width::I8 | Width::I16) { Op::SConvert } else { Op::UConvert };
        let load = |it: &mut Self| {
            let parts = it.parts(access, stored).into_iter().map(|(address, part)| {
                let loaded = it.load_at(address, part, it.survey.is_exchanged(param));
                it.a.convert(extension, loaded, ty.with_lanes(part.lanes))
            });
            let parts = Vec::from_iter(parts);
            vec![it.a.by_lanes(parts.len() as u8, |_, part| parts[usize::from(part)])]
        };
        self.if_sound(load, |it| vec![it.a.constant(ty, 0)])[0]
    }

    pub fn store(&mut self, value: Value, access: Access) {
        let ((_, stored), id) = (self.types_of(value, access), self.value(value));
        let param = match self.survey.root(access.pointer) {
            Root::Argument(param) => param,
            Root::Slot(slot) => return self.store_in_slot(slot, access, id, stored),
        };
        let store = |it: &mut Self| {
            for (lane, (address, part)) in (0..).zip(it.parts(access, stored)) {
                let id = if part == stored { id } else { it.a.lane(id, lane) };
                let (id, [place, flags, alignment]) =
                    (it.a.convert(Op::UConvert, id, part), it.at(address, part, it.survey.is_exchanged(param)));
                it.a.push(Op::Store, None, vec![place, Operand::IdRef(id.word), flags, alignment]);
            }
            Vec::new()
        };
        self.if_sound(store, |_| Vec::new());
    }

    fn store_in_slot(&mut self, slot: Slot, access: Access, id: Id, stored: Ty) {
        let (place, ty) = self.in_slot(slot, access, bytes(stored));
        let words = match stored.bits() {
            16 => self.a.by_lanes(ty.lanes, |a, pair| {
                let [low, high] = [0, 1].map(|half| a.lane(id, 2 * pair + half));
                let (low, high) =
                    (a.binary_with(Op::BitwiseAnd, low, 0xffff), a.binary_with(Op::ShiftLeftLogical, high, 16));
                a.binary(Op::BitwiseOr, low, high)
            }),
            _ => self.a.convert(Op::Bitcast, id, ty),
        };
        self.a.push(Op::Store, None, [references([place, words.word]), vec![SHARED]].concat());
        self.forget_matrices();
    }

    /// In a register, and in memory.
    fn types_of(&self, value: Value, access: Access) -> (Ty, Ty) {
        assert!(access.count.is_none(), "a thread's vectors are whole");
        let ty = self.function.types[value];
        let narrow = Element::Integer(8 * access.width.bytes(ty.scalar) as u32);
        (ty_of(ty), if access.width == Width::Full { ty_of(ty) } else { ty_of(ty).of(narrow) })
    }

    /// The address and type of a whole vector if that is aligned, or else those of each lane.
    fn parts(&mut self, access: Access, stored: Ty) -> Vec<(Id, Ty)> {
        let part = if self.survey.is_aligned(access, bytes(stored)) { stored } else { stored.with_lanes(1) };
        let (pointer, offsets) = (self.held(access.pointer), (0..bytes(stored)).step_by(bytes(part) as usize));
        let offsets = offsets.map(|within| i64::from(access.offset) + i64::from(within));
        offsets.map(|offset| (self.a.binary_with(Op::IAdd, pointer, offset as u64), part)).collect()
    }

    /// The operands that say where an access goes, and how.
    fn at(&mut self, address: Id, ty: Ty, is_exchanged: bool) -> [Operand; 3] {
        let pointee = self.a.ty(ty);
        let pointer = self.a.pointer_to(StorageClass::PhysicalStorageBuffer, pointee);
        let place = self.a.define(Op::ConvertUToPtr, pointer, references([address.word]));
        let sharing = if is_exchanged { MemoryAccess::NON_PRIVATE_POINTER } else { MemoryAccess::NONE };
        [
            Operand::IdRef(place),
            Operand::MemoryAccess(MemoryAccess::ALIGNED | sharing),
            Operand::LiteralBit32(bytes(ty)),
        ]
    }

    pub fn load_at(&mut self, address: Id, ty: Ty, is_exchanged: bool) -> Id {
        let (operands, declared) = (self.at(address, ty, is_exchanged), self.a.ty(ty));
        Id { word: self.a.define(Op::Load, declared, operands.into()), ty }
    }

    /// After a failed check, an address may be anything.
    fn if_sound(
        &mut self,
        access: impl FnOnce(&mut Self) -> Vec<Id>,
        instead: impl FnOnce(&mut Self) -> Vec<Id>,
    ) -> Vec<Id> {
        let Some(checks) = self.checks else { return access(self) };
        let declared = self.a.ty(Ty::BOOL);
        let word = self.a.define(Op::Load, declared, references([checks.is_sound]));
        self.either(Id { word, ty: Ty::BOOL }, access, instead)
    }
}

fn bytes(ty: Ty) -> u32 {
    ty.bits() / 8 * u32::from(ty.lanes)
}
