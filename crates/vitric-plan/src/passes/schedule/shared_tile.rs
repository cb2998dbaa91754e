//! Chooses a workgroup's tile for a product, by the cycles that each would take. The constants are estimates
//! for a multiprocessor of a recent NVIDIA GPU, and have not been fitted to timings.

use vitric_target::{Gpu, MatrixShape};

use crate::SharedTile;

/// What one core does in a cycle.
const INSTRUCTIONS: f64 = 128.0;
const MATRIX_MULTIPLY_ADDS: f64 = 1024.0;
const WORKGROUP_BYTES_MOVED: f64 = 160.0;
const CACHE_BYTES_READ: f64 = 32.0;
/// What one core holds.
const REGISTERS: i64 = 1 << 16;
const THREADS: i64 = 2048;
const WORKGROUPS_WORTH_OF_MEMORY: i64 = 4;
/// Of a load from the device's memory, with the barrier that follows it.
const LATENCY: f64 = 700.0;
/// To find, load and store a vector on its way into the group's memory; and to finish one element of the result.
const STAGING_INSTRUCTIONS: f64 = 12.0;
const EPILOGUE_INSTRUCTIONS: f64 = 12.0;
/// Beside those for its sums and operands.
const SPARE_REGISTERS: i64 = 32;
/// The vectors of both sides that a thread holds while they are on their way.
const MOST_VECTORS_STAGED: i64 = 8;

/// The sizes are estimates.
pub struct Problem {
    pub gpu: Gpu,
    pub batch: i64,
    pub rows: i64,
    pub columns: i64,
    pub depth: i64,
    /// For each element.
    pub right_bytes: f64,
    /// If the product may use them.
    pub matrix: Option<MatrixShape>,
}

/// With the threads of its workgroup.
pub fn best_tile(problem: &Problem) -> (SharedTile, i64) {
    let fitting = candidates(problem).into_iter().filter_map(|tile| problem.with_bands(tile));
    let quickest = fitting.map(|tile| (problem.cycles(&tile), tile)).min_by(|a, b| a.0.total_cmp(&b.0));
    let (_, tile) = quickest.expect("the smallest tile fits any device");
    (tile, problem.threads(&tile))
}

fn powers(least: i64, most: i64) -> impl Iterator<Item = i64> + Clone {
    std::iter::successors(Some(least), |it| Some(2 * it)).take_while(move |&it| it <= most)
}

fn candidates(problem: &Problem) -> Vec<SharedTile> {
    let matrix = problem.matrix.filter(|shape| problem.rows > i64::from(shape.rows) / 2);
    let owned = match matrix {
        None => vec![(1, 4), (2, 4), (4, 4), (8, 4), (4, 8), (8, 8)],
        Some(MatrixShape { rows, columns, .. }) => {
            let grids = [(1, 1), (2, 1), (2, 2), (4, 2), (4, 4)];
            grids.map(|(down, across)| (down * i64::from(rows), across * i64::from(columns))).into()
        }
    };
    let mut all = Vec::new();
    for (own_rows, own_columns) in owned {
        let (step, most_slices) = matrix.map_or((4, 64), |it| (it.depth.into(), 8));
        for (rows, columns) in powers(own_rows, 256).flat_map(|it| powers(own_columns, 256).map(move |by| (it, by))) {
            for slices in powers(1, most_slices) {
                let tile = |depth| SharedTile { rows, columns, depth, own_rows, own_columns, slices, bands: 1, matrix };
                all.extend(powers((step * slices).max(8), 4 * step * slices).map(tile).filter(|it| problem.allows(it)));
            }
        }
    }
    all
}

impl Problem {
    fn threads(&self, tile: &SharedTile) -> i64 {
        let [down, across] = tile.owners();
        down * across * tile.slices * tile.matrix.map_or(1, |_| self.gpu.subgroup.into())
    }

    fn vectors_staged(&self, tile: &SharedTile) -> i64 {
        let each = |elements: i64| (elements / (4 * self.threads(tile))).max(1);
        each(tile.rows * tile.depth) + each(tile.depth * tile.columns)
    }

    fn allows(&self, tile: &SharedTile) -> bool {
        let (least, most) = (i64::from(self.gpu.subgroup), i64::from(self.gpu.most_threads).min(256));
        (least.max(32)..=most).contains(&self.threads(tile)) && self.vectors_staged(tile) <= MOST_VECTORS_STAGED
    }

    /// With as few as the group's memory allows.
    fn with_bands(&self, tile: SharedTile) -> Option<SharedTile> {
        let most = tile.own_rows / tile.matrix.map_or(1, |it| it.rows.into());
        let is_modest = |it: &SharedTile| it.band_bytes() <= 2 * it.stage_bytes() || it.bands == most;
        let mut banded = powers(1, most).map(|bands| SharedTile { bands, ..tile });
        banded.find(|it| is_modest(it) && it.bytes() <= self.gpu.workgroup_bytes.into())
    }

    fn cycles(&self, tile: &SharedTile) -> f64 {
        let tiles = |length: i64, each: i64| (length as f64 / each as f64).ceil();
        let groups = self.batch as f64 * tiles(self.rows, tile.rows) * tiles(self.columns, tile.columns);
        let (per_core, trips) = ((groups / f64::from(self.gpu.cores)).ceil(), tiles(self.depth, tile.depth));
        let (trip, epilogue) = (self.trip_cycles(tile), self.epilogue_cycles(tile));
        // A workgroup by itself waits for each trip's loads, and a few threads cannot fill a core.
        let alone = trip * (2.0 * INSTRUCTIONS / self.threads(tile) as f64).max(1.0);
        let span = trips * alone.max(LATENCY) + epilogue + LATENCY * (1 + tile.bands) as f64;
        let (busy, waiting) = (per_core * (trips * trip + epilogue), (per_core / self.resident(tile)).ceil() * span);
        blend(&[busy, waiting])
    }

    fn trip_cycles(&self, tile: &SharedTile) -> f64 {
        let [rows, columns, depth] = [tile.rows, tile.columns, tile.depth].map(|it| it as f64);
        let (products, staged) = (rows * columns * depth, (rows + columns) * depth);
        let read = products * (1.0 / tile.own_rows as f64 + 1.0 / tile.own_columns as f64);
        let (arithmetic, reused) = match tile.matrix {
            Some(_) => (products / MATRIX_MULTIPLY_ADDS, 1.0),
            // Threads that read the same vector get it at once.
            None => ((products + read / 4.0) / INSTRUCTIONS, 1.5),
        };
        let staging = (self.vectors_staged(tile) * self.threads(tile)) as f64 * STAGING_INSTRUCTIONS / INSTRUCTIONS;
        let moved = (read / reused + staged) * tile.element_bytes() as f64 / WORKGROUP_BYTES_MOVED;
        blend(&[arithmetic + staging, moved, (4.0 * rows + self.right_bytes * columns) * depth / CACHE_BYTES_READ])
    }

    fn epilogue_cycles(&self, tile: &SharedTile) -> f64 {
        let moved = 2.0 * 4.0 * tile.slices as f64 / WORKGROUP_BYTES_MOVED;
        (tile.rows * tile.columns) as f64 * (moved + EPILOGUE_INSTRUCTIONS / INSTRUCTIONS)
    }

    /// The workgroups that one core holds at once.
    fn resident(&self, tile: &SharedTile) -> f64 {
        let owner = tile.matrix.map_or(1, |_| self.gpu.subgroup.into());
        let own = (tile.own_rows * tile.own_columns + 4 * (tile.own_rows + tile.own_columns)) / owner;
        let registers = own + 4 * self.vectors_staged(tile) + SPARE_REGISTERS;
        let by_memory = WORKGROUPS_WORTH_OF_MEMORY * i64::from(self.gpu.workgroup_bytes) / tile.bytes();
        (THREADS.min(REGISTERS / registers) / self.threads(tile)).min(by_memory).max(1) as f64
    }
}

/// For work on units that overlap, though never quite.
fn blend(cycles: &[f64]) -> f64 {
    cycles.iter().map(|it| it.powi(3)).sum::<f64>().cbrt()
}
