//! The panels that a tile reads: those of the right side's buffer, or a part of them that has been decoded.

use vitric_graph::DType;
use vitric_kernel::{Value, Values};

use crate::element;
use crate::index::Index;
use crate::writer::Writer;

/// Rows of cells that are decoded in one trip.
const UNROLL: i64 = 4;

#[derive(Clone)]
pub struct Panels {
    /// What a cell is loaded as.
    pub cell: DType,
    pub width: i64,
    /// From one panel to the next, in bytes.
    pub stride: Index,
    /// From one row of cells to the next.
    pub row_bytes: i64,
}

impl Panels {
    /// The cells in row `row` from column `column` on, which is counted across the panels from `start`.
    pub fn load(&self, w: &mut Writer<'_>, start: Value, row: i64, column: i64) -> Value {
        let within = row * self.row_bytes + column % self.width * self.cell.bytes() as i64;
        let (pointer, offset) = (&(&self.stride * (column / self.width)) + within).address(w, start);
        let lanes = w.target.lanes;
        element::load(w, self.cell, lanes, pointer, offset, None)
    }

    /// The form that up to `rows` rows of each take when decoded.
    pub fn decoded(width: i64, rows: i64) -> Self {
        Self { cell: DType::F32, width, stride: (rows * width * 4).into(), row_bytes: width * 4 }
    }

    /// Decodes some rows of `count` panels, from the first address to the second.
    pub fn decode(&self, w: &mut Writer<'_>, into: &Self, [from, to]: [Value; 2], count: &Index, rows: &Index) {
        w.each(&0.into(), count, |w, panel| {
            let [from, to] = [(self, from), (into, to)].map(|(it, start)| panel.times(w, &it.stride).pointer(w, start));
            w.sweep(rows, (1, UNROLL), &mut Values::new(), &mut |w, row, _| {
                for column in (0..self.width).step_by(w.lanes() as usize) {
                    let place = |w: &mut Writer<'_>, it: &Self, start| {
                        (&(&row.start * it.row_bytes) + column * it.cell.bytes() as i64).address(w, start)
                    };
                    let (source, target, lanes) = (place(w, self, from), place(w, into, to), w.target.lanes);
                    let cells = element::load(w, self.cell, lanes, source.0, source.1, None);
                    element::store(w, into.cell, cells, target.0, target.1, None);
                }
            });
        });
    }
}
