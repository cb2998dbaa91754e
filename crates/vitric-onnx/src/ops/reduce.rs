//! The Reduce operators. Each formula keeps the reduced axes, and may give a wider type than the input's.

use vitric_graph::MapOp;

use super::logarithm::log_of_exponentials;
use super::prelude::*;

pub fn expand(formula: fn(&Builder, Value, &[usize]) -> Result<Value>) -> impl Fn(&Builder, &Node) -> Result<Value> {
    move |b, node| {
        let x = node.input(0)?;
        // The axes moved from an attribute to an input: at opset 13 for ReduceSum, and at 18 for the others.
        let mut given = match (node.get::<&[i64]>("axes")?, node.optional(1)?) {
            (Some(_), Some(_)) => bail!("the axes are given both as an attribute and as an input"),
            (_, Some(axes)) => b.numbers(axes, "the axes")?,
            (axes, None) => axes.unwrap_or_default().to_vec(),
        };
        if !node.get_or("noop_with_empty_axes", false)? && given.is_empty() {
            given.extend(0..b.rank(x) as i64);
        }
        let mut axes = given.iter().map(|&axis| b.axis(x, axis)).collect::<Result<Vec<_>>>()?;
        axes.sort_unstable();
        axes.dedup();
        let y = b.like(formula(b, x, &axes)?, x)?;
        if node.get_or("keepdims", true)? { Ok(y) } else { b.squeeze(y, &axes) }
    }
}

pub fn sum(b: &Builder, x: Value, axes: &[usize]) -> Result<Value> {
    b.sum(b.widen(x)?, axes, true)
}

pub fn prod(b: &Builder, x: Value, axes: &[usize]) -> Result<Value> {
    b.reduce(Combine::Mul, b.widen(x)?, axes, true)
}

pub fn min(b: &Builder, x: Value, axes: &[usize]) -> Result<Value> {
    b.reduce(Combine::Min, x, axes, true)
}

pub fn max(b: &Builder, x: Value, axes: &[usize]) -> Result<Value> {
    b.reduce(Combine::Max, x, axes, true)
}

pub fn mean(b: &Builder, x: Value, axes: &[usize]) -> Result<Value> {
    let is_narrow_integer = b.dtype(x).is_integer() && b.dtype(x).bytes() < 8;
    b.mean(if is_narrow_integer { b.cast(x, DType::I64)? } else { x }, axes, true)
}

pub fn l1(b: &Builder, x: Value, axes: &[usize]) -> Result<Value> {
    sum(b, b.abs(x)?, axes)
}

pub fn l2(b: &Builder, x: Value, axes: &[usize]) -> Result<Value> {
    lp_norm(b, x, 2, axes, true)
}

pub fn sum_square(b: &Builder, x: Value, axes: &[usize]) -> Result<Value> {
    let x = b.widen(x)?;
    sum(b, b.mul(x, x)?, axes)
}

pub fn log_sum(b: &Builder, x: Value, axes: &[usize]) -> Result<Value> {
    b.log(sum(b, as_float(b, x)?, axes)?)
}

pub fn log_sum_exp(b: &Builder, x: Value, axes: &[usize]) -> Result<Value> {
    let x = as_float(b, x)?;
    let largest = max(b, x, axes)?;
    let shift = b.select(b.less(b.abs(largest)?, f64::INFINITY)?, largest, 0)?;
    b.add(log_of_exponentials(b, b.sub(x, shift)?, MapOp::Exp, axes)?, shift)
}

/// In at least 32 bits.
pub fn lp_norm(b: &Builder, x: Value, p: i64, axes: &[usize], keep: bool) -> Result<Value> {
    let x = as_float(b, x)?;
    match p {
        ..=0 => bail!("p must be positive, found {p}"),
        1 => b.sum(b.abs(x)?, axes, keep),
        2 => b.sqrt(b.sum(b.mul(x, x)?, axes, keep)?),
        _ => b.pow(b.sum(b.pow(b.abs(x)?, p)?, axes, keep)?, 1.0 / p as f64),
    }
}

/// An integer as `F64`, and a float in at least 32 bits.
pub fn as_float(b: &Builder, x: Value) -> Result<Value> {
    if b.dtype(x).is_float() { b.widen(x) } else { b.cast(x, DType::F64) }
}
