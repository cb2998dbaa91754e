//! How a product is cut up: into register tiles, and into blocks of them for the caches.

use vitric_kernel::Target;
use vitric_plan::estimate;
use vitric_size::Size;

/// Rows in a tile. Each may need a pointer of its own, and fifteen general registers hold no more.
const MOST_ROWS: i64 = 6;
/// Panels side by side in a tile. Each is a stream from memory, and four keep the memory busy.
const MOST_PANELS: i64 = 4;
/// Tiles that run on one panel before the next is fetched, when the right side does not stay in the cache.
const MOST_TILES_PER_FETCH: i64 = 32;
const FEWEST_TILES_PER_FETCH: i64 = 10;

/// The extents of one product in a batch, and what its operands weigh.
pub struct Problem {
    pub rows: Size,
    pub columns: Size,
    /// In four-byte cells.
    pub depth: Size,
    pub panel_width: i64,
    /// The right side is a weight, so it is probably in no cache.
    pub is_cold: bool,
}

#[derive(Debug)]
pub struct Tiling {
    /// The most rows in a tile. The rows are spread evenly over the tiles, so none is much shorter than the others.
    pub rows: i64,
    pub row_tiles: Size,
    /// A tile is this many panels wide.
    pub panels: i64,
    pub column_tiles: Size,
    /// A block is up to this many tiles, one above the other. Its part of the left side stays cached from one column
    /// of tiles to the next.
    pub block_tiles: i64,
    pub blocks: Size,
    /// The cells of depth that all of a block's tiles go through before any goes further, if not all.
    pub depth_block: Option<i64>,
    /// Whether a block fetches the next column's panels while it works.
    pub prefetches: bool,
}

impl Tiling {
    pub fn choose(problem: &Problem, target: Target) -> Self {
        let (l1, l2) = (i64::from(target.l1_bytes), i64::from(target.l2_bytes));
        let row_tiles = problem.rows.ceil_div(MOST_ROWS);
        let rows = problem.rows.known().zip(row_tiles.known()).map_or(MOST_ROWS, |(rows, tiles)| div_ceil(rows, tiles));
        let rows = rows.max(1);
        let panels = panels_across(problem, rows, target);
        let column_tiles = problem.columns.ceil_div(panels * problem.panel_width);

        let depth = estimate(&problem.depth).max(1);
        let stays_cached = depth * estimate(&problem.columns) * 4 <= l2 / 2;
        let tiles_within = |bytes: i64| bytes / (rows * depth * 4);
        let block_tiles = match stays_cached {
            true => tiles_within(l1 / 2).clamp(1, 8),
            // The right side is fetched several times anyway, so the left side had better stay near.
            false if row_tiles.at_least(MOST_TILES_PER_FETCH + 1) => {
                tiles_within(l2 / 2).clamp(FEWEST_TILES_PER_FETCH, MOST_TILES_PER_FETCH)
            }
            false => MOST_TILES_PER_FETCH,
        };
        let is_one_tile = row_tiles.at_most(1);
        let cached_depth = l2 / 4 / (panels * problem.panel_width * 4);
        Self {
            rows,
            panels,
            column_tiles,
            block_tiles,
            blocks: row_tiles.ceil_div(block_tiles),
            row_tiles,
            depth_block: (depth > cached_depth && !is_one_tile).then_some(cached_depth),
            prefetches: problem.is_cold && !stays_cached && !is_one_tile,
        }
    }
}

/// As many as the registers hold: two accumulators for each row and panel, one broadcast, and the panels' own vectors
/// where several rows share them.
fn panels_across(problem: &Problem, rows: i64, target: Target) -> i64 {
    let Some(columns) = problem.columns.known() else { return 1 };
    let for_each_panel = 2 * (rows + i64::from(rows > 1));
    let fitting = (i64::from(target.vector_registers) - 2) / for_each_panel;
    fitting.min(MOST_PANELS).min(div_ceil(columns, problem.panel_width)).max(1)
}

pub fn div_ceil(dividend: i64, divisor: i64) -> i64 {
    (dividend + divisor - 1) / divisor.max(1)
}
