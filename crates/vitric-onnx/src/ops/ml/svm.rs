//! SVMClassifier and SVMRegressor, in the form of libsvm's models.

use super::scores::{Transform, either_label, top_label};
use super::{floats, matrix, products, rows, squared_distances, strings_or_integers};
use crate::ops::prelude::*;

/// The probability that one class beats another stays this far from 0 and 1.
const LEAST_PROBABILITY: f64 = 1e-7;
const MOST_ROUNDS: i64 = 100;
/// Divided by the number of classes, the error at which probabilities are good enough.
const TOLERANCE: f64 = 0.005;

#[derive(Clone, Copy)]
enum Kernel {
    Linear,
    Polynomial,
    Radial,
    Sigmoid,
}

pub fn regressor(b: &Builder, node: &Node) -> Result<Value> {
    let (count, rho) = (node.get_or::<i64>("n_supports", 0)?.max(0) as usize, first_rho(node)?);
    let score = b.add(products(b, similarities(b, node, count)?, matrix(b, node, "coefficients", 1)?)?, rho)?;
    let score = if node.get_or("one_class", false)? { b.select(b.greater(score, 0.0)?, 1.0, -1.0)? } else { score };
    Transform::of(node)?.apply(b, score)
}

pub fn classifier(b: &Builder, node: &Node) -> Result<[Value; 2]> {
    let (labels, transform) =
        (strings_or_integers(node, "classlabels_strings", "classlabels_ints")?, Transform::of(node)?);
    let (classes, counts) = (labels.shape[0], node.get_or::<&[i64]>("vectors_per_class", &[])?);
    let total = counts.iter().try_fold(0, |total: usize, &count| total.checked_add(count.try_into().ok()?));
    let total = total.ok_or_else(|| invalid!("vectors_per_class must be counts"))?;
    let x = similarities(b, node, total)?;
    let [slopes, offsets] = [node.get_or::<&[f32]>("prob_a", &[])?, node.get_or::<&[f32]>("prob_b", &[])?];
    if total == 0 {
        let scores = b.add(products(b, x, matrix(b, node, "coefficients", classes)?)?, first_rho(node)?)?;
        return Ok([top_label(b, &labels, scores)?, transform.apply(b, scores)?]);
    }
    ensure!(classes > 1 && counts.len() == classes, "it has {classes} classes, and vectors for {}", counts.len());
    let duels = Duels::new(classes, node.required("rho")?)?;
    let margins = duels.margins(b, node, x, counts)?;
    let first_wins = b.greater(margins, 0.0)?;
    let label = match classes {
        2 => either_label(b, &labels, b.not(first_wins)?)?,
        _ => top_label(b, &labels, b.sum(duels.outcomes(b, b.cast(first_wins, DType::F32)?)?, &[2], false)?)?,
    };
    let scores = match slopes.len() {
        0 if classes == 2 => return Ok([label, transform.apply_to_both(b, margins, transform != Transform::None)?]),
        0 => margins,
        count => {
            ensure!(
                [count, offsets.len()] == [duels.rho.len(); 2],
                "prob_a and prob_b need a number for each pair of classes"
            );
            let odds = b.add(b.mul(margins, b.constant(floats(slopes)))?, b.constant(floats(offsets)))?;
            let wins = b.clamp(b.sigmoid(b.neg(odds)?)?, LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY)?;
            couple(b, duels.outcomes(b, wins)?, classes as i64)?
        }
    };
    Ok([label, transform.apply(b, scores)?])
}

fn first_rho(node: &Node) -> Result<f64> {
    node.required::<&[f32]>("rho")?.first().map(|&rho| rho.into()).ok_or_else(|| invalid!("rho is empty"))
}

/// The kernel of each row with each support vector. Without any, the rows themselves.
fn similarities(b: &Builder, node: &Node, count: usize) -> Result<Value> {
    let kernels = [
        ("LINEAR", Kernel::Linear),
        ("POLY", Kernel::Polynomial),
        ("RBF", Kernel::Radial),
        ("SIGMOID", Kernel::Sigmoid),
    ];
    let (kernel, given) = (node.choice("kernel_type", &kernels)?, node.get_or::<&[f32]>("kernel_params", &[])?);
    let [gamma, constant, degree] = [0, 1, 2].map(|at| given.get(at).map_or(0.0, |&it| f64::from(it)));
    let x = b.cast(rows(b, node.input(0)?)?, DType::F32)?;
    if count == 0 {
        return node.get::<&[f32]>("support_vectors").map(|_| x);
    }
    let vectors = matrix(b, node, "support_vectors", count)?;
    let affine = || b.add(b.mul(products(b, x, vectors)?, gamma)?, constant);
    match kernel {
        Kernel::Linear => products(b, x, vectors),
        Kernel::Polynomial => b.pow(affine()?, degree),
        Kernel::Sigmoid => b.tanh(affine()?),
        Kernel::Radial => b.exp(b.mul(squared_distances(b, x, vectors)?, -gamma)?),
    }
}

/// Each class against each later one.
struct Duels<'a> {
    classes: i64,
    rho: &'a [f32],
}

impl<'a> Duels<'a> {
    fn new(classes: usize, rho: &'a [f32]) -> Result<Self> {
        ensure!(rho.len() == classes * (classes - 1) / 2, "rho needs a number for each pair of classes");
        Ok(Self { classes: classes as i64, rho })
    }

    fn pairs(&self) -> impl Iterator<Item = (i64, i64)> {
        (0..self.classes).flat_map(|first| (first + 1..self.classes).map(move |second| (first, second)))
    }

    /// By how much the first wins. A class's vectors have a row of coefficients for each of the other classes.
    fn margins(&self, b: &Builder, node: &Node, similarities: Value, counts: &[i64]) -> Result<Value> {
        let (others, mut start) = (self.classes - 1, 0);
        let coefficients = matrix(b, node, "coefficients", others as usize)?;
        b.require_equal(b.size(coefficients, 1), b.size(similarities, 1), "each vector must have its coefficients")?;
        let side = |&count: &i64| {
            start += count;
            products(
                b,
                b.narrow(similarities, 1, start - count, count)?,
                b.narrow(coefficients, 1, start - count, count)?,
            )
        };
        let sides = b.concat(&counts.iter().map(side).collect::<Result<Vec<_>>>()?, 1)?;
        let (firsts, seconds): (Vec<_>, Vec<_>) =
            self.pairs().map(|(i, j)| (i * others + j - 1, j * others + i)).unzip();
        let sums =
            b.add(b.gather_axis(sides, 1, b.integers(&firsts))?, b.gather_axis(sides, 1, b.integers(&seconds))?)?;
        b.add(sums, b.constant(floats(self.rho)))
    }

    /// `[rows, classes, classes]`: the share of each duel that a class wins, from that which the first wins.
    fn outcomes(&self, b: &Builder, wins: Value) -> Result<Value> {
        let (count, square) = (self.classes, [self.classes.into(), self.classes.into()]);
        let mut duel = vec![0; (count * count) as usize];
        for (number, (i, j)) in (0..).zip(self.pairs()) {
            (duel[(i * count + j) as usize], duel[(j * count + i) as usize]) = (number, number);
        }
        let wins = b.gather_axis(wins, 1, b.reshape(b.integers(&duel), &square)?)?;
        let (own, other) = (b.iota_along(&square, 0)?, b.iota_along(&square, 1)?);
        b.select(b.less(own, other)?, wins, b.select(b.equal(own, other)?, 0.0, b.sub(1.0, wins)?)?)
    }
}

/// The probabilities of the classes, by the second method of Wu, Lin and Weng (2004). It stops where libsvm does, whose
/// answer is a little short of the exact one.
fn couple(b: &Builder, outcomes: Value, classes: i64) -> Result<Value> {
    // The rows go last, for vectors to run along.
    let (wins, square) = (b.transpose(outcomes, &[1, 2, 0])?, [classes.into(), classes.into(), Size::ONE]);
    let losses = b.swap_axes(wins, 0, 1)?;
    let is_diagonal = b.equal(b.iota_along(&square, 0)?, b.iota_along(&square, 1)?)?;
    let diagonal = b.sum(b.mul(losses, losses)?, &[1], true)?;
    let q = b.select(is_diagonal, diagonal, b.neg(b.mul(wins, losses)?)?)?;
    let gradient = |p: Value| b.sum(b.mul(q, p)?, &[1], false);
    let level = |p, gradient| b.sum(b.mul(p, gradient)?, &[0], true);
    let round = |_, state: &[Value]| -> Result<Vec<Value>> {
        let (p, slopes) = (state[1], gradient(state[1])?);
        let error = b.reduce(Combine::Max, b.abs(b.sub(slopes, level(p, slopes)?)?)?, &[0], true)?;
        let goes_on = b.greater_equal(error, TOLERANCE / classes as f64)?;
        let improve = |class: Size, state: &[Value]| -> Result<Vec<Value>> {
            let [p, slopes] = [state[0], state[1]];
            let (row, own) = (b.index_axis(q, 0, &class)?, |x| b.narrow(x, 0, &class, 1));
            let step = b.div(b.sub(level(p, slopes)?, own(slopes)?)?, own(row)?)?;
            let is_own = b.equal(b.iota_along(&b.shape(p), 0)?, &class)?;
            let moved = [b.select(is_own, b.add(p, step)?, p)?, b.add(slopes, b.mul(step, row)?)?];
            moved.into_iter().map(|it| b.div(it, b.add(step, 1.0)?)).collect()
        };
        let better = b.repeat(Some(classes.into()), false, &[p, slopes], improve)?[0];
        Ok(vec![b.reduce_all(Combine::Max, goes_on)?, b.select(goes_on, better, p)?])
    };
    let even = b.full(DType::F32, &b.shape(wins)[1..], 1.0 / classes as f64)?;
    let last = b.repeat(Some(MOST_ROUNDS.into()), true, &[b.typed(1, DType::Bool)?, even], round)?;
    b.swap_axes(last[1], 0, 1)
}
