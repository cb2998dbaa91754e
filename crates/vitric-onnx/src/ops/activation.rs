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
    scaled_exponential_linear(b, x, node.get("alpha")?, node.get("gamma")?)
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
    scaled_swish(b, x, node.get_or("alpha", 1.0)?)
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
    if node.choice("approximate", &[("none", false), ("tanh", true)])? { gelu_by_tanh(b, x) } else { gelu_by_erf(b, x) }
}

pub fn gelu_by_erf(b: &Builder, x: Value) -> Result<Value> {
    b.mul(b.mul(x, 0.5)?, b.add(b.erf(b.mul(x, FRAC_1_SQRT_2)?)?, 1)?)
}

pub fn gelu_by_tanh(b: &Builder, x: Value) -> Result<Value> {
    // (1 + tanh u) / 2 is sigmoid 2u, which does not cancel for negative u.
    let scale = 2.0 * (2.0 / PI).sqrt();
    b.mul(x, b.sigmoid(b.mul(x, b.add(b.mul(b.mul(x, x)?, scale * 0.044715)?, scale)?)?)?)
}

// Recurrent and fused operators take these functions' parameters from attributes of their own.

const LEAKY_SLOPE: f64 = 0.01_f32 as f64;
const RAMP_SLOPE: f64 = 0.2_f32 as f64;

fn leaky(b: &Builder, x: Value, slope: f64) -> Result<Value> {
    b.select(b.less(x, 0)?, b.mul(x, slope)?, x)
}

fn thresholded(b: &Builder, x: Value, threshold: f64) -> Result<Value> {
    b.select(b.greater(x, threshold)?, x, 0)
}

fn exponential_linear(b: &Builder, x: Value, alpha: f64) -> Result<Value> {
    b.select(b.less(x, 0)?, b.mul(b.expm1(x)?, alpha)?, x)
}

fn ramp(b: &Builder, x: Value, slope: f64, offset: f64) -> Result<Value> {
    b.clamp(b.add(b.mul(x, slope)?, offset)?, 0, 1)
}

pub fn scaled_exponential_linear(b: &Builder, x: Value, alpha: Option<f64>, gamma: Option<f64>) -> Result<Value> {
    let (alpha, gamma) = (alpha.unwrap_or(1.673_263_2_f32.into()), gamma.unwrap_or(1.050_701_f32.into()));
    b.mul(exponential_linear(b, x, alpha)?, gamma)
}

pub fn scaled_swish(b: &Builder, x: Value, alpha: f64) -> Result<Value> {
    b.mul(x, b.sigmoid(if alpha == 1.0 { x } else { b.mul(x, alpha)? })?)
}

pub type Function<'a> = Box<dyn Fn(&Builder, Value) -> Result<Value> + 'a>;

/// `alpha` and `beta` give a parameter, from its default.
pub fn named<'a>(
    node: &'a Node,
    name: &str,
    alpha: &mut dyn FnMut(f64) -> f64,
    beta: &mut dyn FnMut(f64) -> f64,
) -> Result<Function<'a>> {
    let with_one = |function: fn(&Builder, Value, f64) -> Result<Value>, alpha| -> Function {
        Box::new(move |b, x| function(b, x, alpha))
    };
    let with_two = |function: fn(&Builder, Value, f64, f64) -> Result<Value>, alpha, beta| -> Function {
        Box::new(move |b, x| function(b, x, alpha, beta))
    };
    Ok(match name.to_ascii_lowercase().as_str() {
        "relu" => Box::new(|b, x| b.max(x, 0)),
        "tanh" => Box::new(|b, x| b.tanh(x)),
        "sigmoid" => Box::new(|b, x| b.sigmoid(x)),
        "softsign" => Box::new(|b, x| softsign(b, node, x)),
        "softplus" => Box::new(|b, x| softplus(b, node, x)),
        "leakyrelu" => with_one(leaky, alpha(LEAKY_SLOPE)),
        "thresholdedrelu" => with_one(thresholded, alpha(1.0)),
        "elu" => with_one(exponential_linear, alpha(1.0)),
        "hardsigmoid" => with_two(ramp, alpha(RAMP_SLOPE), beta(0.5)),
        "affine" => with_two(|b, x, alpha, beta| b.add(b.mul(x, alpha)?, beta), alpha(1.0), beta(0.0)),
        "scaledtanh" => with_two(|b, x, alpha, beta| b.mul(b.tanh(b.mul(x, beta)?)?, alpha), alpha(1.0), beta(1.0)),
        _ => bail!("the activation {name:?} is not supported"),
    })
}
