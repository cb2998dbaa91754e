//! Activation functions. None overflows on the way to a finite result.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use super::prelude::*;

/// Computes a formula of several steps in at least 32 bits.
pub fn wide(formula: fn(&Builder, &Node, Value) -> Result<Value>) -> impl Fn(&Builder, &Node) -> Result<Value> {
    move |b, node| {
        let x = node.input(0)?;
        b.like(formula(b, node, b.widen(x)?)?, x)
    }
}

pub fn relu(b: &Builder, node: &Node) -> Result<Value> {
    b.max(node.input(0)?, 0)
}

pub fn prelu(b: &Builder, node: &Node) -> Result<Value> {
    let [x, slope] = node.inputs()?;
    b.select(b.less(x, 0)?, b.mul(x, slope)?, x)
}

pub fn shrink(b: &Builder, node: &Node) -> Result<Value> {
    let (input, bias, bound) = (node.input(0)?, node.get_or("bias", 0.0)?, node.get_or("lambd", 0.5)?);
    let x = super::reduce::as_float(b, input)?;
    let upper = b.select(b.greater(x, bound)?, b.sub(x, bias)?, 0)?;
    b.like(b.select(b.less(x, -bound)?, b.add(x, bias)?, upper)?, input)
}

pub fn leaky_relu(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    leaky(b, x, node.get_or("alpha", LEAKY_SLOPE)?)
}

pub fn thresholded_relu(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    thresholded(b, x, node.get_or("alpha", 1.0)?)
}

pub fn elu(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    exponential_linear(b, x, node.get_or("alpha", 1.0)?)
}

pub fn selu(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    let (alpha, gamma) =
        (node.get_or("alpha", 1.673_263_2_f32.into())?, node.get_or("gamma", f64::from(1.050_701_f32))?);
    b.mul(exponential_linear(b, x, alpha)?, gamma)
}

pub fn celu(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    let alpha = node.get_or("alpha", 1.0)?;
    b.select(b.less(x, 0)?, b.mul(b.expm1(b.div(x, alpha)?)?, alpha)?, x)
}

pub fn hard_sigmoid(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    ramp(b, x, node.get_or("alpha", RAMP_SLOPE)?, node.get_or("beta", 0.5)?)
}

pub fn hard_swish(b: &Builder, _: &Node, x: Value) -> Result<Value> {
    b.mul(x, ramp(b, x, 1.0 / 6.0, 0.5)?)
}

pub fn swish(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    let alpha = node.get_or("alpha", 1.0)?;
    b.mul(x, b.sigmoid(if alpha == 1.0 { x } else { b.mul(x, alpha)? })?)
}

pub fn softplus(b: &Builder, _: &Node, x: Value) -> Result<Value> {
    b.add(b.max(x, 0)?, b.log1p(b.exp(b.neg(b.abs(x)?)?)?)?)
}

pub fn softsign(b: &Builder, _: &Node, x: Value) -> Result<Value> {
    b.div(x, b.add(b.abs(x)?, 1)?)
}

pub fn mish(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    b.mul(x, b.tanh(softplus(b, node, x)?)?)
}

pub fn gelu(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    if !node.choice("approximate", &[("none", false), ("tanh", true)])? {
        return b.mul(b.mul(x, 0.5)?, b.add(b.erf(b.mul(x, FRAC_1_SQRT_2)?)?, 1)?);
    }
    // (1 + tanh u) / 2 is sigmoid 2u, which does not cancel for negative u.
    let scale = 2.0 * (2.0 / PI).sqrt();
    b.mul(x, b.sigmoid(b.mul(x, b.add(b.mul(b.mul(x, x)?, scale * 0.044715)?, scale)?)?)?)
}

// Recurrent operators take these functions' parameters from lists of their own.

pub const LEAKY_SLOPE: f64 = 0.01_f32 as f64;
pub const RAMP_SLOPE: f64 = 0.2_f32 as f64;

pub fn leaky(b: &Builder, x: Value, slope: f64) -> Result<Value> {
    b.select(b.less(x, 0)?, b.mul(x, slope)?, x)
}

pub fn thresholded(b: &Builder, x: Value, threshold: f64) -> Result<Value> {
    b.select(b.greater(x, threshold)?, x, 0)
}

pub fn exponential_linear(b: &Builder, x: Value, alpha: f64) -> Result<Value> {
    b.select(b.less(x, 0)?, b.mul(b.expm1(x)?, alpha)?, x)
}

pub fn ramp(b: &Builder, x: Value, slope: f64, offset: f64) -> Result<Value> {
    b.clamp(b.add(b.mul(x, slope)?, offset)?, 0, 1)
}
