//! Loads and stores.

use vitric_kernel::{Access, Scalar, Statement, Type, Value, Width};
use wasm_encoder::BlockType::Empty;
use wasm_encoder::{MemArg, MemArgTarget, ValType};

use crate::layout::FIRST_ADDRESS;
use crate::routine::I;
use crate::vectors::{LANES, lane_numbers};
use crate::writer::Writer;

/// It promises no alignment.
pub fn at(offset: u32) -> MemArg {
    MemArg { offset: offset.into(), align: 0, target: MemArgTarget::Memory(0), ordering: None }
}

fn store_lanes(bytes: u32, offset: u32, lane: u8) -> I {
    let memarg = at(offset);
    match bytes {
        1 => I::V128Store8Lane { memarg, lane },
        2 => I::V128Store16Lane { memarg, lane },
        4 => I::V128Store32Lane { memarg, lane },
        8 => I::V128Store64Lane { memarg, lane },
        _ => I::V128Store(memarg),
    }
}

impl Writer<'_> {
    /// Gives what is left for the instruction's own offset, which has no sign and does not wrap around.
    fn address(&mut self, Access { pointer, offset, .. }: Access) -> u32 {
        self.get(pointer);
        if (0..FIRST_ADDRESS as i32).contains(&offset) {
            return offset as u32;
        }
        self.put([I::I32Const(offset), I::I32Add]);
        0
    }

    pub fn load(&mut self, ty: Type, access: Access) {
        let offset = self.address(access);
        match access.count {
            _ if !ty.is_vector() => self.put([load_scalar(ty.scalar, access.width)(at(offset))]),
            None => self.load_vector(access.width, offset),
            // Memory ends well after any buffer, so a whole vector can be read. With no lanes, the pointer may be anything.
            Some(count) => {
                self.put([I::I32Const(0)]);
                self.apply(&[count], [I::I32WrapI64]);
                let count = self.kept(ValType::I32);
                self.put([count.clone(), I::Select]);
                self.load_vector(access.width, offset);
                self.put([lane_numbers(), count, I::I32x4Splat, I::I32x4LtS, I::V128And]);
            }
        }
    }

    fn load_vector(&mut self, width: Width, offset: u32) {
        let place = at(offset);
        match width {
            Width::Full => self.put([I::V128Load(place)]),
            Width::I16 => self.put([I::V128Load16x4S(place)]),
            Width::U16 => self.put([I::V128Load16x4U(place)]),
            Width::I8 => self.put([I::V128Load8x8S(place), I::I32x4ExtendLowI16x8S]),
            Width::U8 => self.put([I::V128Load8x8U(place), I::I32x4ExtendLowI16x8U]),
        }
    }

    /// Loads a word into all lanes, if that is all which is done with it.
    pub fn load_splat(&mut self, scalar: Value) -> Option<()> {
        let &Statement::Load(_, access) = self.usage.definitions[scalar]? else { return None };
        (self.usage.inlined.contains(scalar) && access.width == Width::Full).then(|| {
            let offset = self.address(access);
            self.put([I::V128Load32Splat(at(offset))]);
        })
    }

    pub fn store(&mut self, value: Value, access: Access) {
        let (ty, offset) = (self.ty(value), self.address(access));
        self.get(value);
        if !ty.is_vector() {
            self.put((ty == Type::PTR).then_some(I::I64ExtendI32U));
            return self.put([store_scalar(ty.scalar, access.width)(at(offset))]);
        }
        let bytes = access.width.bytes(ty.scalar) as u32;
        if bytes < 4 {
            let low_bytes = std::array::from_fn(|at| (at as u32 / bytes * 4 + at as u32 % bytes) as u8 % 16);
            let vector = self.kept(ValType::V128);
            self.put([vector.clone(), vector, I::I8x16Shuffle(low_bytes)]);
        }
        match access.count {
            None => self.put([store_lanes(u32::from(LANES) * bytes, offset, 0)]),
            Some(count) => self.store_first(count, bytes, offset),
        }
    }

    /// The later lanes may belong to another thread, so they are not written back.
    fn store_first(&mut self, count: Value, bytes: u32, offset: u32) {
        let (vector, address) = (self.kept(ValType::V128), self.kept(ValType::I32));
        let store = |bytes, lane: u8| {
            [address.clone(), vector.clone(), store_lanes(bytes, offset + u32::from(lane) * bytes, lane)]
        };
        if let Some(count) = self.usage.constant(count) {
            return self.put((0..count as u8).flat_map(|lane| store(bytes, lane)));
        }
        let count = self.reader(count);
        let is = |lanes: u8| [count.clone(), I::I64Const(lanes.into()), I::I64Eq];
        self.put(is(LANES).into_iter().chain([I::If(Empty)]).chain(store(u32::from(LANES) * bytes, 0)));
        self.put([I::Else]);
        self.put((0..LANES - 1).flat_map(|lane| is(lane).into_iter().chain([I::BrIf(0)]).chain(store(bytes, lane))));
        self.put([I::End]);
    }
}

fn load_scalar(scalar: Scalar, width: Width) -> fn(MemArg) -> I {
    match (width, scalar) {
        (Width::I8, _) => I::I32Load8S,
        (Width::U8, _) => I::I32Load8U,
        (Width::I16, _) => I::I32Load16S,
        (Width::U16, _) => I::I32Load16U,
        (Width::Full, Scalar::Bool | Scalar::I32 | Scalar::Ptr) => I::I32Load,
        (Width::Full, Scalar::I64) => I::I64Load,
        (Width::Full, Scalar::F32) => I::F32Load,
        (Width::Full, Scalar::F64) => I::F64Load,
    }
}

fn store_scalar(scalar: Scalar, width: Width) -> fn(MemArg) -> I {
    match (width, scalar) {
        (Width::I8 | Width::U8, _) => I::I32Store8,
        (Width::I16 | Width::U16, _) => I::I32Store16,
        (Width::Full, Scalar::Bool | Scalar::I32) => I::I32Store,
        (Width::Full, Scalar::I64 | Scalar::Ptr) => I::I64Store,
        (Width::Full, Scalar::F32) => I::F32Store,
        (Width::Full, Scalar::F64) => I::F64Store,
    }
}
