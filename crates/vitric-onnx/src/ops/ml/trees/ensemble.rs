//! Trees as a file describes them, once their numbers are resolved. Nodes may share children.

use std::sync::{Arc, OnceLock};

use super::pack::{Packed, pack};
use crate::ops::prelude::*;

/// The operator that an ensemble belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Ensemble,
    Classifier,
    Regressor,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Aggregate {
    Average,
    #[default]
    Sum,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    AtMost,
    Below,
    AtLeast,
    Above,
    Equal,
    NotEqual,
    Member,
}

#[derive(Clone, Copy, Debug)]
pub struct Branch {
    pub test: Test,
    /// Whether a missing value passes.
    pub passes_nan: bool,
    pub feature: u32,
    /// For a set, its number.
    pub threshold: f64,
    /// Where a row goes if it passes, and where if not.
    pub children: [u32; 2],
}

#[derive(Clone, Copy, Debug)]
pub enum TreeNode {
    Branch(Branch),
    /// Its weights start here, and are so many.
    Leaf(u32, u32),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Weight {
    pub target: u32,
    pub value: f64,
}

#[derive(Debug, Default)]
pub struct Ensemble {
    pub nodes: Vec<TreeNode>,
    pub roots: Vec<u32>,
    pub weights: Vec<Weight>,
    pub sets: Vec<Vec<f64>>,
    pub targets: usize,
    /// One more than the last that a test reads.
    pub features: usize,
    pub aggregate: Aggregate,
    /// Empty, or one for each class or target.
    pub base: Vec<f64>,
    pub has_doubles: bool,
    /// Whether a target that no leaf has a weight for differs from one whose weights add up to 0.
    pub tells_absence: bool,
    /// For singles, and for doubles.
    pub(super) packed: [OnceLock<Arc<Packed>>; 2],
}

impl Ensemble {
    #[inline]
    pub fn children(&self, node: u32) -> &[u32] {
        if let TreeNode::Branch(branch) = &self.nodes[node as usize] { &branch.children } else { &[] }
    }

    /// None for a branch.
    #[inline]
    pub fn weights_of(&self, node: u32) -> &[Weight] {
        let TreeNode::Leaf(start, count) = self.nodes[node as usize] else { return &[] };
        &self.weights[start as usize..][..count as usize]
    }

    /// Of its thresholds and weights.
    pub fn bytes(&self) -> u64 {
        (self.nodes.len() + self.weights.len()) as u64 * if self.has_doubles { 8 } else { 4 }
    }

    /// Every program shares it.
    pub fn packed(&self, for_doubles: bool) -> Result<Arc<Packed>> {
        let kept = &self.packed[usize::from(for_doubles)];
        // Not under the cell's lock, which a fork would leave held.
        let packed = kept.get().cloned().map_or_else(|| pack(self, for_doubles).map(Arc::new), Ok)?;
        Ok(Arc::clone(kept.get_or_init(|| packed)))
    }

    /// A node that lies on a cycle, if any does.
    pub fn cycle(&self) -> Option<u32> {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            Ahead,
            Open,
            Done,
        }
        // As exporters write them, children follow their parents.
        if (0..self.nodes.len() as u32).all(|node| self.children(node).iter().all(|&child| child > node)) {
            return None;
        }
        let (mut visits, mut pending) = (vec![Visit::Ahead; self.nodes.len()], Vec::new());
        for start in 0..self.nodes.len() as u32 {
            pending.push((start, false));
            while let Some((node, is_leaving)) = pending.pop() {
                match visits[node as usize] {
                    _ if is_leaving => visits[node as usize] = Visit::Done,
                    Visit::Open => return Some(node),
                    Visit::Done => {}
                    Visit::Ahead => {
                        visits[node as usize] = Visit::Open;
                        pending.push((node, true));
                        pending.extend(self.children(node).iter().map(|&child| (child, false)));
                    }
                }
            }
        }
        None
    }
}
