//! MatMulInteger, ConvInteger, QLinearMatMul and QLinearConv. Their sums are exact in 32 bits.

use super::conv::{add_bias, convolve};
use super::prelude::*;
use super::quantize::{centre, store};

pub fn matmul(b: &Builder, node: &Node) -> Result<Value> {
    multiply(b, [node.input(0)?, node.input(1)?], [node.optional(2)?, node.optional(3)?])
}

pub fn conv(b: &Builder, node: &Node) -> Result<Value> {
    convolve_centred(b, node, [node.input(0)?, node.input(1)?], [node.optional(2)?, node.optional(3)?])
}

pub fn linear_matmul(b: &Builder, node: &Node) -> Result<Value> {
    let [left, left_scale, left_zero, right, right_scale, right_zero, scale, zero] = node.inputs()?;
    let sums = multiply(b, [left, right], [Some(left_zero), Some(right_zero)])?;
    let scales = b.mul(b.widen(by_row(b, left_scale)?)?, b.widen(by_column(b, right_scale)?)?)?;
    requantize(b, sums, scales, by_row(b, scale)?, by_row(b, zero)?)
}

pub fn linear_conv(b: &Builder, node: &Node) -> Result<Value> {
    linear_conv_of(b, node, node.input(0)?)
}

/// With `x` in place of the first input.
pub fn linear_conv_of(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    let [_, x_scale, x_zero, weights, weight_scale, weight_zero, scale, zero] = node.inputs()?;
    let sums = convolve_centred(b, node, [x, weights], [Some(x_zero), Some(weight_zero)])?;
    let scales = b.mul(b.reshape(x_scale, &[])?, b.along(weight_scale, 1, b.rank(sums))?)?;
    requantize(b, add_bias(b, sums, node.optional(8)?)?, scales, b.reshape(scale, &[])?, b.reshape(zero, &[])?)
}

pub fn multiply(b: &Builder, [left, right]: [Value; 2], [left_zero, right_zero]: [Option<Value>; 2]) -> Result<Value> {
    let left = operand(b, left, left_zero.map(|zero| by_row(b, zero)).transpose()?)?;
    b.matmul(left, operand(b, right, right_zero.map(|zero| by_column(b, zero)).transpose()?)?)
}

/// What a product's sums stand for, in `F32`.
pub fn scaled(b: &Builder, sums: Value, [left, right]: [Value; 2]) -> Result<Value> {
    let scales = b.mul(b.cast(by_row(b, left)?, DType::F32)?, b.cast(by_column(b, right)?, DType::F32)?)?;
    b.mul(b.cast(sums, DType::F32)?, b.broadcast_to(scales, &b.shape(sums))?)
}

/// The border is added after centring, so that it stands for 0.
fn convolve_centred(b: &Builder, node: &Node, [x, weights]: [Value; 2], zeros: [Option<Value>; 2]) -> Result<Value> {
    let x = operand(b, x, zeros[0].map(|zero| b.reshape(zero, &[])).transpose()?)?;
    let weight_zero = zeros[1].map(|zero| b.along(zero, 0, b.rank(weights))).transpose()?;
    convolve(b, node, [x, operand(b, weights, weight_zero)?], vitric_graph::Leeway::None)
}

fn operand(b: &Builder, x: Value, zero: Option<Value>) -> Result<Value> {
    let dtype = b.dtype(x);
    ensure!(dtype.bytes() == 1, "expected an 8-bit type, found {dtype}");
    b.require_shape(centre(b, x, zero)?, &b.shape(x), "a zero point must broadcast to its tensor")
}

pub fn requantize(b: &Builder, sums: Value, scales: Value, scale: Value, zero: Value) -> Result<Value> {
    let factor = b.broadcast_to(b.div(scales, b.widen(scale)?)?, &b.shape(sums))?;
    let zero_point = b.broadcast_to(super::narrow::decode(b, zero)?, &b.shape(sums))?;
    store(b, b.mul(b.like(sums, factor)?, factor)?, Some(zero_point), b.dtype(zero), true)
}

/// A vector has an element for each row; anything else broadcasts as it is.
fn by_row(b: &Builder, parameter: Value) -> Result<Value> {
    let parameter = by_column(b, parameter)?;
    if b.rank(parameter) == 1 { b.unsqueeze(parameter, &[1]) } else { Ok(parameter) }
}

pub fn by_column(b: &Builder, parameter: Value) -> Result<Value> {
    if b.has_volume(parameter, 1) { b.reshape(parameter, &[]) } else { Ok(parameter) }
}
