//! The register tile: the loop where nearly all of a model's time goes.

use std::ops::Range;

use vitric_graph::DType;
use vitric_kernel::{Access, Binary, Expr, Locality, Signedness, Statement, Type, Value, Values};
use vitric_target::Dot;

use super::byte_tile::add_halves;
use super::pack;
use super::panels::Panels;
use crate::element;
use crate::index::Index;
use crate::writer::Writer;

/// One loop over the depth.
#[derive(Clone)]
pub struct Depth {
    /// In elements.
    pub extent: Index,
    /// Between neighbours on the left side, in bytes.
    pub stride: Index,
}

/// A walk through memory that will be needed next.
#[derive(Clone)]
pub struct Prefetch {
    /// Holds the pointer between tiles.
    pub slot: Value,
    /// For each trip of the innermost loop.
    pub step: Index,
    /// From the pointer to each line that a trip fetches.
    pub lines: Vec<i64>,
    pub locality: Locality,
}

pub struct Tile<'a> {
    /// Of the left side.
    pub dtype: DType,
    /// Where each row of the left side starts.
    pub rows: Vec<(Value, i32)>,
    pub vectors: i64,
    pub sums_pairs: bool,
    /// Cells of depth in each trip of the innermost loop. `None` takes them one by one, and fetches nothing ahead.
    pub unroll: Option<i64>,
    pub panels: &'a Panels,
    pub prefetch: Option<&'a Prefetch>,
}

/// The loops carry the accumulators, row by row, and after them these.
const LEFT_OFFSET: usize = 3;
const RIGHT_POINTER: usize = 2;
const PREFETCH_POINTER: usize = 1;

/// Of the four bytes in a cell.
const TOP_BITS: u32 = 0x8080_8080;

impl Tile<'_> {
    /// Adds the products over `depth` to `sums`. `right` is the first panel's first cell.
    pub fn accumulate(&self, w: &mut Writer<'_>, depth: &[Depth], right: Value, sums: &mut Values) {
        let ahead = self.prefetch.map_or(right, |prefetch| w.load(Type::PTR, Access::at(prefetch.slot, 0)));
        sums.extend([w.index(0), right, ahead]);
        self.loops(w, depth, sums);
        if let Some(prefetch) = self.prefetch {
            w.store(sums[sums.len() - PREFETCH_POINTER], Access::at(prefetch.slot, 0));
        }
        sums.truncate(sums.len() - LEFT_OFFSET);
    }

    fn loops(&self, w: &mut Writer<'_>, depth: &[Depth], state: &mut Values) {
        let (outer, inner) = depth.split_first().expect("a product has depth");
        if inner.is_empty() {
            return self.innermost(w, outer, state);
        }
        let left = state.len() - LEFT_OFFSET;
        w.repeat(&0.into(), &outer.extent, 1, state, |w, _, state| {
            let start = Index::from(state[left]);
            self.loops(w, inner, state);
            state[left] = (&start + &outer.stride).value(w);
        });
    }

    fn innermost(&self, w: &mut Writer<'_>, depth: &Depth, state: &mut Values) {
        let group = (4 / self.dtype.bytes() as i64).max(1);
        let cells = depth.extent.over(w, &group.into());
        let unroll = self.unroll.unwrap_or(1);
        let trips = if self.unroll.is_some() { cells.over(w, &unroll.into()) } else { 0.into() };
        w.repeat(&0.into(), &trips, 1, state, |w, _, state| {
            self.steps(w, &depth.stride, (unroll, group), state);
            self.fetch_ahead(w, state);
        });
        let rest = &cells - &(&trips * unroll);
        w.repeat(&0.into(), &rest, 1, state, |w, _, state| self.steps(w, &depth.stride, (1, group), state));
        // Bytes always fill their cells.
        if group == 2 {
            let odd = w.less(&(&cells * group), &depth.extent);
            w.either(odd, state, |w, state| self.steps(w, &depth.stride, (1, 1), state), |_, _| {});
        }
    }

    /// Goes through `cells` cells with `filled` elements in each.
    fn steps(&self, w: &mut Writer<'_>, stride: &Index, (cells, filled): (i64, i64), state: &mut Values) {
        let (left, right) = (state.len() - LEFT_OFFSET, state.len() - RIGHT_POINTER);
        let (along, panel) = (Index::from(state[left]), state[right]);
        let is_dense = stride.known() == Some(self.dtype.bytes() as i64);
        if w.target.multiplies_by_lane
            && !matches!(self.dtype, DType::I16 | DType::F64)
            && is_dense
            && cells == w.lanes()
        {
            self.by_lanes(w, &along, panel, state);
        } else {
            // A cell that is decoded needs a register. One row has so many sums that there is room for only a few.
            let is_crowded = self.rows.len() == 1 && self.panels.cell.is_half();
            let is_full = (self.rows.len() as i64 + 1) * self.vectors >= w.target.vector_registers.into();
            let together = match () {
                () if is_crowded => self.panels.width / w.lanes(),
                () if is_full && self.rows.len() > 1 => 1,
                () => self.vectors,
            };
            for cell in 0..cells {
                for first in (0..self.vectors).step_by(together as usize) {
                    let columns = self.right_cells(w, panel, cell, first..self.vectors.min(first + together));
                    let along = &along + &(stride * (cell * filled));
                    for (&row, sums) in self.rows.iter().zip(state.chunks_mut(self.vectors as usize)) {
                        let scalar = self.left_cell(w, row, &along, stride, filled);
                        self.multiply_add(w, scalar, &columns, &mut sums[first as usize..]);
                    }
                }
            }
        }
        state[left] = (&along + &(stride * (cells * filled))).value(w);
        state[right] = Index::from(cells * self.panels.row_bytes).pointer(w, panel);
    }

    /// Loads a vector of cells from each row, and multiplies by one lane after another. The rows thus stay in registers,
    /// which leaves room for only one panel's cells at a time.
    fn by_lanes(&self, w: &mut Writer<'_>, along: &Index, panel: Value, sums: &mut [Value]) {
        let ty = self.cells_type(w);
        let load = |&(row, start): &(Value, i32)| {
            let (pointer, offset) = along.address(w, row);
            w.load(ty, Access::at(pointer, offset + start))
        };
        let rows: Values = self.rows.iter().map(load).collect();
        let together = self.panels.width / w.lanes();
        for lane in 0..ty.lanes {
            for first in (0..self.vectors).step_by(together as usize) {
                let columns = self.right_cells(w, panel, lane.into(), first..self.vectors.min(first + together));
                for (&row, sums) in rows.iter().zip(sums.chunks_mut(self.vectors as usize)) {
                    let scalar = w.define(ty.with_lanes(1), Expr::Extract(row, lane));
                    self.multiply_add(w, scalar, &columns, &mut sums[first as usize..]);
                }
            }
        }
    }

    fn cells_type(&self, w: &Writer<'_>) -> Type {
        Type { scalar: element::register(self.dtype), lanes: w.target.lanes }
    }

    /// Some vectors of one row of cells across the tile's panels.
    fn right_cells(&self, w: &mut Writer<'_>, panel: Value, cell: i64, vectors: Range<i64>) -> Values {
        vectors.map(|vector| self.panels.load(w, panel, cell, vector * w.lanes())).collect()
    }

    /// Where a cell is not full, the panel holds 0 for the rest.
    fn left_cell(&self, w: &mut Writer<'_>, row: (Value, i32), along: &Index, stride: &Index, filled: i64) -> Value {
        let load = |w: &mut Writer<'_>, dtype: DType, along: &Index| {
            let (pointer, offset) = along.address(w, row.0);
            element::load(w, dtype, 1, pointer, offset + row.1, None)
        };
        if filled > 1 && stride.known() == Some(self.dtype.bytes() as i64) {
            return load(w, DType::I32, along);
        }
        let parts: Values = (0..filled).map(|part| load(w, self.dtype, &(along + &(stride * part)))).collect();
        pack::cell(w, &parts)
    }

    fn multiply_add(&self, w: &mut Writer<'_>, scalar: Value, columns: &[Value], sums: &mut [Value]) {
        let ty = w.type_of(sums[0]);
        let broadcast = w.splat(scalar, ty.lanes);
        if self.dtype == DType::U8 && w.target.dot == Dot::Pairs {
            // No pair of products with bytes up to 128 can saturate, so the top bits are multiplied by themselves.
            let parts: Values = match self.sums_pairs {
                true => [broadcast][..].into(),
                false => [TOP_BITS, !TOP_BITS].map(|mask| w.binary_with(Binary::And, broadcast, mask.into())).into(),
            };
            let zero = w.integer(ty, 0);
            for (sum, &column) in sums.iter_mut().zip(columns) {
                for &part in &parts {
                    let halves = w.define(ty, Expr::DotBytes(part, column, zero));
                    *sum = add_halves(w, halves, *sum);
                }
            }
            return;
        }
        if ty.is_float() {
            return sums.iter_mut().zip(columns).for_each(|(sum, &it)| *sum = w.mul_add(broadcast, it, *sum));
        }
        let accumulate = |column, sum| match self.dtype {
            DType::I16 => Expr::DotPairs(broadcast, column, sum),
            DType::I8 => Expr::DotQuads(Signedness::Signed, broadcast, column, sum),
            _ => Expr::DotQuads(Signedness::Unsigned, broadcast, column, sum),
        };
        if self.dtype != DType::I16 || matches!(w.target.dot, Dot::Quads(_)) {
            return sums.iter_mut().zip(columns).for_each(|(sum, &it)| *sum = w.define(ty, accumulate(it, *sum)));
        }
        // Two products, then their two sums, spread over the ports better than each sum right after its product.
        let zero = w.integer(ty, 0);
        for (sums, columns) in sums.chunks_mut(2).zip(columns.chunks(2)) {
            let products: Values = columns.iter().map(|&it| w.define(ty, accumulate(it, zero))).collect();
            sums.iter_mut().zip(products).for_each(|(sum, product)| *sum = w.add(*sum, product));
        }
    }

    fn fetch_ahead(&self, w: &mut Writer<'_>, state: &mut Values) {
        let Some(prefetch) = self.prefetch else { return };
        let at = state.len() - PREFETCH_POINTER;
        for &line in &prefetch.lines {
            w.push(Statement::Prefetch { pointer: state[at], offset: line as i32, locality: prefetch.locality });
        }
        state[at] = prefetch.step.pointer(w, state[at]);
    }
}
