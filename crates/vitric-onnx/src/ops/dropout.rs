//! Dropout.

use super::noise::Noise;
use super::prelude::*;

pub fn expand(b: &Builder, node: &Node) -> Result<[Value; 2]> {
    let (x, seed) = (node.input(0)?, node.get::<i64>("seed")?);
    // The opsets in which the ratio is an attribute have no training mode.
    node.get::<f64>("ratio")?;
    let Some(training) = node.optional(2)?.filter(|&training| b.truth(training) != Some(false)) else {
        return Ok([x, b.full(if node.opset < 10 { b.dtype(x) } else { DType::Bool }, &b.shape(x), 1)?]);
    };
    ensure!(b.dtype(x).is_float(), "training mode is not supported for {}", b.dtype(x));
    let wide = b.widen(x)?;
    let ratio = node.optional(1)?.map_or_else(|| b.like(0.5, wide), |ratio| b.like(ratio, wide))?;
    // A ratio of 0 keeps every element, exactly as it is.
    let ratio = b.select(b.reshape(training, &[])?, b.reshape(ratio, &[])?, 0)?;
    let draws = Noise::new(b, node, seed.map(i64::cast_unsigned))?.uniform(&b.shape(x), b.dtype(x))?;
    let kept = b.greater_equal(draws, ratio)?;
    Ok([b.like(b.div(b.mul(wide, b.like(kept, wide)?)?, b.sub(1.0, ratio)?)?, x)?, kept])
}
