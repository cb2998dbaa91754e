//! Loop nests: maps, reductions, scans and scatters.

use vitric_kernel::Values;
use vitric_plan::{ExprId, Nest};

use crate::stage::{Scope, store_group};
use crate::writer::Writer;

/// The nests share their rows.
pub fn nests(w: &mut Writer<'_>, nests: &[Nest]) {
    let is_empty = |nest: &Nest| nest.flat.stage.axes.iter().any(|&axis| nest.flat.formula().extent(axis).at_most(0));
    w.parallel(&nests[0].unit_shape(), |w, row| {
        for nest in nests.iter().filter(|nest| !is_empty(nest)) {
            let (shared, own) = nest.flat.stage.axes.split_at(nest.rows);
            loops(w, Scope::new(nest).at_all(shared, row.iter().cloned()), own);
        }
    });
}

fn loops(w: &mut Writer<'_>, mut scope: Scope<'_>, axes: &[ExprId]) {
    let Some((&axis, inner)) = axes.split_first() else { return store(w, scope) };
    let (nest, extent) = (scope.nest, scope.extent(w, axis));
    if extent.known() == Some(0) {
        return;
    }
    scope.hoist(w, nest.flat.stage.value);
    if nest.vector_axis() == Some(axis) {
        w.sweep(&extent, (w.lanes(), 1), &mut Values::new(), &mut |w, chunk, _| store(w, scope.across(axis, chunk)));
    } else {
        let unroll = if inner.is_empty() { nest.unroll } else { 1 };
        w.sweep(&extent, (1, unroll), &mut Values::new(), &mut |w, chunk, _| {
            loops(w, scope.at(axis, chunk.start), inner);
        });
    }
}

/// Stores the element, a group of neighbours, or each option of a choice.
fn store(w: &mut Writer<'_>, mut scope: Scope<'_>) {
    if let Some(jam) = scope.nest.jam {
        return store_group(w, scope, jam);
    }
    let Some((axis, options)) = scope.flat.formula().choice() else { return scope.store(w) };
    scope.hoist(w, scope.flat.stage.value);
    let extent = scope.extent(w, axis);
    for option in 0..options as i64 {
        let exists = w.less(&option.into(), &extent);
        w.when(exists, |w| scope.at(axis, option.into()).store(w), |_| {});
    }
}
