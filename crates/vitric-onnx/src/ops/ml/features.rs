//! Operators that prepare numeric features: picking, joining, filling in and scaling.

use vitric_graph::Tensor;

use super::{floats, integers};
use crate::ops::prelude::*;

/// ArrayFeatureExtractor. A vector gives one row.
pub fn extract(b: &Builder, node: &Node) -> Result<Value> {
    let [x, indices] = node.inputs()?;
    let x = if b.rank(x) == 1 { b.unsqueeze(x, &[0])? } else { x };
    let axis = b.axis(x, -1)?;
    match b.proved_elements(indices).as_deref() {
        Some([index]) if index.is_within(&b.size(x, axis)) => b.narrow(x, axis, index, 1),
        _ => b.gather_axis(x, axis, b.flatten(indices)),
    }
}

pub fn binarize(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    b.like(b.greater(real(b, x)?, node.get_or("threshold", 0.0)?)?, x)
}

/// FeatureVectorizer. Each input is cut, or filled with zeros, to its stated width.
pub fn vectorize(b: &Builder, node: &Node) -> Result<Value> {
    let (inputs, widths) = (node.inputs_from(0)?, node.required::<&[i64]>("inputdimensions")?);
    ensure!(inputs.len() == widths.len(), "it has {} inputs, and inputdimensions for {}", inputs.len(), widths.len());
    let part = |(&x, &width): (&Value, &i64)| {
        ensure!(b.rank(x) > 0 && (0..1 << 40).contains(&width), "cannot take {width} features of {}", b.ty(x));
        let x = if b.rank(x) == 1 { b.unsqueeze(x, &[0])? } else { x };
        let own = volume(&b.shape(x)[1..]);
        let x = b.reshape(b.cast(x, DType::F32)?, &[b.size(x, 0), own.clone()])?;
        b.pad_axis(x, 1, 0, Size::from(width) - own, 0)
    };
    b.concat(&inputs.iter().zip(widths).map(part).collect::<Result<Vec<_>>>()?, 1)
}

pub fn impute(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let (float, integer) = (node.get_or("replaced_value_float", 0.0)?, node.get_or::<i64>("replaced_value_int64", 0)?);
    let (is_missing, fillers) =
        match (node.get_or("imputed_value_floats", &[][..])?, node.get_or("imputed_value_int64s", &[][..])?) {
            (all @ [_, ..], []) if float.is_nan() => (b.is_nan(x)?, floats(all)),
            (all @ [_, ..], []) => (b.equal(real(b, x)?, float)?, floats(all)),
            ([], all @ [_, ..]) => (b.equal(x, integer)?, integers(all)),
            _ => bail!("it needs either imputed_value_floats or imputed_value_int64s"),
        };
    b.select(is_missing, per_feature(b, x, fillers)?, x)
}

pub fn scale(b: &Builder, node: &Node) -> Result<Value> {
    let x = real(b, node.input(0)?)?;
    let given = |name, default: f32| per_feature(b, x, floats(node.get::<&[f32]>(name)?.unwrap_or(&[default])));
    b.cast(b.mul(b.sub(x, given("offset", 0.0)?)?, given("scale", 1.0)?)?, DType::F32)
}

pub fn normalize(b: &Builder, node: &Node) -> Result<Value> {
    type Norm = fn(&Builder, Value, &[usize]) -> Result<Value>;
    let norms: [(&str, Norm); 3] = [
        ("MAX", |b, x, axes| b.reduce(Combine::Max, b.select(b.is_nan(x)?, f64::NEG_INFINITY, x)?, axes, true)),
        ("L1", |b, x, axes| b.sum(b.abs(x)?, axes, true)),
        ("L2", |b, x, axes| b.sqrt(b.sum(b.mul(x, x)?, axes, true)?)),
    ];
    let x = b.cast(node.input(0)?, DType::F32)?;
    let norm = node.choice("norm", &norms)?(b, x, &[b.axis(x, -1)?])?;
    b.div(x, b.select(b.equal(norm, 0.0)?, 1.0, norm)?)
}

/// Integers as `F32`.
fn real(b: &Builder, x: Value) -> Result<Value> {
    if b.dtype(x).is_float() { Ok(x) } else { b.cast(x, DType::F32) }
}

/// One number for all features or one for each, in the type of `x`.
fn per_feature(b: &Builder, x: Value, numbers: Tensor) -> Result<Value> {
    let count = numbers.shape[0] as i64;
    let numbers = b.like(b.constant(numbers), x)?;
    if count == 1 {
        return b.reshape(numbers, &[]);
    }
    b.require_equal(b.size(x, b.axis(x, -1)?), count, "a row must have as many features as the model")?;
    Ok(numbers)
}
