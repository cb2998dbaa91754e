//! The loops of maps and reductions.

use vitric_size::{Size, volume};
use vitric_target::LINE_BYTES;

use super::reshape::cut_axis;
use super::{Chooser, Loops};
use crate::passes::reuse::{Stream, stream};
use crate::{Expr, ExprId, Fetch, Nest, Stage, Storage, Vectors};

/// Instructions in one piece of a long axis that is dealt out.
const INSTRUCTIONS_PER_PIECE: f32 = 2048.0;
/// A scalar loop is written out up to this many trips, if each has fewer instructions than that.
const LONGEST_UNROLLED: i64 = 4;
const LIGHT_BODY: f32 = 8.0;
/// The instructions of a vector loop that is interleaved.
const INTERLEAVED_BODY: std::ops::Range<f32> = 16.0..200.0;
/// The same over all of its trips.
const FEWEST_INTERLEAVED: f32 = 3e4;
/// The most bytes of one sum that are worth fetching ahead.
const LONGEST_FETCH: i64 = 1024;

impl Chooser<'_> {
    /// The stages share their first `rows` axes.
    pub(super) fn nests(self, stages: &[Stage], rows: usize, is_shared: bool) -> Loops {
        let (mut nests, mut cycles) = (Vec::new(), Size::ZERO);
        for stage in stages {
            let (mut nest, instructions) = self.arranged(stage, rows);
            cycles = cycles + self.cycles(&nest.flat, instructions.max(self.storing(stage)));
            nest = self.jammed(nest);
            let stream = stream(&nest.flat.stage, |place| self.buffer(place), &self.model.target.tuning);
            let stream = stream.filter(|_| !nest.vectors.are_used());
            nest.fetch = stream.as_ref().and_then(|it| self.fetch(&nest, it));
            // It goes innermost and is written out, so that its positions share their loads.
            let sharing = stream.and_then(|it| it.sharing).filter(|axis| nest.flat.stage.axes[rows..].contains(axis));
            nest.flat.stage.axes.retain(|&axis| Some(axis) != sharing);
            let has_units = is_shared && rows == 0 && stages.len() == 1;
            let tiled = if sharing.is_none() && nest.fetch.is_none() { self.in_tiles(&nest, has_units) } else { None };
            nest = match tiled {
                Some(tiled) => tiled,
                None if has_units => self.with_rows(nest, instructions),
                None => nest,
            };
            nest.flat.stage.axes.extend(sharing);
            if self.packs_bytes(&nest) {
                nest.vectors = Vectors::PackedBytes;
            }
            if let (Vectors::CheapestAxis, &[.., along, across]) = (nest.vectors, &nest.flat.stage.axes[nest.rows..]) {
                nest.transposed = self.transposed(&nest.flat, along, across);
            }
            nests.push(match sharing.and_then(|axis| nest.flat.formula().extent(axis).known()) {
                Some(unroll) => Nest { unroll, ..nest },
                None if nest.vectors == Vectors::CheapestAxis => self.interleaved(nest),
                None => unrolled(nest, instructions),
            });
        }
        match stages.len() {
            count @ 2.. if rows == 0 => Loops { nests, units: (count as i64).into(), cycles },
            _ => Loops::of(cycles, nests),
        }
    }

    /// The instructions that take as long as to store an element, if the target is too large for the cache.
    fn storing(self, stage: &Stage) -> f32 {
        let (buffer, tuning) = (self.buffer(&stage.target), &self.model.target.tuning);
        let is_far = self.plan.estimate(&buffer.bytes()) > self.model.cache_budget();
        let cycles = if is_far { self.model.write(buffer.stored_type().bytes() as i64) } else { 0.0 };
        cycles as f32 * tuning.instructions_per_two_cycles as f32 / 2.0
    }

    /// A long chain of dependent instructions fills the processor's window, and leaves its ports idle. So several vectors
    /// go through it side by side, where the step is long enough to repay the code.
    fn interleaved(self, nest: Nest) -> Nest {
        let (flat, formula, axis) = (&nest.flat, nest.flat.formula(), nest.vector_axis().expect("it has vectors"));
        let is_plain = |id| match formula.expr(id) {
            Expr::Reduce { .. } | Expr::Guard { .. } | Expr::Choice { .. } => false,
            Expr::Axis(_) => true,
            _ => !flat.varies(id, axis) || flat.vectorizes(id, axis),
        };
        let (instructions, together) =
            (self.instructions(flat).of(flat.stage.value, Some(axis)), self.model.target.tuning.accumulators);
        let vectors = |axes: &[ExprId]| self.plan.estimate(&volume(&formula.extents(axes))) / self.model.lanes();
        let repays = vectors(&[axis]) >= together
            && INTERLEAVED_BODY.contains(&instructions)
            && vectors(&flat.stage.axes) as f32 * instructions >= FEWEST_INTERLEAVED;
        Nest { unroll: if repays && formula.exprs.keys().all(is_plain) { together } else { 1 }, ..nest }
    }

    /// Short sums take so many instructions that the processor, left to itself, would not look far enough ahead. What a
    /// step of this run has written is near in any case.
    fn fetch(self, nest: &Nest, &Stream { load, summed, .. }: &Stream) -> Option<Fetch> {
        let (formula, along) = (nest.flat.formula(), *nest.flat.stage.axes.last()?);
        let (place, length) = (formula.place(load)?, formula.extent(summed).known()?);
        let runs_on = place.index[0].stride(summed.name())?.is(1) && place.index[0].stride(along.name())?.is(length);
        let (buffer, axes) = (self.buffer(place), &nest.flat.stage.axes);
        let is_plain = nest.flat.axes_of(load).iter().all(|axis| *axis == summed || axes.contains(axis));
        let is_far = matches!(buffer.storage, Storage::Input(_) | Storage::State { .. });
        let is_short = (LINE_BYTES..=LONGEST_FETCH).contains(&(length * buffer.dtype.bytes() as i64));
        (runs_on && is_plain && is_far && is_short && !formula.exprs.keys().any(|id| formula.is_checked(id)))
            .then_some(Fetch { load, summed })
    }

    /// With the axes after the first `rows` in their best form. Also gives the instructions for each element.
    fn arranged(self, stage: &Stage, rows: usize) -> (Nest, f32) {
        let mut stage = self.flatten(stage);
        let chosen = stage.formula.choice().map(|(axis, _)| axis);
        stage.axes.retain(|&axis| Some(axis) != chosen);
        self.simplify_axes(&mut stage, rows);
        let mut flat = self.flat(stage);
        let (vector, instructions) = self.instructions(&flat).of_stage(&flat.stage.axes[rows..]);
        flat.stage.axes.sort_by_key(|&axis| Some(axis) == vector);
        let vectors = match vector {
            Some(_) => Vectors::CheapestAxis,
            None if volume(&flat.formula().extents(&flat.stage.axes)).at_most(1) => Vectors::OneElement,
            None => Vectors::ScalarsCheaper,
        };
        (Nest::new(flat, rows, vectors), instructions)
    }

    /// Chooses the leading axes that tasks share, cutting the last axis into pieces if they are too few.
    fn with_rows(self, nest: Nest, instructions: f32) -> Nest {
        let extents = nest.flat.formula().extents(&nest.flat.stage.axes);
        let Some(last) = extents.len().checked_sub(1) else { return nest };
        let enough = self.model.target.tuning.enough_rows;
        let is_enough = |rows: usize| volume(&extents[..rows]).known().is_some_and(|it| it >= enough);
        let rows = (0..=last).find(|&rows| is_enough(rows)).unwrap_or(last);
        let piece = ((INSTRUCTIONS_PER_PIECE / instructions) as u64).next_power_of_two() as i64;
        let piece = if nest.vectors.are_used() { piece.max(2 * self.model.lanes()) } else { piece };
        if is_enough(rows) || extents[last].at_most(piece) {
            return Nest { rows, ..nest };
        }
        let mut stage = nest.flat.stage;
        cut_axis(&mut stage, last, piece);
        Nest { flat: self.flat(stage), rows: rows + 1, ..nest }
    }
}

pub(super) fn unrolled(nest: Nest, instructions: f32) -> Nest {
    let innermost = nest.flat.stage.axes[nest.rows..].last().filter(|_| !nest.vectors.are_used());
    let trips = innermost.and_then(|&axis| nest.flat.formula().extent(axis).known());
    let short = trips.filter(|it| (1..=LONGEST_UNROLLED).contains(it) && instructions < LIGHT_BODY);
    Nest { unroll: short.unwrap_or(1), ..nest }
}
