//! Attention and FlexAttention, and the ways with heads that their relatives share.
//!
//! 16-bit floats are widened once, on the way in, which is at least the precision that `softmax_precision` asks for.

pub mod causal;
pub mod linear;
mod mask;
pub mod rotary;

use self::causal::{Band, in_bands};
use super::prelude::*;
use super::softmax::softmax;
use crate::file::body::Body;

pub fn attention(b: &Builder, node: &Node) -> Result<[Value; 4]> {
    let [query, key, value] = node.inputs()?;
    let q = as_heads(b, query, node.get("q_num_heads")?)?;
    let key = after_past(b, node.optional(4)?, as_heads(b, key, node.get("kv_num_heads")?)?)?;
    let value = after_past(b, node.optional(5)?, as_heads(b, value, node.get("kv_num_heads")?)?)?;
    let past = node.optional(4)?.map(|past| b.size(past, 2));
    ensure!(past.is_some() == node.optional(5)?.is_some(), "past_key and past_value must be given together");

    let (q, wide_key, cap) = (b.widen(q)?, b.widen(key)?, node.get_or("softcap", 0.0)?);
    let all = scaled_scores(b, q, wide_key, node.get("scale")?)?;
    let (bias, shape) = (mask::bias(b, node, all, past.clone())?, b.shape(all));
    let precise = node.get("softmax_precision")? == Some(DType::F64);
    // The raw scores, the capped ones, the biased ones, and the weights.
    let stages = |band: &Band| -> Result<[Value; 4]> {
        let raw = scaled_scores(b, band.of_queries(b, q, 2)?, band.of_cache(b, wide_key)?, node.get("scale")?)?;
        let capped = if cap > 0.0 { b.mul(b.tanh(b.div(raw, cap)?)?, cap)? } else { raw };
        let biased = bias.map_or(Ok(capped), |bias| b.add(capped, band.of_scores(b, bias, &shape)?))?;
        let weights = softmax(b, if precise { b.cast(biased, DType::F64)? } else { biased }, 3)?;
        Ok([raw, capped, biased, b.like(weights, biased)?])
    };
    let is_causal = node.get_or("is_causal", false)? && node.optional(6)?.is_none();
    let y = in_bands(b, [&shape[2], &shape[3]], is_causal.then(|| past.unwrap_or(Size::ZERO)), |band| {
        let [.., weights] = stages(band)?;
        grouped_product(b, weights, band.of_cache(b, b.like(value, weights)?)?)
    })?;

    // A query that may see no key gives zeros. Mending the result leaves the two products and their softmax plain.
    let is_blind = |bias| b.equal(b.reduce(Combine::Max, bias, &[3], true)?, f64::NEG_INFINITY);
    let blind = bias.map(is_blind).transpose()?;
    let mended = |x| blind.map_or(Ok(x), |blind| b.select(blind, 0, x));
    let y = b.like(mended(y)?, query)?;
    let whole = || stages(&Band::whole(&shape[2], &shape[3]));
    let stage = match node.get_or("qk_matmul_output_mode", 0_i64)? {
        0 => all,
        mode @ (1 | 2) => whole()?[mode as usize],
        3 => mended(whole()?[3])?,
        other => bail!("qk_matmul_output_mode must be 0, 1, 2 or 3, but it is {other}"),
    };
    Ok([if b.rank(query) == 3 { join_heads(b, y)? } else { y }, key, value, b.like(stage, query)?])
}

pub fn flex(b: &Builder, node: &Node) -> Result<Value> {
    let [query, key, value] = node.inputs()?;
    let scores = scaled_scores(b, b.widen(query)?, b.widen(key)?, node.get("scale")?)?;
    let precision = node.get_or("softmax_precision", b.dtype(scores))?;
    ensure!(precision.is_float(), "softmax_precision must be a float type, but it is {precision}");
    let modified = |name, x| {
        let Some(body) = node.get::<&Body>(name)? else { return Ok(x) };
        let results = node.run(body, vec![Item::Tensor(b.cast(x, precision)?)])?;
        let [result] = &results[..] else { bail!("{name} must have one output, but it has {}", results.len()) };
        b.widen(b.require_shape(result.tensor()?, &b.shape(x), "a modifier must keep the shape of its input")?)
    };
    let scores = if precision == DType::F64 { b.cast(scores, precision)? } else { scores };
    let weights = modified("prob_mod", softmax(b, modified("score_mod", scores)?, 3)?)?;
    b.like(grouped_product(b, weights, b.like(value, weights)?)?, query)
}

/// `[batch, query heads, queries, keys]`. The usual scale is the inverse root of a head's width.
pub fn scaled_scores(b: &Builder, query: Value, key: Value, scale: Option<f64>) -> Result<Value> {
    let ([.., width], [..]) = (b.dims::<4>(query)?, b.dims::<4>(key)?);
    let scale = match scale {
        Some(scale) => b.like(scale, query)?,
        None => b.div(1.0, b.sqrt(b.like(width, query)?)?)?,
    };
    grouped_product(b, b.mul(query, scale)?, b.swap_axes(key, 2, 3)?)
}

/// Multiplies head by head, where neighbouring heads of `left` may share one of `right`. Those that do become the rows
/// of one product, so that a cache is read once.
pub fn grouped_product(b: &Builder, left: Value, right: Value) -> Result<Value> {
    let ([batch, heads, rows, inner], [own_batch, groups, _, columns]) = (b.dims(left)?, b.dims(right)?);
    b.require_equal(&batch, own_batch, "queries, keys and values must have one batch size")?;
    let sharing = share(b, &heads, b.pin(&groups, "the number of key heads")?, "the query heads")?;
    let stacked = b.reshape(left, &[batch.clone(), groups, sharing * &rows, inner])?;
    b.reshape(b.matmul(stacked, right)?, &[batch, heads, rows, columns])
}

pub fn after_past(b: &Builder, past: Option<Value>, new: Value) -> Result<Value> {
    past.map_or(Ok(new), |past| b.concat(&[past, new], 2))
}

/// One of `parts` equal parts of `total`, which `what` names.
fn share(b: &Builder, total: &Size, parts: i64, what: &str) -> Result<Size> {
    let total = b.pin(total, what)?;
    ensure!(parts > 0 && total % parts == 0, "{what} must split into {parts} equal parts, but there are {total}");
    Ok((total / parts).into())
}

/// `[batch, heads, length, width]`, from that or from `[batch, length, heads * width]`.
pub fn as_heads(b: &Builder, x: Value, heads: Option<i64>) -> Result<Value> {
    match (b.rank(x), heads) {
        (3, Some(heads)) => b.swap_axes(split_heads(b, x, heads)?, 1, 2),
        (3, None) => bail!("the number of heads must be given for {}", b.ty(x)),
        _ => {
            let [_, own, ..] = b.dims::<4>(x)?;
            b.require_equal(
                heads.map_or(own.clone(), Size::from),
                own,
                "the stated number of heads must be the input's",
            )?;
            Ok(x)
        }
    }
}

/// `[batch, length, heads * width]` as `[batch, length, heads, width]`.
fn split_heads(b: &Builder, x: Value, heads: i64) -> Result<Value> {
    let [batch, length, features] = b.dims(x)?;
    b.reshape(x, &[batch, length, heads.into(), share(b, &features, heads, "the features of all heads")?])
}

/// `[batch, heads, length, width]` as `[batch, length, heads * width]`.
pub fn join_heads(b: &Builder, x: Value) -> Result<Value> {
    let [batch, heads, length, width] = b.dims(x)?;
    b.reshape(b.swap_axes(x, 1, 2)?, &[batch, length, heads * width])
}
