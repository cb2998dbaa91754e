//! What the graph's element types and maps mean in kernel IR, on scalars and vectors alike.
//!
//! In a register, a narrow integer is always extended as its sign demands. A 16-bit float is an `F32`.

mod arithmetic;
mod cast;
#[cfg(test)]
pub(crate) mod harness;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

use vitric_graph::{DType, Literal, MapOp};
use vitric_kernel::{Access, Builder, Expr, Scalar, Type, Unary, Value, Width};

use crate::math::{self, Term};

/// What an element is while it is being worked on.
pub fn register(dtype: DType) -> Scalar {
    match dtype {
        DType::Bool => Scalar::Bool,
        DType::F16 | DType::BF16 | DType::F32 => Scalar::F32,
        DType::F64 => Scalar::F64,
        DType::I64 | DType::U64 => Scalar::I64,
        _ => Scalar::I32,
    }
}

fn width(dtype: DType) -> Width {
    match (dtype.bytes(), dtype.is_signed()) {
        (1, true) => Width::I8,
        (1, false) => Width::U8,
        (2, true) => Width::I16,
        (2, false) => Width::U16,
        _ => Width::Full,
    }
}

/// Reads consecutive elements. With a `count`, the later lanes are 0 or false.
pub fn load(
    builder: &mut Builder,
    dtype: DType,
    lanes: u8,
    pointer: Value,
    offset: i32,
    count: Option<Value>,
) -> Value {
    let width = width(dtype);
    let scalar = if width == Width::Full { register(dtype) } else { Scalar::I32 };
    let stored = builder.load(Type { scalar, lanes }, Access { pointer, offset, width, count });
    cast::decode(Term::new(&RefCell::new(builder), stored), dtype).value
}

pub fn store(builder: &mut Builder, dtype: DType, value: Value, pointer: Value, offset: i32, count: Option<Value>) {
    let stored = cast::encode(Term::new(&RefCell::new(&mut *builder), value), dtype).value;
    builder.store(stored, Access { pointer, offset, width: width(dtype), count });
}

pub fn constant(builder: &mut Builder, literal: Literal, lanes: u8) -> Value {
    let ty = Type { scalar: register(literal.dtype), lanes };
    match literal.dtype {
        DType::F32 | DType::F64 => builder.define(ty, Expr::Const(literal.bits)),
        DType::F16 | DType::BF16 => builder.float(ty, literal.to_f64()),
        DType::Bool => builder.integer(ty, (literal.bits != 0).into()),
        _ => builder.integer(ty, literal.to_i64()),
    }
}

/// `operand` is the type of the last operand. An integer divisor of 0 gives a number; to fail the run is for the caller.
pub fn apply(builder: &mut Builder, op: MapOp, operands: &[Value], operand: DType, result: DType) -> Value {
    assert_eq!(operands.len(), op.arity(), "operands of {op:?}");
    let shared = RefCell::new(builder);
    let term = |i: usize| Term::new(&shared, operands[i]);
    let (a, b) = (term(0), term(operands.len() - 1));
    let wrapped = |term| cast::wrap(term, result);
    let term = match op {
        MapOp::Cast => cast::cast(a, operand, result),
        MapOp::Narrow => unreachable!("`widen-halves` leaves none"),
        MapOp::Bitcast => cast::bitcast(a, operand, result),
        MapOp::Select => b.unless(a, term(1)),
        MapOp::Neg => wrapped(-a),
        MapOp::Abs if arithmetic::is_unsigned(operand) => a,
        MapOp::Abs => wrapped(a.abs()),
        MapOp::Add => wrapped(a + b),
        MapOp::Sub => wrapped(a - b),
        MapOp::Mul => wrapped(a * b),
        MapOp::Div => wrapped(arithmetic::quotient(a, b, operand)),
        MapOp::Rem if operand.is_float() => arithmetic::float_remainder(a, b),
        MapOp::Rem => a - arithmetic::quotient(a, b, operand) * b,
        MapOp::Pow if operand.is_float() => math::pow(a, b),
        MapOp::Pow => wrapped(arithmetic::integer_power(a, b, operand)),
        MapOp::Min => arithmetic::min(a, b, operand),
        MapOp::Max => arithmetic::max(a, b, operand),
        MapOp::Equal if operand == DType::Bool => !(a ^ b),
        MapOp::Equal => a.equal(b),
        MapOp::Less => arithmetic::less(a, b, operand),
        MapOp::LessEqual => arithmetic::less_equal(a, b, operand),
        MapOp::Not => wrapped(!a),
        MapOp::And => a & b,
        MapOp::Or => a | b,
        MapOp::Xor => a ^ b,
        MapOp::ShiftLeft => wrapped(arithmetic::shift_left(a, b, operand)),
        MapOp::ShiftRight => arithmetic::shift_right(a, b, operand),
        MapOp::Floor => a.unary(Unary::Floor),
        MapOp::Ceil => a.unary(Unary::Ceil),
        MapOp::Round => a.round(),
        MapOp::Sqrt => a.sqrt(),
        MapOp::Exp => math::exp(a),
        MapOp::Decay => math::decay(a),
        MapOp::Expm1 => math::expm1(a),
        MapOp::Log => math::log(a),
        MapOp::Log1p => math::log1p(a),
        MapOp::Sigmoid => math::sigmoid(a),
        MapOp::Tanh => math::tanh(a),
        MapOp::Erf => math::erf(a),
        MapOp::Sin => math::sin(a),
        MapOp::Cos => math::cos(a),
        MapOp::Tan => math::tan(a),
        MapOp::Asin => math::asin(a),
        MapOp::Acos => math::acos(a),
        MapOp::Atan => math::atan(a),
        MapOp::Sinh => math::sinh(a),
        MapOp::Cosh => math::cosh(a),
        MapOp::Asinh => math::asinh(a),
        MapOp::Acosh => math::acosh(a),
        MapOp::Atanh => math::atanh(a),
    };
    term.value
}
