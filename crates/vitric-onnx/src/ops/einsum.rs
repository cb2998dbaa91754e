//! Einsum, as matrix products from left to right.

use std::collections::BTreeMap;

use super::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// An axis that `...` stands for, counted back from its end.
    Elided(std::cmp::Reverse<usize>),
    Letter(char),
}

/// A tensor whose axes have distinct labels.
struct Term {
    value: Value,
    labels: Vec<Label>,
}

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let (inputs, equation) = (node.inputs_from(0)?, node.required::<&str>("equation")?.replace(' ', ""));
    let dtype = b.common_dtype(&inputs)?;
    let (subscripts, output) = parse(&equation, &inputs.iter().map(|&input| b.rank(input)).collect::<Vec<_>>())?;
    let mut sizes: BTreeMap<Label, Size> = BTreeMap::new();
    for (&input, labels) in inputs.iter().zip(&subscripts) {
        let mut own: BTreeMap<Label, Size> = BTreeMap::new();
        for (&label, size) in labels.iter().zip(b.shape(input)) {
            let first = own.entry(label).or_insert_with(|| size.clone());
            *first = b.require_equal(&*first, size, "the axes of a diagonal must be equally long")?;
        }
        for (label, size) in own {
            let known = sizes.entry(label).or_insert(Size::ONE);
            *known = b.broadcast_shapes(std::slice::from_ref(known), &[size])?.remove(0);
        }
    }
    let mut product: Option<Term> = None;
    for (at, (&input, labels)) in inputs.iter().zip(&subscripts).enumerate() {
        let wide = if dtype.is_integer() && dtype.bytes() < 4 { b.cast(input, DType::I32)? } else { b.widen(input)? };
        let term =
            Term::new(b, b.broadcast_to(wide, &labels.iter().map(|it| sizes[it].clone()).collect::<Shape>())?, labels)?;
        let needed = [&output[..], &subscripts[at + 1..].concat()].concat();
        product = Some(match product {
            None => term.summed_to(b, &needed)?,
            Some(left) => left.times(b, term, &needed)?,
        });
    }
    b.cast(product.expect("there is an input").arranged(b, &output)?, dtype)
}

/// The labels of each input's axes, and of the output's.
fn parse(equation: &str, ranks: &[usize]) -> Result<(Vec<Vec<Label>>, Vec<Label>)> {
    let (left, right) = equation.split_once("->").map_or((equation, None), |(left, right)| (left, Some(right)));
    ensure!(left.split(',').count() == ranks.len(), "the equation {equation:?} does not have {} inputs", ranks.len());
    let of_input = |(term, &rank): (&str, &usize)| {
        let labels = labels(term, rank.saturating_sub(term.replace("...", "").len()))?;
        ensure!(labels.len() == rank, "the subscripts {term:?} do not fit a tensor of rank {rank}");
        Ok(labels)
    };
    let inputs = left.split(',').zip(ranks).map(of_input).collect::<Result<Vec<_>>>()?;
    let mut uses: BTreeMap<Label, usize> = BTreeMap::new();
    inputs.iter().flatten().for_each(|&label| *uses.entry(label).or_default() += 1);
    let is_elided = |label: &Label| matches!(label, Label::Elided(_));
    let output = match right {
        Some(term) => labels(term, uses.keys().filter(|label| is_elided(label)).count())?,
        None => {
            uses.iter().filter(|&(label, &count)| is_elided(label) || count == 1).map(|(&label, _)| label).collect()
        }
    };
    let fits = output.iter().all(|label| uses.remove(label).is_some());
    ensure!(fits, "the output of {equation:?} must have distinct subscripts that its inputs have");
    Ok((inputs, output))
}

fn labels(term: &str, elided: usize) -> Result<Vec<Label>> {
    let (before, after, elided) =
        term.split_once("...").map_or((term, "", 0), |(before, after)| (before, after, elided));
    ensure!(
        before.chars().chain(after.chars()).all(|it| it.is_ascii_alphabetic()),
        "the subscripts {term:?} must be letters"
    );
    let middle = (0..elided).rev().map(|from_end| Label::Elided(std::cmp::Reverse(from_end)));
    Ok(before.chars().map(Label::Letter).chain(middle).chain(after.chars().map(Label::Letter)).collect())
}

impl Term {
    /// Takes the diagonal of axes that share a label.
    fn new(b: &Builder, value: Value, all: &[Label]) -> Result<Self> {
        let firsts = (0..all.len()).filter(|&axis| !all[..axis].contains(&all[axis]));
        let (labels, shape): (Vec<Label>, Shape) = firsts.map(|axis| (all[axis], b.size(value, axis))).unzip();
        let term = Self { value, labels };
        if shape.len() == all.len() {
            return Ok(term);
        }
        let indices = all.iter().map(|label| b.iota_along(&shape, term.axis(label))).collect::<Result<Vec<_>>>()?;
        Ok(Self { value: b.gather(value, &indices)?, ..term })
    }

    fn axis(&self, label: &Label) -> usize {
        self.labels.iter().position(|own| own == label).expect("the term has the label")
    }

    fn sizes(&self, b: &Builder, labels: &[Label]) -> Shape {
        labels.iter().map(|label| b.size(self.value, self.axis(label))).collect()
    }

    fn arranged(&self, b: &Builder, labels: &[Label]) -> Result<Value> {
        b.transpose(self.value, &labels.iter().map(|label| self.axis(label)).collect::<Vec<_>>())
    }

    fn summed_to(self, b: &Builder, needed: &[Label]) -> Result<Self> {
        let (labels, summed): (Vec<Label>, Vec<Label>) = self.labels.iter().partition(|label| needed.contains(label));
        Ok(Self {
            value: b.sum(self.value, &summed.iter().map(|it| self.axis(it)).collect::<Vec<_>>(), false)?,
            labels,
        })
    }

    /// Sums over the labels that are not `needed` afterwards.
    fn times(self, b: &Builder, other: Term, needed: &[Label]) -> Result<Self> {
        let other = other.summed_to(b, &[needed, &self.labels].concat())?;
        let (shared, rows): (Vec<Label>, Vec<Label>) = self.labels.iter().partition(|it| other.labels.contains(it));
        let (batch, inner): (Vec<Label>, Vec<Label>) = shared.iter().partition(|label| needed.contains(label));
        let columns: Vec<Label> = other.labels.iter().copied().filter(|label| !shared.contains(label)).collect();
        let matrices = |term: &Term, rows: &[Label], columns: &[Label]| {
            let sides = [rows, columns].map(|side| volume(&term.sizes(b, side)));
            b.reshape_axes(term.arranged(b, &[&batch, rows, columns].concat())?, batch.len()..term.labels.len(), &sides)
        };
        let (left, right) = (matrices(&self, &rows, &inner)?, matrices(&other, &inner, &columns)?);
        let product = if inner.is_empty() { b.mul(left, right)? } else { b.matmul(left, right)? };
        let shape = [self.sizes(b, &batch), self.sizes(b, &rows), other.sizes(b, &columns)].concat();
        Ok(Self { value: b.reshape(product, &shape)?, labels: [batch, rows, columns].concat() })
    }
}
