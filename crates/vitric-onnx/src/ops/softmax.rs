//! Softmax, LogSoftmax and Hardmax.

use super::arg_extreme;
use super::logarithm::log_of_exponentials;
use super::prelude::*;

pub fn expand(formula: fn(&Builder, Value, usize) -> Result<Value>) -> impl Fn(&Builder, &Node) -> Result<Value> {
    move |b, node| {
        let (x, is_old) = (node.input(0)?, node.opset < 13);
        let (shape, axis) = (b.shape(x), b.axis(x, node.get_or("axis", if is_old { 1 } else { -1 })?)?);
        // Up to opset 12, a row is all of the axes from this one on.
        let wide = b.widen(x)?;
        let rows = if is_old { b.reshape_axes(wide, axis..shape.len(), &[volume(&shape[axis..])])? } else { wide };
        b.like(b.reshape(formula(b, rows, axis)?, &shape)?, x)
    }
}

pub fn softmax(b: &Builder, x: Value, axis: usize) -> Result<Value> {
    let weights = b.exp(shifted(b, x, axis)?)?;
    // The sum is at least 1, so its reciprocal is safe, and far cheaper than a division for each element.
    b.mul(weights, b.div(1.0, b.sum(weights, &[axis], true)?)?)
}

pub fn log_softmax(b: &Builder, x: Value, axis: usize) -> Result<Value> {
    let x = shifted(b, x, axis)?;
    b.sub(x, log_of_exponentials(b, x, &[axis])?)
}

pub fn hardmax(b: &Builder, x: Value, axis: usize) -> Result<Value> {
    b.equal(b.iota_along(&b.shape(x), axis)?, arg_extreme::position(b, Combine::Max, x, axis, false)?)
}

fn shifted(b: &Builder, x: Value, axis: usize) -> Result<Value> {
    b.sub(x, b.reduce(Combine::Max, x, &[axis], true)?)
}
