//! Products and activations with their neighbours folded in.

use super::add_bias;
use crate::ops::prelude::*;
use crate::ops::{activation, conv, gemm};

pub fn bias_gelu(b: &Builder, node: &Node) -> Result<Value> {
    let [x, bias] = node.inputs()?;
    activation::gelu_by_erf(b, add_bias(b, x, Some(bias))?)
}

pub fn gelu(b: &Builder, node: &Node) -> Result<Value> {
    activation::gelu_by_erf(b, node.input(0)?)
}

pub fn fast_gelu(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    b.like(activation::gelu_by_tanh(b, add_bias(b, b.widen(x)?, node.optional(1)?)?)?, x)
}

pub fn quick_gelu(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    activation::scaled_swish(b, x, node.get_or("alpha", 1.702_f32.into())?)
}

pub fn matmul(b: &Builder, node: &Node) -> Result<Value> {
    let [left, right] = node.inputs()?;
    let oriented = |mut x, side| {
        let (rank, turns_batch) = (b.rank(x), node.get_or(&format!("transBatch{side}"), false)?);
        if turns_batch {
            ensure!(rank >= 3, "transBatch{side} needs at least 3 axes, found {}", b.ty(x));
            x = b.move_axis(x, 0, rank - 2)?;
        }
        if node.get_or(&format!("trans{side}"), false)? && rank >= 2 {
            b.swap_axes(x, rank - 2, rank - 1)
        } else {
            Ok(x)
        }
    };
    let product = b.matmul(oriented(left, "A")?, oriented(right, "B")?)?;
    b.like(b.mul(product, node.get_or("alpha", 1.0)?)?, left)
}

pub fn conv(b: &Builder, node: &Node) -> Result<Value> {
    let mut y = conv::expand(b, node)?;
    if let Some(addend) = node.optional(3)? {
        y = b.add(y, b.require_shape(addend, &b.shape(y), "Z must have the shape of the result")?)?;
    }
    let parameters = node.get_or::<&[f32]>("activation_params", &[])?;
    activated(b, node, y, [0, 1].map(|at| parameters.get(at).map(|&it| it.into())))
}

pub fn gemm(b: &Builder, node: &Node) -> Result<Value> {
    let second = node.get("activation_beta")?.or(node.get("activation_gamma")?);
    activated(b, node, gemm::gemm(b, node)?, [node.get("activation_alpha")?, second])
}

/// Applies the function that the attribute `activation` names, if it names any.
fn activated(b: &Builder, node: &Node, sums: Value, [first, second]: [Option<f64>; 2]) -> Result<Value> {
    let x = b.widen(sums)?;
    let y = match node.get_or("activation", "")? {
        "" => x,
        "Clip" => b.clamp(x, first.unwrap_or(f64::NEG_INFINITY), second.unwrap_or(f64::INFINITY))?,
        "HardSwish" => activation::hard_swish(b, node, x)?,
        "Selu" => activation::scaled_exponential_linear(b, x, first, second)?,
        name => activation::named(node, name, &mut |it| first.unwrap_or(it), &mut |it| second.unwrap_or(it))?(b, x)?,
    };
    b.like(y, sums)
}
