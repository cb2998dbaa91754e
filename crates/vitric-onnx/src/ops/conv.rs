//! Conv.

use vitric_graph::{Conv, Leeway};

use super::atrous;
use super::prelude::*;
use super::window::{Window, pad_space};

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let [x, weights] = node.inputs()?;
    let leeway = Leeway::of(b.common_dtype(&[x, weights])?);
    let y = convolve(b, node, [b.widen(x)?, b.widen(weights)?], leeway)?;
    b.like(add_bias(b, y, node.optional(2)?)?, x)
}

/// By the node's attributes, with a border of zeros.
pub fn convolve(b: &Builder, node: &Node, [x, weights]: [Value; 2], leeway: Leeway) -> Result<Value> {
    let window = Window::of_weights(b, node, weights)?;
    let border = window.border(&window.space(b, x)?);
    let conv = Conv { leeway, ..Conv::new(window.strides, window.dilations, node.get_or("group", 1)?) };
    let y = b.conv(pad_space(b, x, &border, b.like(0, x)?)?, weights, conv.clone())?;
    Ok(atrous::tap_by_tap(b, [x, weights], &conv, &border.0, &b.shape(y))?.unwrap_or(y))
}

/// Adds a vector along the channels of `[batch, channels, space..]`.
pub fn add_bias(b: &Builder, y: Value, bias: Option<Value>) -> Result<Value> {
    let Some(bias) = bias else { return Ok(y) };
    let bias = b.require_shape(bias, &[b.size(y, 1)], "the bias must have one element for each channel")?;
    b.add(y, b.along(b.widen(bias)?, 1, b.rank(y))?)
}
