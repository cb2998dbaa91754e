//! LinearClassifier and LinearRegressor.

use super::scores::{Transform, either_label, top_label};
use super::{floats, matrix, products, rows, strings_or_integers};
use crate::ops::prelude::*;

pub fn regressor(b: &Builder, node: &Node) -> Result<Value> {
    let targets = node.get_or::<i64>("targets", 1)?.max(0) as usize;
    Transform::of(node)?.apply(b, scores(b, node, targets)?)
}

pub fn classifier(b: &Builder, node: &Node) -> Result<[Value; 2]> {
    // It tells only how the model was trained.
    node.get::<i64>("multi_class")?;
    let (labels, transform) =
        (strings_or_integers(node, "classlabels_strings", "classlabels_ints")?, Transform::of(node)?);
    let count = node.get::<&[f32]>("intercepts")?.map(<[f32]>::len).filter(|&it| it > 0).unwrap_or(labels.shape[0]);
    let scores = scores(b, node, count)?;
    if count == 1 {
        return Ok([either_label(b, &labels, b.greater(scores, 0.0)?)?, transform.apply_to_both(b, scores, true)?]);
    }
    Ok([top_label(b, &labels, scores)?, transform.apply(b, scores)?])
}

fn scores(b: &Builder, node: &Node, count: usize) -> Result<Value> {
    let x = b.cast(rows(b, node.input(0)?)?, DType::F32)?;
    let sums = products(b, x, matrix(b, node, "coefficients", count)?)?;
    match node.get_or::<&[f32]>("intercepts", &[])? {
        [] => Ok(sums),
        intercepts if intercepts.len() == count => b.add(sums, b.constant(floats(intercepts))),
        intercepts => bail!("it has {} intercepts for {count} targets", intercepts.len()),
    }
}
