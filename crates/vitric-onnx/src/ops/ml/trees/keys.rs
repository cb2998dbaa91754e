//! Keys: 32-bit unsigned integers that order as a feature's values do. Those of numbers lie strictly between 0 and the
//! greatest, and NaN is one of these two. So a feature has a second column if its tests send NaN both ways.

use rustc_hash::FxHashMap;
use vitric_graph::{Literal, Tensor};

use super::ensemble::{Ensemble, Test, TreeNode};
use crate::ops::prelude::*;

/// What each column holds. Column 0 is all zeros, and is not listed.
#[derive(Debug)]
pub struct Columns {
    /// Each one's feature, and whether NaN is the greatest in it.
    sources: Vec<(u32, bool)>,
    numbers: FxHashMap<(u32, bool), u32>,
    /// For doubles, whose bits are too many: each feature's thresholds in order. A key tells a rank among them.
    thresholds: Option<FxHashMap<u32, Vec<f64>>>,
}

impl Columns {
    pub fn new(ensemble: &Ensemble, for_doubles: bool) -> Self {
        Self {
            sources: Vec::new(),
            numbers: FxHashMap::default(),
            thresholds: for_doubles.then(|| thresholds(ensemble)),
        }
    }

    pub fn count(&self) -> usize {
        self.sources.len() + 1
    }

    pub fn column(&mut self, feature: u32, is_nan_greatest: bool) -> u32 {
        *self.numbers.entry((feature, is_nan_greatest)).or_insert_with_key(|&source| {
            self.sources.push(source);
            self.sources.len() as u32
        })
    }

    /// That of a threshold, which is no NaN.
    pub fn key(&self, feature: u32, threshold: f64) -> u32 {
        let Some(all) = &self.thresholds else {
            let bits = (threshold as f32 + 0.0).to_bits();
            return bits ^ ((bits as i32 >> 31) as u32 | 1 << 31);
        };
        2 * all[&feature].partition_point(|&it| it < threshold) as u32 + 2
    }

    /// `U32[rows, columns]`, for the rows `x`.
    pub fn keys(&self, b: &Builder, x: Value) -> Result<Value> {
        let Some(first) = self.sources.first() else { return b.full(DType::U32, &[b.size(x, 0), Size::ONE], 0) };
        let each = |dtype, part: &dyn Fn(&(u32, bool)) -> i64| {
            let numbers = [first].into_iter().chain(&self.sources).map(|it| Literal::from_i64(dtype, part(it)));
            b.constant(Tensor::from_literals(dtype, vec![self.count()], numbers))
        };
        let x = b.gather_axis(x, 1, each(DType::I64, &|&(feature, _)| feature.into()))?;
        let keys = match &self.thresholds {
            None => ordered_bits(b, b.cast(x, DType::F32)?)?,
            Some(all) => {
                let (mut table, mut starts) = (Vec::new(), FxHashMap::default());
                for (feature, _) in &self.sources {
                    // A NaN ends each list, as no value lies above it.
                    starts.entry(*feature).or_insert_with(|| {
                        table.extend(all[feature].iter().chain([&f64::NAN]));
                        (table.len() - all[feature].len() - 1) as i64
                    });
                }
                let ends = each(DType::I64, &|(feature, _)| starts[feature] + all[feature].len() as i64);
                let (starts, longest) =
                    (each(DType::I64, &|(feature, _)| starts[feature]), all.values().map(Vec::len).max());
                ranks(b, b.cast(x, DType::F64)?, b.vector(DType::F64, &table), [starts, ends], longest.unwrap_or(0))?
            }
        };
        let keys = b.select(b.is_nan(x)?, each(DType::U32, &|&(_, is_greatest)| -i64::from(is_greatest)), keys)?;
        let masks = (0..self.count()).map(|column| Literal::from_i64(DType::U32, -i64::from(column > 0)));
        b.and(keys, b.constant(Tensor::from_literals(DType::U32, vec![self.count()], masks)))
    }
}

fn thresholds(ensemble: &Ensemble) -> FxHashMap<u32, Vec<f64>> {
    let mut all: FxHashMap<u32, Vec<f64>> = FxHashMap::default();
    for node in &ensemble.nodes {
        let TreeNode::Branch(branch) = node else { continue };
        let own = if branch.test == Test::Member {
            &ensemble.sets[branch.threshold as usize]
        } else {
            &[branch.threshold][..]
        };
        all.entry(branch.feature).or_default().extend(own.iter().filter(|it| !it.is_nan()));
    }
    for list in all.values_mut() {
        list.sort_unstable_by(f64::total_cmp);
        list.dedup();
    }
    all
}

/// As [`Columns::key`] has them. Adding 0 makes the two zeros one.
fn ordered_bits(b: &Builder, x: Value) -> Result<Value> {
    let bits = b.bitcast(b.add(x, 0.0)?, DType::I32)?;
    b.bitcast(b.xor(bits, b.or(b.shift_right(bits, 31)?, i64::from(i32::MIN))?)?, DType::U32)
}

/// A binary search of each column's part of the table. A threshold's key is even, and those between two are odd.
fn ranks(b: &Builder, x: Value, table: Value, [starts, ends]: [Value; 2], longest: usize) -> Result<Value> {
    let mut place = b.broadcast_to(starts, &b.shape(x))?;
    for step in (0..(longest + 1).next_power_of_two().ilog2()).rev().map(|power| 1_i64 << power) {
        let probed = b.gather(table, &[b.min(b.add(place, step - 1)?, ends)?])?;
        place = b.select(b.less(probed, x)?, b.add(place, step)?, place)?;
    }
    let below = b.cast(b.sub(place, starts)?, DType::U32)?;
    b.add(b.add(below, below)?, b.add(b.cast(b.equal(b.gather(table, &[place])?, x)?, DType::U32)?, 1)?)
}
