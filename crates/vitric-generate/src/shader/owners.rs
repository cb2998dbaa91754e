//! The register tile of a product on a device. Its owner is a thread with vectors of sums, or a subgroup with matrices.
//!
//! An owner's cells lie apart, with those of all other owners in between. Neighbouring threads thus read neighbouring
//! memory, and each band of rows holds the same cells of every owner.

use vitric_kernel::{Access, Collective, Expr, Matrix, Statement, Type, Value, Values};
use vitric_plan::SharedTile;

use super::threads::position;
use crate::index::Index;
use crate::writer::Writer;

pub struct Owner {
    tile: SharedTile,
    /// The rows, the columns and the depth of one multiplication.
    cell: [i64; 3],
    slice: Index,
    /// Its place among the owners of its slice.
    down: Index,
    across: Index,
}

impl Owner {
    pub fn new(w: &mut Writer<'_>, tile: SharedTile) -> Self {
        let (cell, threads) = match tile.matrix {
            Some(shape) => ([shape.rows, shape.columns, shape.depth].map(i64::from), w.gpu().subgroup.into()),
            None => ([1, w.lanes(), w.lanes()], 1),
        };
        let ([down, across], thread) = (tile.owners(), Index::from(w.worker()));
        let place = position(w, &thread, &[tile.slices, down, across, threads].map(Index::from));
        Self { tile, cell, slice: place[0].clone(), down: place[1].clone(), across: place[2].clone() }
    }

    /// How many cells it has down, and how many across.
    fn cells(&self) -> [i64; 2] {
        [self.tile.own_rows / self.cell[0], self.tile.own_columns / self.cell[1]]
    }

    /// In the tile, of its cell with this number.
    fn row(&self, number: i64) -> Index {
        &(&self.down + number * self.tile.owners()[0]) * self.cell[0]
    }

    fn column(&self, number: i64) -> Index {
        &(&self.across + number * self.tile.owners()[1]) * self.cell[1]
    }

    /// Row by row. Matrices are no values, and start as 0 by themselves.
    pub fn zeros(&self, w: &mut Writer<'_>, ty: Type) -> Values {
        let count = if self.tile.matrix.is_some() { 0 } else { self.cells().iter().product() };
        let ty = ty.with_lanes(w.target.lanes);
        (0..count).map(|_| w.define(ty, Expr::Const(0))).collect()
    }

    pub fn accumulate(&self, w: &mut Writer<'_>, stage: Value, sums: &mut [Value]) {
        let (tile, [down, across]) = (self.tile, self.cells());
        let (steps, bytes) = (tile.depth / tile.slices, tile.element_bytes());
        for step in (0..steps).step_by(self.cell[2] as usize) {
            let step = &(&self.slice * steps) + step;
            let left = |number| &(&self.row(number) * tile.left_stride()) + &(&step * bytes);
            let right = |number| {
                &(&(&step * tile.right_stride()) + &(&self.column(number) * bytes)) + tile.rows * tile.left_stride()
            };
            let (left, right) = (Vec::from_iter((0..down).map(left)), Vec::from_iter((0..across).map(right)));
            match tile.matrix {
                Some(_) => self.multiply_matrices(w, stage, &left, &right),
                None => self.multiply_vectors(w, stage, [&left, &right], sums),
            }
        }
    }

    fn multiply_vectors(&self, w: &mut Writer<'_>, stage: Value, [left, right]: [&[Index]; 2], sums: &mut [Value]) {
        let ty = w.type_of(sums[0]);
        let load = |w: &mut Writer<'_>, place: &Index| {
            let (pointer, offset) = place.address(w, stage);
            w.load(ty, Access::at(pointer, offset))
        };
        let rows: Values = left.iter().map(|place| load(w, place)).collect();
        for lane in 0..ty.lanes {
            let below = i64::from(lane) * self.tile.right_stride();
            let columns: Values = right.iter().map(|place| load(w, &(place + below))).collect();
            for (&row, sums) in rows.iter().zip(sums.chunks_mut(columns.len())) {
                let scalar = w.define(ty.with_lanes(1), Expr::Extract(row, lane));
                let factor = w.splat(scalar, ty.lanes);
                for (sum, &column) in sums.iter_mut().zip(&columns) {
                    *sum = match ty.is_float() {
                        true => w.mul_add(factor, column, *sum),
                        false => {
                            let product = w.mul(factor, column);
                            w.add(*sum, product)
                        }
                    };
                }
            }
        }
    }

    fn multiply_matrices(&self, w: &mut Writer<'_>, stage: Value, left: &[Index], right: &[Index]) {
        let [left, right] =
            [(left, self.tile.left_stride()), (right, self.tile.right_stride())].map(|(places, stride)| {
                Vec::from_iter(places.iter().map(|it| Matrix { pointer: it.pointer(w, stage), stride: stride as u32 }))
            });
        let pairs = left.iter().flat_map(|&left| right.iter().map(move |&right| (left, right)));
        for (sums, (left, right)) in (0..).zip(pairs) {
            w.push(Statement::Collective(Collective::MultiplyMatrices { sums, left, right }));
        }
    }

    /// Each slice has a copy of the band, one after the other.
    pub fn store_band(&self, w: &mut Writer<'_>, sums: &[Value], number: i64, band: Value) {
        let (tile, [down, across]) = (self.tile, self.cells());
        let (in_band, stride) = (down / tile.bands, tile.sums_stride());
        for (row, column) in (0..in_band).flat_map(|row| (0..across).map(move |column| (row, column))) {
            let line = &(&self.slice * (tile.rows / tile.bands)) + &self.row(row);
            let (place, cell) =
                (&(&line * stride) + &(&self.column(column) * 4), (number * in_band + row) * across + column);
            let pointer = place.pointer(w, band);
            match tile.matrix {
                Some(_) => {
                    let to = Matrix { pointer, stride: stride as u32 };
                    w.push(Statement::Collective(Collective::StoreMatrix { sums: cell as u8, to }));
                }
                None => w.store(sums[cell as usize], Access::at(pointer, 0)),
            }
        }
    }
}
