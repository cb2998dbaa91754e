//! Schedules for source code: scalar loops, one for each axis, which a reader can follow and a C compiler can vectorise.

use super::{Chooser, Loops};
use crate::{Nest, Stage, Tiling, Vectors};

/// The heights that a product's tile may have, best first. With one row, `gcc -O2` reaches a third of the speed.
const TILE_ROWS: [i64; 6] = [4, 5, 6, 7, 3, 2];

impl Chooser<'_> {
    pub(super) fn plain_nests(self, stages: &[Stage], rows: usize) -> Loops {
        let ordered = |stage: &Stage| {
            let mut stage = self.flatten(stage);
            self.order_axes(&mut stage, rows);
            Nest::new(self.flat(stage), rows, Vectors::LeftToCompiler)
        };
        self.plain_loops(stages.iter().map(ordered).collect())
    }

    /// The tile's rows lie along the last row axis that has several, and their number divides it.
    pub(super) fn plain_product(self, stage: &Stage, batch: usize) -> Loops {
        let row_axes = &stage.axes[batch..stage.axes.len() - 1];
        let tiled = row_axes.iter().map(|&axis| stage.formula.extent(axis)).rfind(|extent| !extent.is(1));
        let rows = TILE_ROWS.into_iter().find(|&rows| tiled.is_some_and(|it| it.remainder(rows).is(0))).unwrap_or(1);
        let tiling = Tiling {
            rows,
            panels: 1,
            unroll: 1,
            block_tiles: 1,
            depth_block: None,
            prefetches: false,
            decodes_first: false,
            sums_pairs: false,
            rows_first: false,
        };
        self.plain_loops(vec![Nest { tiling: Some(tiling), ..self.with_offsets(stage, batch) }])
    }

    pub(super) fn plain_pack(self, stage: &Stage) -> Loops {
        self.plain_loops(vec![self.with_offsets(stage, 0)])
    }

    /// Makes every place's index a single offset, those in panels too.
    fn with_offsets(self, stage: &Stage, rows: usize) -> Nest {
        let mut stage = stage.clone();
        stage.places_mut().for_each(|place| place.index = vec![self.buffer(place).offset(&place.index)]);
        Nest::new(self.flat(stage), rows, Vectors::LeftToCompiler)
    }

    fn plain_loops(self, nests: Vec<Nest>) -> Loops {
        let cycles = |nest: &Nest| self.cycles(&nest.flat, self.instructions(&nest.flat).of_stage(&[]).1);
        Loops::of(nests.iter().map(cycles).sum(), nests)
    }
}
