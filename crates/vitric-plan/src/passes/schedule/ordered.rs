//! The loops of scans, scatters, sorts and suppressions, some of whose elements must go in order.

use vitric_size::volume;

use super::nest::unrolled;
use super::reshape::cut_axis;
use super::{Chooser, Loops};
use crate::{ExprId, Nest, Stage, Vectors};

/// For each element that is put in order, over the ten or so rounds of a long row.
const SORT_INSTRUCTIONS: f32 = 150.0;
/// Of the elements that go side by side through a whole scan. Shorter runs would waste what the processor prefetches.
const PIECE: i64 = 512;

impl Chooser<'_> {
    /// An element at a time.
    pub(super) fn in_order(self, stage: &Stage, ordered: usize) -> Loops {
        let nest = Nest::new(self.flat(self.flatten(stage)), stage.axes.len() - ordered, Vectors::Ordered);
        let (_, instructions) = self.instructions(&nest.flat).of_stage(&[]);
        Loops::of(self.cycles(&nest.flat, instructions), vec![unrolled(nest, instructions)])
    }

    /// Axes along which no elements meet are shared among tasks, but one that is contiguous goes innermost.
    pub(super) fn serial(self, stage: &Stage, ordered: usize) -> Loops {
        let (apart, in_order) = stage.independent_axes(ordered);
        let mut stage = Stage { axes: [&in_order[..], &apart].concat(), ..self.flatten(stage) };
        self.simplify_axes(&mut stage, in_order.len());
        let mut units = stage.axes.split_off(in_order.len());
        let flat = self.flat(stage.clone());
        let is_long = |axis: ExprId| self.plan.estimate(flat.formula().extent(axis)) >= self.model.lanes() / 2;
        let is_run = |axis: &ExprId| flat.is_contiguous(&flat.stage.target, *axis) && is_long(*axis);
        let beside = units.pop_if(|it| is_run(it));
        // One run of a scatter's last axis has no place twice.
        let reads_only_its_place = stage.places().all(|it| it.slot != stage.target.slot || *it == stage.target);
        let run = beside.or(in_order.last().copied().filter(|it| reads_only_its_place && is_run(it)));

        stage.axes = [&units[..], &in_order, beside.as_slice()].concat();
        let flat = self.flat(stage.clone());
        let (vector, instructions) = self.instructions(&flat).of_stage(run.as_slice());
        let cycles = self.cycles(&flat, instructions);
        let mut rows = units.len();
        if beside.is_some_and(|axis| !stage.formula.extent(axis).at_most(PIECE)) {
            let last = stage.axes.len() - 1;
            cut_axis(&mut stage, last, PIECE);
            stage.axes[rows..=last].rotate_right(1);
            rows += 1;
        }
        let vectors = vector.map_or(Vectors::Ordered, |_| Vectors::CheapestAxis);
        Loops::of(cycles, vec![unrolled(Nest::new(self.flat(stage), rows, vectors), instructions)])
    }

    /// Vectors pass over what cannot be among the first, if it keeps only some, or `has_threshold` for all.
    pub(super) fn sort(self, stage: &Stage, has_threshold: bool) -> Loops {
        let flat = self.flat(self.flatten(stage));
        let (rows, &[rank, along]) = stage.axes.split_last_chunk().expect("a sort has two axes of its own");
        let [count, length] = [rank, along].map(|axis| flat.formula().extent(axis));
        let counts = self.instructions(&flat);
        let (scalar, vector) = (counts.of(stage.value, None), counts.of(stage.value, Some(along)) / flat.lanes as f32);
        let screens = (count != length || has_threshold) && vector < scalar && flat.varies(stage.value, along);
        let row_count = volume(&flat.formula().extents(rows));
        let cycles = self.model.elements(&(&row_count * count), SORT_INSTRUCTIONS)
            + self
                .model
                .elements(&(row_count * length * count.minimum(1)), 2.0 * if screens { vector } else { scalar });
        Loops::of(cycles, vec![Nest::new(flat, rows.len(), if screens { Vectors::Screening } else { Vectors::Sorted })])
    }

    /// Its work is much like that of a sort for as many as it keeps.
    pub(super) fn suppression(self, stages: &[Stage]) -> Loops {
        let mut loops = self.sort(&stages[0], true);
        let rows = loops.nests[0].rows;
        loops.nests.extend(stages[1..].iter().map(|it| Nest::new(self.flat(self.flatten(it)), rows, Vectors::Sorted)));
        loops
    }
}
