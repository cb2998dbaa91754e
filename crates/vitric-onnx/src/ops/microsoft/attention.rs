//! Attention, QAttention and MultiHeadAttention. They differ in where queries, keys and values come from.

use super::{add_bias, positive, require_off};
use crate::ops::attention::{after_past, as_heads, grouped_product, join_heads, scaled_scores};
use crate::ops::integer_product::{multiply, scaled};
use crate::ops::prelude::*;
use crate::ops::softmax::softmax;

pub fn projecting(b: &Builder, node: &Node) -> Result<[Value; 2]> {
    let ([input, weights], bias) = (node.inputs()?, node.optional(2)?);
    // It matters only with `do_rotary`.
    node.get::<i64>("rotary_embedding_dim")?;
    let project = |part: &Part| {
        let bias = bias.map(|it| part.of(b, it)).transpose()?;
        add_bias(b, b.matmul(input, part.of(b, weights)?)?, bias)
    };
    let given = Given { mask: node.optional(3)?, bias: node.optional(5)? };
    let outputs = self_attention(b, node, weights, node.optional(4)?, given, project)?;
    Ok([b.like(outputs[0], input)?, b.like(outputs[1], input)?])
}

pub fn quantized(b: &Builder, node: &Node) -> Result<[Value; 2]> {
    let [input, weights, bias, input_scale, weight_scale] = node.inputs()?;
    let (input_zero, weight_zero) = (node.optional(6)?, node.optional(7)?);
    let project = |part: &Part| {
        let columns = |it| if b.has_volume(it, 1) { Ok(it) } else { part.of(b, it) };
        let sums = multiply(b, [input, part.of(b, weights)?], [input_zero, weight_zero.map(columns).transpose()?])?;
        add_bias(b, scaled(b, sums, [input_scale, columns(weight_scale)?])?, Some(part.of(b, bias)?))
    };
    let given = Given { mask: node.optional(5)?, bias: None };
    let outputs = self_attention(b, node, weights, node.optional(8)?, given, project)?;
    Ok([b.like(outputs[0], bias)?, b.like(outputs[1], bias)?])
}

pub fn multi_head(b: &Builder, node: &Node) -> Result<[Value; 4]> {
    let ([query, key, value], heads) = (node.inputs()?, positive(node, "num_heads")?);
    let [.., features] = b.dims::<3>(query)?;
    let biased = |x, start: Size| {
        // Keys and values that come in heads are a cache, which has had its bias.
        let Some(bias) = node.optional(3)?.filter(|_| b.rank(x) == 3) else { return as_heads(b, x, Some(heads)) };
        as_heads(b, add_bias(b, x, Some(Part { start, count: b.size(x, 2) }.of(b, bias)?))?, Some(heads))
    };
    let (past_key, past_value) = (node.optional(6)?, node.optional(7)?);
    ensure!(past_key.is_some() == past_value.is_some(), "past_key and past_value must be given together");
    let keys = after_past(b, past_key, biased(key, features.clone())?)?;
    let values = after_past(b, past_value, biased(value, &features * 2)?)?;
    let given = Given { mask: node.optional(4)?, bias: node.optional(5)? };
    let past = past_key.map_or(Size::ZERO, |it| b.size(it, 2));
    let [y, scores] = attend(b, node, [biased(query, Size::ZERO)?, keys, values], past, given)?;
    Ok([b.like(y, query)?, keys, values, b.like(scores, query)?])
}

/// The features that belong to the queries, the keys or the values, where all three lie side by side.
struct Part {
    start: Size,
    count: Size,
}

impl Part {
    fn of(&self, b: &Builder, all: Value) -> Result<Value> {
        b.narrow(all, b.axis(all, -1)?, &self.start, &self.count)
    }
}

/// What the caller adds to the scores.
struct Given {
    mask: Option<Value>,
    bias: Option<Value>,
}

/// Gives the result and the new cache. `past` and that cache have the keys and the values along their first axis.
fn self_attention(
    b: &Builder,
    node: &Node,
    weights: Value,
    past: Option<Value>,
    given: Given,
    project: impl Fn(&Part) -> Result<Value>,
) -> Result<[Value; 2]> {
    require_off(node, "do_rotary")?;
    require_off(node, "past_present_share_buffer")?;
    let (heads, [_, features]) = (positive(node, "num_heads")?, b.dims(weights)?);
    let counts = match node.get_or::<&[i64]>("qkv_hidden_sizes", &[])? {
        [] => [(); 3].map(|()| features.floor_div(3)),
        &[q, k, v] if [q, k, v].iter().all(|it| (1..1 << 31).contains(it)) => [q, k, v].map(Size::from),
        other => bail!("qkv_hidden_sizes must be three positive numbers, found {other:?}"),
    };
    let rule = "the weights must have the columns of the queries, the keys and the values";
    b.require_equal(&features, counts.iter().cloned().sum::<Size>(), rule)?;
    let part = |at: usize| {
        let part = Part { start: counts[..at].iter().cloned().sum(), count: counts[at].clone() };
        let projected = project(&part)?;
        b.dims::<3>(projected)?;
        as_heads(b, projected, Some(heads))
    };
    let past_length = past.map(|it| b.dims::<5>(it)).transpose()?.map_or(Size::ZERO, |[_, _, _, length, _]| length);
    let cached = |at: usize| {
        let past = past.map(|it| b.widen(b.index_axis(it, 0, at as i64 - 1)?)).transpose()?;
        after_past(b, past, part(at)?)
    };
    let (keys, values) = (cached(1)?, cached(2)?);
    let [y, _] = attend(b, node, [part(0)?, keys, values], past_length, given)?;
    // Without a cache, values may be wider than keys.
    Ok([y, if node.wants(1) { b.stack(&[keys, values], 0)? } else { y }])
}

/// Gives the result with its heads joined, and the scores. The keys and the values include those of the `past`.
fn attend(
    b: &Builder,
    node: &Node,
    [queries, keys, values]: [Value; 3],
    past: Size,
    given: Given,
) -> Result<[Value; 2]> {
    let scale = node.get::<f64>("scale")?.filter(|&it| it != 0.0);
    let mut scores = scaled_scores(b, b.widen(queries)?, b.widen(keys)?, scale)?;
    let (shape, penalty) = (b.shape(scores), node.get_or("mask_filter_value", -10000.0)?);
    if let Some(mask) = given.mask {
        let penalties = b.select(kept_keys(b, mask, &shape)?, b.like(0, scores)?, penalty)?;
        scores = b.add(scores, b.broadcast_to(penalties, &shape)?)?;
    }
    if let Some(bias) = given.bias {
        scores = b.add(scores, b.broadcast_to(b.like(bias, scores)?, &shape)?)?;
    }
    if node.get_or("unidirectional", false)? {
        let is_behind = b.less_equal(b.iota_along(&shape, 3)?, b.add(b.iota_along(&shape, 2)?, past)?)?;
        // A lone query sees every key, even of another sequence.
        scores = b.select(b.or(is_behind, b.equal(b.size_value(&shape[2]), 1)?)?, scores, f64::from(f32::MIN))?;
    }
    Ok([join_heads(b, grouped_product(b, softmax(b, scores, 3)?, b.widen(values)?)?)?, scores])
}

/// Broadcasts to the scores. A vector holds where each row's keys end, and then perhaps where they start.
fn kept_keys(b: &Builder, mask: Value, scores: &[Size]) -> Result<Value> {
    let (mask, batch) = (b.cast(mask, DType::I64)?, &scores[0]);
    match b.rank(mask) {
        1 => {
            let (keys, length) = (b.iota_along(scores, 3)?, b.size(mask, 0));
            let before_end = b.less(keys, b.along(b.narrow(mask, 0, 0, batch)?, 0, 4)?)?;
            if b.decide_equal(&length, batch) == Some(true) {
                return Ok(before_end);
            }
            let starts = b.narrow(b.pad_axis(mask, 0, 0, batch, 0)?, 0, batch, batch)?;
            let starts = b.select(b.equal(b.size_value(length), batch * 2)?, starts, 0)?;
            b.and(before_end, b.greater_equal(keys, b.along(starts, 0, 4)?)?)
        }
        2 => b.greater(b.unsqueeze(mask, &[1, 2])?, 0),
        3 => b.greater(b.unsqueeze(mask, &[1])?, 0),
        _ => bail!("the mask must have 1, 2 or 3 axes, found {}", b.ty(mask)),
    }
}
