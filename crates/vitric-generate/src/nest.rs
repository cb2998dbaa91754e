//! Loop nests: maps, reductions, scans and scatters.

use vitric_kernel::Values;
use vitric_plan::{ExprId, Fetch, Nest, Vectors};

use crate::index::Index;
use crate::stage::{Scope, store_group, store_packed};
use crate::writer::{Chunk, Writer};

/// The nests share their rows.
pub fn nests(w: &mut Writer<'_>, nests: &[Nest]) {
    let is_empty = |nest: &Nest| nest.flat.stage.axes.iter().any(|&axis| nest.flat.formula().extent(axis).at_most(0));
    if nests.len() > 1 && nests[0].rows == 0 {
        return w.parallel(&[(nests.len() as i64).into()], |w, unit| {
            for (number, nest) in (0..).zip(nests).filter(|(_, nest)| !is_empty(nest)) {
                let is_its_turn = w.within(&[(&unit[0] + -number, 1.into())]);
                w.when(is_its_turn, |w| loops(w, Scope::new(nest), &nest.flat.stage.axes), |_| {});
            }
        });
    }
    w.parallel(&nests[0].unit_shape(), |w, row| {
        for nest in nests.iter().filter(|nest| !is_empty(nest)) {
            let (shared, own) = nest.flat.stage.axes.split_at(nest.rows);
            loops(w, Scope::new(nest).at_all(shared, row.iter().cloned()), own);
        }
    });
}

pub fn loops(w: &mut Writer<'_>, mut scope: Scope<'_>, axes: &[ExprId]) {
    let Some((&axis, inner)) = axes.split_first() else { return store(w, scope) };
    let is_last =
        |it: &Fetch| scope.flat.varies(it.load, axis) && !inner.iter().any(|&axis| scope.flat.varies(it.load, axis));
    let fetch = scope.nest.fetch.filter(is_last);
    let (nest, extent) = (scope.nest, scope.extent(w, axis));
    if extent.known() == Some(0) {
        return;
    }
    scope.hoist(w, nest.flat.stage.value);
    if nest.vector_axis() == Some(axis) {
        let done = if nest.vectors == Vectors::PackedBytes { store_packed(w, &scope, axis, &extent) } else { 0.into() };
        let done = if nest.unroll > 1 { store_interleaved(w, &scope, axis, &extent) } else { done };
        w.sweep(&(&extent - &done), (w.lanes(), 1), &mut Values::new(), &mut |w, chunk, _| {
            store(w, scope.across(axis, Chunk { start: &done + &chunk.start, ..chunk }));
        });
    } else {
        let unroll = if inner.is_empty() { nest.unroll } else { 1 };
        let done = match *inner {
            [across] if nest.transposed.is_some() => store_squares(w, &scope, (axis, &extent), across),
            _ => 0.into(),
        };
        w.sweep(&(&extent - &done), (1, unroll), &mut Values::new(), &mut |w, chunk, _| {
            let scope = scope.at(axis, &done + &chunk.start);
            fetch.into_iter().for_each(|it| fetch_ahead(w, &scope, it));
            loops(w, scope, inner);
        });
    }
}

/// Takes several vectors at a time. Returns how far it came.
fn store_interleaved(w: &mut Writer<'_>, scope: &Scope<'_>, axis: ExprId, extent: &Index) -> Index {
    let step = w.lanes() * scope.nest.unroll;
    let end = extent.round_down(w, step);
    w.repeat(&0.into(), &end, step, &mut Values::new(), |w, at, _| {
        let work_out = |w: &mut Writer<'_>, copy: i64| {
            let mut scope = scope.across(axis, Chunk { start: &at + copy * w.lanes(), count: None, copy: 0 });
            scope.value(w, scope.flat.stage.value);
            scope
        };
        w.interleave(scope.nest.unroll, work_out).into_iter().for_each(|mut scope| scope.store(w));
    });
    end
}

/// Takes a vector's length of the loop at a time, with all of the vector loop inside it. Returns how far it came.
fn store_squares(w: &mut Writer<'_>, scope: &Scope<'_>, (along, height): (ExprId, &Index), across: ExprId) -> Index {
    let (lanes, width) = (w.lanes(), scope.clone().extent(w, across));
    let end = height.round_down(w, lanes);
    w.repeat(&0.into(), &end, lanes, &mut Values::new(), |w, top, _| {
        w.sweep(&width, (lanes, 1), &mut Values::new(), &mut |w, Chunk { start, count, .. }, _| {
            if count.is_none() {
                return scope.square(w, (along, &top), (across, &start)).into_iter().for_each(|mut it| it.store(w));
            }
            let edge = Chunk { start, count, copy: 0 };
            w.each(&top, &(&top + lanes), |w, at| scope.at(along, at).across(across, edge).store(w));
        });
    });
    end
}

fn fetch_ahead(w: &mut Writer<'_>, scope: &Scope<'_>, Fetch { load, summed }: Fetch) {
    let formula = scope.flat.formula();
    let (place, length) = (formula.place(load).expect("a load is fetched"), formula.extent(summed).known());
    let (pointer, offset) = scope.at(summed, 0.into()).address(w, place);
    w.fetch_ahead(pointer, offset, length.unwrap_or(0) * formula.dtype(load).bytes() as i64);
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
