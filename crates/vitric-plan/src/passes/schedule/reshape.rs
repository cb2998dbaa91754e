//! Reshapes a stage's loops to fit its buffers' layouts.

use vitric_size::{Atom, Size, delinearize, volume};

use super::Chooser;
use crate::{Expr, ExprId, Layout, Plan, Stage};

impl Chooser<'_> {
    /// Makes each place's index a single offset, in elements. Panels keep theirs: the code that uses them knows their form.
    pub(super) fn flatten(self, stage: &Stage) -> Stage {
        let mut stage = stage.clone();
        for place in stage.places_mut() {
            let buffer = self.buffer(place);
            if let Layout::Order(_) = buffer.layout {
                place.index = vec![buffer.offset(&place.index)];
            }
        }
        stage
    }

    /// Gives the stage's axes after the first `fixed`, and those of its reductions, their best form: split where that
    /// removes a division, ordered by their strides, and joined where every offset runs on from one into the next.
    pub(super) fn simplify_axes(self, stage: &mut Stage, fixed: usize) {
        arrange(self.plan, stage, fixed, true);
    }

    /// The same, but no axes are joined.
    pub(super) fn order_axes(self, stage: &mut Stage, fixed: usize) {
        arrange(self.plan, stage, fixed, false);
    }
}

fn arrange(plan: &Plan, stage: &mut Stage, fixed: usize, joins: bool) {
    let (mut free, target) = (stage.axes.split_off(fixed), stage.target.clone());
    // Blocks leave such axes. No place tells their strides, so they would end up innermost.
    let is_idle =
        |axis: &ExprId| stage.formula.extent(*axis).is(1) && !stage.sizes().any(|it| it.mentions(axis.name()));
    free.retain(|axis| !joins || !is_idle(axis));
    let free = simplify(plan, stage, free, joins, |stage| {
        stage.places().find(|it| it.slot == target.slot).map(|it| it.index[0].clone())
    });
    stage.axes.extend(free);
    for id in stage.formula.exprs.keys() {
        let Expr::Reduce { axes, .. } = stage.formula.expr(id) else { continue };
        let (own, names): (_, Vec<_>) = (axes.clone(), axes.iter().map(|axis| axis.name()).collect());
        let leader = stage.formula.loads().position(|place| names.iter().all(|&name| place.index[0].mentions(name)));
        let new = simplify(plan, stage, own, joins, |stage| Some(stage.formula.loads().nth(leader?)?.index[0].clone()));
        if let Expr::Reduce { axes, .. } = &mut stage.formula.exprs[id].0 {
            *axes = new;
        }
    }
}

/// `leader` gives the offset whose strides set the order.
fn simplify(
    plan: &Plan,
    stage: &mut Stage,
    mut axes: Vec<ExprId>,
    joins: bool,
    leader: impl Fn(&Stage) -> Option<Size>,
) -> Vec<ExprId> {
    while let Some((at, block)) = axes.iter().enumerate().find_map(|(at, &axis)| Some((at, divisor_of(stage, axis)?))) {
        let parts = split(stage, axes[at], block);
        axes.splice(at..=at, parts);
    }
    if let Some(offset) = leader(stage) {
        axes.sort_by_key(|axis| {
            std::cmp::Reverse(offset.stride(axis.name()).map_or(i64::MAX, |it| plan.estimate(&it).abs()))
        });
    }
    for inner in (1..axes.len()).rev().filter(|_| joins) {
        if let Some(joined) = join(stage, axes[inner - 1], axes[inner]) {
            axes.splice(inner - 1..=inner, [joined]);
        }
    }
    axes
}

/// A proper factor of the axis's extent by which some offset divides the axis.
fn divisor_of(stage: &Stage, axis: ExprId) -> Option<Size> {
    let extent = stage.formula.extent(axis);
    let atoms = stage.sizes().flat_map(Size::terms).flat_map(|term| &term.factors);
    atoms.into_iter().find_map(|atom| {
        let Atom::Quotient(dividend, divisor) = atom else { return None };
        let block = divisor.exact_div(&dividend.stride(axis.name())?)?;
        let blocks = extent.exact_div(&block).filter(|_| block.at_least(1))?;
        (!block.is(1) && !blocks.is(1) && !extent.is(0)).then_some(block)
    })
}

fn split(stage: &mut Stage, axis: ExprId, block: Size) -> [ExprId; 2] {
    let blocks = stage.formula.extent(axis).floor_div(&block);
    let parts = [stage.formula.axis(blocks), stage.formula.axis(block.clone())];
    let index = stage.formula.index(parts[0]) * block + stage.formula.index(parts[1]);
    stage.substitute(&[(axis, index)]);
    parts
}

/// Replaces the axis at `position` by two: over its pieces, and within one. The last piece may be shorter.
pub fn cut_axis(stage: &mut Stage, position: usize, piece: i64) {
    let axis = stage.axes[position];
    let extent = stage.formula.extent(axis).clone();
    let pieces = stage.formula.axis(extent.ceil_div(piece));
    let start = stage.formula.index(pieces) * piece;
    let within = stage.formula.axis(piece.into());
    stage.substitute(&[(axis, &start + stage.formula.index(within))]);
    stage.formula.exprs[within].0 = Expr::Axis((extent - start).minimum(piece));
    stage.axes.splice(position..=position, [pieces, within]);
}

/// A new axis that runs over all of these, whatever divisions that takes.
pub fn as_one_axis(stage: &mut Stage, axes: &[ExprId]) -> ExprId {
    let shape = stage.formula.extents(axes);
    let joined = stage.formula.axis(volume(&shape));
    let position = delinearize(&stage.formula.index(joined), &shape);
    stage.substitute(&axes.iter().copied().zip(position).collect::<Vec<_>>());
    joined
}

fn join(stage: &mut Stage, outer: ExprId, inner: ExprId) -> Option<ExprId> {
    let length = stage.formula.extent(inner).clone();
    let runs_on = |size: &Size| match (size.stride(outer.name()), size.stride(inner.name())) {
        (Some(long), Some(short)) => long == &short * &length && !short.mentions(outer.name()),
        _ => false,
    };
    if !stage.sizes().all(runs_on) {
        return None;
    }
    let joined = stage.formula.axis(stage.formula.extent(outer) * length);
    stage.substitute(&[(outer, Size::ZERO), (inner, stage.formula.index(joined))]);
    Some(joined)
}
