//! Tiles for a nest that transposes, so that each line of memory is used up while it is at hand.

use vitric_graph::DType;
use vitric_size::volume;
use vitric_target::LINE_BYTES;

use super::Chooser;
use super::reshape::cut_axis;
use crate::{Expr, ExprId, Flat, Nest, Place};

/// Along the axis that the strided access is contiguous on.
const LINES: i64 = 8;
/// A tile is one vector wide, as more lines at once might all fall in one set of the cache.
const FEWEST_COLUMNS: i64 = 8;
/// A square writes out its formula for each of its vectors: so the most instructions of that, and the fewest elements.
const HEAVIEST_TRANSPOSED: f32 = 8.0;
const FEWEST_TRANSPOSED: i64 = 1 << 15;

impl Chooser<'_> {
    /// If the innermost loop takes a line for each element of some place, whose neighbours an outer loop comes to.
    pub(super) fn in_tiles(self, nest: &Nest, has_units: bool) -> Option<Nest> {
        let (flat, formula) = (&nest.flat, nest.flat.formula());
        let (&inner, outer) = flat.stage.axes[nest.rows..].split_last().filter(|_| nest.jam.is_none())?;
        let length = |axis: ExprId| self.plan.estimate(formula.extent(axis));
        let across = |place: &Place| {
            let bytes = self.buffer(place).stored_type().bytes() as i64;
            let step = place.index[0].stride(inner.name())?;
            let stride = self.plan.estimate(&step).abs() * bytes;
            let at = outer.iter().position(|&axis| flat.is_contiguous(place, axis))?;
            let is_cached =
                step.known().is_some() && length(inner) * stride <= self.model.target.tuning.l1_bytes.into();
            (stride >= LINE_BYTES && !is_cached).then_some((nest.rows + at, LINES * LINE_BYTES / bytes))
        };
        let (at, height) = flat.stage.places().find_map(across)?;
        let width = self.model.lanes().max(FEWEST_COLUMNS);
        let is_fixed = |&axis: &ExprId| !formula.extent(axis).any_var(&mut |var| var.is_index());
        if length(inner) <= width || !flat.stage.axes.iter().all(is_fixed) {
            return None;
        }
        let mut stage = flat.stage.clone();
        let last = stage.axes.len() - 1;
        cut_axis(&mut stage, last, width);
        if !stage.formula.extent(stage.axes[at]).at_most(height) {
            cut_axis(&mut stage, at, height);
            stage.axes[at + 1..].rotate_left(1);
        } else {
            stage.axes[at..].rotate_left(1);
        }
        let tiles = stage.axes.len() - 2;
        stage.axes.swap(tiles, tiles + 1);
        let bands = self.plan.estimate(&volume(&stage.formula.extents(&stage.axes[..tiles - 1])));
        let rows =
            if has_units { tiles - usize::from(bands >= self.model.target.tuning.enough_rows) } else { nest.rows };
        Some(Nest::new(self.flat(stage), rows, nest.vectors))
    }

    /// A load that vectors along `across` would take lane by lane, though it is contiguous `along` another axis.
    pub(super) fn transposed(self, flat: &Flat, along: ExprId, across: ExprId) -> Option<ExprId> {
        let formula = flat.formula();
        let is_long = |axis| self.plan.estimate(formula.extent(axis)) >= flat.lanes;
        let is_plain = |id| {
            !formula.is_checked(id)
                && !matches!(formula.expr(id), Expr::Reduce { .. } | Expr::Guard { .. } | Expr::Choice { .. })
        };
        let is_light = self.instructions(flat).of(flat.stage.value, None) <= HEAVIEST_TRANSPOSED;
        let repays = !volume(&formula.extents(&flat.stage.axes)).at_most(FEWEST_TRANSPOSED - 1);
        let is_apart = !formula.extent(across).mentions(along.name());
        (is_long(along) && is_apart && is_light && repays && formula.exprs.keys().all(is_plain)).then_some(())?;
        formula.exprs.keys().find(|&id| {
            let fits = formula.dtype(id) != DType::Bool && !flat.is_wide(id);
            fits && formula.place(id).is_some_and(|it| flat.is_contiguous(it, along) && !flat.vectorizes(id, across))
        })
    }
}
