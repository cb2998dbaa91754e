//! Works out a reduction at several neighbouring positions at once, so that they share their loads.
//!
//! A depthwise layer otherwise loads a weight and a pixel for each multiply-add. Four outputs abreast need each weight
//! once, and their windows overlap.

use vitric_graph::Combine;
use vitric_kernel::{Value, Values};
use vitric_plan::{Expr, ExprId, Stage, estimate};
use vitric_size::volume;

use super::reduce::identity;
use super::{Flat, Scope, cut_axis};
use crate::element;
use crate::index::Index;
use crate::writer::Writer;

/// By preference. One that divides the axis needs no second copy of the code for the rest.
const WIDTHS: [i64; 3] = [4, 5, 3];
/// Below these, the gain does not repay compiling the longer code.
const FEWEST_TERMS: i64 = 6;
const FEWEST_POSITIONS: i64 = 7;
/// Only within one trip of a loop can neighbours share the overlap of their windows.
const LONGEST_UNROLLED: i64 = 9;

#[derive(Clone, Copy)]
pub struct Abreast {
    reduction: ExprId,
    combine: Combine,
    body: ExprId,
    /// Runs over one group of neighbours. It is not among the stage's axes.
    axis: ExprId,
    width: i64,
}

impl Abreast {
    /// Groups the positions along the axis before the last, if a reduction gains by it. Vectors run along the last.
    pub fn arrange(flat: &Flat) -> Option<(Stage, Self)> {
        let (formula, &[neighbours, vector]) = (flat.formula(), flat.stage.axes.last_chunk()?);
        let reduction = unconditional_reduction(flat)?;
        let Expr::Reduce { combine, axes: ref own, body } = *formula.expr(reduction) else { return None };
        let is_shared = |id: ExprId| {
            let varies = |axis| flat.varies(id, axis);
            matches!(formula.expr(id), Expr::Load(_))
                && varies(vector)
                && !varies(neighbours)
                && own.iter().any(|&axis| varies(axis))
        };
        let extent = formula.extent(neighbours);
        let repays = estimate(&volume(&formula.extents(own))) >= FEWEST_TERMS && estimate(extent) >= FEWEST_POSITIONS;
        let fits = flat.varies(reduction, neighbours) && flat.vectorizes(reduction, vector);
        (repays && fits && formula.exprs.keys().any(is_shared)).then_some(())?;

        let width = WIDTHS.into_iter().find(|&width| extent.remainder(width).is(0)).unwrap_or(WIDTHS[0]);
        let (mut stage, position) = (flat.stage.clone(), flat.stage.axes.len() - 2);
        cut_axis(&mut stage, position, width);
        let axis = stage.axes.remove(position + 1);
        Some((stage, Self { reduction, combine, body, axis, width }))
    }

    /// Evaluates and stores the stage's value for one group.
    pub fn store(self, w: &mut Writer<'_>, mut scope: Scope<'_>) {
        scope.hoist(w, scope.flat.stage.value);
        let count = scope.extent(w, self.axis);
        let is_full = w.less(&(self.width - 1).into(), &count);
        let together = |w: &mut Writer<'_>| {
            let formula = scope.flat.formula();
            let start = identity(w, self.combine, formula.dtype(self.reduction), w.target.lanes);
            let mut sums: Values = (0..self.width).map(|_| start).collect();
            self.reduce(w, scope.clone(), formula.expr(self.reduction).own_axes(), &mut sums);
            let mut finish = |(position, sum): (i64, _)| {
                let mut scope = scope.at(self.axis, position.into());
                scope.give(self.reduction, sum);
                scope.hoist(w, scope.flat.stage.value);
                scope
            };
            // All are worked out before any is stored, so that their instructions can interleave.
            let finished: Vec<Scope<'_>> = (0..).zip(sums).map(&mut finish).collect();
            finished.into_iter().for_each(|mut scope| scope.store(w));
        };
        w.when(is_full, together, |w| w.each(&0.into(), &count, |w, at| scope.at(self.axis, at).store(w)));
    }

    fn reduce(self, w: &mut Writer<'_>, mut scope: Scope<'_>, axes: &[ExprId], sums: &mut Values) {
        let (&axis, inner) = axes.split_first().expect("a reduction has an axis");
        scope.hoist(w, self.body);
        let (extent, mut loaded) = (scope.extent(w, axis), Vec::new());
        let unroll = extent.known().filter(|&it| inner.is_empty() && it <= LONGEST_UNROLLED);
        w.sweep(&extent, (1, unroll.unwrap_or(1)), sums, &mut |w, chunk, sums| match inner {
            [] => self.add_terms(w, scope.at(axis, chunk.start), &mut loaded, sums),
            _ => self.reduce(w, scope.at(axis, chunk.start), inner, sums),
        });
    }

    /// `loaded` holds what this trip has read so far: each load, at which offset, and its value.
    fn add_terms(
        self,
        w: &mut Writer<'_>,
        mut scope: Scope<'_>,
        loaded: &mut Vec<(ExprId, Index, Value)>,
        sums: &mut Values,
    ) {
        let (flat, dtype) = (scope.flat, scope.flat.formula().dtype(self.reduction));
        scope.hoist(w, self.body);
        let own = flat.formula().expr(self.reduction).own_axes();
        let is_window = |id| flat.varies(id, self.axis) && own.iter().any(|&axis| flat.varies(id, axis));
        for (position, sum) in (0..).zip(sums) {
            let mut scope = scope.at(self.axis, Index::from(position));
            for id in
                flat.formula().exprs.keys().filter(|&id| is_window(id) && element::fits_lanes(flat.formula().dtype(id)))
            {
                let Some(place) = flat.formula().place(id) else { continue };
                let offset = scope.size(w, &place.index[0]);
                match loaded.iter().find(|it| it.0 == id && (&it.1 - &offset).known() == Some(0)) {
                    Some(&(.., value)) => scope.give(id, value),
                    None => loaded.push((id, offset, scope.value(w, id))),
                }
            }
            let term = scope.wide_value(w, self.body);
            *sum = element::apply(w, self.combine.map_on(dtype), &[*sum, term], dtype, dtype);
        }
    }
}

/// The only reduction in a formula, if it has no guard, choice or check that might keep that from running.
fn unconditional_reduction(flat: &Flat) -> Option<ExprId> {
    let exprs = || flat.formula().exprs.iter();
    let is_plain = |expr: &Expr| !matches!(expr, Expr::Guard { .. } | Expr::Choice { .. } | Expr::Position { .. });
    let mut reductions = exprs().filter(|(_, (expr, _))| matches!(expr, Expr::Reduce { .. }));
    reductions.next().map(|it| it.0).filter(|_| reductions.next().is_none() && exprs().all(|it| is_plain(&it.1.0)))
}
