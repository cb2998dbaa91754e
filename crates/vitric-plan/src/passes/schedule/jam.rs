//! Unroll-and-jam, for a reduction whose neighbouring positions read the same weights.
//!
//! A depthwise layer otherwise loads a weight and a pixel for each multiply-add. Four outputs together need each weight
//! once, and their windows overlap.

use vitric_size::volume;

use super::Chooser;
use super::reshape::cut_axis;
use crate::{Expr, ExprId, Flat, Jam, Nest};

/// By preference. One that divides the axis needs no second copy of the code for the rest.
const WIDTHS: [i64; 3] = [4, 5, 3];
/// Below these, the gain does not repay compiling the longer code.
const FEWEST_TERMS: i64 = 6;
const FEWEST_POSITIONS: i64 = 7;
/// Only within one trip of a loop can neighbours share the overlap of their windows.
const LONGEST_UNROLLED: i64 = 9;

impl Chooser<'_> {
    /// Groups the positions along the axis before the last, if a reduction gains by it.
    pub(super) fn jammed(self, nest: Nest) -> Nest {
        let Some(reduction) = self.shares_loads(&nest) else { return nest };
        let mut stage = nest.flat.stage;
        let position = stage.axes.len() - 2;
        let extent = stage.formula.extent(stage.axes[position]);
        let width = WIDTHS.into_iter().find(|&width| extent.remainder(width).is(0)).unwrap_or(WIDTHS[0]);
        cut_axis(&mut stage, position, width);
        let axis = stage.axes.remove(position + 1);
        let innermost = stage.formula.expr(reduction).own_axes().last();
        let is_unrolled =
            innermost.and_then(|&it| stage.formula.extent(it).known()).is_some_and(|it| it <= LONGEST_UNROLLED);
        Nest { flat: self.flat(stage), jam: Some(Jam { reduction, axis, width, is_unrolled }), ..nest }
    }

    fn shares_loads(self, nest: &Nest) -> Option<ExprId> {
        let (flat, formula) = (&nest.flat, nest.flat.formula());
        let &[neighbours, vector] = flat.stage.axes[nest.rows..].last_chunk().filter(|_| nest.vectors.are_used())?;
        let reduction = unconditional_reduction(flat)?;
        let own = formula.expr(reduction).own_axes();
        let is_shared = |id: ExprId| {
            let varies = |axis| flat.varies(id, axis);
            matches!(formula.expr(id), Expr::Load(_))
                && varies(vector)
                && !varies(neighbours)
                && own.iter().any(|&axis| varies(axis))
        };
        let repays = self.plan.estimate(&volume(&formula.extents(own))) >= FEWEST_TERMS
            && self.plan.estimate(formula.extent(neighbours)) >= FEWEST_POSITIONS;
        let fits = flat.varies(reduction, neighbours) && flat.vectorizes(reduction, vector);
        (repays && fits && formula.exprs.keys().any(is_shared)).then_some(reduction)
    }
}

/// The only reduction in a formula, if it has no guard, choice or check that might keep that from running.
fn unconditional_reduction(flat: &Flat) -> Option<ExprId> {
    let exprs = || flat.formula().exprs.iter();
    let is_plain = |expr: &Expr| !matches!(expr, Expr::Guard { .. } | Expr::Choice { .. } | Expr::Position { .. });
    let mut reductions = exprs().filter(|(_, (expr, _))| matches!(expr, Expr::Reduce { .. }));
    reductions.next().map(|it| it.0).filter(|_| reductions.next().is_none() && exprs().all(|it| is_plain(&it.1.0)))
}
