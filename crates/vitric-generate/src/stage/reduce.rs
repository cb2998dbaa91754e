//! Reductions: either each lane has its own, or the lanes share one and are folded at the end.

use vitric_graph::{Combine, DType, Literal, MapOp};
use vitric_kernel::{Binary, Compare, Convert, Expr as Operation, Scalar, Type, Value, Values};
use vitric_plan::{Expr, ExprId, Reduction};
use vitric_target::Style;

use super::scope::Scope;
use crate::element;
use crate::writer::Writer;

#[derive(Clone, Copy)]
struct Reducer {
    schedule: Reduction,
    combine: Combine,
    /// Of the partial results.
    dtype: DType,
    body: ExprId,
}

impl Scope<'_> {
    pub(super) fn reduce(&mut self, w: &mut Writer<'_>, id: ExprId) -> Value {
        let formula = self.flat.formula();
        let Expr::Reduce { combine, ref axes, body } = *formula.expr(id) else { unreachable!("{id} is a reduction") };
        let vector = self.vector_of(id);
        let schedule @ Reduction { folded, accumulators, .. } = self.nest.reduction(id, vector.map(|it| it.axis));
        let dtype = if schedule.is_double { DType::F64 } else { formula.dtype(id) };
        let reduction = Reducer { schedule, combine, dtype, body };

        let axes: Vec<ExprId> = axes.iter().copied().filter(|&axis| Some(axis) != folded).chain(folded).collect();
        let start = identity(w, combine, dtype, if folded.is_some() || vector.is_some() { w.target.lanes } else { 1 });
        let mut sums: Values = (0..accumulators).map(|_| start).collect();
        if !axes.iter().any(|&axis| formula.extent(axis).is(0)) {
            let mut scope = self.clone();
            scope.vector = vector;
            reduction.over(w, scope, &axes, &mut sums);
        }
        while sums.len() > 1 {
            sums = sums.chunks(2).map(|pair| reduction.combined(w, pair[0], pair[1])).collect();
        }
        if w.target.style == Style::PlainLoops {
            w.label(sums[0], reduction.label());
        }
        if schedule.is_double {
            return w.convert(Convert::Numeric, sums[0], Scalar::F32);
        }
        if folded.is_some() { reduction.fold(w, sums[0]) } else { sums[0] }
    }
}

impl Reducer {
    fn over(self, w: &mut Writer<'_>, mut scope: Scope<'_>, axes: &[ExprId], sums: &mut Values) {
        let Some((&axis, inner)) = axes.split_first() else {
            let mut element = scope.wide_value(w, self.body);
            if w.type_of(element) != w.type_of(sums[0]) {
                element = w.convert(Convert::Numeric, element, Scalar::F64);
            }
            sums[0] = self.combined(w, sums[0], element);
            return;
        };
        scope.hoist(w, self.body);
        let (extent, is_folded) = (scope.extent(w, axis), self.schedule.folded == Some(axis));
        let lanes = if is_folded { w.lanes() } else { 1 };
        let written_out = extent.known().filter(|_| !is_folded && axes.len() <= self.schedule.unrolled);
        let unroll = written_out.unwrap_or(if inner.is_empty() { sums.len() as i64 } else { 1 });
        w.sweep(&extent, (lanes, unroll), sums, &mut |w, chunk, sums| {
            let (copy, count) = (chunk.copy % sums.len(), chunk.count);
            if !is_folded {
                sums.swap(0, if inner.is_empty() { copy } else { 0 });
                self.over(w, scope.at(axis, chunk.start), inner, sums);
                return sums.swap(0, if inner.is_empty() { copy } else { 0 });
            }
            let element = scope.across(axis, chunk).wide_value(w, self.body);
            let element = count.map_or(element, |count| {
                let identity = identity(w, self.combine, self.dtype, w.target.lanes);
                w.first_lanes(element, count, identity)
            });
            sums[copy] = self.combined(w, sums[copy], element);
        });
    }

    fn label(self) -> &'static str {
        match self.combine {
            Combine::Add => "sum",
            Combine::Mul => "product",
            Combine::Min => "least",
            Combine::Max => "most",
        }
    }

    fn combined(self, w: &mut Writer<'_>, a: Value, b: Value) -> Value {
        element::apply(w, self.combine.map_on(self.dtype), &[a, b], self.dtype, self.dtype)
    }

    fn fold(self, w: &mut Writer<'_>, vector: Value) -> Value {
        let op = match self.combine.map_on(self.dtype) {
            MapOp::Add => Binary::Add,
            MapOp::Mul => Binary::Mul,
            MapOp::Min => Binary::Min,
            MapOp::Max => Binary::Max,
            MapOp::And => Binary::And,
            _ => Binary::Or,
        };
        let ty = w.type_of(vector).with_lanes(1);
        let folded = w.define(ty, Operation::Fold(op, vector));
        if self.dtype.is_integer() && ty == Type::I32 {
            return element::apply(w, MapOp::Cast, &[folded], DType::I32, self.dtype);
        }
        if !ty.is_float() || !matches!(op, Binary::Min | Binary::Max) {
            return folded;
        }
        let is_nan = w.compare(Compare::NotEqual, vector, vector);
        let (any_nan, nan) = (w.define(Type::BOOL, Operation::Fold(Binary::Or, is_nan)), w.float(ty, f64::NAN));
        w.select(any_nan, nan, folded)
    }
}

/// What a reduction starts from.
pub fn identity(w: &mut Writer<'_>, combine: Combine, dtype: DType, lanes: u8) -> Value {
    let unused = 64 - 8 * dtype.bytes();
    let literal = match combine {
        Combine::Add => Literal::from_i64(dtype, 0),
        Combine::Mul => Literal::from_i64(dtype, 1),
        Combine::Min if dtype.is_float() => Literal::from_f64(dtype, f64::INFINITY),
        Combine::Max if dtype.is_float() => Literal::from_f64(dtype, f64::NEG_INFINITY),
        Combine::Min => Literal::from_i64(dtype, if dtype.is_signed() { i64::MAX >> unused } else { -1 }),
        Combine::Max => Literal::from_i64(dtype, if dtype.is_signed() { i64::MIN >> unused } else { 0 }),
    };
    element::constant(w, literal, lanes)
}
