//! How a product is cut up: into register tiles, and into blocks of them for the caches.

use vitric_size::Size;

use super::Flat;
use crate::Buffer;

#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// The most rows in a tile. The rows are spread evenly over the tiles, so none is much shorter than the others.
    pub rows: i64,
    /// A tile is this many panels wide.
    pub panels: i64,
    /// Cells of depth in each trip of the innermost loop.
    pub unroll: i64,
    /// A block is up to this many tiles, one above the other. Its part of the left side stays cached from one column
    /// of tiles to the next.
    pub block_tiles: i64,
    /// The trips of the outermost depth loop that all of a block's tiles make before any goes further, if not all.
    pub depth_block: Option<i64>,
    /// Whether a block fetches the next column's panels while it works.
    pub prefetches: bool,
    /// Whether a block decodes its panels into the cache, once for all its tiles. Otherwise a tile decodes as it loads.
    pub decodes_first: bool,
    /// Whether products of bytes are summed in pairs, in 16 bits, on their way into the sums.
    pub sums_pairs: bool,
    /// Whether a block of rows goes through all of the batch before the next starts.
    pub rows_first: bool,
}

impl Tiling {
    /// The columns of a panel. Where the right side is not packed, any two vectors of them count as one.
    pub fn panel_width(right: &Buffer, lanes: i64) -> i64 {
        if right.is_packed() { right.panel_width() } else { 2 * lanes }
    }

    pub fn row_tiles(&self, rows: &Size) -> Size {
        rows.ceil_div(self.rows)
    }

    /// How many blocks lie one above the other, and how many side by side. Each is a unit of work.
    pub fn blocks(&self, rows: &Size, columns: &Size, panel_width: i64) -> [Size; 2] {
        [self.row_tiles(rows).ceil_div(self.block_tiles), columns.ceil_div(self.panels * panel_width)]
    }
}

#[derive(Clone)]
pub struct DepthLoop {
    pub extent: Size,
    /// Between neighbours on the left side, in bytes.
    pub stride: Size,
}

/// The loops over a product's depth, the outermost first. Those that run on from each other on the left side are
/// joined. The panels hold them in order anyway, except that the innermost loop fills whole cells.
pub fn depth_loops(flat: &Flat, panels: &Buffer) -> Vec<DepthLoop> {
    let product = flat.stage.product().expect("only a product has depth");
    let mut joined: Vec<DepthLoop> = Vec::new();
    for &axis in product.depth.iter().rev() {
        let elements = product.left.index[0].stride(axis.name()).expect("the left side has fixed strides");
        let (extent, stride) = (flat.formula().extent(axis).clone(), elements * panels.dtype.bytes() as i64);
        let is_whole = |inner: &DepthLoop| inner.extent.remainder(panels.cell_elements()).is(0);
        let fills_cells = joined.len() > 1 || joined.last().is_some_and(is_whole);
        match joined.last_mut() {
            Some(_) if extent.is(1) => {}
            Some(inner) if fills_cells && inner.extent.is(1) => *inner = DepthLoop { extent, stride },
            Some(inner) if fills_cells && stride == &inner.extent * &inner.stride => {
                inner.extent = &inner.extent * extent;
            }
            _ => joined.push(DepthLoop { extent, stride }),
        }
    }
    joined.reverse();
    joined
}
