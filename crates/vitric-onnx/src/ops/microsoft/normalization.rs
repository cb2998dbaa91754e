//! Layer norms of a sum: of a residual connection, or of embeddings.

use super::add_bias;
use super::qlinear::real;
use crate::ops::normalization::{affine, inverse_root_mean_square};
use crate::ops::prelude::*;

pub fn skip(b: &Builder, node: &Node) -> Result<[Value; 4]> {
    skip_norm(b, node, true, node.optional(3)?, node.optional(4)?)
}

pub fn skip_simplified(b: &Builder, node: &Node) -> Result<[Value; 4]> {
    skip_norm(b, node, false, None, node.optional(3)?)
}

fn skip_norm(b: &Builder, node: &Node, centres: bool, beta: Option<Value>, bias: Option<Value>) -> Result<[Value; 4]> {
    let [x, skip, gamma] = node.inputs()?;
    let sum = add_bias(b, b.add(x, b.broadcast_to(skip, &b.shape(x))?)?, bias)?;
    let [y, mean, inverse] = normalize(b, node, b.widen(sum)?, centres, gamma, beta)?;
    Ok([b.like(y, x)?, b.cast(mean, DType::F32)?, b.cast(inverse, DType::F32)?, sum])
}

pub fn embed(b: &Builder, node: &Node) -> Result<[Value; 3]> {
    // It only tells shape inference whether the second output is there.
    node.get::<i64>("mask_index_type")?;
    let [y, lengths, sum] = embed_norm(b, node, node.optional(8)?, |x, _| b.widen(x))?;
    Ok([b.like(y, node.input(2)?)?, lengths, b.like(sum, node.input(2)?)?])
}

/// Inputs 2 to 6 have their scales from input 8 on, and their zero points from input 13 on.
pub fn embed_quantized(b: &Builder, node: &Node) -> Result<[Value; 2]> {
    let [y, lengths, _] = embed_norm(b, node, None, |x, at| real(b, x, node.input(at + 6)?, node.optional(at + 11)?))?;
    Ok([y, lengths])
}

/// `decode` gives floats for elements of the input with this number.
fn embed_norm(
    b: &Builder,
    node: &Node,
    positions: Option<Value>,
    decode: impl Fn(Value, usize) -> Result<Value>,
) -> Result<[Value; 3]> {
    let ids = node.input(0)?;
    let [batch, length] = b.dims(ids)?;
    let rows = |at, ids| {
        b.dims::<2>(node.input(at)?)?;
        let ids = b.broadcast_to(b.cast(ids, DType::I64)?, &[batch.clone(), length.clone()])?;
        decode(b.gather_axis(node.input(at)?, 0, ids)?, at)
    };
    let mut sum = b.add(rows(2, ids)?, rows(3, positions.map_or_else(|| b.iota(&length), Ok)?)?)?;
    match (node.optional(1)?, node.optional(4)?) {
        (Some(segments), Some(_)) => sum = b.add(sum, rows(4, segments)?)?,
        (None, None) => {}
        _ => bail!("segment_ids and segment_embedding must be given together"),
    }
    let [y, ..] = normalize(b, node, sum, true, decode(node.input(5)?, 5)?, Some(decode(node.input(6)?, 6)?))?;
    let lengths = match node.optional(7)? {
        Some(mask) => {
            let mask = b.require_shape(mask, &b.shape(ids), "the mask must have the shape of input_ids")?;
            b.sum(b.cast(b.equal(mask, 1)?, DType::I32)?, &[1], false)?
        }
        None => b.full(DType::I32, &[batch], 0)?,
    };
    Ok([y, lengths, sum])
}

/// Along the last axis. Also gives the mean, which is 0 unless it `centres`, and the inverse deviation.
fn normalize(
    b: &Builder,
    node: &Node,
    x: Value,
    centres: bool,
    gamma: Value,
    beta: Option<Value>,
) -> Result<[Value; 3]> {
    let axes = [b.axis(x, -1)?];
    let mean = b.mean(x, &axes, true)?;
    let (centred, mean) = if centres { (b.sub(x, mean)?, mean) } else { (x, b.full(b.dtype(x), &b.shape(mean), 0)?) };
    let inverse = inverse_root_mean_square(b, centred, &axes, node.get_or("epsilon", 1e-12_f32.into())?)?;
    Ok([affine(b, b.mul(centred, inverse)?, gamma, beta)?, mean, inverse])
}
