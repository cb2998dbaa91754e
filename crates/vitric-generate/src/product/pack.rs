//! Writes the right side of a product into panels.

use vitric_graph::DType;
use vitric_kernel::{Binary, Type, Value, Values};
use vitric_plan::{Buffer, Expr, ExprId, Flat, Groups, Nest, Slot};

use crate::element;
use crate::index::{Index, Variables};
use crate::stage::Scope;
use crate::writer::{Chunk, Writer};

struct Packer<'a> {
    flat: &'a Flat,
    column: ExprId,
    width: i64,
    panels: &'a Buffer,
}

/// Where in the source the columns of one panel are.
struct Columns {
    first: Index,
    /// How many there are, if the panel may not be full.
    count: Option<Index>,
}

pub fn pack(w: &mut Writer<'_>, nest: &Nest) {
    let stage = &nest.flat.stage;
    let buffer = w.buffer(stage.target.slot);
    let (width, (batch, rest)) = (buffer.panel_width(), stage.axes.split_at(nest.rows));
    let (&column, depth) = rest.split_last().expect("panels have columns");
    let packer = Packer { flat: &nest.flat, column, width, panels: buffer };

    let columns = stage.formula.extent(column);
    w.parallel(&[nest.unit_shape(), vec![columns.ceil_div(width)]].concat(), |w, mut position| {
        let panel = position.pop().expect("the panel is last");
        let first = &panel * width;
        let scope = Scope::new(nest).at_all(batch, position.iter().cloned());
        let cursor = panel_start(w, stage.target.slot, &position, &panel);
        let left = &w.size(columns) - &first;
        let full =
            w.less(&(width - 1).into(), &if columns.remainder(width).is(0) { width.into() } else { left.clone() });
        let fill = |w: &mut Writer<'_>, count: Option<Index>| {
            let (columns, cursor) = (&Columns { first: first.clone(), count }, &mut [cursor][..].into());
            match buffer.groups() {
                Some(groups) => packer.groups(w, scope.clone(), groups, depth, columns, cursor),
                None => packer.rows(w, scope.clone(), depth, columns, cursor),
            }
        };
        w.when(full, |w| fill(w, None), |w| fill(w, Some(left.clone())));
    });
}

impl Packer<'_> {
    /// Writes a panel's rows in order, at `cursor`.
    fn rows(&self, w: &mut Writer<'_>, mut scope: Scope<'_>, depth: &[ExprId], columns: &Columns, cursor: &mut Values) {
        let (&axis, inner) = depth.split_first().expect("a product has depth");
        let (extent, value) = (scope.extent(w, axis), self.flat.stage.value);
        let group = if inner.is_empty() { self.panels.cell_elements() } else { 1 };
        let is_odd = !self.flat.formula().extent(axis).remainder(group).is(0);
        let has_squares = inner.is_empty() && columns.count.is_none() && scope.nest.transposed.is_some();
        let done = if has_squares { self.squares(w, &scope, (axis, &extent), columns, cursor) } else { 0.into() };
        w.repeat(&done, &extent, group, cursor, |w, index, cursor| {
            let here = scope.at(axis, index.clone());
            if !inner.is_empty() {
                return self.rows(w, here, inner, columns, cursor);
            }
            for start in (0..self.width).step_by(w.lanes() as usize) {
                let mut parts = vec![self.vector(w, &here, value, columns, start)];
                for part in 1..group {
                    let exists = w.less(&(&index + part), &if is_odd { extent.clone() } else { &index + group });
                    let next = scope.at(axis, &index + part);
                    parts.push(w.choose(
                        exists,
                        |w| self.vector(w, &next, value, columns, start),
                        |w| self.zero(w, value),
                    ));
                }
                let (cells, offset) = (cell(w, &parts), self.panels.cell_bytes() * start);
                element::store(w, cell_type(self.panels), cells, cursor[0], offset as i32, None);
            }
            cursor[0] = Index::from(self.panels.cell_bytes() * self.width).pointer(w, cursor[0]);
        });
    }

    /// Writes a vector's length of rows at a time. Returns how far it came.
    fn squares(
        &self,
        w: &mut Writer<'_>,
        scope: &Scope<'_>,
        (depth, extent): (ExprId, &Index),
        columns: &Columns,
        cursor: &mut Values,
    ) -> Index {
        let (lanes, bytes) = (w.lanes(), self.panels.cell_bytes());
        let end = extent.round_down(w, lanes);
        w.repeat(&0.into(), &end, lanes, cursor, |w, top, cursor| {
            w.repeat(&0.into(), &self.width.into(), lanes, &mut Values::new(), |w, start, _| {
                let (pointer, offset) = (&start * bytes).address(w, cursor[0]);
                let rows = scope.square(w, (depth, &top), (self.column, &(&columns.first + &start)));
                for (row, mut scope) in (0..).zip(rows) {
                    let (cells, below) = (scope.wide_value(w, self.flat.stage.value), row * self.width * bytes);
                    element::store(w, cell_type(self.panels), cells, pointer, offset + below as i32, None);
                }
            });
            cursor[0] = Index::from(lanes * self.width * bytes).pointer(w, cursor[0]);
        });
        end
    }

    /// The rows of codes.
    fn groups(
        &self,
        w: &mut Writer<'_>,
        mut scope: Scope<'_>,
        groups: Groups,
        depth: &[ExprId],
        columns: &Columns,
        cursor: &mut Values,
    ) {
        let (Expr::Codes(parts), &[group, word]) = (self.flat.formula().expr(self.flat.stage.value), depth) else {
            unreachable!("groups are packed from codes")
        };
        let row = |w: &mut Writer<'_>, scope: &Scope<'_>, part: ExprId, dtype: DType, cursor: &mut Values| {
            let bytes = dtype.bytes() as i64;
            for start in (0..self.width).step_by(w.lanes() as usize) {
                let vector = self.vector(w, scope, part, columns, start);
                element::store(w, dtype, vector, cursor[0], (start * bytes) as i32, None);
            }
            cursor[0] = Index::from(self.width * bytes).pointer(w, cursor[0]);
        };
        let (count, words) = (scope.extent(w, group), scope.extent(w, word));
        w.repeat(&0.into(), &count, 1, cursor, |w, index, cursor| {
            let scope = scope.at(group, index);
            parts[1..].iter().for_each(|&parameter| row(w, &scope, parameter, groups.parameters, cursor));
            w.repeat(&0.into(), &words, 1, cursor, |w, index, cursor| {
                row(w, &scope.at(word, index), parts[0], DType::I32, cursor);
            });
        });
    }

    /// The vector that starts `start` columns into the panel, with 0 in the lanes past the last column.
    fn vector(&self, w: &mut Writer<'_>, scope: &Scope<'_>, id: ExprId, columns: &Columns, start: i64) -> Value {
        let load = |w: &mut Writer<'_>, count: Option<Value>| {
            let chunk = Chunk { start: &columns.first + start, count, copy: 0 };
            scope.across(self.column, chunk).wide_value(w, id)
        };
        let Some(count) = &columns.count else { return load(w, None) };
        let any = w.less(&start.into(), count);
        let partial = |w: &mut Writer<'_>| {
            let lanes = Index::from(w.lanes());
            let count = (count + -start).min(w, &lanes).value(w);
            let (value, zero) = (load(w, Some(count)), self.zero(w, id));
            w.first_lanes(value, count, zero)
        };
        w.choose(any, partial, |w| self.zero(w, id))
    }

    fn zero(&self, w: &mut Writer<'_>, like: ExprId) -> Value {
        let ty = Type { scalar: element::register(self.flat.formula().dtype(like)), lanes: w.target.lanes };
        w.define(ty, vitric_kernel::Expr::Const(0))
    }
}

/// What a cell is loaded and stored as.
pub fn cell_type(panels: &Buffer) -> DType {
    if panels.cell_elements() > 1 { DType::I32 } else { panels.stored_type() }
}

/// Elements side by side in one cell, the first lowest.
pub fn cell(w: &mut Writer<'_>, parts: &[Value]) -> Value {
    let bits = 32 / parts.len() as i64;
    let (&highest, lower) = parts.split_last().expect("a cell holds something");
    lower.iter().rfold(highest, |high, &low| {
        let (low, high) =
            (w.binary_with(Binary::And, low, (1 << bits) - 1), w.binary_with(Binary::ShiftLeft, high, bits));
        w.binary(Binary::Or, low, high)
    })
}

pub fn panel_start(w: &mut Writer<'_>, slot: Slot, batch: &[Index], panel: &Index) -> Value {
    let (buffer, base) = (w.buffer(slot), w.pointer(slot));
    let panels = buffer.shape[buffer.shape.len() - 1].ceil_div(buffer.panel_width());
    let sizes = buffer.shape[..batch.len()].iter().chain([&panels]);
    let number = sizes.zip(batch.iter().chain([panel])).fold(Index::default(), |before, (size, index)| {
        let size = w.size(size);
        &before.times(w, &size) + index
    });
    let bytes = w.size(&buffer.panel_bytes());
    number.times(w, &bytes).pointer(w, base)
}
