//! The way out for what has no vector form: strided accesses, indices from data, and 64-bit quotients.

use vitric_graph::DType;
use vitric_kernel::{Compare, Expr as Operation, Scalar, Shuffle, Type, Value};
use vitric_plan::{Expr, ExprId, Product};
use vitric_size::volume;

use super::scope::{Scope, Vector};
use crate::element;
use crate::index::Index;
use crate::writer::Writer;

/// The most expressions that are written out for each lane of a whole vector. A gather by wrapped indices has eight.
const MOST_UNROLLED: u32 = 16;

/// A vector on the stack, whose lanes a loop can reach.
#[derive(Clone, Copy)]
struct Spill {
    slot: Value,
    dtype: DType,
}

impl Spill {
    fn new(w: &mut Writer<'_>, dtype: DType) -> Self {
        // Narrow floats stay wide, so that a lane is no more rounded than a vector would be.
        let dtype = if dtype.is_half() { DType::F32 } else { dtype };
        let bytes = dtype.bytes().max(4) as u32 * u32::from(w.target.lanes);
        Self { slot: w.slot(bytes), dtype }
    }

    fn of(w: &mut Writer<'_>, dtype: DType, vector: Value) -> Self {
        let spill = Self::new(w, dtype);
        element::store(w, spill.dtype, vector, spill.slot, 0, None);
        spill
    }

    fn address(self, w: &mut Writer<'_>, lane: &Index) -> (Value, i32) {
        (lane * self.dtype.bytes() as i64).address(w, self.slot)
    }

    fn lane(self, w: &mut Writer<'_>, lane: &Index) -> Value {
        let (pointer, offset) = self.address(w, lane);
        element::load(w, self.dtype, 1, pointer, offset, None)
    }
}

impl Scope<'_> {
    /// A vector made of scalars. A load is unrolled where its position is soon found: lanes that pass through the
    /// stack make the vector wait for their stores.
    pub(super) fn lane_by_lane(&self, w: &mut Writer<'_>, id: ExprId, vector: Vector) -> Value {
        let (formula, lanes) = (self.flat.formula(), w.target.lanes);
        let dtype = formula.dtype(id);
        if let Some(loaded) = self.nearly_contiguous(w, id, vector) {
            return loaded;
        }
        let budget = if vector.count.is_some() { 1 } else { MOST_UNROLLED };
        let is_short = self.lane_work(id, vector.axis, budget).is_some();
        if matches!(formula.expr(id), Expr::Load(_)) && dtype != DType::Bool && is_short {
            let first = self.index(vector.axis).expect("the vector axis is bound");
            let last = vector.count.map_or(w.lanes().into(), Index::from);
            let mut load = |lane: i64| {
                let lane = Index::from(lane).min(w, &(&last + -1));
                self.at(vector.axis, first + &lane).value(w, id)
            };
            let scalars = (0..i64::from(lanes)).map(&mut load).collect();
            return w.define(Type { scalar: element::register(dtype), lanes }, Operation::Pack(scalars));
        }
        let result = Spill::new(w, dtype);
        self.each_lane(w, vector, |w, scope, lane| {
            let value = scope.value(w, id);
            let (pointer, offset) = result.address(w, lane);
            element::store(w, result.dtype, value, pointer, offset, None);
        });
        element::load(w, result.dtype, lanes, result.slot, 0, vector.count)
    }

    /// What is left of the budget after the simple expressions that each lane needs of its own, if they are all simple.
    fn lane_work(&self, id: ExprId, axis: ExprId, budget: u32) -> Option<u32> {
        match self.flat.formula().expr(id) {
            _ if id == axis || !self.flat.varies(id, axis) => return Some(budget),
            Expr::Load(_) | Expr::Size(_) | Expr::Position { .. } => {}
            Expr::Map(op, _) if op.cost() <= 1 => {}
            _ => return None,
        }
        self.flat.inputs(id).into_iter().try_fold(budget.checked_sub(1)?, |left, it| self.lane_work(it, axis, left))
    }

    /// A whole vector whose lanes lie backward or a little apart comes from a few plain ones, which end within its buffer.
    fn nearly_contiguous(&self, w: &mut Writer<'_>, id: ExprId, vector: Vector) -> Option<Value> {
        let (place, lanes) = (self.flat.formula().place(id)?, w.lanes());
        let (stride, stored) =
            (self.flat.lane_stride(&place.index[0], vector.axis)?, w.buffer(place.slot).stored_type());
        let is_short = stride == -1 || (2..=(lanes / 2 - 1).max(2)).contains(&stride);
        (is_short && vector.count.is_none() && stored != DType::Bool && stored.bytes() <= 4).then_some(())?;
        let (pointer, offset) = self.clone().address(w, place);
        let load = |w: &mut Writer<'_>, start: i64| {
            element::load(w, stored, lanes as u8, pointer, offset + start as i32 * stored.bytes() as i32, None)
        };
        let (first, last) = (0.min(stride * (lanes - 1)), 0.max(stride * (lanes - 1)));
        let starts = (first..=last).step_by(lanes as usize).map(|start| start.min(last + 1 - lanes));
        if stride == 2 && (&place.index[0] + 1).is_within(&volume(&w.buffer(place.slot).shape)) {
            let [low, high] = [0, lanes].map(|start| load(w, start));
            let ty = w.type_of(low);
            return Some(w.define(ty, Operation::Shuffle(Shuffle::Even, low, high)));
        }
        let table = |w: &mut Writer<'_>, start: i64| {
            let numbers = (0..lanes).map(|lane| w.integer(Type::I32, lane * stride - start)).collect();
            w.define(Type::I32.with_lanes(lanes as u8), Operation::Pack(numbers))
        };
        starts.fold(None, |earlier, start| {
            let loaded = load(w, start);
            let (sources, ty) = (table(w, start), w.type_of(loaded));
            let picked = w.define(ty, Operation::Permute(loaded, sources));
            let zero = w.integer(ty.with_scalar(Scalar::I32), 0);
            let is_earlier = w.compare(Compare::Less, sources, zero);
            Some(earlier.map_or(picked, |earlier| w.select(is_earlier, earlier, picked)))
        })
    }

    pub(super) fn store_lane_by_lane(&mut self, w: &mut Writer<'_>, vector: Vector) {
        let stage = &self.flat.stage;
        let dtype = stage.formula.dtype(stage.value);
        let value = self.wide_value(w, stage.value);
        let computed = Spill::of(w, dtype, value);
        self.each_lane(w, vector, |w, scope, lane| {
            scope.give(stage.value, computed.lane(w, lane));
            scope.store(w);
        });
    }

    fn each_lane(&self, w: &mut Writer<'_>, vector: Vector, body: impl FnOnce(&mut Writer<'_>, &mut Self, &Index)) {
        let product = self.flat.stage.product().and_then(|Product { sum: id, .. }| {
            Some((
                id,
                Spill::of(w, self.flat.formula().dtype(id), self.values[id].filter(|_| self.vector_of(id).is_some())?),
            ))
        });
        let count = vector.count.map_or(w.lanes().into(), Index::from);
        w.each(&0.into(), &count, |w, lane| {
            let mut scope = self.at(vector.axis, self.index(vector.axis).expect("the vector axis is bound") + &lane);
            if let Some((id, sums)) = product {
                scope.give(id, sums.lane(w, &lane));
            }
            body(w, &mut scope, &lane);
        });
    }
}
