//! The QLinear operators that have no product: each dequantises its inputs, and quantises its result.

use crate::ops::prelude::*;
use crate::ops::quantize::{centre, store};
use crate::ops::{integer_product, pool, softmax};

/// What quantised numbers stand for, where all share one scale and one zero point.
pub fn real(b: &Builder, x: Value, scale: Value, zero: Option<Value>) -> Result<Value> {
    let centred = centre(b, x, zero.map(|zero| b.reshape(zero, &[])).transpose()?)?;
    b.mul(b.cast(centred, DType::F32)?, b.cast(b.reshape(scale, &[])?, DType::F32)?)
}

/// An input whose scale and zero point follow it.
fn operand(b: &Builder, node: &Node, at: usize) -> Result<Value> {
    real(b, node.input(at)?, node.input(at + 1)?, node.optional(at + 2)?)
}

/// Quantises by the scale in this input and the zero point in the next, to the type of input `like`.
fn result(b: &Builder, node: &Node, y: Value, scale: usize, like: usize) -> Result<Value> {
    let zero = node.optional(scale + 1)?.map(|zero| b.reshape(zero, &[])).transpose()?;
    let (ratio, dtype) = (b.div(y, b.like(b.reshape(node.input(scale)?, &[])?, y)?)?, b.dtype(node.input(like)?));
    ensure!(dtype.is_integer() && dtype.bytes() == 1, "expected 8-bit integers, found {dtype}");
    store(b, ratio, zero, dtype, true)
}

pub fn unary(formula: fn(&Builder, &Node, Value) -> Result<Value>) -> impl Fn(&Builder, &Node) -> Result<Value> {
    move |b, node| result(b, node, formula(b, node, operand(b, node, 0)?)?, 3, 0)
}

pub fn binary(op: vitric_graph::MapOp) -> impl Fn(&Builder, &Node) -> Result<Value> {
    move |b, node| result(b, node, b.map(op, &[operand(b, node, 0)?, operand(b, node, 3)?])?, 6, 0)
}

pub fn select(b: &Builder, node: &Node) -> Result<Value> {
    result(b, node, b.select(node.input(0)?, operand(b, node, 1)?, operand(b, node, 4)?)?, 7, 1)
}

pub fn concat(b: &Builder, node: &Node) -> Result<Value> {
    let count = node.inputs_from(2)?.len();
    ensure!(count % 3 == 0, "each tensor must be followed by its scale and its zero point");
    let parts = (2..2 + count).step_by(3).map(|at| result(b, node, operand(b, node, at)?, 0, 2));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    b.concat(&parts, b.axis(parts[0], node.required("axis")?)?)
}

pub fn sigmoid(b: &Builder, _: &Node, x: Value) -> Result<Value> {
    b.sigmoid(x)
}

pub fn softmax(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    softmax::by_rows(b, x, node.get_or("axis", -1)?, node.required("opset")?, softmax::softmax)
}

pub fn average_pool(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    channels_first(b, x, node.get_or("channels_last", false)?, |x| pool::average_of(b, node, x))
}

pub fn global_average_pool(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    channels_first(b, x, node.get_or("channels_last", false)?, |x| b.mean(x, &pool::spatial_axes(b, x)?, true))
}

pub fn max_pool(b: &Builder, node: &Node) -> Result<Value> {
    channels_first(b, node.input(0)?, true, |x| Ok(pool::max_of(b, node, x)?[0]))
}

pub fn conv(b: &Builder, node: &Node) -> Result<Value> {
    let convolve = |x| integer_product::linear_conv_of(b, node, x);
    channels_first(b, node.input(0)?, node.get_or("channels_last", false)?, convolve)
}

/// Applies a function of `[batch, channels, space..]` to an image whose channels may come last.
fn channels_first(b: &Builder, x: Value, are_last: bool, f: impl FnOnce(Value) -> Result<Value>) -> Result<Value> {
    if !are_last {
        return f(x);
    }
    let (second, last) = (b.axis(x, 1)?, b.axis(x, -1)?);
    b.move_axis(f(b.move_axis(x, last, second)?)?, second, last)
}
