//! The register tiles and cache blocks of a product, and the loops that pack its right side.

use vitric_graph::Leeway;
use vitric_size::{Size, volume};
use vitric_target::{Dot, LINE_BYTES};

use super::reshape::as_one_axis;
use super::{Chooser, Loops, UNITS_PER_THREAD};
use crate::cost::{Level, ProductSize};
use crate::{Buffer, DepthLoop, Encoding, Layout, Nest, Stage, Tiling, Vectors, depth_loops};

/// The most tiles in a block whose left side is to stay in the first-level cache.
const MOST_TILES_NEARBY: i64 = 8;
/// Nothing fetches ahead of a right side that stays cached. So a larger one is streamed, however large the cache.
const MOST_BYTES_CACHED: i64 = 256 << 10;
/// With so few, streaming the panels twice costs more than some waiting for the last units does.
const FEW_TILES: i64 = 4;
/// Decoded panels lie on the stack, so the depth is cut into blocks that keep them near this size, or below.
const MOST_BYTES_DECODED: i64 = 32 << 10;
/// The products of bytes that take as long as one of floats, with the scaling of their sums.
const BYTES_PER_FLOAT_PRODUCT: i64 = 2;
/// Beside its sums, a tile of bytes holds two words, their codes, a mask, a broadcast and two products.
const BYTE_TILE_REGISTERS: i64 = 8;

impl Chooser<'_> {
    /// All the row axes become one.
    pub(super) fn product(self, stage: &Stage, batch: usize, is_shared: bool) -> Loops {
        let mut stage = self.flatten(stage);
        let column = stage.axes.pop().expect("a product has columns");
        let rows = stage.axes.split_off(batch);
        let row = as_one_axis(&mut stage, &rows);
        stage.axes.extend([row, column]);

        let mut nest = Nest::new(self.flat(stage), batch, Vectors::TileColumns);
        let product = nest.flat.stage.product().expect("a product kernel has a product");
        let panels = self.buffer(product.right);
        let [rows, columns] = [row, column].map(|axis| nest.flat.formula().extent(axis).clone());
        let width = Tiling::panel_width(panels, self.model.lanes());
        let depth = match panels.is_packed() {
            true => panels.panel_depth(),
            false => volume(&nest.flat.formula().extents(product.depth)),
        };
        let mut size = ProductSize { batch: volume(&nest.unit_shape()), rows, columns, depth };
        let tiling = match self.buffer(product.left).encoding {
            Encoding::Bytes { .. } => {
                size.depth = size.depth.ceil_div(BYTES_PER_FLOAT_PRODUCT);
                self.byte_tiling(&size)
            }
            _ if !panels.is_packed() => self.unpacked_tiling(&size, width),
            _ => self.tiling(&size, panels, &depth_loops(&nest.flat, panels)),
        };
        let tiling = if is_shared { self.for_threads(tiling, &size, width) } else { tiling };
        // The groups of a convolution lie side by side in each pixel, and so share its lines of memory.
        let is_interleaved = nest.flat.stage.axes[..batch].last().is_some_and(|axis| {
            let stride = product.left.index[0].stride(axis.name()).and_then(|it| it.known());
            stride.is_some_and(|it| (1..=LINE_BYTES).contains(&(it * self.buffer(product.left).dtype.bytes() as i64)))
        });
        let rows_first = is_interleaved && panels.bytes().at_most(self.model.cache_budget());
        let prefetches = tiling.prefetches && self.model.target.has_prefetch;
        nest.tiling = Some(Tiling { rows_first, prefetches, ..tiling });
        let units = &size.batch * volume(&tiling.blocks(&size.rows, &size.columns, width));
        // Tasks must repay themselves even when the panels are at hand.
        Loops { nests: vec![nest], units, cycles: self.model.product(&size, Level::Cache) }
    }

    /// With shorter blocks, and then narrower tiles, until there are enough of them. Shorter blocks read the panels more
    /// often, so they are only for work that repays the tasks.
    fn for_threads(self, mut tiling: Tiling, size: &ProductSize, width: i64) -> Tiling {
        let repaid =
            self.plan.estimate(&self.model.product(size, Level::Cache)) / self.model.target.tuning.cycles_per_task;
        let units =
            |it: &Tiling| self.plan.estimate(&(&size.batch * volume(&it.blocks(&size.rows, &size.columns, width))));
        let (tiles, wanted) = (self.plan.estimate(&tiling.row_tiles(&size.rows)), self.enough_units.min(repaid));
        let threads = (self.enough_units / UNITS_PER_THREAD).min(repaid);
        let waits_for_panels = tiling.prefetches && tiles <= FEW_TILES;
        while units(&tiling) < wanted {
            let is_idle = leaves_threads_idle(units(&tiling), threads);
            match tiling.block_tiles.min(tiles) {
                tiles @ 2.. if is_idle || !waits_for_panels => tiling.block_tiles = tiles - div_ceil(tiles, 4),
                _ if tiling.panels > 1 && is_idle => tiling.panels /= 2,
                _ => break,
            }
        }
        tiling
    }

    /// Each panel is a unit.
    pub(super) fn pack(self, stage: &Stage) -> Loops {
        let panels = self.buffer(&stage.target);
        let Layout::Panels { batch, width } = panels.layout else { unreachable!("packing writes panels") };
        let mut nest = Nest::new(self.flat(self.flatten(stage)), batch, Vectors::PanelColumns);
        let column = nest.vector_axis().expect("panels have columns");
        if let (&[.., depth, _], 1, None) = (&stage.axes[batch..], panels.cell_elements(), panels.groups()) {
            nest.transposed = self.transposed(&nest.flat, depth, column);
        }
        let instructions =
            self.instructions(&nest.flat).of(stage.value, Some(column)) / self.model.lanes() as f32 + 0.25;
        let units = volume(&nest.unit_shape()) * stage.formula.extent(column).ceil_div(width);
        Loops { nests: vec![nest], units, cycles: self.model.elements(&volume(&panels.shape), instructions) }
    }

    fn tiling(self, size: &ProductSize, right: &Buffer, loops: &[DepthLoop]) -> Tiling {
        let (tuning, budget) = (&self.model.target.tuning, self.model.cache_budget());
        let row_tiles = size.rows.ceil_div(tuning.tile_rows);
        let rows = even_rows(&size.rows, tuning.tile_rows);
        let panels = self.panels_across(&size.columns, rows, right.panel_width());

        let depth = self.plan.estimate(&size.depth).max(1);
        // Codes are decoded for each block, which costs as much as to fetch them.
        let (has_codes, bytes) = (right.groups().is_some(), right.dtype.bytes().max(4) as i64);
        let stays_cached =
            !has_codes && depth * self.plan.estimate(&size.columns) * bytes <= budget.min(MOST_BYTES_CACHED);
        let tiles_within = |room: i64| room / (rows * depth * bytes);
        let block_tiles = match stays_cached {
            true => tiles_within(i64::from(tuning.l1_bytes) / 2).clamp(1, MOST_TILES_NEARBY),
            // The right side is fetched several times anyway, so the left side had better stay near.
            false if row_tiles.at_least(tuning.most_tiles_per_fetch + 1) => {
                tiles_within(budget).clamp(tuning.fewest_tiles_per_fetch, tuning.most_tiles_per_fetch)
            }
            false => tuning.most_tiles_per_fetch,
        };
        let is_one_tile = row_tiles.at_most(1);
        let row_bytes = panels * right.panel_width() * bytes;
        let is_shared = block_tiles.min(self.plan.estimate(&row_tiles)) >= tuning.tiles_per_decoding;
        let decoded = (has_codes || (right.encoding != Encoding::Plain && is_shared))
            .then(|| self.decoded_trips(row_bytes, right, loops));
        let (trips, decodes_first) = match decoded.flatten() {
            Some(trips) => (Some(trips), true),
            None => (self.block_trips(budget / 2 / row_bytes, right, loops).filter(|_| !is_one_tile), false),
        };
        let longest_sum = tuning.longest_sum.filter(|_| right.dtype.is_float());
        let trips = trips.into_iter().chain(longest_sum.and_then(|terms| self.block_trips(terms, right, loops))).min();
        Tiling {
            rows,
            panels,
            unroll: tuning.tile_unroll,
            block_tiles,
            depth_block: trips.filter(|&trips| !loops[0].extent.at_most(trips)),
            decodes_first,
            sums_pairs: self.call.leeway == Leeway::Pairs && self.model.target.dot == Dot::Pairs,
            rows_first: false,
            // A weight is probably in no cache.
            prefetches: right.is_constant() && !stays_cached && !is_one_tile,
        }
    }

    /// There are few rows, so the right side is read once, or nearly.
    fn unpacked_tiling(self, size: &ProductSize, width: i64) -> Tiling {
        let tuning = &self.model.target.tuning;
        let rows = even_rows(&size.rows, tuning.tile_rows);
        // Each row's broadcast stays in a register, and the columns pass through one more. Long runs of a row suit memory.
        let fitting = (i64::from(self.model.target.vector_registers) - rows - 1) / (2 * rows);
        let most = fitting.min(tuning.tile_panels).min(self.plan.estimate(&size.columns.ceil_div(width))).max(1);
        Tiling {
            rows,
            panels: 1 << most.ilog2(),
            unroll: tuning.tile_unroll,
            block_tiles: tuning.most_tiles_per_fetch,
            depth_block: None,
            prefetches: true,
            decodes_first: false,
            sums_pairs: false,
            rows_first: false,
        }
    }

    /// A panel of codes is small enough to stay near for all of its depth.
    fn byte_tiling(self, size: &ProductSize) -> Tiling {
        let target = self.model.target;
        let fitting = (i64::from(target.vector_registers) - BYTE_TILE_REGISTERS) / 2;
        Tiling {
            rows: even_rows(&size.rows, fitting.min(target.tuning.tile_rows)),
            panels: 1,
            unroll: 2 * target.tuning.tile_unroll,
            block_tiles: target.tuning.most_tiles_per_fetch,
            depth_block: None,
            prefetches: true,
            decodes_first: false,
            sums_pairs: false,
            rows_first: false,
        }
    }

    /// The trips of the outermost depth loop that make even blocks of about `cells`, where the depth is a number.
    fn block_trips(self, cells: i64, right: &Buffer, loops: &[DepthLoop]) -> Option<i64> {
        let (all, outer) = (right.panel_depth().known()?, loops[0].extent.known()?);
        let trips = div_ceil(outer, div_ceil(all, cells));
        let whole = match right.groups() {
            Some(groups) => groups.decoded_piece(),
            None if loops.len() == 1 => self.model.target.tuning.tile_unroll * right.cell_elements(),
            None => 1,
        };
        Some(outer.min(div_ceil(trips, whole) * whole))
    }

    /// The same for blocks that are decoded, unless a single trip reads too much for the stack.
    fn decoded_trips(self, row_bytes: i64, right: &Buffer, loops: &[DepthLoop]) -> Option<i64> {
        // The left side and the sums pass through the other half of the cache.
        let cells = MOST_BYTES_DECODED.min(i64::from(self.model.target.tuning.l1_bytes) / 2) / row_bytes;
        let cells = if right.groups().is_some() { cells.max(1) } else { cells };
        let cells_per_trip = right.panel_depth().known()? / loops[0].extent.known()?;
        self.block_trips(cells, right, loops).filter(|_| cells_per_trip <= cells)
    }

    /// As many as the registers hold: two accumulators for each row and panel, one broadcast, and the panels' own
    /// vectors where several rows share them.
    fn panels_across(self, columns: &Size, rows: i64, panel_width: i64) -> i64 {
        let (Some(columns), target) = (columns.known(), self.model.target) else { return 1 };
        let for_each_panel = 2 * (rows + i64::from(rows > 1));
        let fitting = (i64::from(target.vector_registers) - 2) / for_each_panel;
        fitting.min(target.tuning.tile_panels).min(div_ceil(columns, panel_width)).max(1)
    }
}

/// The height of the tallest tile, once the rows are spread evenly over tiles of up to `most`.
fn even_rows(rows: &Size, most: i64) -> i64 {
    rows.known().map_or(most, |rows| div_ceil(rows, div_ceil(rows, most))).max(1)
}

fn div_ceil(dividend: i64, divisor: i64) -> i64 {
    (dividend + divisor - 1) / divisor.max(1)
}

/// Whether over three tenths of their time goes to waiting for the last round of units.
fn leaves_threads_idle(units: i64, threads: i64) -> bool {
    threads > 1 && 10 * units < 7 * threads * div_ceil(units, threads)
}
