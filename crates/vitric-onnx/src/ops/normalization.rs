//! The norms that take their statistics from the input. A variance is always that of the centred values: the mean
//! square less the squared mean cancels to noise.

use super::pool::spatial_axes;
use super::prelude::*;
use super::reduce::lp_norm;

pub fn layer(b: &Builder, node: &Node) -> Result<[Value; 3]> {
    let [input, scale] = node.inputs()?;
    let (x, stash) = stashed(b, node, input)?;
    let axes = trailing_axes(b, node, x)?;
    let mean = b.mean(x, &axes, true)?;
    let centred = b.sub(x, mean)?;
    let inverse = inverse_root_mean_square(b, centred, &axes, epsilon(node)?)?;
    let y = affine(b, b.mul(centred, inverse)?, scale, node.optional(2)?)?;
    Ok([b.like(y, input)?, b.cast(mean, stash)?, b.cast(inverse, stash)?])
}

pub fn root_mean_square(b: &Builder, node: &Node) -> Result<Value> {
    Ok(simplified(b, node)?[0])
}

/// onnxruntime's name for the same, with the inverse as a second output.
pub fn simplified(b: &Builder, node: &Node) -> Result<[Value; 2]> {
    let [input, scale] = node.inputs()?;
    let (x, stash) = stashed(b, node, input)?;
    let inverse = inverse_root_mean_square(b, x, &trailing_axes(b, node, x)?, epsilon(node)?)?;
    Ok([b.like(affine(b, b.mul(x, inverse)?, scale, None)?, scale)?, b.cast(inverse, stash)?])
}

pub fn instance(b: &Builder, node: &Node) -> Result<Value> {
    let [x, scale, bias] = node.inputs()?;
    let normal = standardize(b, node, b.widen(x)?, &spatial_axes(b, x)?)?;
    b.like(affine_by_channel(b, normal, scale, bias)?, x)
}

pub fn group(b: &Builder, node: &Node) -> Result<Value> {
    let ([input, scale, bias], groups) = (node.inputs()?, node.required::<i64>("num_groups")?);
    ensure!(groups >= 1, "num_groups must be positive, found {groups}");
    let (x, _) = stashed(b, node, input)?;
    let grouped = b.reshape_axes(x, 1..2, &[groups.into(), b.size(x, b.axis(x, 1)?).floor_div(groups)])?;
    let normal = standardize(b, node, grouped, &spatial_axes(b, grouped)?)?;
    // Before opset 21, the parameters belong to the groups.
    let y = match node.opset {
        ..21 => b.reshape(affine_by_channel(b, normal, scale, bias)?, &b.shape(x))?,
        _ => affine_by_channel(b, b.reshape(normal, &b.shape(x))?, scale, bias)?,
    };
    b.like(y, input)
}

pub fn mean_variance(b: &Builder, node: &Node) -> Result<Value> {
    let input = node.input(0)?;
    let (x, rank) = (b.widen(input)?, b.rank(input));
    // Only the experimental operator, before opset 9, has these two.
    let (across_channels, normalizes_variance) = match node.opset {
        ..9 => (node.get_or("across_channels", false)?, node.get_or("normalize_variance", true)?),
        _ => (false, true),
    };
    let usual: &[i64] = if across_channels { &[] } else { &[0, 2, 3] };
    let axes = match node.get_or("axes", usual)? {
        [] => (0..rank).collect(),
        axes => axes_of(rank, axes)?,
    };
    let centred = b.sub(x, b.mean(x, &axes, true)?)?;
    if !normalizes_variance {
        return b.like(centred, input);
    }
    let deviation = b.sqrt(b.mean(b.mul(centred, centred)?, &axes, true)?)?;
    b.like(b.div(centred, b.add(deviation, node.get_or("epsilon", 1e-9)?)?)?, input)
}

pub fn lp(b: &Builder, node: &Node) -> Result<Value> {
    let input = node.input(0)?;
    let (x, axes) = (b.widen(input)?, [b.axis(input, node.get_or("axis", -1)?)?]);
    // With the largest element scaled to 1, the powers neither overflow nor vanish.
    let largest = b.reduce(Combine::Max, b.abs(x)?, &axes, true)?;
    let is_usable = b.and(b.greater(largest, 0)?, b.less(largest, f64::INFINITY)?)?;
    let scaled = b.div(x, b.select(is_usable, largest, 1)?)?;
    let norm = lp_norm(b, scaled, node.get_or("p", 2)?, &axes, true)?;
    b.like(b.div(scaled, b.select(b.equal(norm, 0)?, 1, norm)?)?, input)
}

/// The input in at least 32 bits and at least the stash type's, and that type.
fn stashed(b: &Builder, node: &Node, x: Value) -> Result<(Value, DType)> {
    // 0 names no type.
    let stash = if node.get("stash_type")? == Some(0) { b.dtype(x) } else { node.get_or("stash_type", DType::F32)? };
    ensure!(stash.is_float(), "stash_type must be a float, found {stash}");
    Ok((if stash == DType::F64 { b.cast(x, stash)? } else { b.widen(x)? }, stash))
}

fn trailing_axes(b: &Builder, node: &Node, x: Value) -> Result<Vec<usize>> {
    Ok((b.axis(x, node.get_or("axis", -1)?)?..b.rank(x)).collect())
}

fn standardize(b: &Builder, node: &Node, x: Value, axes: &[usize]) -> Result<Value> {
    let centred = b.sub(x, b.mean(x, axes, true)?)?;
    b.mul(centred, inverse_root_mean_square(b, centred, axes, epsilon(node)?)?)
}

fn epsilon(node: &Node) -> Result<f64> {
    node.get_or("epsilon", 1e-5_f32.into())
}

pub fn inverse_root_mean_square(b: &Builder, x: Value, axes: &[usize], epsilon: f64) -> Result<Value> {
    b.div(1, b.sqrt(b.add(b.mean(b.mul(x, x)?, axes, true)?, epsilon)?)?)
}

pub fn affine(b: &Builder, x: Value, scale: Value, bias: Option<Value>) -> Result<Value> {
    let spread = |parameter| b.broadcast_to(b.like(parameter, x)?, &b.shape(x));
    let scaled = b.mul(x, spread(scale)?)?;
    bias.map_or(Ok(scaled), |bias| b.add(scaled, spread(bias)?))
}

fn affine_by_channel(b: &Builder, x: Value, scale: Value, bias: Value) -> Result<Value> {
    affine(b, x, b.along(scale, 1, b.rank(x))?, Some(b.along(bias, 1, b.rank(x))?))
}
