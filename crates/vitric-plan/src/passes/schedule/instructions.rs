//! Counts a formula's instructions roughly, for the cost model, with vectors along each axis that might have them.

use cranelift_entity::EntitySet;
use vitric_graph::{Combine, DType};
use vitric_size::volume;
use vitric_target::Tuning;

use super::Chooser;
use crate::{Expr, ExprId, Flat, Plan};

#[derive(Clone, Copy)]
pub struct Instructions<'a> {
    flat: &'a Flat,
    plan: &'a Plan,
    tuning: &'a Tuning,
}

impl Chooser<'_> {
    pub(super) fn instructions<'a>(&'a self, flat: &'a Flat) -> Instructions<'a> {
        Instructions { flat, plan: self.plan, tuning: &self.model.target.tuning }
    }
}

impl Instructions<'_> {
    /// The best of `axes` for the stage's own vectors, if any beats scalars, and the instructions for each element.
    pub fn of_stage(self, axes: &[ExprId]) -> (Option<ExprId>, f32) {
        let stage = &self.flat.stage;
        let along = |&axis: &ExprId| {
            let (vectors, extent) = self.vectors(axis);
            let store = if self.flat.is_contiguous(&stage.target, axis) { 1.0 } else { 3.0 * self.flat.lanes as f32 };
            let tail = if vectors * self.flat.lanes as f32 > extent {
                self.tuning.masked_store_instructions as f32
            } else {
                0.0
            };
            (Some(axis), (vectors * (self.of(stage.value, Some(axis)) + store) + tail) / extent)
        };
        cheapest((None, self.of(stage.value, None) + 1.0), axes.iter().map(along))
    }

    /// The same for a reduction whose result is a scalar, with the instructions for all of it.
    pub fn of_reduction(self, id: ExprId) -> (Option<ExprId>, f32) {
        let formula = self.flat.formula();
        let Expr::Reduce { combine, axes, body } = formula.expr(id) else { unreachable!("{id} is a reduction") };
        let dtype = formula.dtype(id);
        // Lanes are compared as signed.
        let fits = !(matches!(dtype, DType::U32 | DType::U64) && matches!(combine, Combine::Min | Combine::Max));
        let trips = self.trips(axes);
        let along = |&axis: &ExprId| {
            let (vectors, extent) = self.vectors(axis);
            (
                Some(axis),
                trips * vectors / extent * (self.of(*body, Some(axis)) + self.width(id))
                    + self.tuning.fold_instructions as f32 * self.width(id),
            )
        };
        cheapest((None, trips * (self.of(*body, None) + 1.0)), axes.iter().filter(|_| fits).map(along))
    }

    /// The instructions for one scalar, or for one vector along `axis`.
    pub fn of(self, id: ExprId, axis: Option<ExprId>) -> f32 {
        self.unseen(id, axis, &mut EntitySet::new())
    }

    fn unseen(self, id: ExprId, axis: Option<ExprId>, seen: &mut EntitySet<ExprId>) -> f32 {
        if !seen.insert(id) {
            return 0.0;
        }
        match axis {
            Some(axis) if !self.flat.varies(id, axis) => return self.unseen(id, None, seen) / self.vectors(axis).0,
            Some(axis) if !self.flat.vectorizes(id, axis) => {
                // A load goes straight into its lane. A map's result passes through the stack, in a loop.
                let gathering = if matches!(self.flat.formula().expr(id), Expr::Map(..)) { 1.5 } else { 0.5 };
                return self.flat.lanes as f32 * (self.of(id, None) + gathering);
            }
            _ => {}
        }
        let own = match self.flat.formula().expr(id) {
            Expr::Axis(_) | Expr::Literal(_) => return 0.0,
            Expr::Product { .. } => return 1.0,
            Expr::Reduce { .. } if axis.is_none() => return self.of_reduction(id).1,
            Expr::Reduce { axes, body, .. } => return self.trips(axes) * (self.of(*body, axis) + 1.0),
            Expr::Map(op, _) => op.cost() as f32,
            Expr::Load(_) | Expr::Size(_) | Expr::Codes(_) | Expr::Procedure(_) => 1.0,
            Expr::Choice { options, .. } => options.len() as f32,
            Expr::Position { .. } | Expr::Guard { .. } => 2.0,
        };
        let inputs =
            self.flat.inputs(id).into_iter().filter(|&it| !matches!(self.flat.formula().expr(it), Expr::Axis(_)));
        own * axis.map_or(1.0, |_| self.width(id)) + inputs.map(|input| self.unseen(input, axis, seen)).sum::<f32>()
    }

    /// A vector's instructions for each of a scalar's. 64-bit integers need carries, too.
    fn width(self, id: ExprId) -> f32 {
        match self.flat.formula().expr(id) {
            _ if !self.flat.is_wide(id) => 1.0,
            Expr::Map(..) | Expr::Reduce { .. } if !self.flat.formula().dtype(id).is_float() => 4.0,
            _ => 2.0,
        }
    }

    fn trips(self, axes: &[ExprId]) -> f32 {
        self.plan.estimate(&volume(&self.flat.formula().extents(axes))) as f32
    }

    /// How many vectors cover an axis, and its extent.
    fn vectors(self, axis: ExprId) -> (f32, f32) {
        let extent = self.trips(&[axis]).max(1.0);
        ((extent / self.flat.lanes as f32).ceil(), extent)
    }
}

/// Among equals, the last: an inner axis rather than an outer one.
fn cheapest<T>(first: (T, f32), others: impl Iterator<Item = (T, f32)>) -> (T, f32) {
    others.fold(first, |best, next| if next.1 <= best.1 { next } else { best })
}
