//! Products and convolutions. While a workgroup multiplies one stage of both sides, the next is on its way from the
//! device's memory, through registers.

use vitric_kernel::{Binary, Type, Value};
use vitric_plan::{ExprId, Nest, Product, SharedTile};
use vitric_size::{Size, volume};

use super::owners::Owner;
use super::threads::{barrier, position, workgroup};
use crate::element;
use crate::index::{Index, Variables};
use crate::stage::Scope;
use crate::writer::Writer;

/// One workgroup's part of a product.
pub struct Part<'a> {
    /// At its place in the batch.
    pub scope: Scope<'a>,
    pub product: Product<'a>,
    pub tile: SharedTile,
    pub threads: i64,
    pub rows: Span<'a>,
    pub columns: Span<'a>,
    /// Of one sum.
    pub ty: Type,
}

/// The positions along an axis that one tile, or one trip, takes.
#[derive(Clone)]
pub struct Span<'a> {
    pub axis: ExprId,
    pub extent: &'a Size,
    pub first: Index,
    /// Whether every such span lies within the extent.
    pub is_whole: bool,
}

impl<'a> Span<'a> {
    fn new(nest: &'a Nest, axis: ExprId, number: &Index, length: i64) -> Self {
        let extent = nest.flat.formula().extent(axis);
        Self { axis, extent, first: number * length, is_whole: extent.remainder(length).is(0) }
    }

    /// The position so far into the span; or, past the end, the start of the last run of so many `lanes`.
    pub fn clamped(&self, w: &mut Writer<'_>, offset: &Index, lanes: i64) -> Index {
        let position = &self.first + offset;
        if self.is_whole {
            return position;
        }
        let last = w.size(&((self.extent.ceil_div(lanes) - 1) * lanes));
        position.min(w, &last)
    }

    /// The position, and the end that it must be below, unless it always is.
    pub fn bound(&self, w: &mut Writer<'_>, offset: &Index) -> Option<(Index, Index)> {
        (!self.is_whole).then(|| (&self.first + offset, w.size(self.extent)))
    }
}

pub fn product(w: &mut Writer<'_>, nest: &Nest, tile: SharedTile, threads: i64) {
    let (formula, product) = (nest.flat.formula(), nest.flat.stage.product().expect("it is a product"));
    let (&row, batch) = product.outer.split_last().expect("a product has rows");
    let shape = [&nest.unit_shape()[..], &tile.counts(formula.extent(row), formula.extent(product.column))].concat();
    let (number, shape) = (workgroup(w, &volume(&shape)), Vec::from_iter(shape.iter().map(|size| w.size(size))));
    let position = position(w, &number, &shape);
    let (in_batch, [down, across]) = position.split_last_chunk().expect("a tile has a row and a column");
    let part = Part {
        scope: Scope::new(nest).at_all(batch, in_batch.iter().cloned()),
        product,
        tile,
        threads,
        rows: Span::new(nest, row, down, tile.rows),
        columns: Span::new(nest, product.column, across, tile.columns),
        ty: Type { scalar: element::register(formula.dtype(product.sum)), lanes: 1 },
    };

    let stages = w.slot(if tile.matrix.is_some() { 2 * tile.stage_bytes() } else { tile.bytes() } as u32);
    let band = if tile.matrix.is_some() { w.slot(tile.band_bytes() as u32) } else { stages };
    let owner = Owner::new(w, tile);
    let sums = part.multiply(w, &owner, stages);
    part.finish(w, band, |w, number| owner.store_band(w, &sums, number, band));
}

impl Part<'_> {
    fn multiply(&self, w: &mut Writer<'_>, owner: &Owner, stages: Value) -> vitric_kernel::Values {
        let (nest, tile, axis) = (self.scope.nest, self.tile, self.product.depth[0]);
        let depth_at = |trip: &Index| Span::new(nest, axis, trip, tile.depth);
        let trips = w.size(&nest.flat.formula().extent(axis).ceil_div(tile.depth));
        let has_depth = w.less(&0.into(), &trips);
        let fill_first = |w: &mut Writer<'_>| {
            let staged = self.fetch(w, &depth_at(&0.into()));
            self.stash(w, &staged, stages);
        };
        w.when(has_depth, fill_first, |_| {});
        barrier(w);

        let mut sums = owner.zeros(w, self.ty);
        w.repeat(&0.into(), &trips, 1, &mut sums, |w, trip, sums| {
            // The last trip fetches its own stage again, which spares every trip a branch.
            let next = (&trip + 1).min(w, &(&trips + -1));
            let staged = (trips.known() != Some(1)).then(|| self.fetch(w, &depth_at(&next)));
            let trip = trip.value(w);
            let start = &Index::from(w.binary_with(Binary::And, trip, 1)) * tile.stage_bytes();
            let [stage, other] =
                [start.clone(), &Index::from(tile.stage_bytes()) - &start].map(|it| it.pointer(w, stages));
            owner.accumulate(w, stage, sums);
            staged.iter().for_each(|staged| self.stash(w, staged, other));
            barrier(w);
        });
        sums
    }
}
