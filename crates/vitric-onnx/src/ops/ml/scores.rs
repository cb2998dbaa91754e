//! From a model's raw scores to what it gives: transformed scores, and labels.

use vitric_graph::{Literal, Tensor};

use crate::import::Attributes;
use crate::ops::lookup::Table;
use crate::ops::prelude::*;
use crate::ops::{arg_extreme, softmax};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transform {
    None,
    Softmax,
    Logistic,
    /// A softmax in which scores of 0 stay 0.
    SoftmaxZero,
    Probit,
}

/// In the order of their numbers.
pub const TRANSFORMS: [(&str, Transform); 5] = [
    ("NONE", Transform::None),
    ("SOFTMAX", Transform::Softmax),
    ("LOGISTIC", Transform::Logistic),
    ("SOFTMAX_ZERO", Transform::SoftmaxZero),
    ("PROBIT", Transform::Probit),
];

impl Transform {
    pub fn of(attributes: &Attributes) -> Result<Self> {
        attributes.choice("post_transform", &TRANSFORMS)
    }

    /// To a matrix with a row for each example.
    pub fn apply(self, b: &Builder, scores: Value) -> Result<Value> {
        match self {
            Transform::None => Ok(scores),
            Transform::Softmax => softmax::softmax(b, scores, 1),
            Transform::Logistic => b.sigmoid(scores),
            Transform::SoftmaxZero => {
                let counts = b.greater(b.abs(scores)?, 1e-7)?;
                let largest = b.reduce(Combine::Max, b.select(counts, scores, f64::NEG_INFINITY)?, &[1], true)?;
                let weights = b.select(counts, b.exp(b.sub(scores, largest)?)?, 0.0)?;
                b.div(weights, b.sum(weights, &[1], true)?)
            }
            Transform::Probit => probit(b, scores),
        }
    }

    /// The scores of two classes, from a column with that of the second. It is a probability, or else a margin.
    pub fn apply_to_both(self, b: &Builder, score: Value, is_probability: bool) -> Result<Value> {
        let is_probability = self == Transform::Probit || (is_probability && self != Transform::Logistic);
        let other = if is_probability { b.sub(1.0, score)? } else { b.neg(score)? };
        let both = b.select(b.equal(b.iota(2)?, 0)?, other, score)?;
        if matches!(self, Transform::Logistic | Transform::Probit) { self.apply(b, both) } else { Ok(both) }
    }
}

/// By Winitzki's formula for the inverse error function, which onnxruntime and the standard's reference both use.
fn probit(b: &Builder, probability: Value) -> Result<Value> {
    const SHAPE: f64 = 0.147;
    let x = b.sub(b.mul(probability, 2.0)?, 1.0)?;
    let log = b.log(b.mul(b.sub(1.0, x)?, b.add(1.0, x)?)?)?;
    let v = b.add(b.mul(log, 0.5)?, 2.0 / (std::f64::consts::PI * SHAPE))?;
    let magnitude = b.sqrt(b.mul(b.sub(b.sqrt(b.sub(b.mul(v, v)?, b.div(log, SHAPE)?)?)?, v)?, 2.0)?)?;
    b.select(b.less(x, 0.0)?, b.neg(magnitude)?, magnitude)
}

/// For each row, the first label with the highest score.
pub fn top_label(b: &Builder, labels: &Tensor, scores: Value) -> Result<Value> {
    let count = labels.shape[0] as i64;
    b.require_equal(b.size(scores, 1), count, "there must be a label for each class")?;
    if count == 2 {
        return either_label(b, labels, b.greater(b.narrow(scores, 1, 1, 1)?, b.narrow(scores, 1, 0, 1)?)?);
    }
    let (classes, top) = (Vec::from_iter(0..count), arg_extreme::position(b, Combine::Max, scores, 1, false)?);
    if labels.dtype == DType::I64 && labels.elements().map(Literal::to_i64).eq(0..count) {
        return Ok(b.flatten(top));
    }
    let mut entries = classes.chunks(1).zip(labels.elements());
    let (_, first) = entries.next().expect("there are labels");
    Table::new(entries, first).find(b, &[b.flatten(top)])
}

/// The second of two labels where a column holds, and else the first.
pub fn either_label(b: &Builder, labels: &Tensor, is_second: Value) -> Result<Value> {
    let [first, second] = Vec::from_iter(labels.elements())[..] else { bail!("one score needs two labels") };
    let [first, second] = [first, second].map(|label| b.constant(Tensor::scalar(label)));
    b.select(b.flatten(is_second), second, first)
}
