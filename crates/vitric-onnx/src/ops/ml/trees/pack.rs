//! Lays an ensemble's nodes out as a [`vitric_graph::Forest`] has them: a level after another, with siblings side by side.
//!
//! Any test divides the keys into intervals, and becomes a short search among those. A child that several nodes share
//! is copied, but only its link: all below it stays shared.

use std::collections::VecDeque;

use smallvec::{SmallVec, smallvec};

use super::ensemble::{Branch, Ensemble, Test, TreeNode};
use super::keys::Columns;
use super::leaves::{Scoring, Values};
use crate::ops::prelude::*;

#[derive(Debug)]
pub struct Packed {
    pub columns: Columns,
    pub scores: Scoring,
    /// Counts each target's weights. `None` where that tells nothing.
    pub presence: Option<Scoring>,
}

/// The forest's nodes, before its leaves have values.
#[derive(Default)]
pub struct Layout {
    pub links: Vec<u64>,
    pub columns: Vec<u32>,
    pub trees: Vec<Tree>,
    /// The place of each leaf, and its node in the ensemble.
    pub leaves: Vec<(u32, u32)>,
}

pub struct Tree {
    pub root: u32,
    /// The mean of its leaves'.
    pub depth: u32,
    /// Which of the layout's leaves are its own. `None` if it shares nodes with an earlier tree.
    pub leaves: Option<std::ops::Range<usize>>,
}

/// The greatest key of each, in order, and the node that its keys lead to.
type Intervals = SmallVec<[(u32, u32); 4]>;

struct Packer<'a> {
    ensemble: &'a Ensemble,
    columns: Columns,
    layout: Layout,
    /// For each of the ensemble's nodes: how many lead to it, up to 2; and the first place that it has been given.
    parents: Vec<u8>,
    places: Vec<Option<std::num::NonZeroU32>>,
    /// A place, the node that belongs there, and its depth.
    pending: VecDeque<(u32, u32, u32)>,
}

pub fn pack(ensemble: &Ensemble, for_doubles: bool) -> Result<Packed> {
    let mut parents = vec![0; ensemble.nodes.len()];
    for &child in (0..ensemble.nodes.len() as u32).flat_map(|node| ensemble.children(node)).chain(&ensemble.roots) {
        parents[child as usize] = 2.min(parents[child as usize] + 1);
    }
    let (columns, places) = (Columns::new(ensemble, for_doubles), vec![None; ensemble.nodes.len()]);
    let mut packer = Packer { ensemble, columns, layout: Layout::default(), parents, places, pending: VecDeque::new() };
    // The leaf that changes nothing.
    packer.add_places(1);
    ensemble.roots.iter().for_each(|&root| packer.tree(root));
    let Packer { columns, layout, .. } = packer;
    ensure!(u32::try_from(layout.links.len()).is_ok(), "it has too many nodes");
    let scoring = |values| Scoring::new(ensemble, &layout, columns.count(), values);
    let presence = (ensemble.tells_absence && !layout.always_scores(ensemble)).then(|| scoring(Values::Counts));
    let scores = scoring(Values::Weights(if for_doubles { DType::F64 } else { DType::F32 }))?;
    Ok(Packed { scores, presence: presence.transpose()?, columns })
}

impl Packer<'_> {
    fn add_places(&mut self, count: usize) -> u32 {
        let Layout { links, columns, .. } = &mut self.layout;
        links.resize(links.len() + count, 0);
        columns.resize(links.len(), 0);
        (links.len() - count) as u32
    }

    fn tree(&mut self, root: u32) {
        let (first, first_leaf) = (self.add_places(1), self.layout.leaves.len());
        let (mut depths, mut is_shared) = (0, false);
        self.pending.push_back((first, root, 0));
        while let Some((place, node, depth)) = self.pending.pop_front() {
            match (&self.ensemble.nodes[node as usize], self.places[node as usize]) {
                (TreeNode::Leaf(..), _) => {
                    self.layout.leaves.push((place, node));
                    depths += u64::from(depth);
                }
                (_, Some(earlier)) => {
                    let (Layout { links, columns, .. }, from) = (&mut self.layout, earlier.get() as usize);
                    (links[place as usize], columns[place as usize]) = (links[from], columns[from]);
                    is_shared |= earlier.get() < first;
                }
                (TreeNode::Branch(branch), None) => {
                    self.places[node as usize] = place.try_into().ok();
                    let (column, intervals) = self.intervals(branch);
                    self.search(place, column, &intervals, depth);
                }
            }
        }
        let leaves = first_leaf..self.layout.leaves.len();
        let depth = depths.div_ceil(leaves.len().max(1) as u64) as u32;
        self.layout.trees.push(Tree { root: first, depth, leaves: (!is_shared).then_some(leaves) });
    }

    fn search(&mut self, place: u32, column: u32, intervals: &[(u32, u32)], depth: u32) {
        if let [(_, node)] = *intervals {
            return self.pending.push_back((place, node, depth));
        }
        let ((low, high), children) = (intervals.split_at(intervals.len() / 2), self.add_places(2));
        self.layout.links[place as usize] = u64::from(children) << 32 | u64::from(!low[low.len() - 1].0);
        self.layout.columns[place as usize] = column;
        self.search(children, column, low, depth + 1);
        self.search(children + 1, column, high, depth + 1);
    }

    /// The column that a branch reads, and at least two intervals.
    fn intervals(&mut self, branch: &Branch) -> (u32, Intervals) {
        let (&Branch { feature, threshold, passes_nan, .. }, [passes, fails]) = (branch, branch.children);
        let key = |columns: &Columns| columns.key(feature, threshold);
        let (last, is_low_passed) = match branch.test {
            Test::Equal | Test::NotEqual | Test::Member => {
                return (self.columns.column(feature, false), self.set(branch));
            }
            _ if threshold.is_nan() => (0, true),
            Test::AtMost => (key(&self.columns), true),
            Test::Below => (key(&self.columns) - 1, true),
            Test::Above => (key(&self.columns), false),
            Test::AtLeast => (key(&self.columns) - 1, false),
        };
        let [low, high] = if is_low_passed { [passes, fails] } else { [fails, passes] };
        (self.columns.column(feature, passes_nan != is_low_passed), smallvec![(last, low), (u32::MAX, high)])
    }

    /// NaN's key is 0 here.
    fn set(&self, branch: &Branch) -> Intervals {
        let (mut members, mut holds_nan, [mut inside, mut outside]) =
            (vec![branch.threshold], branch.passes_nan, branch.children);
        match branch.test {
            Test::Member => members.clone_from(&self.ensemble.sets[branch.threshold as usize]),
            Test::NotEqual => (holds_nan, inside, outside) = (false, outside, inside),
            // LightGBM writes a set as a chain of tests that share a child.
            _ => {
                while let TreeNode::Branch(next) = self.ensemble.nodes[outside as usize]
                    && (next.test, next.feature, next.children[0]) == (Test::Equal, branch.feature, inside)
                    && self.parents[outside as usize] == 1
                {
                    members.push(next.threshold);
                    (holds_nan, outside) = (holds_nan || next.passes_nan, next.children[1]);
                }
            }
        }
        let numbers = members.into_iter().filter(|member| !member.is_nan());
        let mut keys =
            Vec::from_iter(numbers.map(|it| self.columns.key(branch.feature, it)).chain(holds_nan.then_some(0)));
        keys.sort_unstable();
        let mut intervals = Intervals::new();
        for run in keys.chunk_by(|&key, &next| next - key <= 1) {
            intervals.extend(run[0].checked_sub(1).map(|before| (before, outside)));
            intervals.push((run[run.len() - 1], inside));
        }
        intervals.extend(keys.is_empty().then_some((0, outside)));
        intervals.push((u32::MAX, outside));
        intervals
    }
}
