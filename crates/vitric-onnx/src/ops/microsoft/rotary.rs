//! RotaryEmbedding, whose inputs come in another order than the standard's.

use crate::ops::attention::rotary::turn;
use crate::ops::attention::{as_heads, join_heads};
use crate::ops::prelude::*;

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let [input, positions, cosines, sines] = node.inputs()?;
    let scale = node.get_or("scale", 1.0)?;
    ensure!(scale == 1.0, "scale = {scale} is not supported");
    // It only lets a sequence be longer than the caches, and each position is checked anyway.
    node.get::<i64>("is_packed_batching")?;
    let turned = turned_features(b, cosines)?;
    let heads = match node.get_or("num_heads", 0)? {
        0 if b.rank(input) == 3 => Some(b.pin(&b.size(input, 2), "the features of all heads")? / turned),
        0 => None,
        heads => Some(heads),
    };
    let x = as_heads(b, b.widen(input)?, heads)?;
    let stated = Some(node.get_or("rotary_embedding_dim", 0)?).filter(|&it| it != 0);
    let rule = "the caches must hold one angle for each pair of features that turn";
    b.require_equal(stated.map_or_else(|| b.size(x, 3), Size::from), turned, rule)?;
    // A single number is where the positions start.
    let positions = b.cast(positions, DType::I64)?;
    let positions = match b.rank(positions) {
        ..2 => b.add(b.reshape(positions, &[])?, b.unsqueeze(b.iota(b.size(x, 2))?, &[0])?)?,
        _ => positions,
    };
    let y = turn(b, x, [cosines, sines], Some(positions), turned, node.get_or("interleaved", false)?)?;
    b.like(if b.rank(input) == 3 { join_heads(b, y)? } else { y }, input)
}

/// Two for each angle of a position.
pub fn turned_features(b: &Builder, cosines: Value) -> Result<i64> {
    let [_, angles] = b.dims(cosines)?;
    let angles = b.pin(&angles, "the number of angles")?;
    ensure!(angles > 0, "the caches hold no angles");
    Ok(2 * angles)
}
