//! Types as C has them, whether recovered or declared.

mod declare;
mod lower;
mod path;

use std::ops::Index;

use cranelift_entity::{PrimaryMap, entity_impl};
use vitric_kernel::{Scalar, Width};

pub use self::lower::{Typed, declare_types};
pub use self::path::{Path, Step, Wanted};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId(u32);
entity_impl!(TypeId, "t");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Primitive {
    I8,
    U8,
    I16,
    U16,
    I32,
    I64,
    F32,
    F64,
    Pointer,
}

impl Primitive {
    pub const ALL: [Self; 9] =
        [Self::I8, Self::U8, Self::I16, Self::U16, Self::I32, Self::I64, Self::F32, Self::F64, Self::Pointer];

    /// What an access moves.
    pub fn of(scalar: Scalar, width: Width) -> Self {
        match (width, scalar) {
            (Width::I8, _) => Self::I8,
            (Width::U8, _) | (Width::Full, Scalar::Bool) => Self::U8,
            (Width::I16, _) => Self::I16,
            (Width::U16, _) => Self::U16,
            (Width::Full, Scalar::I32) => Self::I32,
            (Width::Full, Scalar::I64) => Self::I64,
            (Width::Full, Scalar::F32) => Self::F32,
            (Width::Full, Scalar::F64) => Self::F64,
            (Width::Full, Scalar::Ptr) => Self::Pointer,
        }
    }

    pub fn bytes(self) -> i64 {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 | Self::Pointer => 8,
        }
    }

    pub fn name(self) -> &'static str {
        ["int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "int64_t", "float", "double", "void *"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Primitive(Primitive),
    Pointer(TypeId),
    Array {
        element: TypeId,
        /// `None` where a run decides.
        count: Option<i64>,
    },
    Record {
        /// How C names it. Without a name it is spelled out wherever it is used.
        name: Option<String>,
        is_union: bool,
        /// By offset.
        fields: Vec<Field>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub offset: i64,
    pub ty: TypeId,
    pub is_buffer: bool,
}

#[derive(Clone, Default)]
pub struct Types {
    /// Each with its size, if it has one, and its alignment.
    all: PrimaryMap<TypeId, (Type, Option<i64>, i64)>,
}

impl std::fmt::Debug for Types {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.all.values().map(|it| &it.0)).finish()
    }
}

impl Types {
    pub fn add(&mut self, ty: Type) -> TypeId {
        let (size, alignment) = match ty {
            Type::Primitive(primitive) => (Some(primitive.bytes()), primitive.bytes()),
            Type::Pointer(_) => (Some(8), 8),
            Type::Array { element, count } => {
                (self.size(element).zip(count).map(|(size, count)| size.saturating_mul(count)), self.all[element].2)
            }
            Type::Record { ref fields, .. } => {
                let alignment = fields.iter().map(|field| self.all[field.ty].2).max().unwrap_or(1);
                (self.end_of(fields).map(|end| end.saturating_add(-end & (alignment - 1))), alignment)
            }
        };
        self.all.push((ty, size, alignment))
    }

    /// A struct whose fields follow each other, each aligned as it asks.
    pub fn add_struct(&mut self, name: Option<String>, members: impl IntoIterator<Item = (String, TypeId)>) -> TypeId {
        let mut end = 0;
        let mut place = |(name, ty): (String, TypeId)| {
            let offset = end + (-end & (self.all[ty].2 - 1));
            end = offset + self.size(ty).expect("a member has a size");
            Field { name, offset, ty, is_buffer: false }
        };
        let fields = members.into_iter().map(&mut place).collect();
        self.add(Type::Record { name, is_union: false, fields })
    }

    pub fn size(&self, id: TypeId) -> Option<i64> {
        self.all[id].1
    }

    fn end_of(&self, fields: &[Field]) -> Option<i64> {
        fields.iter().try_fold(0, |end, field| Some(field.offset.saturating_add(self.size(field.ty)?).max(end)))
    }

    pub fn fields(&self, id: TypeId) -> &[Field] {
        if let Type::Record { fields, .. } = &self[id] { fields } else { &[] }
    }

    /// What an array, of arrays perhaps, is made of.
    pub fn innermost(&self, id: TypeId) -> TypeId {
        if let Type::Array { element, .. } = self[id] { self.innermost(element) } else { id }
    }

    /// Whether C takes them for the same type.
    pub fn are_alike(&self, a: TypeId, b: TypeId) -> bool {
        match (&self[a], &self[b]) {
            (&Type::Array { element: a, count }, &Type::Array { element: b, count: other }) => {
                count == other && self.are_alike(a, b)
            }
            (Type::Record { .. }, _) => a == b,
            (a, b) => a == b,
        }
    }
}

impl Index<TypeId> for Types {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.all[id].0
    }
}
