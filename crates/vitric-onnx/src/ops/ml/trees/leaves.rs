//! The values of a forest's leaves, and which trees are summed together.
//!
//! A booster's tree scores one target, so its leaves have one value, and each target has a group of trees. Otherwise
//! all trees are one group, and a leaf has a value for each target.

use rustc_hash::FxHashMap;
use vitric_graph::limits::MOST_BYTES_DENSIFIED;
use vitric_graph::{Forest, Literal, Tensor};

use super::ensemble::{Aggregate, Ensemble};
use super::pack::{Layout, Tree};
use crate::ops::prelude::*;

/// Idle trees fill each group up to the longest. They may be this many for each real one.
const MOST_IDLE: usize = 4;

#[derive(Clone, Copy)]
pub enum Values {
    Weights(DType),
    /// 1 for each weight.
    Counts,
}

#[derive(Debug)]
pub struct Scoring {
    forest: Forest<Tensor>,
    combine: Combine,
    /// Whether the two halves of the trees have groups of their own.
    is_halved: bool,
}

impl Layout {
    /// The target of all of a tree's weights, if they have but one.
    fn only_target(&self, ensemble: &Ensemble, tree: &Tree) -> Option<usize> {
        let leaves = &self.leaves[tree.leaves.clone()?];
        let mut targets = leaves.iter().flat_map(|&(_, node)| ensemble.weights_of(node)).map(|weight| weight.target);
        let first = targets.next().unwrap_or(0);
        targets.all(|target| target == first).then_some(first as usize)
    }

    /// Whether each target has a tree, every leaf of which has a weight for it.
    pub fn always_scores(&self, ensemble: &Ensemble) -> bool {
        let mut are_scored = vec![false; ensemble.targets];
        let mut missing = ensemble.targets;
        for leaves in self.trees.iter().filter_map(|tree| Some(&self.leaves[tree.leaves.clone()?])) {
            // For each target: in how many leaves in a row it has been met, from the first on.
            let mut runs: FxHashMap<u32, usize> = FxHashMap::default();
            for (at, &(_, node)) in leaves.iter().enumerate() {
                for weight in ensemble.weights_of(node) {
                    let run = runs.entry(weight.target).or_default();
                    *run += usize::from(*run == at);
                }
            }
            for (target, _) in runs.into_iter().filter(|&(_, run)| run == leaves.len()) {
                missing -= usize::from(!std::mem::replace(&mut are_scored[target as usize], true));
            }
            if missing == 0 {
                break;
            }
        }
        missing == 0
    }

    /// The trees of each group of each part, and the values in a leaf.
    fn groups(&self, ensemble: &Ensemble, parts: usize) -> (Vec<Vec<&Tree>>, usize) {
        let part_of = |tree: usize| tree / self.trees.len().div_ceil(parts);
        let mut by_target = vec![Vec::new(); parts * ensemble.targets];
        let assign = |(number, tree)| {
            let target = if ensemble.targets == 1 { 0 } else { self.only_target(ensemble, tree)? };
            by_target[part_of(number) * ensemble.targets + target].push(tree);
            Some(())
        };
        let is_sorted = self.trees.iter().enumerate().try_for_each(assign).is_some();
        let longest = by_target.iter().map(Vec::len).max().unwrap_or(0);
        if is_sorted && longest * by_target.len() <= MOST_IDLE * self.trees.len() + by_target.len() {
            return (by_target, 1);
        }
        let mut whole = vec![Vec::new(); parts];
        self.trees.iter().enumerate().for_each(|(number, tree)| whole[part_of(number)].push(tree));
        (whole, ensemble.targets)
    }
}

fn tensor<T: bytemuck::Pod>(dtype: DType, shape: Vec<usize>, elements: &[T]) -> Tensor {
    Tensor { dtype, shape, data: bytemuck::cast_slice(elements).to_vec().into() }
}

impl Scoring {
    /// The layout's tests read so many `columns`.
    pub fn new(ensemble: &Ensemble, layout: &Layout, columns: usize, values: Values) -> Result<Self> {
        let combine = match (values, ensemble.aggregate) {
            (Values::Weights(_), Aggregate::Min) => Combine::Min,
            (Values::Weights(_), Aggregate::Max) => Combine::Max,
            _ => Combine::Add,
        };
        // Rounding decides between classes with equal votes. Summed in halves, they fall as onnxruntime's on two threads.
        let is_halved = combine == Combine::Add && layout.trees.len() > 2;
        let (groups, width) = layout.groups(ensemble, 1 + usize::from(is_halved));
        let longest = groups.iter().map(Vec::len).max().unwrap_or(0).max(1);
        let table = |part: fn(&Tree) -> u32| {
            let filled = |trees: &Vec<&Tree>| {
                (0..longest).map(|at| trees.get(at).map_or(0, |tree| part(tree))).collect::<Vec<_>>()
            };
            tensor(DType::U32, vec![groups.len(), longest], &Vec::from_iter(groups.iter().flat_map(filled)))
        };
        let (links, leaves) = leaves(ensemble, layout, values, combine, width)?;
        let (shape, narrowest) =
            (vec![links.len()], [DType::U8, DType::U16].into_iter().find(|it| columns <= 1 << (8 * it.bytes())));
        let dtype = narrowest.unwrap_or(DType::U32);
        let columns = layout.columns.iter().map(|&column| Literal { dtype, bits: column.into() });
        let forest = Forest {
            roots: table(|tree| tree.root),
            depths: table(|tree| tree.depth),
            links: tensor(DType::U64, shape.clone(), &links),
            columns: Tensor::from_literals(dtype, shape, columns),
            leaves,
        };
        Ok(Self { forest, combine, is_halved })
    }

    /// `[rows, targets]`.
    pub fn walk(&self, b: &Builder, keys: Value, targets: usize) -> Result<Value> {
        let (rows, targets) = (b.size(keys, 0), Size::from(targets as i64));
        let walked = b.walk(self.combine, keys, self.forest.clone())?;
        if !self.is_halved {
            return b.reshape(walked, &[rows, targets]);
        }
        let halves = b.reshape(walked, &[rows, 2.into(), targets])?;
        b.add(b.index_axis(halves, 1, 0)?, b.index_axis(halves, 1, 1)?)
    }
}

/// The links with those of the leaves among them, and the values. Equal rows of several values are stored once, as the
/// leaves of a classifier's trees are mostly pure.
fn leaves(
    ensemble: &Ensemble,
    layout: &Layout,
    values: Values,
    combine: Combine,
    width: usize,
) -> Result<(Vec<u64>, Tensor)> {
    let (identity, join): (f64, fn(f64, f64) -> f64) = match combine {
        Combine::Min => (f64::INFINITY, f64::min),
        Combine::Max => (f64::NEG_INFINITY, f64::max),
        Combine::Add | Combine::Mul => (0.0, |a, b| a + b),
    };
    let (mut links, mut rows) = (layout.links.clone(), vec![identity; width]);
    // By their weights, so that the work on a leaf that is known follows its size in the file.
    let (mut known, mut key): (FxHashMap<Vec<(u32, u64)>, u32>, _) = (FxHashMap::default(), Vec::new());
    for &(place, node) in &layout.leaves {
        let (weights, next) = (ensemble.weights_of(node), (rows.len() / width) as u32);
        key.clear();
        key.extend(weights.iter().map(|weight| (weight.target, weight.value.to_bits())));
        let row = if width > 1 { known.get(&key).copied() } else { None }.unwrap_or(next);
        links[place as usize] = u64::from(place) << 32 | u64::from(row);
        if row == next {
            let (start, limit) = (rows.len(), MOST_BYTES_DENSIFIED >> 30);
            ensure!(
                start + width <= MOST_BYTES_DENSIFIED / 4,
                "a value for each target in each leaf would take over {limit} GiB"
            );
            rows.resize(start + width, identity);
            for weight in weights {
                let cell = &mut rows[start + weight.target as usize % width];
                *cell = join(*cell, if matches!(values, Values::Counts) { 1.0 } else { weight.value });
            }
            known.extend((width > 1).then(|| (key.clone(), row)));
        }
    }
    let shape = vec![rows.len() / width, width];
    Ok((
        links,
        match values {
            Values::Weights(DType::F64) => tensor(DType::F64, shape, &rows),
            _ => tensor(DType::F32, shape, &Vec::from_iter(rows.iter().map(|&value| value as f32))),
        },
    ))
}
