//! The domain `com.microsoft`: what onnxruntime's optimiser, quantisers and model builder write for a CPU.
//!
//! Its schemas leave much unsaid. There, the meaning is that of onnxruntime's CPU kernels.

pub mod attention;
pub mod experts;
pub mod fused;
pub mod group_query;
pub mod integer_product;
pub mod low_bits;
pub mod normalization;
pub mod qlinear;
pub mod rotary;
mod sliding;
pub mod tabular;
pub mod tokenizer;

use super::prelude::*;

/// Refuses an attribute that asks for anything but its default, 0.
fn require_off(node: &Node, name: &str) -> Result<()> {
    let value: i64 = node.get_or(name, 0)?;
    ensure!(value == 0, "{name} = {value} is not supported");
    Ok(())
}

/// Refuses inputs that lie ahead of one which is read.
fn require_absent(node: &Node, mut inputs: impl Iterator<Item = usize>, what: &str) -> Result<()> {
    ensure!(inputs.all(|at| matches!(node.item(at), Item::Absent)), "{what} is not supported");
    Ok(())
}

fn positive(node: &Node, name: &str) -> Result<i64> {
    let number = node.required(name)?;
    ensure!((1..1 << 31).contains(&number), "{name} must be positive and below 2^31, found {number}");
    Ok(number)
}

/// Adds a vector along the last axis.
fn add_bias(b: &Builder, x: Value, bias: Option<Value>) -> Result<Value> {
    let Some(bias) = bias else { return Ok(x) };
    let features = b.size(x, b.axis(x, -1)?);
    b.add(x, b.like(b.require_shape(bias, &[features], "the bias must have one element for each feature")?, x)?)
}
