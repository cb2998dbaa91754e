//! The choice of AArch64's instructions.
//!
//! A user may absorb its operand as an address, a shift, a product, a condition or a single lane. A vector constant is
//! loaded at each use: the load pipes have time to spare, and a multiply-add would overwrite its register anyway.

mod condition;
mod convert;
mod doubles;
mod emit;
mod integer;
mod lanes;
mod memory;
mod multiply;
mod vector;

use regalloc2::{Operand, PReg, RegClass, VReg};
use rustc_hash::FxHashMap;
use vitric_kernel::{Access, Expr, FunctionId, Locality, Scalar, Type, Value};
use vitric_target::Target;

use self::emit::Arg;
use self::memory::Base;
use super::forms;
use super::instruction::Operation as Native;
use super::registers::{ARGUMENTS, LANES};
use crate::function::{Condition, Operation};
use crate::select::Instructions;

pub(super) type Selector<'a> = crate::select::Selector<'a, State>;

#[derive(Default)]
pub(crate) struct State {
    /// Each with the epoch that made it.
    shared: FxHashMap<Shared, (u32, VReg)>,
    /// For each load of 16-bit lanes, the register that holds them before they are widened.
    halves: FxHashMap<Value, VReg>,
}

/// What neighbouring instructions may share, though the kernel has no value for it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shared {
    /// A base, plus a distance that is too large for an access.
    Anchor(Base, i64),
    HalvesApart(Value),
}

fn class(ty: Type) -> RegClass {
    if ty.is_vector() || ty.is_float() { RegClass::Float } else { RegClass::Int }
}

impl Instructions for State {
    const RESULT: PReg = ARGUMENTS[0];

    fn arguments(_: Target) -> [PReg; 4] {
        ARGUMENTS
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

    fn load(selector: &mut Selector<'_>, value: Value, access: Access) {
        let register = selector.load(value, access);
        selector.bind(value, register);
    }

    fn store(selector: &mut Selector<'_>, value: Value, access: Access) {
        selector.store(value, access);
        selector.epoch += 1;
    }

    fn prefetch(selector: &mut Selector<'_>, pointer: Value, offset: i32, locality: Locality) {
        let transfer = match locality {
            Locality::L1 => forms::PREFETCH_L1,
            Locality::L2 => forms::PREFETCH_L2,
        };
        selector.transfer(transfer, None, Access::at(pointer, offset));
    }

    fn set_flags(selector: &mut Selector<'_>, value: Value) -> Condition {
        selector.set_flags(value)
    }

    fn compare(selector: &mut Selector<'_>, left: VReg, right: Value) {
        selector.compare_integers(left, right);
    }

    fn add(selector: &mut Selector<'_>, left: VReg, right: Value) -> VReg {
        selector.add(left, right)
    }

    fn add_number(selector: &mut Selector<'_>, left: VReg, right: i32) -> VReg {
        selector.add_immediate(Type::I64, Arg::Read(left), right.into())
    }

    fn frame_address(selector: &mut Selector<'_>) -> VReg {
        selector.sum(Base::Frame, 0)
    }

    fn function_address(selector: &mut Selector<'_>, function: FunctionId) -> VReg {
        selector.produce(Native::AddressOf(function), RegClass::Int, &[])
    }

    fn load_argument(selector: &mut Selector<'_>, arguments: VReg, offset: i32) -> VReg {
        let result = selector.machine.new_register(RegClass::Int);
        selector.transfer_at(forms::LOAD_X, Some(Arg::Write(result)), Base::Register(arguments), offset.into());
        result
    }

    fn store_argument(selector: &mut Selector<'_>, value: Value, offset: i32) {
        let register = if selector.is_fixed_offset(value) {
            selector.address_in_register(value, 0)
        } else {
            selector.register(value)
        };
        selector.transfer_at(forms::STORE_X, Some(Arg::Read(register)), Base::Frame, offset.into());
    }
}

impl Selector<'_> {
    fn expression(&mut self, result: Value, expr: &Expr) -> VReg {
        let is_general = class(self.defs.ty(result)) == RegClass::Int;
        match *expr {
            Expr::Const(_) | Expr::Slot(_) | Expr::LaneNumbers => self.register(result),
            Expr::Unary(op, a) if is_general => self.integer_unary(op, a),
            Expr::Unary(op, a) => self.vector_unary(op, a),
            Expr::Binary(op, a, b) if is_general => self.integer_binary(op, a, b),
            Expr::Binary(op, a, b) => self.vector_binary(result, op, a, b),
            Expr::Compare(op, a, b) if is_general => self.scalar_compare(op, a, b),
            Expr::Compare(op, a, b) => self.lane_compare(op, a, b),
            Expr::Select(condition, a, b) if self.defs.ty(a).is_vector() => self.blend(result, condition, a, b),
            Expr::Select(condition, a, b) => self.scalar_select(condition, a, b),
            Expr::Convert(how, a) => self.convert(how, a, self.defs.ty(result)),
            Expr::MulAdd(a, b, c) => self.mul_add(result, a, b, c),
            Expr::DotPairs(a, b, c) => self.dot_pairs(result, a, b, c),
            Expr::DotQuads(left, a, b, c) => self.dot_quads(result, left, a, b, c),
            Expr::DotBytes(a, b, c) => self.dot_bytes(result, a, b, c),
            Expr::SignBytes(a, b) => self.sign_bytes(a, b),
            Expr::Permute(a, lanes) => self.permute(a, lanes),
            Expr::Opaque(..) => unreachable!("only source code has opaque operations"),
            Expr::Offset(_, bytes) if self.defs.is_constant(bytes) => self.address_in_register(result, 0),
            Expr::Offset(pointer, bytes) => {
                let pointer = self.register(pointer);
                self.add(pointer, bytes)
            }
            Expr::Splat(a) => self.splat(a),
            Expr::Pack(ref lanes) => self.pack(lanes),
            Expr::Extract(a, lane) => self.extract(a, lane),
            Expr::Shuffle(how, a, b) => self.shuffle(how, a, b),
            Expr::Doubles(op, ref operands) => self.doubles(result, op, operands),
            Expr::Fold(op, a) => self.fold(op, a),
        }
    }

    fn remake(&mut self, value: Value) -> VReg {
        let ty = self.defs.ty(value);
        match (self.defs.bits(value), class(ty)) {
            (None, RegClass::Int) => self.address_in_register(value, 0),
            (Some(bits), RegClass::Int) => self.number(bits),
            (None, _) => self.literal(self.defs.table(value).expect("a value is defined before it is used")),
            (Some(bits), _) => match ty.scalar {
                Scalar::F64 => self.literal([bits as u32, (bits >> 32) as u32].repeat(2)),
                Scalar::Bool => self.in_every_lane((bits as u32).wrapping_neg()),
                _ => self.in_every_lane(bits as u32),
            },
        }
    }

    fn shared(&mut self, what: Shared, make: impl FnOnce(&mut Self) -> VReg) -> VReg {
        match self.state.shared.get(&what) {
            Some(&(epoch, register)) if epoch == self.epoch => register,
            _ => {
                let register = make(self);
                self.state.shared.insert(what, (self.epoch, register));
                register
            }
        }
    }

    fn in_every_lane(&mut self, bits: u32) -> VReg {
        self.literal(vec![bits; LANES.into()])
    }

    fn literal(&mut self, lanes: Vec<u32>) -> VReg {
        if lanes.iter().all(|&lane| lane == 0) {
            return self.compute(forms::V_ZERO, &[]);
        }
        let id = self.constant(lanes.into_iter().flat_map(u32::to_le_bytes));
        self.produce(Native::Literal(id), RegClass::Float, &[])
    }

    /// An operation whose first operand is a new result.
    fn produce(&mut self, operation: Native, class: RegClass, sources: &[VReg]) -> VReg {
        let result = self.machine.new_register(class);
        let sources = sources.iter().map(|&source| Operand::reg_use(source));
        self.push(Operation::AArch64(operation), [Operand::reg_def(result)].into_iter().chain(sources));
        result
    }
}
