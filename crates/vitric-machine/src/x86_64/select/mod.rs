//! The choice of x86-64's instructions. A user may absorb its operand as an address, a memory operand or a condition.

mod address;
mod condition;
mod convert;
mod divide;
mod dot;
mod doubles;
mod emit;
mod integer;
mod lanes;
mod mask;
mod memory;
mod operand;
mod vector;

use cranelift_entity::SecondaryMap;
use iced_x86::Code;
use regalloc2::{PReg, RegClass, VReg};
use rustc_hash::FxHashMap;
use vitric_kernel::{Access, Expr, FunctionId, Locality, Scalar, Value};
use vitric_target::{Feature, Target};

use self::emit::Arg;
use super::forms;
use super::instruction::{Address, Base};
use super::registers::{RAX, Size, convention};
use crate::function::Condition;
use crate::link::Symbol;
use crate::select::Instructions;

pub(super) type Selector<'a> = crate::select::Selector<'a, State>;

#[derive(Default)]
pub(crate) struct State {
    /// An offset in the frame.
    scratch: Option<u32>,
    /// The epoch of each load.
    loaded_in: SecondaryMap<Value, u32>,
    /// The lanes below each count that is not constant.
    masks: FxHashMap<Value, VReg>,
    /// The lanes that have been loaded into each group of four in a `Pack`.
    quads: FxHashMap<(Value, u8), VReg>,
}

impl Instructions for State {
    const RESULT: PReg = RAX;

    fn arguments(target: Target) -> [PReg; 4] {
        convention(target).arguments
    }

    fn expression(selector: &mut Selector<'_>, result: Value, expr: &Expr) -> VReg {
        selector.expression(result, expr)
    }

    fn remake(selector: &mut Selector<'_>, value: Value) -> VReg {
        selector.remake(value)
    }

    fn number(selector: &mut Selector<'_>, bits: u64) -> VReg {
        selector.number(bits)
    }

    fn defined(selector: &mut Selector<'_>, value: Value, register: VReg) {
        if selector.defs.of(value).is_count {
            // Here the mask stays out of every loop that the count stays out of.
            let mask = selector.lanes_below(register);
            selector.state.masks.insert(value, mask);
        }
    }

    fn load(selector: &mut Selector<'_>, value: Value, access: Access) {
        selector.load(value, access);
    }

    fn store(selector: &mut Selector<'_>, value: Value, access: Access) {
        selector.store(value, access);
    }

    fn prefetch(selector: &mut Selector<'_>, pointer: Value, offset: i32, locality: Locality) {
        selector.prefetch(pointer, offset, locality);
    }

    fn set_flags(selector: &mut Selector<'_>, value: Value) -> Condition {
        selector.set_flags(value)
    }

    fn compare(selector: &mut Selector<'_>, left: VReg, right: Value) {
        selector.compare_with(left, right);
    }

    fn add(selector: &mut Selector<'_>, left: VReg, right: Value) -> VReg {
        selector.arithmetic_with(forms::ADD, left, right)
    }

    fn add_number(selector: &mut Selector<'_>, left: VReg, right: i32) -> VReg {
        selector.arithmetic_immediate(forms::ADD, Size::Qword, left, right)
    }

    fn frame_address(selector: &mut Selector<'_>) -> VReg {
        selector.lea(Address::new(Base::Frame, 0))
    }

    fn function_address(selector: &mut Selector<'_>, function: FunctionId) -> VReg {
        selector.lea(Address::new(Base::Symbol(Symbol::Function(function)), 0))
    }

    fn load_argument(selector: &mut Selector<'_>, arguments: VReg, offset: i32) -> VReg {
        let place = Arg::Memory(Address::new(Base::Register(arguments), offset));
        selector.compute(Code::Mov_r64_rm64, Size::Qword, &[place])
    }

    fn store_argument(selector: &mut Selector<'_>, value: Value, offset: i32) {
        selector.store_argument(value, offset);
    }
}

impl Selector<'_> {
    fn expression(&mut self, result: Value, expr: &Expr) -> VReg {
        let class = self.size(result).class();
        match (expr, class) {
            (Expr::Const(_) | Expr::Slot(_) | Expr::LaneNumbers, _) => self.register(result),
            (&Expr::Unary(op, a), RegClass::Int) => self.integer_unary(op, a),
            (&Expr::Unary(op, a), RegClass::Float) => self.vector_unary(op, a),
            (&Expr::Unary(_, a), RegClass::Vector) => self.mask_not(a),
            (&Expr::Binary(op, a, b), RegClass::Int) => self.integer_binary(result, op, a, b),
            (&Expr::Binary(op, a, b), RegClass::Float) => self.vector_binary(result, op, a, b),
            (&Expr::Binary(op, a, b), RegClass::Vector) => self.mask_binary(op, a, b),
            (&Expr::Compare(op, a, b), RegClass::Int) => self.scalar_compare(op, a, b),
            (&Expr::Compare(op, a, b), _) => self.lane_compare(op, a, b),
            (&Expr::Select(condition, a, b), RegClass::Int) => self.integer_select(condition, a, b),
            (&Expr::Select(condition, a, b), RegClass::Float) => self.blend(condition, a, b),
            (&Expr::Select(condition, a, b), RegClass::Vector) => self.mask_select(condition, a, b),
            (&Expr::Convert(how, a), _) => self.convert(how, a, self.defs.ty(result)),
            (&Expr::MulAdd(a, b, c), _) => {
                let forms = [forms::VFMADD132, forms::VFMADD213, forms::VFMADD231];
                self.mul_add(result, [a, b, c], forms.map(|it| it.typed(self.defs.ty(result))), self.is_avx512())
            }
            (&Expr::DotPairs(a, b, c), _) => self.dot_pairs(result, a, b, c),
            (&Expr::DotQuads(left, a, b, c), _) => self.dot_quads(result, left, a, b, c),
            (&Expr::DotBytes(a, b, c), _) => self.dot_bytes(result, a, b, c),
            (&Expr::SignBytes(a, b), _) => self.sign_bytes(a, b),
            (&Expr::Offset(pointer, bytes), _) => self.offset(result, pointer, bytes),
            (&Expr::Splat(a), _) => self.splat(a),
            (Expr::Pack(lanes), _) => self.pack(result, lanes),
            (&Expr::Extract(a, lane), _) => self.extract(a, lane),
            (&Expr::Permute(a, lanes), _) => self.permute(a, lanes),
            (&Expr::Shuffle(how, a, b), _) => self.shuffle(how, a, b),
            (Expr::Doubles(op, operands), _) => self.doubles(result, *op, operands),
            (&Expr::Fold(op, a), _) => self.fold(op, a),
            (Expr::Opaque(op, _), _) => unreachable!("{op} is for source code only"),
        }
    }

    fn is_avx512(&self) -> bool {
        self.target.has(Feature::Avx512)
    }

    fn vector(&self) -> Size {
        Size::vector(self.target)
    }

    fn size(&self, value: Value) -> Size {
        let ty = self.defs.ty(value);
        match ty.scalar {
            Scalar::Bool if ty.is_vector() && self.is_avx512() => Size::Mask,
            _ if ty.is_vector() => self.vector(),
            Scalar::Bool | Scalar::I32 => Size::Dword,
            Scalar::I64 | Scalar::Ptr => Size::Qword,
            Scalar::F32 | Scalar::F64 => Size::Xmm,
        }
    }
}
