//! A function's way in: its arguments, its numbers and its variables; and the values that statements define.
//!
//! A GPU has no arithmetic in 64 bits, only sequences of it in 32. So an `I64` whose range allows it is held in 32.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rspirv::dr::Operand;
use rspirv::spirv::{AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel};
use rspirv::spirv::{FunctionControl, MemoryModel, Op, StorageClass, Word};
use vitric_abi::device::{HEADER_WORDS, Role, pushed_arguments};
use vitric_kernel::simplify::Ranges;
use vitric_kernel::{Function, Scalar, Slot, Type, Value};
use vitric_target::Gpu;

use crate::assembler::{Assembler, Element, Id, Ty, references};
use crate::matrices::Matrices;
use crate::survey::Survey;

pub struct Translator<'a> {
    pub a: Assembler,
    pub function: &'a Function,
    pub gpu: Gpu,
    pub survey: Survey,
    pub ranges: Ranges,
    /// A pointer into a slot is its offset there.
    pub values: SecondaryMap<Value, Option<Id>>,
    pub slots: PrimaryMap<Slot, Word>,
    pub checks: Option<Checks>,
    pub matrices: Option<Matrices>,
}

/// What a function with checks needs.
#[derive(Clone, Copy)]
pub struct Checks {
    /// The variable that tells whether this thread has passed them all.
    pub is_sound: Word,
    pub status_address: Id,
    pub status_base: Id,
}

pub fn translate(function: &Function, gpu: Gpu) -> (Vec<u32>, Vec<Role>) {
    let mut a = Assembler::new();
    let all = [Capability::PhysicalStorageBufferAddresses, Capability::VulkanMemoryModel, Capability::GroupNonUniform];
    [Capability::Shader].into_iter().chain(all).for_each(|capability| a.require(capability));
    a.b.memory_model(AddressingModel::PhysicalStorageBuffer64, MemoryModel::Vulkan);
    let void = a.b.type_void();
    let signature = a.b.type_function(void, []);
    let main = a.b.begin_function(void, None, FunctionControl::NONE, signature).expect("it is the first function");
    a.b.name(main, &function.name);
    let first = a.b.id();
    a.begin(first);

    let (survey, ranges) = (Survey::new(function), Ranges::throughout(function));
    let (values, slots) = Default::default();
    let mut translator = Translator { a, function, gpu, survey, ranges, values, slots, checks: None, matrices: None };
    translator.enter();
    translator.block(&function.body);
    let Translator { mut a, survey, .. } = translator;
    a.b.ret().and_then(|()| a.b.end_function()).expect("the last block is open");

    a.b.entry_point(ExecutionModel::GLCompute, main, "main", &a.interface);
    let threads = function.workgroup.expect("it is a shader").threads;
    a.b.execution_mode(main, ExecutionMode::LocalSize, [threads, 1, 1]);
    control_floats(&mut a, main, gpu);
    (a.finish(), function.params.iter().map(|&param| survey.role(param)).collect())
}

fn control_floats(a: &mut Assembler, main: Word, gpu: Gpu) {
    let widths = Vec::from_iter([16, 32, 64].into_iter().filter(|&bits| a.uses(Element::Float(bits))));
    for bits in widths {
        let modes = [
            (bits >= 32, Capability::SignedZeroInfNanPreserve, ExecutionMode::SignedZeroInfNanPreserve),
            (bits == 32 && gpu.keeps_subnormals, Capability::DenormPreserve, ExecutionMode::DenormPreserve),
            (gpu.rounds_to_nearest, Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE),
        ];
        for (_, capability, mode) in modes.into_iter().filter(|it| it.0) {
            a.require(capability);
            a.b.execution_mode(main, mode, [bits]);
        }
    }
}

/// An `I64` or a pointer is wide.
pub fn ty_of(Type { scalar, lanes }: Type) -> Ty {
    let element = match scalar {
        Scalar::Bool => Element::Bool,
        Scalar::F32 | Scalar::F64 => Element::Float(scalar.bits()),
        Scalar::I32 | Scalar::I64 | Scalar::Ptr => Element::Integer(scalar.bits()),
    };
    Ty { element, lanes }
}

impl Translator<'_> {
    /// Variables must come first in a function.
    fn enter(&mut self) {
        let function = self.function;
        let is_sound = self.survey.has_checks.then(|| {
            let (ty, initial) = (self.a.ty(Ty::BOOL), self.a.constant(Ty::BOOL, 1));
            self.local(ty, initial.word)
        });
        self.matrices = function.workgroup.and_then(|it| it.matrix).map(|shape| self.declare_matrices(shape));
        self.slots = function.slots.iter().map(|(slot, &bytes)| self.declare_slot(slot, bytes)).collect();

        let pushed = pushed_arguments(function.params.len(), self.gpu.pushed_words.into());
        let words = self.push_constants(HEADER_WORDS + pushed + usize::from(pushed < function.params.len()));
        for (number, &param) in function.params.iter().enumerate() {
            self.values[param] = Some(match number.checked_sub(pushed) {
                None => words[HEADER_WORDS + number],
                Some(further) => {
                    let address = self.a.binary_with(Op::IAdd, words[HEADER_WORDS + pushed], 8 * further as u64);
                    self.load_at(address, Ty::LONG, false)
                }
            });
        }
        let halves = self.a.convert(Op::Bitcast, words[1], Ty::WORD.with_lanes(2));
        let [status_base, first_group] = [0, 1].map(|half| self.a.lane(halves, half));
        self.checks = is_sound.map(|is_sound| Checks { is_sound, status_address: words[0], status_base });

        let group = self.built_in(BuiltIn::WorkgroupId, 3);
        self.values[function.task] = Some(self.a.binary(Op::IAdd, first_group, group));
        // Nothing relates `LocalInvocationIndex` to the subgroups.
        let [subgroup, lane] = [BuiltIn::SubgroupId, BuiltIn::SubgroupLocalInvocationId].map(|it| self.built_in(it, 1));
        let before = self.a.binary_with(Op::IMul, subgroup, self.gpu.subgroup.into());
        self.values[function.worker] = Some(self.a.binary(Op::IAdd, before, lane));
    }

    pub fn local(&mut self, ty: Word, initial: Word) -> Word {
        let pointer = self.a.pointer_to(StorageClass::Function, ty);
        self.a.define(
            Op::Variable,
            pointer,
            vec![Operand::StorageClass(StorageClass::Function), Operand::IdRef(initial)],
        )
    }

    /// The first of its lanes.
    fn built_in(&mut self, which: BuiltIn, lanes: u8) -> Id {
        let ty = Ty::WORD.with_lanes(lanes);
        let declared = self.a.ty(ty);
        let variable = self.a.global(StorageClass::Input, declared);
        self.a.b.decorate(variable, Decoration::BuiltIn, [Operand::BuiltIn(which)]);
        let word = self.a.define(Op::Load, declared, references([variable]));
        self.a.lane(Id { word, ty }, 0)
    }

    fn push_constants(&mut self, count: usize) -> Vec<Id> {
        let (a, class) = (&mut self.a, StorageClass::PushConstant);
        let long = a.ty(Ty::LONG);
        let block = a.b.type_struct(vec![long; count]);
        a.b.decorate(block, Decoration::Block, []);
        let (variable, pointer) = (a.global(class, block), a.pointer_to(class, long));
        let load = |member: u32| {
            a.b.member_decorate(block, member, Decoration::Offset, [Operand::LiteralBit32(8 * member)]);
            let operands = references([variable, a.number(member)]);
            let place = a.define(Op::AccessChain, pointer, operands);
            Id { word: a.define(Op::Load, long, references([place])), ty: Ty::LONG }
        };
        (0..count as u32).map(load).collect()
    }

    /// Whether a value is an `I64` that 32 bits hold, with their sign.
    pub fn fits(&self, value: Value) -> bool {
        let (low, high) = self.ranges.of(value);
        i32::try_from(low).is_ok() && i32::try_from(high).is_ok()
    }

    /// In its own type.
    pub fn value(&mut self, value: Value) -> Id {
        self.value_as(value, ty_of(self.function.types[value]))
    }

    /// An `I64` may be asked for as its low half.
    pub fn value_as(&mut self, value: Value, ty: Ty) -> Id {
        match self.ranges.of(value) {
            (low, high) if low == high => self.a.constant(ty, low as u64),
            _ => self.a.convert(Op::SConvert, self.held(value), ty),
        }
    }

    pub fn held(&self, value: Value) -> Id {
        self.values[value].expect("a value is defined before it is used")
    }

    pub fn bind(&mut self, value: Value, id: Id) {
        self.values[value] = Some(if self.fits(value) { self.a.convert(Op::SConvert, id, Ty::WORD) } else { id });
    }
}
