//! Softmax, LogSoftmax and Hardmax.

use vitric_graph::MapOp;

use super::arg_extreme;
use super::logarithm::log_of_exponentials;
use super::prelude::*;

type Formula = fn(&Builder, Value, usize) -> Result<Value>;

pub fn expand(formula: Formula) -> impl Fn(&Builder, &Node) -> Result<Value> {
    move |b, node| {
        let axis = node.get_or("axis", if node.opset < 13 { 1 } else { -1 })?;
        by_rows(b, node.input(0)?, axis, node.opset, formula)
    }
}

/// Up to opset 12, a row is all of the axes from this one on.
pub fn by_rows(b: &Builder, x: Value, axis: i64, opset: i64, formula: Formula) -> Result<Value> {
    let (shape, axis, wide) = (b.shape(x), b.axis(x, axis)?, b.widen(x)?);
    let rows = if opset < 13 { b.reshape_axes(wide, axis..shape.len(), &[volume(&shape[axis..])])? } else { wide };
    b.like(b.reshape(formula(b, rows, axis)?, &shape)?, x)
}

pub fn softmax(b: &Builder, x: Value, axis: usize) -> Result<Value> {
    let weights = b.decay(shifted(b, x, axis)?)?;
    // The sum is at least 1, so its reciprocal is safe, and far cheaper than a division for each element.
    b.mul(weights, b.div(1.0, b.sum(weights, &[axis], true)?)?)
}

pub fn log_softmax(b: &Builder, x: Value, axis: usize) -> Result<Value> {
    let x = shifted(b, x, axis)?;
    b.sub(x, log_of_exponentials(b, x, MapOp::Decay, &[axis])?)
}

pub fn hardmax(b: &Builder, x: Value, axis: usize) -> Result<Value> {
    b.equal(b.iota_along(&b.shape(x), axis)?, arg_extreme::position(b, Combine::Max, x, axis, false)?)
}

fn shifted(b: &Builder, x: Value, axis: usize) -> Result<Value> {
    b.sub(x, b.reduce(Combine::Max, x, &[axis], true)?)
}
