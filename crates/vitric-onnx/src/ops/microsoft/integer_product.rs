//! Products of 8-bit matrices that scale their exact sums.

use super::add_bias;
use crate::ops::integer_product::{by_column, multiply, requantize, scaled};
use crate::ops::prelude::*;
use crate::ops::quantize::dynamic_of;

pub fn to_float(b: &Builder, node: &Node) -> Result<Value> {
    let [left, right, left_scale, right_scale] = node.inputs()?;
    let sums = multiply(b, [left, right], [node.optional(4)?, node.optional(5)?])?;
    b.like(add_bias(b, scaled(b, sums, [left_scale, right_scale])?, node.optional(6)?)?, left_scale)
}

pub fn dynamic(b: &Builder, node: &Node) -> Result<Value> {
    let [x, right, right_scale] = node.inputs()?;
    let [left, left_scale, left_zero] = dynamic_of(b, b.widen(x)?)?;
    let sums = multiply(b, [left, right], [Some(left_zero), node.optional(3)?])?;
    b.like(add_bias(b, scaled(b, sums, [left_scale, right_scale])?, node.optional(4)?)?, x)
}

pub fn gemm(b: &Builder, node: &Node) -> Result<Value> {
    let matrix = |at, attribute| {
        let x = node.input(at)?;
        b.dims::<2>(x)?;
        if node.get_or(attribute, false)? { b.swap_axes(x, 0, 1) } else { Ok(x) }
    };
    let mut sums = multiply(b, [matrix(0, "transA")?, matrix(3, "transB")?], [node.optional(2)?, node.optional(5)?])?;
    if let Some(addend) = node.optional(6)? {
        sums = b.add(sums, b.broadcast_to(addend, &b.shape(sums))?)?;
    }
    let left_scale = b.mul(b.reshape(node.input(1)?, &[])?, node.get_or("alpha", 1.0)?)?;
    match (node.optional(7)?, node.optional(8)?) {
        (None, None) => scaled(b, sums, [left_scale, node.input(4)?]),
        (Some(scale), Some(zero)) => {
            let scales = b.mul(left_scale, by_column(b, node.input(4)?)?)?;
            requantize(b, sums, scales, b.reshape(scale, &[])?, b.reshape(zero, &[])?)
        }
        _ => bail!("y_scale and y_zero_point must be given together"),
    }
}
