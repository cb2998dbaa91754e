//! Works out a reduction at several neighbouring positions at once, so that they share their loads.

use vitric_graph::Combine;
use vitric_kernel::{Value, Values};
use vitric_plan::{Expr, ExprId, Jam};

use super::Scope;
use super::reduce::identity;
use crate::element;
use crate::index::Index;
use crate::writer::Writer;

/// Evaluates and stores the stage's value for one group of neighbours.
pub fn store_group(w: &mut Writer<'_>, scope: Scope<'_>, jam: Jam) {
    let Expr::Reduce { combine, body, .. } = *scope.flat.formula().expr(jam.reduction) else {
        unreachable!("{} is a reduction", jam.reduction)
    };
    Group { jam, combine, body }.store(w, scope);
}

#[derive(Clone, Copy)]
struct Group {
    jam: Jam,
    combine: Combine,
    body: ExprId,
}

impl Group {
    fn store(self, w: &mut Writer<'_>, mut scope: Scope<'_>) {
        scope.hoist(w, scope.flat.stage.value);
        let count = scope.extent(w, self.jam.axis);
        let is_full = w.less(&(self.jam.width - 1).into(), &count);
        let together = |w: &mut Writer<'_>| {
            let formula = scope.flat.formula();
            let start = identity(w, self.combine, formula.dtype(self.jam.reduction), w.target.lanes);
            let mut sums: Values = (0..self.jam.width).map(|_| start).collect();
            self.reduce(w, scope.clone(), formula.expr(self.jam.reduction).own_axes(), &mut sums);
            let finish = |w: &mut Writer<'_>, position: i64| {
                let mut scope = scope.at(self.jam.axis, position.into());
                scope.give(self.jam.reduction, sums[position as usize]);
                scope.hoist(w, scope.flat.stage.value);
                scope
            };
            w.interleave(self.jam.width, finish).into_iter().for_each(|mut scope| scope.store(w));
        };
        w.when(is_full, together, |w| w.each(&0.into(), &count, |w, at| scope.at(self.jam.axis, at).store(w)));
    }

    fn reduce(self, w: &mut Writer<'_>, mut scope: Scope<'_>, axes: &[ExprId], sums: &mut Values) {
        let (&axis, inner) = axes.split_first().expect("a reduction has an axis");
        scope.hoist(w, self.body);
        let (extent, mut loaded) = (scope.extent(w, axis), Vec::new());
        let unroll = extent.known().filter(|_| inner.is_empty() && self.jam.is_unrolled);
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
        let (flat, dtype) = (scope.flat, scope.flat.formula().dtype(self.jam.reduction));
        scope.hoist(w, self.body);
        let own = flat.formula().expr(self.jam.reduction).own_axes();
        let is_window = |id| flat.varies(id, self.jam.axis) && own.iter().any(|&axis| flat.varies(id, axis));
        for (position, sum) in (0..).zip(sums) {
            let mut scope = scope.at(self.jam.axis, Index::from(position));
            for id in flat.formula().exprs.keys().filter(|&id| is_window(id)) {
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
