//! The domain `ai.onnx.ml`: what scikit-learn and the boosters export.

pub mod encoders;
pub mod features;
pub mod linear;
pub mod maps;
mod scores;
pub mod svm;
pub mod trees;

use vitric_graph::{Literal, Tensor};

use super::prelude::*;

/// So few scores would leave most of a register tile empty, so vectors run along the features, if those are enough.
const MOST_DOT_PRODUCTS: i64 = 4;
const SHORTEST_DOT_PRODUCT: i64 = 32;

/// A matrix with a row for each example. A vector is one example.
fn rows(b: &Builder, x: Value) -> Result<Value> {
    ensure!((1..=2).contains(&b.rank(x)), "expected one row of features or several, found {}", b.ty(x));
    if b.rank(x) == 1 { b.unsqueeze(x, &[0]) } else { Ok(x) }
}

pub fn floats(numbers: &[f32]) -> Tensor {
    let data = bytemuck::cast_slice(numbers).to_vec().into();
    Tensor { dtype: DType::F32, shape: vec![numbers.len()], data }
}

fn integers(numbers: &[i64]) -> Tensor {
    Tensor::from_literals(DType::I64, vec![numbers.len()], numbers.iter().map(|&it| Literal::from_i64(DType::I64, it)))
}

/// A matrix of so many rows, from the attribute of this name.
fn matrix(b: &Builder, node: &Node, name: &str, rows: usize) -> Result<Value> {
    let numbers: &[f32] = node.required(name)?;
    ensure!(rows > 0 && numbers.len().is_multiple_of(rows), "the {} {name} do not make {rows} rows", numbers.len());
    Ok(b.constant(Tensor { shape: vec![rows, numbers.len() / rows], ..floats(numbers) }))
}

/// Of each row of `x` with each row of `weights`.
fn products(b: &Builder, x: Value, weights: Value) -> Result<Value> {
    b.require_equal(b.size(x, 1), b.size(weights, 1), "a row must have as many features as the model")?;
    match [0, 1].map(|axis| b.size(weights, axis).known()) {
        [Some(..=MOST_DOT_PRODUCTS), Some(SHORTEST_DOT_PRODUCT..)] => {
            b.sum(b.mul(b.unsqueeze(x, &[1])?, weights)?, &[2], false)
        }
        _ => b.matmul(x, b.swap_axes(weights, 0, 1)?),
    }
}

/// Between the rows of two matrices. A product would lose a short distance between long vectors.
pub fn squared_distances(b: &Builder, x: Value, y: Value) -> Result<Value> {
    let ([_, features], [_, expected]) = (b.dims(x)?, b.dims(y)?);
    b.require_equal(features, expected, "a row must have as many features as the model")?;
    let differences = b.sub(b.unsqueeze(x, &[1])?, y)?;
    b.sum(b.mul(differences, differences)?, &[2], false)
}

/// What one of two attributes lists: strings, or else integers.
fn strings_or_integers(node: &Node, strings: &str, numbers: &str) -> Result<Tensor> {
    match (node.get_or::<&[String]>(strings, &[])?, node.get_or::<&[i64]>(numbers, &[])?) {
        ([], []) => bail!("it needs {strings} or {numbers}"),
        ([], numbers) => Ok(integers(numbers)),
        (strings, _) => Ok(super::text::tensor(node, strings)),
    }
}
