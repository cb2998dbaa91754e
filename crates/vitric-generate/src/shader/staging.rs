//! Brings both sides of a product into the workgroup's memory, a vector at a time: the left side's along the depth, and
//! the right side's along the columns. Past the end of the depth they are 0; past other ends, they repeat.

use vitric_graph::DType;
use vitric_kernel::{Access, Compare, Expr, Value, Values};
use vitric_plan::{ExprId, Groups};

use super::product::{Part, Span};
use super::threads::{cell, divide, has_cell};
use crate::index::Index;
use crate::stage::Scope;
use crate::writer::{Chunk, Writer};
use crate::{element, product};

/// A thread's share of one side of a stage.
pub struct Staged {
    /// Each with its place in the stage, in bytes.
    vectors: Vec<(Value, Index)>,
    /// Those that the whole workgroup takes, in as many rounds as that needs.
    cells: i64,
}

impl Part<'_> {
    pub(super) fn fetch(&self, w: &mut Writer<'_>, depth: &Span<'_>) -> [Staged; 2] {
        let (tile, lanes) = (self.tile, w.lanes());
        let vitric_plan::Expr::Product { left, right, .. } = *self.scope.flat.formula().expr(self.product.sum) else {
            unreachable!("it is a product")
        };
        let place = |start: i64, stride: i64, row: &Index, column: &Index| {
            &(&(row * stride) + &(column * tile.element_bytes())) + start
        };
        let of_left = self.staged(w, [tile.rows, tile.depth / lanes], &mut |w, row, vector| {
            let (step, scope) = (vector * lanes, self.scope.at(self.rows.axis, self.rows.clamped(w, row, 1)));
            let loaded = vector_of(w, &scope, left, (depth, &step), true);
            vec![(loaded, place(0, tile.left_stride(), row, &step))]
        });
        let groups = w.buffer(self.product.right.slot).groups();
        // Neighbouring codes share a word.
        let together = if groups.is_some() { lanes } else { 1 };
        let of_right = self.staged(w, [tile.depth / together, tile.columns / lanes], &mut |w, row, vector| {
            let (step, column) = (row * together, vector * lanes);
            let scope = self.scope.at(depth.axis, depth.clamped(w, &step, together));
            let loaded = match groups {
                Some(groups) => self.decoded(w, scope, groups, &column),
                None => [vector_of(w, &scope, right, (&self.columns, &column), false)][..].into(),
            };
            let start = tile.rows * tile.left_stride();
            let masked = |(row, vector)| {
                (zero_outside(w, vector, depth, &step), place(start, tile.right_stride(), &(&step + row), &column))
            };
            (0..).zip(loaded).map(masked).collect()
        });
        [of_left, of_right]
    }

    fn staged(&self, w: &mut Writer<'_>, [rows, columns]: [i64; 2], load: &mut Loader<'_>) -> Staged {
        let (cells, mut vectors) = (rows * columns, Vec::new());
        for round in 0..(cells / self.threads).max(1) {
            let (row, column) = cell(w, self.threads, &round.into(), columns);
            let row = if cells < self.threads { divide(w, &row, &rows.into()).1 } else { row };
            vectors.extend(load(w, &row, &column));
        }
        Staged { vectors, cells }
    }

    fn decoded(&self, w: &mut Writer<'_>, mut scope: Scope<'_>, groups: Groups, offset: &Index) -> Values {
        let (right, width) = (self.product.right, w.buffer(self.product.right.slot).panel_width());
        let (batch, [step, _]) = right.index.split_last_chunk().expect("codes lie in matrices");
        let (batch, step) = (Vec::from_iter(batch.iter().map(|it| scope.size(w, it))), scope.size(w, step));
        let column = self.columns.clamped(w, offset, w.lanes());
        let (panel, column) = divide(w, &column, &width.into());
        let panel = product::panel_start(w, right.slot, &batch, &panel);
        product::decode_quad(w, groups, width, panel, [&step, &column])
    }

    pub(super) fn stash(&self, w: &mut Writer<'_>, sides: &[Staged; 2], stage: Value) {
        for Staged { vectors, cells } in sides {
            let store = |w: &mut Writer<'_>| {
                for (vector, place) in vectors {
                    let (pointer, offset) = place.address(w, stage);
                    match self.tile.matrix {
                        Some(_) => element::store(w, DType::F16, *vector, pointer, offset, None),
                        None => w.store(*vector, Access::at(pointer, offset)),
                    }
                }
            };
            let takes_part = has_cell(w, self.threads, *cells);
            w.when(takes_part, store, |_| {});
        }
    }
}

/// Gives the vectors of one cell, with their places.
type Loader<'a> = dyn FnMut(&mut Writer<'_>, &Index, &Index) -> Vec<(Value, Index)> + 'a;

/// A load at neighbouring positions of a span: at once where they are neighbours in memory too. Panels have room for
/// whole vectors of columns.
fn vector_of(
    w: &mut Writer<'_>,
    scope: &Scope<'_>,
    load: ExprId,
    (span, offset): (&Span<'_>, &Index),
    is_depth: bool,
) -> Value {
    let (place, lanes) = (scope.flat.formula().place(load).expect("a product multiplies loads"), w.lanes());
    let masked =
        |w: &mut Writer<'_>, value, offset: &Index| if is_depth { zero_outside(w, value, span, offset) } else { value };
    let has_room = span.extent.remainder(lanes).is(0) || w.buffer(place.slot).is_packed();
    if has_room && scope.flat.is_contiguous(place, span.axis) {
        let start = span.clamped(w, offset, lanes);
        let vector = scope.across(span.axis, Chunk { start, count: None, copy: 0 }).wide_value(w, load);
        return masked(w, vector, offset);
    }
    let scalar = |lane: i64| {
        let position = span.clamped(w, &(offset + lane), 1);
        let scalar = scope.at(span.axis, position).value(w, load);
        masked(w, scalar, &(offset + lane))
    };
    let scalars: Box<[Value]> = (0..lanes).map(scalar).collect();
    let ty = w.type_of(scalars[0]).with_lanes(w.target.lanes);
    w.define(ty, Expr::Pack(scalars))
}

fn zero_outside(w: &mut Writer<'_>, value: Value, span: &Span<'_>, offset: &Index) -> Value {
    let Some((position, end)) = span.bound(w, offset) else { return value };
    let (position, end, ty) = (position.value(w), end.value(w), w.type_of(value));
    let inside = w.compare(Compare::Less, position, end);
    let (inside, zero) = (w.splat(inside, ty.lanes), w.define(ty, Expr::Const(0)));
    w.select(inside, value, zero)
}
