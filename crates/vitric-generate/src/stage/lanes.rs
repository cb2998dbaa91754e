//! The way out for what has no vector form: strided accesses, indices from data, and integer division.

use vitric_graph::DType;
use vitric_kernel::{Expr as Operation, Type, Value};
use vitric_plan::{Expr, ExprId, Product};

use super::scope::{Scope, Vector};
use crate::element;
use crate::index::Index;
use crate::writer::Writer;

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
    /// A vector made of scalars. A plain load is unrolled, since that is common and short.
    pub(super) fn lane_by_lane(&self, w: &mut Writer<'_>, id: ExprId, vector: Vector) -> Value {
        let (formula, lanes) = (self.flat.formula(), w.target.lanes);
        let dtype = formula.dtype(id);
        let from_data = self.flat.inputs(id).iter().any(|&it| it != vector.axis && self.flat.varies(it, vector.axis));
        if matches!(formula.expr(id), Expr::Load(_)) && dtype != DType::Bool && !from_data {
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
