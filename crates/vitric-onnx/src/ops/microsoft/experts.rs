//! MoE and QMoE: each token goes through the few two-layer networks that its router scores highest.
//!
//! A layer is a sum of products rather than a `MatMul`: it fuses with the gather, so no expert's weights are copied.

use super::low_bits::dequantize;
use super::{require_absent, require_off};
use crate::ops::activation::{gelu_by_tanh, scaled_swish};
use crate::ops::bits::{Bits, Pick};
use crate::ops::prelude::*;
use crate::ops::quantize::repeat_blocks;
use crate::ops::softmax::softmax;
use crate::ops::top_k;

/// The inputs of one layer of all experts.
#[derive(Clone, Copy)]
struct Layer {
    name: &'static str,
    weights: usize,
    bias: usize,
    zeros: Option<usize>,
}

#[derive(Clone, Copy)]
enum Activation {
    Relu,
    Gelu,
    Silu,
    SwiGlu,
    Identity,
}

pub fn plain(b: &Builder, node: &Node) -> Result<Value> {
    require_absent(node, 6..8, "a third layer")?;
    let layers = [
        Layer { name: "fc1", weights: 2, bias: 3, zeros: None },
        Layer { name: "fc2", weights: 4, bias: 5, zeros: None },
    ];
    let (scores, experts) = route(b, node)?;
    let shares = b.gather_elements(softmax(b, scores, 1)?, 1, experts)?;
    let shares = if node.get_or("normalize_routing_weights", false)? { normalized(b, shares)? } else { shares };
    mix(b, node, layers, [experts, shares], |layer, pick| b.widen(pick(node.input(layer.weights)?)?))
}

pub fn quantized(b: &Builder, node: &Node) -> Result<Value> {
    require_absent(node, [8, 9, 10, 13].into_iter(), "a third layer")?;
    node.choice("quant_type", &[("int", ())])?;
    ensure!(node.get_or("weights_prepacked", 0)? <= 0, "weights that are packed for a GPU are not supported");
    // Each level only allows less precision than `F32`.
    node.get::<i64>("accuracy_level")?;
    let layers = [
        Layer { name: "fc1", weights: 2, bias: 4, zeros: Some(11) },
        Layer { name: "fc2", weights: 5, bias: 7, zeros: Some(12) },
    ];
    let ((scores, experts), normalizes) = (route(b, node)?, node.get_or("normalize_routing_weights", false)?);
    let shares = match node.optional(14)? {
        Some(weights) => {
            let weights = b.require_shape(weights, &b.shape(scores), "router_weights must fit router_probs")?;
            let shares = b.gather_elements(b.widen(weights)?, 1, experts)?;
            if normalizes { normalized(b, shares)? } else { shares }
        }
        None => softmax(b, b.gather_elements(scores, 1, experts)?, 1)?,
    };
    mix(b, node, layers, [experts, shares], |layer, pick| unpacked(b, node, layer, pick))
}

/// The router's scores, and the experts of each token.
fn route(b: &Builder, node: &Node) -> Result<(Value, Value)> {
    require_off(node, "use_sparse_mixer")?;
    let (scores, k) = (b.widen(node.input(1)?)?, node.get_or("k", 1)?);
    let [_, experts] = b.dims(scores)?;
    ensure!(k >= 1, "k must be positive, found {k}");
    b.require_at_most(k, experts, "k must be at most the number of experts")?;
    Ok((scores, top_k::largest(b, scores, 1, k.into())?))
}

fn normalized(b: &Builder, shares: Value) -> Result<Value> {
    b.div(shares, b.sum(shares, &[1], true)?)
}

/// `experts` and `shares` are `[tokens, k]`. `weights` gives a layer's `[tokens, k, outputs, inputs]`.
fn mix(
    b: &Builder,
    node: &Node,
    [first, second]: [Layer; 2],
    [experts, shares]: [Value; 2],
    weights: impl Fn(Layer, Pick) -> Result<Value>,
) -> Result<Value> {
    let (input, pick) = (node.input(0)?, |all| b.gather_axis(all, 0, experts));
    let (tokens, features) = (b.size(experts, 0), b.size(input, b.axis(input, -1)?));
    let apply = |layer: Layer, x| {
        let [count, outputs, _] = b.dims(node.input(layer.weights)?)?;
        b.require_equal(&count, b.size(node.input(1)?, 1), "the router must score each expert")?;
        let weights = weights(layer, &pick)?;
        b.require_equal(
            b.size(weights, 3),
            b.size(x, 2),
            &format!("the weights of {} must fit its input", layer.name),
        )?;
        let y = b.sum(b.mul(b.unsqueeze(x, &[2])?, b.like(weights, x)?)?, &[3], false)?;
        let Some(bias) = node.optional(layer.bias)? else { return Ok(y) };
        b.add(y, b.like(pick(b.require_shape(bias, &[count, outputs], "a bias must have a row for each expert")?)?, y)?)
    };
    let x = b.reshape(b.widen(input)?, &[tokens, Size::ONE, features])?;
    let y = apply(second, activated(b, node, apply(first, x)?)?)?;
    b.like(b.reshape(b.sum(b.mul(y, b.like(b.unsqueeze(shares, &[2])?, y)?)?, &[1], false)?, &b.shape(input))?, input)
}

fn activated(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    use Activation::*;
    let choices = [("relu", Relu), ("gelu", Gelu), ("silu", Silu), ("swiglu", SwiGlu), ("identity", Identity)];
    let (alpha, beta) = (node.get_or("activation_alpha", 1.0)?, node.get_or("activation_beta", 0.0)?);
    let (fusion, limit) = (node.get_or("swiglu_fusion", 0_i64)?, node.get_or("swiglu_limit", f64::INFINITY)?);
    require_off(node, "swiglu_limit_after_activation")?;
    match node.choice("activation_type", &choices)? {
        Relu => b.max(x, 0),
        Gelu => gelu_by_tanh(b, x),
        Silu => scaled_swish(b, x, 1.0),
        Identity => Ok(x),
        SwiGlu => {
            let half = b.size(x, 2).floor_div(2);
            let (pairs, side) = match fusion {
                1 => (b.reshape_axes(x, 2..3, &[half, 2.into()])?, 3),
                2 => (b.reshape_axes(x, 2..3, &[2.into(), half])?, 2),
                _ => bail!("swiglu_fusion = {fusion} is not supported"),
            };
            let gate = scaled_swish(b, b.min(b.index_axis(pairs, side, 0)?, limit)?, alpha)?;
            b.mul(gate, b.add(b.clamp(b.index_axis(pairs, side, 1)?, -limit, limit)?, beta)?)
        }
    }
}

/// A layer's scales follow its weights. Without blocks, each output has one, and the outputs' zero points share bytes.
fn unpacked(b: &Builder, node: &Node, layer: Layer, pick: Pick) -> Result<Value> {
    let usual = node.get_or("expert_weight_bits", 4)?;
    let bits = Bits::new(node.get_or(&format!("{}_expert_weight_bits", layer.name), usual)?)?;
    let (packed, scales) = (node.input(layer.weights)?, node.input(layer.weights + 1)?);
    let [experts, outputs, bytes] = b.dims(packed)?;
    let inputs = bytes * bits.per_byte();
    let block = match node.get_or("block_size", 0)? {
        block @ 1..0x8000_0000 if b.rank(scales) == 3 => block,
        _ => b.pin(&inputs, "the inputs of a layer")?.max(1),
    };
    let blocks = [experts, outputs, inputs.ceil_div(block)];
    let spread = |parameter| pick(repeat_blocks(b, b.reshape(parameter, &blocks)?, 2, block, &inputs)?);
    let zeros = match layer.zeros.map_or(Ok(None), |at| node.optional(at))? {
        Some(zeros) => spread(bits.unpack(b, zeros, &blocks[b.rank(zeros).clamp(2, 3) - 1], &Ok)?)?,
        None => b.typed(bits.middle(), DType::F32)?,
    };
    dequantize(b, bits.unpack(b, packed, &inputs, pick)?, zeros, spread(scales)?)
}
