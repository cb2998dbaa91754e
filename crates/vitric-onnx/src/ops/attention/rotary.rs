//! RotaryEmbedding.

use super::{as_heads, join_heads};
use crate::ops::prelude::*;

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let [input, cosines, sines] = node.inputs()?;
    b.common_dtype(&[input, cosines, sines])?;
    let x = as_heads(b, b.widen(input)?, node.get("num_heads")?.filter(|&heads| heads != 0))?;
    let turned = match node.get_or("rotary_embedding_dim", 0)? {
        0 => b.pin(&b.size(x, 3), "the width of a head")?,
        turned => turned,
    };
    let y = turn(b, x, [cosines, sines], node.optional(3)?, turned, node.get_or("interleaved", false)?)?;
    b.like(if b.rank(input) == 3 { join_heads(b, y)? } else { y }, input)
}

/// Turns the first features of each head in pairs. Without `positions`, the caches have a row for each token.
pub fn turn(
    b: &Builder,
    x: Value,
    [cosines, sines]: [Value; 2],
    positions: Option<Value>,
    turned: i64,
    interleaved: bool,
) -> Result<Value> {
    let [batch, heads, length, width] = b.dims(x)?;
    ensure!(turned >= 0 && turned % 2 == 0, "an even number of features must turn, not {turned}");
    b.require_at_most(turned, &width, "rotary_embedding_dim must not exceed the width of a head")?;
    let pairs = Size::from(turned / 2);

    // The two members of each pair lie along an axis of their own.
    let (side, features) = match interleaved {
        true => (4, [pairs.clone(), 2.into()]),
        false => (3, [2.into(), pairs.clone()]),
    };
    let per_pair = |cache| {
        let cache = positions.map_or(Ok(cache), |positions| b.gather_axis(cache, 0, positions))?;
        let [.., angles] = b.dims::<3>(cache)?;
        b.require_equal(angles, &pairs, "the caches must hold one angle for each pair of features")?;
        let cache = b.broadcast_to(b.widen(cache)?, &[batch.clone(), length.clone(), pairs.clone()])?;
        b.unsqueeze(cache, &[1, side])
    };
    let own = b.reshape_axes(b.narrow(x, 3, 0, turned)?, 3..4, &features)?;
    let signs = b.along(b.vector(b.dtype(x), &[-1.0, 1.0]), side, 5)?;
    let across = b.mul(b.reverse(own, side)?, b.mul(per_pair(sines)?, signs)?)?;
    let y = b.reshape(b.add(b.mul(own, per_pair(cosines)?)?, across)?, &[batch, heads, length, turned.into()])?;
    if b.decide_equal(turned, &width) == Some(true) {
        return Ok(y);
    }
    b.concat(&[y, b.narrow(x, 3, turned, &width - turned)?], 3)
}
