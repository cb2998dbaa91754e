//! A tile's sums pass through the workgroup's memory, a band at a time, to one short loop. That adds up the slices,
//! applies the epilogue, and has neighbouring threads store neighbouring columns.

use vitric_kernel::{Access, Value, Values};

use super::product::Part;
use super::threads::{barrier, cell, has_cell};
use crate::index::{Index, Variables};
use crate::stage::Scope;
use crate::writer::{Chunk, Writer};

/// Slices that are added in one trip.
const SLICES_UNROLLED: i64 = 8;

impl<'a> Part<'a> {
    /// `store` puts this thread's sums of the band with some number at `band`.
    pub(super) fn finish(&self, w: &mut Writer<'_>, band: Value, store: impl Fn(&mut Writer<'_>, i64)) {
        let (bands, height) = (self.tile.bands, self.tile.rows / self.tile.bands);
        let count = match self.rows.is_whole || bands == 1 {
            true => bands.into(),
            false => {
                let left = &w.size(self.rows.extent) - &self.rows.first;
                (&left + (height - 1)).over(w, &height.into()).min(w, &bands.into())
            }
        };
        w.each(&0.into(), &count, |w, number| {
            for candidate in 0..bands {
                let is_due = w.within(&[(&number + -candidate, 1.into())]);
                w.when(is_due, |w| store(w, candidate), |_| {});
            }
            barrier(w);
            self.drain(w, band, &(&number * height));
            if bands > 1 {
                barrier(w);
            }
        });
    }

    /// Several elements are worked out before any is stored, so that their loads are in flight together.
    fn drain(&self, w: &mut Writer<'_>, band: Value, top: &Index) {
        let nest = self.scope.nest;
        let lanes = if nest.vectors.are_used() { w.lanes() } else { 1 };
        let across = self.tile.columns / lanes;
        let cells = self.tile.rows / self.tile.bands * across;
        let rounds = (cells / self.threads).max(1);
        let (together, mut waiting) = (nest.unroll.min(rounds), Vec::new());
        let each_round = |w: &mut Writer<'_>| {
            w.sweep(&rounds.into(), (1, together), &mut Values::new(), &mut |w, round, _| {
                let (row, column) = cell(w, self.threads, &round.start, across);
                let (row, column) = (top + &row, &column * lanes);
                let bounds = [self.rows.bound(w, &row), self.columns.bound(w, &column)];
                let inside = w.within(&Vec::from_iter(bounds.into_iter().flatten()));
                let mut scope = self.element(w, band, top, [&row, &column], lanes);
                scope.value(w, nest.flat.stage.value);
                waiting.push((scope, inside));
                if waiting.len() as i64 == together {
                    waiting.drain(..).for_each(|(mut scope, inside)| w.when(inside, |w| scope.store(w), |_| {}));
                }
            });
        };
        let takes_part = has_cell(w, self.threads, cells);
        w.when(takes_part, each_round, |_| {});
    }

    /// The scope at a place in the tile, with its sum. Past an edge, that is the last place before the edge.
    fn element(
        &self,
        w: &mut Writer<'_>,
        band: Value,
        top: &Index,
        [row, column]: [&Index; 2],
        lanes: i64,
    ) -> Scope<'a> {
        let (row, column) = (self.rows.clamped(w, row, 1), self.columns.clamped(w, column, lanes));
        let (line, stride) = (&(&row - &self.rows.first) - top, self.tile.sums_stride());
        let place = &(&line * stride) + &(&(&column - &self.columns.first) * 4);
        let (ty, slice_bytes) = (self.ty.with_lanes(lanes as u8), self.tile.band_bytes() / self.tile.slices);
        let load = |w: &mut Writer<'_>, slice: &Index| {
            let (pointer, offset) = (&place + &(slice * slice_bytes)).address(w, band);
            w.load(ty, Access::at(pointer, offset))
        };
        let mut sum: Values = [load(w, &0.into())][..].into();
        w.sweep(&(self.tile.slices - 1).into(), (1, SLICES_UNROLLED), &mut sum, &mut |w, slice, sum| {
            let term = load(w, &(&slice.start + 1));
            sum[0] = w.add(sum[0], term);
        });

        let scope = self.scope.at(self.rows.axis, row);
        let mut scope = match lanes {
            1 => scope.at(self.columns.axis, column),
            _ => scope.across(self.columns.axis, Chunk { start: column, count: None, copy: 0 }),
        };
        scope.give(self.product.sum, sum[0]);
        scope
    }
}
