//! Logic and sums of bytes, four to a lane. A `Bool` is a byte of 0 or 1 here.

use cranelift_entity::SecondaryMap;
use vitric_graph::{DType, MapOp};
use vitric_kernel::{Access, Binary, Type, Unary, Value, Values};
use vitric_plan::{Expr, ExprId};

use super::Scope;
use crate::element;
use crate::index::Index;
use crate::writer::Writer;

/// In each byte of a lane.
const ONES: i64 = 0x0101_0101;

/// Stores as many whole vectors as the axis has, and gives the position after them.
pub fn store_packed(w: &mut Writer<'_>, scope: &Scope<'_>, axis: ExprId, extent: &Index) -> Index {
    let (stage, step) = (&scope.flat.stage, 4 * w.lanes());
    let end = extent.round_down(w, step);
    w.repeat(&0.into(), &end, step, &mut Values::new(), |w, start, _| {
        let mut packed = Packed { scope: scope.at(axis, start), axis, values: SecondaryMap::new() };
        let value = packed.value(w, stage.value);
        let (pointer, offset) = packed.scope.address(w, &stage.target);
        w.store(value, Access::at(pointer, offset));
    });
    end
}

struct Packed<'a> {
    scope: Scope<'a>,
    axis: ExprId,
    values: SecondaryMap<ExprId, Option<Value>>,
}

impl Packed<'_> {
    fn value(&mut self, w: &mut Writer<'_>, id: ExprId) -> Value {
        if let Some(value) = self.values[id] {
            return value;
        }
        let (flat, lanes) = (self.scope.flat, w.target.lanes);
        let dtype = flat.formula().dtype(id);
        let value = match flat.formula().expr(id) {
            _ if !flat.varies(id, self.axis) => {
                let scalar = self.scope.value(w, id);
                let byte = element::apply(w, MapOp::Cast, &[scalar], dtype, DType::U8);
                let lane = w.binary_with(Binary::Mul, byte, ONES);
                w.splat(lane, lanes)
            }
            Expr::Load(place) => {
                let (pointer, offset) = self.scope.address(w, place);
                let bytes = w.load(Type::I32.with_lanes(lanes), Access::at(pointer, offset));
                if dtype == DType::Bool { is_nonzero(w, bytes) } else { bytes }
            }
            Expr::Map(op, operands) => {
                let values: Values = operands.iter().map(|&operand| self.value(w, operand)).collect();
                map(w, *op, &values, flat.formula().dtype(operands[operands.len() - 1]), dtype)
            }
            other => unreachable!("{other:?} does not go byte by byte"),
        };
        *self.values[id].insert(value)
    }
}

fn map(w: &mut Writer<'_>, op: MapOp, operands: &[Value], operand: DType, dtype: DType) -> Value {
    let (a, b) = (operands[0], operands[operands.len() - 1]);
    match op {
        MapOp::Cast if dtype == DType::Bool => is_nonzero(w, a),
        MapOp::Cast => a,
        MapOp::Not if dtype == DType::Bool => w.binary_with(Binary::Xor, a, ONES),
        MapOp::Not => w.unary(Unary::Not, a),
        MapOp::And => w.binary(Binary::And, a, b),
        MapOp::Or => w.binary(Binary::Or, a, b),
        MapOp::Xor => w.binary(Binary::Xor, a, b),
        MapOp::Equal => {
            let difference = w.binary(Binary::Xor, a, b);
            let differs = is_nonzero(w, difference);
            w.binary_with(Binary::Xor, differs, ONES)
        }
        MapOp::Select => select(w, a, operands[1], b),
        MapOp::Add | MapOp::Sub => sum(w, op, a, b),
        MapOp::LessEqual => is_at_most(w, a, b, operand),
        MapOp::Less => {
            let is_at_least = is_at_most(w, b, a, operand);
            w.binary_with(Binary::Xor, is_at_least, ONES)
        }
        MapOp::Min | MapOp::Max => {
            let first_is_less = is_at_most(w, a, b, operand);
            if op == MapOp::Min { select(w, first_is_less, a, b) } else { select(w, first_is_less, b, a) }
        }
        _ => unreachable!("{op:?} does not go byte by byte"),
    }
}

fn select(w: &mut Writer<'_>, condition: Value, then: Value, otherwise: Value) -> Value {
    let (mask, difference) = (w.binary_with(Binary::Mul, condition, 0xff), w.binary(Binary::Xor, then, otherwise));
    let change = w.binary(Binary::And, mask, difference);
    w.binary(Binary::Xor, otherwise, change)
}

/// The low seven bits of each are added or subtracted, with the top bit set aside to take the carry or give the borrow.
fn low_sum(w: &mut Writer<'_>, op: MapOp, a: Value, b: Value) -> Value {
    let (how, mask, op) = match op {
        MapOp::Add => (Binary::And, 0x7f, Binary::Add),
        _ => (Binary::Or, 0x80, Binary::Sub),
    };
    let (a, b) = (w.binary_with(how, a, mask * ONES), w.binary_with(Binary::And, b, 0x7f * ONES));
    w.binary(op, a, b)
}

fn sum(w: &mut Writer<'_>, op: MapOp, a: Value, b: Value) -> Value {
    let (low, differs) = (low_sum(w, op, a, b), w.binary(Binary::Xor, a, b));
    let flips = if op == MapOp::Add { differs } else { w.unary(Unary::Not, differs) };
    let tops = w.binary_with(Binary::And, flips, 0x80 * ONES);
    w.binary(Binary::Xor, low, tops)
}

/// The top bits decide where they differ, and the borrow does elsewhere.
fn is_at_most(w: &mut Writer<'_>, a: Value, b: Value, dtype: DType) -> Value {
    let (by_low, differs) = (low_sum(w, MapOp::Sub, b, a), w.binary(Binary::Xor, a, b));
    let disagrees = w.binary(Binary::Xor, by_low, if dtype.is_signed() { a } else { b });
    let change = w.binary(Binary::And, differs, disagrees);
    let tops = w.binary(Binary::Xor, by_low, change);
    top_bits(w, tops)
}

fn top_bits(w: &mut Writer<'_>, bytes: Value) -> Value {
    let lowered = w.binary_with(Binary::ShiftRightUnsigned, bytes, 7);
    w.binary_with(Binary::And, lowered, ONES)
}

/// The low seven bits of a byte carry into its top one, and no further.
fn is_nonzero(w: &mut Writer<'_>, bytes: Value) -> Value {
    let low = w.binary_with(Binary::And, bytes, 0x7f * ONES);
    let carried = w.binary_with(Binary::Add, low, 0x7f * ONES);
    let tops = w.binary(Binary::Or, carried, bytes);
    top_bits(w, tops)
}
