//! Operators that combine the elements of tensors which broadcast together.

use vitric_graph::MapOp;

use super::prelude::*;

pub fn map(op: MapOp) -> impl Fn(&Builder, &Node) -> Result<Value> {
    move |b, node| b.map(op, &node.inputs::<2>()?)
}

pub fn swapped(op: MapOp) -> impl Fn(&Builder, &Node) -> Result<Value> {
    move |b, node| b.map(op, &[node.input(1)?, node.input(0)?])
}

/// Over any number of inputs.
pub fn fold(op: MapOp) -> impl Fn(&Builder, &Node) -> Result<Value> {
    move |b, node| {
        let inputs = node.inputs_from(0)?;
        inputs[1..].iter().try_fold(inputs[0], |all, &next| b.map(op, &[all, next]))
    }
}

pub fn mean(b: &Builder, node: &Node) -> Result<Value> {
    b.div(fold(MapOp::Add)(b, node)?, node.inputs_from(0)?.len() as i64)
}

pub fn select(b: &Builder, node: &Node) -> Result<Value> {
    b.map(MapOp::Select, &node.inputs::<3>()?)
}

pub fn shift(b: &Builder, node: &Node) -> Result<Value> {
    node.required::<&str>("direction")?;
    b.map(node.choice("direction", &[("LEFT", MapOp::ShiftLeft), ("RIGHT", MapOp::ShiftRight)])?, &node.inputs::<2>()?)
}

/// The exponent may have a type of its own. The result has the base's.
pub fn pow(b: &Builder, node: &Node) -> Result<Value> {
    let [base, exponent] = node.inputs()?;
    let common = match (b.dtype(base), b.dtype(exponent)) {
        (own, other) if own == other => own,
        (own, _) if own.is_float() => b.dtype(b.widen(base)?),
        (_, other) if other.is_float() => DType::F64,
        _ => DType::I64,
    };
    b.like(b.pow(b.cast(base, common)?, b.cast(exponent, common)?)?, base)
}

pub fn modulo(b: &Builder, node: &Node) -> Result<Value> {
    let [dividend, divisor] = node.inputs()?;
    if node.get_or("fmod", false)? { b.rem(dividend, divisor) } else { floor_remainder(b, dividend, divisor) }
}

/// The remainder that has the divisor's sign.
pub fn floor_remainder(b: &Builder, dividend: Value, divisor: Value) -> Result<Value> {
    let (rest, dtype) = (b.rem(dividend, divisor)?, b.dtype(divisor));
    let is_positive = b.proved_elements(divisor).is_some_and(|sizes| sizes.iter().all(|size| size.at_least(0)));
    let opposed = match is_positive {
        true => b.less(rest, 0)?,
        false => b.select(b.less(divisor, 0)?, b.greater(rest, 0)?, b.less(rest, 0)?)?,
    };
    let rest = b.select(opposed, b.add(rest, divisor)?, rest)?;
    if !dtype.is_float() {
        return Ok(rest);
    }
    let zero = b.select(b.less(divisor, 0)?, b.scalar(dtype, -0.0), 0.0)?;
    b.select(b.equal(rest, 0)?, zero, rest)
}
