//! The loops of a walk through trees.

use cranelift_entity::EntityRef;
use vitric_size::{Size, volume};

use super::{Chooser, Loops};
use crate::work::walk_instructions;
use crate::{Nest, Slot, Stage, Vectors};

/// Walks are scalar code that seldom waits, so more of it fits a cycle than the cost model's usual count.
const INSTRUCTIONS_AS_ONE: f32 = 2.0;

impl Chooser<'_> {
    /// A new first axis numbers the blocks of rows, each of which goes through one tree after another. The nest's
    /// `unroll` is the number of walks that are interleaved.
    pub(super) fn trees(self, stage: &Stage) -> Loops {
        let (tuning, (keys, forest)) = (self.model.target.tuning, stage.forest().expect("it walks trees"));
        let table = |slot: Slot| &self.plan.buffers[self.call.buffers[slot.index()]];
        let forest_bytes: i64 = forest.tables().into_iter().map(|slot| self.plan.estimate(&table(slot).bytes())).sum();
        // Each block reads the whole forest, which only long blocks repay if it comes from afar.
        let room =
            if forest_bytes > 2 * i64::from(tuning.l2_bytes) { tuning.l2_bytes / 2 } else { tuning.l1_bytes / 2 };
        let row_bytes = self.plan.estimate(&table(keys).bytes_for(&volume(&table(keys).shape[1..])));
        let longest = (i64::from(room) / row_bytes.max(1)).max(8 * tuning.tree_walks);

        let rows = stage.formula.extent(stage.axes[0]);
        let (steps, values) = self.plan.tree_work(self.call).expect("it walks trees");
        let cycles = self.model.elements(&(rows * walk_instructions(steps, values).max(1)), 1.0 / INSTRUCTIONS_AS_ONE);
        let for_threads = self.model.tasks(&cycles, &Size::from(self.enough_units));
        let blocks = rows.ceil_div(longest).maximum(for_threads).minimum(rows.floor_div(tuning.tree_walks).maximum(1));

        let mut stage = self.flatten(stage);
        let block = stage.formula.axis(blocks);
        stage.axes.insert(0, block);
        Loops::of(
            cycles,
            vec![Nest { unroll: tuning.tree_walks, ..Nest::new(self.flat(stage), 1, Vectors::Interleaved) }],
        )
    }
}
