//! Evaluates expressions at a position.

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;
use vitric_graph::MapOp;
use vitric_kernel::{Binary, Builder, Compare, Convert, Expr as Operation, Scalar, Type, Value};
use vitric_plan::{Expr, ExprId, Flat, Nest, Place};
use vitric_size::{Size, Var};

use crate::element;
use crate::index::{Index, Variables};
use crate::writer::{Chunk, Fault, Writer};

/// Where the enclosing loops stand, and what has been worked out there. An inner block works on a copy.
///
/// An expression's value is a vector if it varies along the vector axis, and otherwise a scalar.
#[derive(Clone)]
pub struct Scope<'a> {
    pub nest: &'a Nest,
    /// The nest's.
    pub flat: &'a Flat,
    indices: SmallVec<[(ExprId, Index); 4]>,
    pub(super) values: SecondaryMap<ExprId, Option<Value>>,
    pub(super) vector: Option<Vector>,
}

/// The axis that vectors run along. Its index is that of the first lane.
#[derive(Clone, Copy)]
pub(super) struct Vector {
    pub axis: ExprId,
    pub count: Option<Value>,
}

impl<'a> Scope<'a> {
    pub fn new(nest: &'a Nest) -> Self {
        Self { nest, flat: &nest.flat, indices: SmallVec::new(), values: SecondaryMap::new(), vector: None }
    }

    /// With an axis at another index, and whatever depended on it forgotten.
    pub fn at(&self, axis: ExprId, index: Index) -> Self {
        let mut inner = self.clone();
        inner.indices.retain(|bound| bound.0 != axis);
        inner.indices.push((axis, index));
        inner.values.iter_mut().filter(|(id, _)| self.flat.varies(*id, axis)).for_each(|(_, value)| *value = None);
        inner.vector = self.vector.filter(|vector| vector.axis != axis);
        inner
    }

    pub fn at_all(&self, axes: &[ExprId], position: impl IntoIterator<Item = Index>) -> Self {
        axes.iter().zip(position).fold(self.clone(), |scope, (&axis, index)| scope.at(axis, index))
    }

    /// With vectors along an axis.
    pub fn across(&self, axis: ExprId, chunk: Chunk) -> Self {
        Self { vector: Some(Vector { axis, count: chunk.count }), ..self.at(axis, chunk.start) }
    }

    /// Supplies the value of the product.
    pub fn give(&mut self, id: ExprId, value: Value) {
        self.values[id] = Some(value);
    }

    pub(super) fn index(&self, axis: ExprId) -> Option<&Index> {
        self.indices.iter().find(|bound| bound.0 == axis).map(|bound| &bound.1)
    }

    /// The vector axis, if the expression varies along it.
    pub(super) fn vector_of(&self, id: ExprId) -> Option<Vector> {
        self.vector.filter(|vector| self.flat.varies(id, vector.axis))
    }

    pub fn size(&mut self, w: &mut Writer<'_>, size: &Size) -> Index {
        InScope { scope: self, w }.size(size)
    }

    pub fn extent(&mut self, w: &mut Writer<'_>, axis: ExprId) -> Index {
        self.size(w, self.flat.formula().extent(axis))
    }

    pub fn address(&mut self, w: &mut Writer<'_>, place: &Place) -> (Value, i32) {
        let (bytes, base) = (w.buffer(place.slot).stored_type().bytes() as i64, w.pointer(place.slot));
        (&self.size(w, &place.index[0]) * bytes).address(w, base)
    }

    /// Works out now, ahead of further loops, each part of an expression that they do not change.
    pub fn hoist(&mut self, w: &mut Writer<'_>, root: ExprId) {
        let (flat, mut seen, mut pending) = (self.flat, EntitySet::new(), vec![root]);
        while let Some(id) = pending.pop() {
            let expr = flat.formula().expr(id);
            if !seen.insert(id)
                || matches!(expr, Expr::Axis(_) | Expr::Literal(_) | Expr::Size(_) | Expr::Product { .. })
            {
                continue;
            }
            // A position from data is found again for each lane that reads by it.
            if self.vector_of(id).is_some() && matches!(expr, Expr::Position { .. }) {
                pending.extend(flat.inputs(id).into_iter().flat_map(|it| self.uniform_parts(it)));
            } else if flat.axes_of(id).iter().all(|&axis| self.index(axis).is_some()) {
                self.value(w, id);
            } else if !matches!(expr, Expr::Guard { .. })
                && !expr.own_axes().iter().any(|&it| flat.formula().extent(it).is(0))
            {
                pending.extend(flat.inputs(id));
            }
        }
    }

    /// The largest parts of an expression that are the same in all lanes, and that it always works out.
    fn uniform_parts(&self, root: ExprId) -> Vec<ExprId> {
        let (mut parts, mut seen, mut pending) = (Vec::new(), EntitySet::new(), vec![root]);
        while let Some(id) = pending.pop() {
            match self.flat.formula().expr(id) {
                _ if !seen.insert(id) => {}
                _ if self.vector_of(id).is_none() => parts.push(id),
                Expr::Guard { .. } | Expr::Reduce { .. } => {}
                _ => pending.extend(self.flat.inputs(id)),
            }
        }
        parts
    }

    /// As wide as the scope's vectors, even if the expression does not vary along them.
    pub fn wide_value(&mut self, w: &mut Writer<'_>, id: ExprId) -> Value {
        let (value, lanes) = (self.value(w, id), if self.vector.is_some() { w.target.lanes } else { 1 });
        w.splat(value, lanes)
    }

    pub fn value(&mut self, w: &mut Writer<'_>, id: ExprId) -> Value {
        if let Some(value) = self.values[id] {
            return value;
        }
        let value = match self.vector_of(id) {
            Some(vector) if !self.flat.vectorizes(id, vector.axis) => self.lane_by_lane(w, id, vector),
            vector => self.compute(w, id, vector),
        };
        self.values[id] = Some(value);
        value
    }

    fn compute(&mut self, w: &mut Writer<'_>, id: ExprId, vector: Option<Vector>) -> Value {
        let formula = self.flat.formula();
        let lanes = if vector.is_some() { w.target.lanes } else { 1 };
        match formula.expr(id) {
            Expr::Literal(literal) => element::constant(w, *literal, 1),
            Expr::Size(size) => {
                let first = self.size(w, size).value(w);
                let Some(stride) = vector.and_then(|it| self.flat.lane_stride(size, it.axis)) else { return first };
                let numbers = w.define(Type::I32.with_lanes(lanes), Operation::LaneNumbers);
                let steps = w.binary_with(Binary::Mul, numbers, stride);
                let (first, steps) = (w.splat(first, lanes), w.convert(Convert::Numeric, steps, Scalar::I64));
                w.add(first, steps)
            }
            Expr::Position { index, end } => {
                let (index, end) = (self.value(w, *index), w.size_value(end));
                let inside = w.compare(Compare::LessUnsigned, index, end);
                w.check(inside, Fault::IndexOutOfRange as u32);
                index
            }
            Expr::Load(place) => {
                let (pointer, offset) = self.address(w, place);
                let run = vector.filter(|vector| self.flat.is_contiguous(place, vector.axis));
                let stored = w.buffer(place.slot).stored_type();
                let value =
                    element::load(w, stored, run.map_or(1, |_| lanes), pointer, offset, run.and_then(|it| it.count));
                w.splat(value, lanes)
            }
            Expr::Map(op, operands) => self.map(w, id, *op, operands, lanes),
            Expr::Guard { ranges, inside, outside } => self.guard(w, id, ranges, (*inside, *outside)),
            Expr::Choice { axis, options } => {
                let chosen = self.index(*axis).and_then(Index::known).expect("a choice's axis is unrolled");
                let value = self.value(w, options[chosen as usize]);
                w.splat(value, lanes)
            }
            Expr::Reduce { .. } => self.reduce(w, id),
            Expr::Axis(_) | Expr::Product { .. } => unreachable!("{id} is supplied by the loop around it"),
            Expr::Procedure(_) => unreachable!("{id} has a generator of its own"),
            Expr::Codes(_) => unreachable!("packing stores the parts of {id}"),
        }
    }

    fn map(&mut self, w: &mut Writer<'_>, id: ExprId, op: MapOp, operands: &[ExprId], lanes: u8) -> Value {
        let formula = self.flat.formula();
        let mut operand = |&operand: &ExprId| {
            let value = self.value(w, operand);
            w.splat(value, lanes)
        };
        let values: SmallVec<[Value; 3]> = operands.iter().map(&mut operand).collect();
        if formula.is_checked(id) {
            let ty = w.type_of(values[1]);
            let zero = w.integer(ty, 0);
            let mut nonzero = w.compare(Compare::NotEqual, values[1], zero);
            if let Some(vector) = self.vector_of(id) {
                let spare = w.integer(Type::BOOL.with_lanes(lanes), 1);
                let used = vector.count.map_or(nonzero, |count| w.first_lanes(nonzero, count, spare));
                nonzero = w.define(Type::BOOL, Operation::Fold(Binary::And, used));
            }
            w.check(nonzero, Fault::DivisionByZero as u32);
        }
        if let Some(call) = crate::plain::library_call(w, op, &values) {
            return call;
        }
        element::apply(w, op, &values, formula.dtype(operands[operands.len() - 1]), formula.dtype(id))
    }

    /// A vector is inside if its first and last lanes are. One that straddles the edge goes lane by lane.
    fn guard(&mut self, w: &mut Writer<'_>, id: ExprId, ranges: &[(Size, Size)], arms: (ExprId, ExprId)) -> Value {
        let vector = self.vector_of(id);
        let (mut uniform, mut ends) = (Vec::new(), Vec::new());
        for (index, end) in ranges {
            let (first, end) = (self.size(w, index), self.size(w, end));
            match vector.and_then(|vector| self.flat.lane_stride(index, vector.axis)) {
                None | Some(0) => uniform.push((first, end)),
                Some(stride) => ends.extend([(&first + stride * (w.lanes() - 1), end.clone()), (first, end)]),
            }
        }
        let arm = |w: &mut Writer<'_>, arm: ExprId| Scope { vector, ..self.clone() }.wide_value(w, arm);
        let across = |w: &mut Writer<'_>| {
            let whole = w.within(&ends);
            w.choose(whole, |w| arm(w, arms.0), |w| self.lane_by_lane(w, id, vector.expect("only vectors have ends")))
        };
        let inside = w.within(&uniform);
        w.choose(inside, across, |w| arm(w, arms.1))
    }

    /// Evaluates the stage's value here, and stores it.
    pub fn store(&mut self, w: &mut Writer<'_>) {
        let stage = &self.flat.stage;
        match self.vector {
            Some(vector) if !self.flat.is_contiguous(&stage.target, vector.axis) => {
                self.store_lane_by_lane(w, vector);
            }
            vector => {
                let value = self.wide_value(w, stage.value);
                let (pointer, offset) = self.address(w, &stage.target);
                let stored = w.buffer(stage.target.slot).stored_type();
                element::store(w, stored, value, pointer, offset, vector.and_then(|it| it.count));
            }
        }
    }
}

struct InScope<'s, 'a, 'w> {
    scope: &'s mut Scope<'a>,
    w: &'s mut Writer<'w>,
}

impl Variables for InScope<'_, '_, '_> {
    fn builder(&mut self) -> &mut Builder {
        self.w
    }

    fn variable(&mut self, var: &Var) -> Index {
        let Some(id) = ExprId::of(var) else { return self.w.variable(var) };
        self.scope.index(id).cloned().unwrap_or_else(|| self.scope.value(self.w, id).into())
    }
}
