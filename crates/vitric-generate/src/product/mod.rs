//! Matrix products and convolutions.
//!
//! The left side is read in place, an element at a time, so a convolution needs no unfolded copy of its image. The right
//! side comes in panels. A tile's sums go from the registers to a few lines of stack, where one short loop applies the
//! epilogue and stores them; so tiles of every shape share that code.

mod byte_tile;
mod codes;
mod pack;
mod panels;
mod quantize;
mod tile;

use vitric_kernel::{Access, Expr, Locality, Type, Value, Values};
use vitric_plan::{Buffer, DepthLoop, Encoding, ExprId, Nest, Place, Product, Tiling, depth_loops};
use vitric_size::Size;
use vitric_target::LINE_BYTES;

pub use codes::decode_quad;
pub use pack::{pack, panel_start};
pub use quantize::quantize;

use self::byte_tile::ByteTile;
use self::codes::Piece;
use self::panels::Panels;
use self::tile::{Depth, Prefetch, Tile};
use crate::element;
use crate::index::{Index, Variables};
use crate::stage::Scope;
use crate::writer::{Chunk, Writer};

/// How far down a right side that is not packed is fetched.
const ROWS_AHEAD: i64 = 16;

struct Multiplier<'a> {
    nest: &'a Nest,
    tiling: Tiling,
    sum: ExprId,
    /// All the row axes, as one.
    row: ExprId,
    column: ExprId,
    rows: &'a Size,
    columns: &'a Size,
    row_tiles: Size,
    row_blocks: Size,
    /// At the start of the depth.
    left: Place,
    right: &'a Place,
    panels: &'a Buffer,
    /// The columns of a panel.
    width: i64,
    depth: Vec<DepthLoop>,
}

/// One column of tiles within one block.
struct Unit<'a> {
    scope: Scope<'a>,
    first_column: Index,
    first_panel: Index,
    panels: Value,
    first_tile: Index,
    end_tile: Index,
    /// A tile's sums, or every tile's where the depth is taken in blocks.
    sums: Value,
    prefetch: Option<Prefetch>,
}

pub fn product(w: &mut Writer<'_>, nest: &Nest) {
    let (formula, tiling) = (nest.flat.formula(), nest.tiling.expect("a product has tiles"));
    let Product { sum, depth, left, right, outer, column } = nest.flat.stage.product().expect("it is a product");
    let (&row, batch) = outer.split_last().expect("a product has rows");
    let (rows, columns, panels) = (formula.extent(row), formula.extent(column), w.buffer(right.slot));
    let width = Tiling::panel_width(panels, w.lanes());
    let blocks = tiling.blocks(rows, columns, width);
    let start = depth.iter().fold(left.index[0].clone(), |offset, axis| offset.with(axis.name(), &Size::ZERO));
    let multiplier = Multiplier {
        nest,
        tiling,
        sum,
        row,
        column,
        rows,
        columns,
        row_tiles: tiling.row_tiles(rows),
        row_blocks: blocks[0].clone(),
        left: Place { slot: left.slot, index: vec![start] },
        right,
        panels,
        width,
        depth: depth_loops(&nest.flat, panels),
    };
    let (mut shape, turn) = ([&nest.unit_shape()[..], &blocks].concat(), usize::from(tiling.rows_first));
    shape[..=batch.len()].rotate_right(turn);
    w.parallel(&shape, |w, mut position| {
        position[..=batch.len()].rotate_left(turn);
        let unit = multiplier.unit(w, batch, &position);
        multiplier.depth_blocks(w, &unit);
    });
}

impl<'a> Multiplier<'a> {
    fn tile_columns(&self) -> i64 {
        self.tiling.panels * self.width
    }

    /// A right side that is not packed has only one.
    fn depth_axis(&self) -> ExprId {
        self.nest.flat.formula().expr(self.sum).own_axes()[0]
    }

    fn unpacked_row_bytes(&self) -> Option<i64> {
        let stride = (!self.panels.is_packed()).then(|| self.right.index[0].stride(self.depth_axis().name()))?;
        Some(4 * stride.and_then(|it| it.known()).expect("the right side's rows are evenly spaced"))
    }

    fn tile_bytes(&self) -> i64 {
        self.tiling.rows * self.tile_columns() * self.sum_bytes()
    }

    fn sum_bytes(&self) -> i64 {
        self.nest.flat.formula().dtype(self.sum).bytes() as i64
    }

    fn unit(&self, w: &mut Writer<'_>, batch: &[ExprId], position: &[Index]) -> Unit<'a> {
        let (in_batch, [block, column_tile]) = position.split_last_chunk().expect("a unit has a block and a column");
        let (tiles, blocks) = (w.size(&self.row_tiles), w.size(&self.row_blocks));
        let [first_tile, end_tile] = [block.clone(), block + 1].map(|it| it.times(w, &tiles).over(w, &blocks));
        let mut scope = Scope::new(self.nest).at_all(batch, in_batch.iter().cloned());
        let first_panel = column_tile * self.tiling.panels;
        let panels = if self.panels.is_packed() {
            let on_right: Vec<Index> = self.right.index[..batch.len()].iter().map(|it| scope.size(w, it)).collect();
            pack::panel_start(w, self.right.slot, &on_right, &first_panel)
        } else {
            let mut corner = scope.at(self.depth_axis(), 0.into()).at(self.column, &first_panel * self.width);
            let base = w.pointer(self.right.slot);
            (&corner.size(w, &self.right.index[0]) * 4).pointer(w, base)
        };
        let kept = self.tiling.depth_block.map_or(1, |_| self.tiling.block_tiles);
        let sums = w.slot((kept * self.tile_bytes()) as u32);
        let prefetch = (self.tiling.prefetches && self.byte_group(w).is_none()).then(|| self.prefetch(w, panels));
        Unit {
            scope,
            first_column: column_tile * self.tile_columns(),
            first_panel,
            panels,
            first_tile,
            end_tile,
            sums,
            prefetch,
        }
    }

    /// The tiles of a block share the fetching of the next column's panels evenly. Without panels, a tile fetches its
    /// own columns further down.
    fn prefetch(&self, w: &mut Writer<'_>, panels: Value) -> Prefetch {
        let lines = |bytes: i64| (0..bytes).step_by(LINE_BYTES as usize);
        if let Some(row_bytes) = self.unpacked_row_bytes() {
            let (slot, ahead, rows) =
                (w.slot(8), Index::from(ROWS_AHEAD * row_bytes).pointer(w, panels), self.tiling.unroll);
            w.store(ahead, Access::at(slot, 0));
            let lines =
                (0..rows).flat_map(|row| lines(4 * self.tile_columns()).map(move |line| row * row_bytes + line));
            return Prefetch { slot, lines: lines.collect(), step: (rows * row_bytes).into(), locality: Locality::L1 };
        }
        let next = (&w.size(&self.panels.panel_bytes()) * self.tiling.panels).pointer(w, panels);
        let slot = w.slot(8);
        w.store(next, Access::at(slot, 0));
        let tiles = self.row_tiles.floor_div(self.row_blocks.maximum(1)).maximum(1);
        let (together, bytes) = self.panels.encoding.unit(self.panels.dtype);
        let trip_bytes = self.tiling.unroll * self.tile_columns() * self.panels.cell_elements() * bytes / together;
        let step = Size::from(trip_bytes).ceil_div(tiles);
        // With open rows, enough for two tiles: few rows lose much by a line too few, and many little by one too many.
        let bytes = step.known().unwrap_or(step.range().1.min(trip_bytes / 2));
        Prefetch { slot, lines: lines(bytes).collect(), step: w.size(&step), locality: Locality::L2 }
    }

    fn depth_blocks(&self, w: &mut Writer<'_>, unit: &Unit<'_>) {
        let mut depth: Vec<Depth> = self
            .depth
            .iter()
            .map(|DepthLoop { extent, stride }| Depth { extent: w.size(extent), stride: w.size(stride) })
            .collect();
        let Some(trips) = self.tiling.depth_block else {
            let decoded = self.decode(w, unit, &0.into(), &depth[0].extent);
            return w.each(&unit.first_tile, &unit.end_tile, |w, tile| {
                let (rows, decoded) = (&self.rows_of(w, &tile), decoded.as_ref());
                self.any_tile(w, unit, &Walk { depth: &depth, start: 0.into(), decoded, sums: unit.sums, rows });
                self.epilogue(w, unit, unit.sums, rows);
            });
        };
        let whole = depth[0].extent.clone();
        w.repeat(&0.into(), &whole, trips, &mut Values::new(), |w, start, _| {
            depth[0].extent = (&whole - &start).min(w, &trips.into());
            let decoded = self.decode(w, unit, &start, &depth[0].extent);
            w.each(&unit.first_tile, &unit.end_tile, |w, tile| {
                let (rows, decoded) = (&self.rows_of(w, &tile), decoded.as_ref());
                let sums = (&(&tile - &unit.first_tile) * self.tile_bytes()).pointer(w, unit.sums);
                self.any_tile(w, unit, &Walk { depth: &depth, start: start.clone(), decoded, sums, rows });
                let unfinished = w.less(&(&start + trips), &whole);
                w.when(unfinished, |_| {}, |w| self.epilogue(w, unit, sums, rows));
            });
        });
    }

    /// The unit's panels as the buffer has them, from a trip of the outermost depth loop on.
    fn stored_panels(&self, w: &mut Writer<'_>, unit: &Unit<'_>, trip: &Index) -> (Panels, Value) {
        let (width, cell) = (self.width, pack::cell_type(self.panels));
        if let Some(row_bytes) = self.unpacked_row_bytes() {
            let panels = Panels { cell, width, stride: (4 * width).into(), row_bytes };
            return (panels, (trip * row_bytes).pointer(w, unit.panels));
        }
        let bytes = self.panels.panel_bytes();
        let panels = Panels { cell, width, stride: w.size(&bytes), row_bytes: width * cell.bytes() as i64 };
        let trip_bytes = match &self.depth[..] {
            [_] => Size::from(width * self.panels.stored_type().bytes() as i64),
            all => bytes.floor_div(&all[0].extent),
        };
        let trip_bytes = w.size(&trip_bytes);
        (panels, trip.times(w, &trip_bytes).pointer(w, unit.panels))
    }

    /// Decodes what some trips of the outermost depth loop read, if the schedule says so.
    fn decode(&self, w: &mut Writer<'_>, unit: &Unit<'_>, start: &Index, trips: &Index) -> Option<(Panels, Value)> {
        self.tiling.decodes_first.then(|| {
            let known = |size: &Size| size.known().expect("a weight's sizes are numbers");
            let all_trips = known(&self.depth[0].extent);
            let rows_per_trip = known(&self.panels.panel_depth()) / all_trips;
            let most_rows = self.tiling.depth_block.unwrap_or(all_trips) * rows_per_trip;
            let width = self.width;
            let (decoded, to) =
                (Panels::decoded(width, most_rows), w.slot((most_rows * self.tile_columns() * 4) as u32));
            // The last column of tiles may have fewer.
            let all = known(&self.columns.ceil_div(width));
            let count = match all % self.tiling.panels {
                0 => self.tiling.panels.into(),
                _ => (&Index::from(all) - &unit.first_panel).min(w, &self.tiling.panels.into()),
            };
            let Some(groups) = self.panels.groups() else {
                let (stored, from) = self.stored_panels(w, unit, start);
                stored.decode(w, &decoded, [from, to], &count, &(trips * rows_per_trip));
                return (decoded, to);
            };
            let (length, stride) = (groups.decoded_piece(), known(&self.panels.panel_bytes()));
            let [first, pieces] = [start, trips].map(|it| it.over(w, &length.into()));
            w.each(&0.into(), &count, |w, panel| {
                let (from, to) =
                    ((&panel * stride).pointer(w, unit.panels), panel.times(w, &decoded.stride).pointer(w, to));
                w.each(&0.into(), &pieces, |w, number| {
                    let piece = Piece::new(w, groups, width, from, &(&first + &number), length);
                    let rows = (&number * (length * decoded.row_bytes)).pointer(w, to);
                    piece.decode(w, rows);
                });
            });
            (decoded, to)
        })
    }

    /// The first row of a tile, and how many it has. The first few tiles have one more than the rest.
    fn rows_of(&self, w: &mut Writer<'_>, tile: &Index) -> (Index, Index) {
        let (rows, tiles) = (w.size(self.rows), w.size(&self.row_tiles));
        let fewest = rows.over(w, &tiles);
        let longer = &rows - &fewest.times(w, &tiles);
        if longer.known() == Some(0) {
            return (tile.times(w, &fewest), fewest);
        }
        let [before, through] = [tile.clone(), tile + 1].map(|it| it.min(w, &longer));
        let first = &tile.times(w, &fewest) + &before;
        (first.value(w).into(), (&fewest + &(&through - &before)).value(w).into())
    }

    /// Branches to the tile with just the rows and vectors that are there.
    fn any_tile(&self, w: &mut Writer<'_>, unit: &Unit<'_>, walk: &Walk<'_>) {
        let all = self.tile_columns() / w.lanes();
        let edge = self.columns.remainder(self.tile_columns()).known().filter(|&it| it > 0);
        let fewest = self.rows.floor_div(&self.row_tiles).known().unwrap_or(1).max(1);
        match edge.map(|columns| (columns + w.lanes() - 1) / w.lanes()).filter(|&vectors| vectors < all) {
            None => self.tile_of_height(w, unit, walk, (fewest, self.tiling.rows), all),
            Some(vectors) => {
                let full = self.is_full(w, unit);
                let tile = |w: &mut Writer<'_>, vectors| {
                    self.tile_of_height(w, unit, walk, (fewest, self.tiling.rows), vectors)
                };
                w.when(full, |w| tile(w, all), |w| tile(w, vectors));
            }
        }
    }

    fn is_full(&self, w: &mut Writer<'_>, unit: &Unit<'_>) -> crate::writer::Condition {
        if self.columns.remainder(self.tile_columns()).is(0) {
            return crate::writer::Condition::Known(true);
        }
        let columns = w.size(self.columns);
        w.less(&(&unit.first_column + (self.tile_columns() - 1)), &columns)
    }

    fn tile_of_height(
        &self,
        w: &mut Writer<'_>,
        unit: &Unit<'_>,
        walk: &Walk<'_>,
        (fewest, most): (i64, i64),
        vectors: i64,
    ) {
        if fewest == most {
            return self.tile(w, unit, walk, most, vectors);
        }
        let shorter = w.less(&walk.rows.1, &most.into());
        let others = |w: &mut Writer<'_>| self.tile_of_height(w, unit, walk, (fewest, most - 1), vectors);
        w.when(shorter, others, |w| self.tile(w, unit, walk, most, vectors));
    }

    fn tile(&self, w: &mut Writer<'_>, unit: &Unit<'_>, walk: &Walk<'_>, height: i64, vectors: i64) {
        let (row_bytes, vector_bytes) = (self.sum_bytes() * self.tile_columns(), self.sum_bytes() * w.lanes());
        let place = |at: i64| Access::at(walk.sums, (at / vectors * row_bytes + at % vectors * vector_bytes) as i32);
        if let Some(tile) = self.byte_tile(w, unit, &walk.rows.0, height, vectors) {
            return tile.multiply(w, &walk.depth[0].extent, unit.panels, &place);
        }
        let ty = self.sum_type(w);
        let skipped = walk.start.times(w, &walk.depth[0].stride);
        let mut row_start = |row: i64| {
            let (pointer, offset) = unit.scope.at(self.row, &walk.rows.0 + row).address(w, &self.left);
            (skipped.pointer(w, pointer), offset)
        };
        let rows = (0..height).map(&mut row_start).collect();
        let (panels, right) = walk.decoded.cloned().unwrap_or_else(|| self.stored_panels(w, unit, &walk.start));
        let tile = Tile {
            dtype: w.buffer(self.left.slot).dtype,
            rows,
            vectors,
            sums_pairs: self.tiling.sums_pairs,
            // Tiles of the rarer heights keep their code short.
            unroll: (height + 1 >= self.tiling.rows).then_some(self.tiling.unroll),
            panels: &panels,
            prefetch: unit.prefetch.as_ref(),
        };

        let (mut sums, resumed) = (Values::new(), w.less(&0.into(), &walk.start));
        let zeros = |w: &mut Writer<'_>, sums: &mut Values| {
            sums.extend((0..height * vectors).map(|_| w.define(ty, Expr::Const(0))));
        };
        if w.target.tuning.longest_sum.is_some() {
            zeros(w, &mut sums);
            tile.accumulate(w, walk.depth, right, &mut sums);
            let add = |w: &mut Writer<'_>, sums: &mut Values| {
                (0..).zip(sums).for_each(|(at, sum)| {
                    let earlier = w.load(ty, place(at));
                    *sum = w.add(earlier, *sum);
                });
            };
            w.either(resumed, &mut sums, add, |_, _| {});
        } else {
            w.either(
                resumed,
                &mut sums,
                |w, sums| sums.extend((0..height * vectors).map(|at| w.load(ty, place(at)))),
                zeros,
            );
            tile.accumulate(w, walk.depth, right, &mut sums);
        }
        (0..).zip(sums).for_each(|(at, sum)| w.store(sum, place(at)));
    }

    /// The elements that share a scale, if the left side is bytes.
    fn byte_group(&self, w: &Writer<'_>) -> Option<i64> {
        if let Encoding::Bytes { group } = w.buffer(self.left.slot).encoding { Some(group) } else { None }
    }

    fn byte_tile(
        &self,
        w: &mut Writer<'_>,
        unit: &Unit<'_>,
        first: &Index,
        height: i64,
        vectors: i64,
    ) -> Option<ByteTile> {
        let (group, groups) = self.byte_group(w).zip(self.panels.groups())?;
        let (start, base) = (w.buffer(self.left.slot).bytes_for(&self.left.index[0]), w.pointer(self.left.slot));
        let rows =
            (0..height).map(|row| unit.scope.at(self.row, first + row).size(w, &start).address(w, base)).collect();
        let (width, Tiling { unroll, prefetches, .. }) = (self.width, self.tiling);
        Some(ByteTile { groups, width, group, rows, vectors, unroll, prefetches })
    }

    fn sum_type(&self, w: &Writer<'_>) -> Type {
        Type { scalar: element::register(self.nest.flat.formula().dtype(self.sum)), lanes: w.target.lanes }
    }

    fn epilogue(&self, w: &mut Writer<'_>, unit: &Unit<'_>, sums: Value, rows: &(Index, Index)) {
        let mut scope = unit.scope.clone();
        scope.hoist(w, self.nest.flat.stage.value);
        let finish = |w: &mut Writer<'_>, columns: &Index, together: i64| {
            w.each(&0.into(), &rows.1, |w, row| {
                let mut scope = scope.at(self.row, &rows.0 + &row);
                scope.hoist(w, self.nest.flat.stage.value);
                w.sweep(columns, (w.lanes() * together, 1), &mut Values::new(), &mut |w, chunk, _| {
                    let work_out = |w: &mut Writer<'_>, vector: i64| {
                        let start = &chunk.start + vector * w.lanes();
                        let (pointer, offset) =
                            (&(&(&row * self.tile_columns()) + &start) * self.sum_bytes()).address(w, sums);
                        let ty = self.sum_type(w);
                        let sum = w.load(ty, Access::at(pointer, offset));
                        let mut scope =
                            scope.across(self.column, Chunk { start: &unit.first_column + &start, ..chunk });
                        scope.give(self.sum, sum);
                        scope.hoist(w, self.nest.flat.stage.value);
                        scope
                    };
                    w.interleave(together, work_out).into_iter().for_each(|mut scope| scope.store(w));
                });
            });
        };
        let full = self.is_full(w, unit);
        let edge = |w: &mut Writer<'_>| {
            let columns = w.size(&self.columns.remainder(self.tile_columns()));
            finish(w, &columns, 1);
        };
        w.when(full, |w| finish(w, &self.tile_columns().into(), (self.width / w.lanes()).min(2)), edge);
    }
}

/// One tile's way through the depth, or through one block of it.
struct Walk<'a> {
    depth: &'a [Depth],
    /// The trips of the outermost depth loop that earlier walks made.
    start: Index,
    /// The panels for just these trips, if they have been decoded, and where they start.
    decoded: Option<&'a (Panels, Value)>,
    sums: Value,
    /// The first, and how many.
    rows: &'a (Index, Index),
}
