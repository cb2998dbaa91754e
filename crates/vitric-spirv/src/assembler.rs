//! A module as it is being written. Each type, constant and capability is declared once, as it is first used.

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, InsertPoint, Instruction, Operand};
use rspirv::spirv::{Capability, Decoration, GlslStd450Op, Op, StorageClass, Word};
use rustc_hash::FxHashMap;

/// Integers have no sign: the operations do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    Bool,
    Integer(u32),
    Float(u32),
}

/// A scalar or a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub element: Element,
    pub lanes: u8,
}

impl Ty {
    pub const BOOL: Ty = Ty { element: Element::Bool, lanes: 1 };
    pub const WORD: Ty = Ty { element: Element::Integer(32), lanes: 1 };
    pub const LONG: Ty = Ty { element: Element::Integer(64), lanes: 1 };

    pub fn of(self, element: Element) -> Ty {
        Ty { element, ..self }
    }

    pub fn with_lanes(self, lanes: u8) -> Ty {
        Ty { lanes, ..self }
    }

    pub fn bits(self) -> u32 {
        match self.element {
            Element::Bool => 1,
            Element::Integer(bits) | Element::Float(bits) => bits,
        }
    }
}

/// A result, with its type.
#[derive(Clone, Copy, Debug)]
pub struct Id {
    pub word: Word,
    pub ty: Ty,
}

pub struct Assembler {
    pub b: Builder,
    /// Of the block that is being written.
    pub label: Word,
    /// The global variables.
    pub interface: Vec<Word>,
    glsl: Word,
    capabilities: Vec<Capability>,
    types: FxHashMap<Ty, Word>,
    pointers: FxHashMap<(StorageClass, Word), Word>,
    constants: FxHashMap<(Ty, u64), Word>,
}

impl Assembler {
    pub fn new() -> Self {
        let mut b = Builder::new();
        // From 1.6 on, a subgroup's size may differ from the one that the device reports.
        b.set_version(1, 5);
        let glsl = b.ext_inst_import("GLSL.std.450");
        let (interface, capabilities, types, pointers, constants) = Default::default();
        Self { b, label: 0, interface, glsl, capabilities, types, pointers, constants }
    }

    pub fn finish(self) -> Vec<u32> {
        self.b.module().assemble()
    }

    pub fn require(&mut self, capability: Capability) {
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
            self.b.capability(capability);
        }
    }

    pub fn ty(&mut self, ty: Ty) -> Word {
        if let Some(&known) = self.types.get(&ty) {
            return known;
        }
        let needed = match ty.element {
            Element::Integer(8) => Some(Capability::StorageBuffer8BitAccess),
            Element::Integer(16) => Some(Capability::StorageBuffer16BitAccess),
            Element::Integer(64) => Some(Capability::Int64),
            Element::Float(16) => Some(Capability::Float16),
            Element::Float(64) => Some(Capability::Float64),
            _ => None,
        };
        needed.into_iter().for_each(|capability| self.require(capability));
        let word = match ty.element {
            _ if ty.lanes > 1 => {
                let element = self.ty(ty.with_lanes(1));
                self.b.type_vector(element, ty.lanes.into())
            }
            Element::Bool => self.b.type_bool(),
            Element::Integer(bits) => self.b.type_int(bits, 0),
            Element::Float(bits) => self.b.type_float(bits, None),
        };
        *self.types.entry(ty).or_insert(word)
    }

    pub fn uses(&self, element: Element) -> bool {
        self.types.contains_key(&Ty { element, lanes: 1 })
    }

    pub fn pointer_to(&mut self, class: StorageClass, pointee: Word) -> Word {
        *self.pointers.entry((class, pointee)).or_insert_with(|| self.b.type_pointer(None, class, pointee))
    }

    /// The same bits in every lane.
    pub fn constant(&mut self, ty: Ty, bits: u64) -> Id {
        let bits = bits & (u64::MAX >> (64 - ty.bits()));
        if let Some(&word) = self.constants.get(&(ty, bits)) {
            return Id { word, ty };
        }
        let declared = self.ty(ty);
        let word = match ty.bits() {
            _ if ty.lanes > 1 => {
                let lane = self.constant(ty.with_lanes(1), bits).word;
                self.b.constant_composite(declared, vec![lane; ty.lanes.into()])
            }
            1 if bits == 0 => self.b.constant_false(declared),
            1 => self.b.constant_true(declared),
            64 => self.b.constant_bit64(declared, bits),
            _ => self.b.constant_bit32(declared, bits as u32),
        };
        self.constants.insert((ty, bits), word);
        Id { word, ty }
    }

    pub fn number(&mut self, number: u32) -> Word {
        self.constant(Ty::WORD, number.into()).word
    }

    pub fn global(&mut self, class: StorageClass, pointee: Word) -> Word {
        let (pointer, variable) = (self.pointer_to(class, pointee), self.b.id());
        let declaration =
            Instruction::new(Op::Variable, Some(pointer), Some(variable), vec![Operand::StorageClass(class)]);
        self.b.insert_types_global_values(InsertPoint::End, declaration);
        *self.interface.push_mut(variable)
    }

    /// Appends an instruction to the block, with its result's type and id if it has one.
    pub fn push(&mut self, op: Op, result: Option<(Word, Word)>, operands: Vec<Operand>) {
        let instruction = Instruction::new(op, result.map(|it| it.0), result.map(|it| it.1), operands);
        self.b.insert_into_block(InsertPoint::End, instruction).expect("a block is open");
    }

    /// For a result of any type.
    pub fn define(&mut self, op: Op, ty: Word, operands: Vec<Operand>) -> Word {
        let result = self.b.id();
        self.push(op, Some((ty, result)), operands);
        result
    }

    pub fn op(&mut self, op: Op, ty: Ty, operands: &[Id]) -> Id {
        let declared = self.ty(ty);
        let word = self.define(op, declared, references(operands.iter().map(|it| it.word)));
        // Drivers would otherwise regroup and fuse floats as they please.
        if matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv) {
            self.b.decorate(word, Decoration::NoContraction, []);
        }
        Id { word, ty }
    }

    /// With a result of its operands' type.
    pub fn binary(&mut self, op: Op, a: Id, b: Id) -> Id {
        self.op(op, a.ty, &[a, b])
    }

    pub fn binary_with(&mut self, op: Op, a: Id, bits: u64) -> Id {
        let b = self.constant(a.ty, bits);
        self.binary(op, a, b)
    }

    pub fn test(&mut self, op: Op, a: Id, b: Id) -> Id {
        self.op(op, a.ty.of(Element::Bool), &[a, b])
    }

    pub fn test_with(&mut self, op: Op, a: Id, bits: u64) -> Id {
        let b = self.constant(a.ty, bits);
        self.test(op, a, b)
    }

    pub fn select(&mut self, condition: Id, then: Id, otherwise: Id) -> Id {
        self.op(Op::Select, then.ty, &[condition, then, otherwise])
    }

    /// Does nothing to what has the type already.
    pub fn convert(&mut self, op: Op, a: Id, ty: Ty) -> Id {
        if a.ty == ty { a } else { self.op(op, ty, &[a]) }
    }

    pub fn library(&mut self, function: GlslStd450Op, ty: Ty, operands: &[Id]) -> Id {
        let mut all = vec![Operand::IdRef(self.glsl), Operand::LiteralExtInstInteger(function as u32)];
        all.extend(references(operands.iter().map(|it| it.word)));
        let declared = self.ty(ty);
        Id { word: self.define(Op::ExtInst, declared, all), ty }
    }

    /// A scalar is its own only lane.
    pub fn lane(&mut self, vector: Id, lane: u8) -> Id {
        if vector.ty.lanes == 1 {
            return vector;
        }
        let ty = vector.ty.with_lanes(1);
        let (declared, operands) = (self.ty(ty), vec![Operand::IdRef(vector.word), Operand::LiteralBit32(lane.into())]);
        Id { word: self.define(Op::CompositeExtract, declared, operands), ty }
    }

    /// A vector with what `each` gives for each of its lanes.
    pub fn by_lanes(&mut self, lanes: u8, mut each: impl FnMut(&mut Self, u8) -> Id) -> Id {
        match &Vec::from_iter((0..lanes).map(|lane| each(self, lane)))[..] {
            &[only] => only,
            all => self.op(Op::CompositeConstruct, all[0].ty.with_lanes(lanes), all),
        }
    }

    pub fn begin(&mut self, label: Word) {
        self.label = self.b.begin_block(Some(label)).expect("the block before has ended");
    }

    /// Ends the block, and gives its label.
    pub fn jump(&mut self, to: Word) -> Word {
        self.b.branch(to).expect("a block is open");
        self.label
    }

    pub fn branch(&mut self, condition: Id, then: Word, otherwise: Word) {
        self.b.branch_conditional(condition.word, then, otherwise, []).expect("a block is open");
    }

    /// Each value comes with the block that it arrives from.
    pub fn phi(&mut self, ty: Ty, sources: [(Word, Word); 2]) -> Id {
        let declared = self.ty(ty);
        Id { word: self.define(Op::Phi, declared, references(sources.into_iter().flat_map(<[Word; 2]>::from))), ty }
    }
}

pub fn references(words: impl IntoIterator<Item = Word>) -> Vec<Operand> {
    words.into_iter().map(Operand::IdRef).collect()
}
