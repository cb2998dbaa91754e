//! Writes the formula of one step.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use vitric_graph::{DType, Definition, Graph, Literal, MapOp, Node, NodeId, Op, Value};
use vitric_pass::Origin;
use vitric_size::{Shape, Size, Var};

use super::affine::Affine;
use super::{product, views};
use crate::{Action, BufferId, Call, Expr, ExprId, Formula, Kernel, Kernels, Kind, Place, Stage, Step};

pub struct StageBuilder<'a> {
    pub graph: &'a Graph,
    /// The values that earlier steps have stored.
    stored: &'a SecondaryMap<Value, Option<BufferId>>,
    credits: &'a SecondaryMap<NodeId, Origin>,
    pub formula: Formula,
    pub buffers: Vec<BufferId>,
    /// A value that stands for the same expression at whichever position it is read: the product in its epilogue.
    pub given: Option<(Value, ExprId)>,
    built: FxHashMap<(Value, Shape), ExprId>,
    interned: FxHashMap<(Expr, DType), ExprId>,
    origins: Vec<&'a Origin>,
    checked: Vec<&'a Origin>,
}

/// A float with many digits is read from memory, so that layers which differ only in such a scalar share a kernel.
fn looks_trained(literal: Literal) -> bool {
    literal.dtype == DType::F32 && literal.bits & 0xfff != 0 && literal.to_f64().abs() < 1e30
}

impl<'a> StageBuilder<'a> {
    /// The target takes slot 0.
    pub fn new(
        graph: &'a Graph,
        stored: &'a SecondaryMap<Value, Option<BufferId>>,
        credits: &'a SecondaryMap<NodeId, Origin>,
        target: BufferId,
    ) -> Self {
        Self {
            graph,
            stored,
            credits,
            formula: Formula::default(),
            buffers: vec![target],
            given: None,
            built: FxHashMap::default(),
            interned: FxHashMap::default(),
            origins: Vec::new(),
            checked: Vec::new(),
        }
    }

    pub fn finish(mut self, kernels: &mut Kernels, kind: Kind, axes: Vec<ExprId>, at: Shape, value: ExprId) -> Step {
        let stage = self.next_stage(axes, at, value);
        self.into_step(kernels, Kernel::single(kind, stage))
    }

    /// Takes the formula so far as one stage, and starts another on the same buffers.
    pub fn next_stage(&mut self, axes: Vec<ExprId>, at: Shape, value: ExprId) -> Stage {
        self.built.clear();
        self.interned.clear();
        Stage { target: self.place(self.buffers[0], at), formula: std::mem::take(&mut self.formula), axes, value }
    }

    pub fn into_step(self, kernels: &mut Kernels, kernel: Kernel) -> Step {
        let call = Call::new(kernels.intern(kernel), self.buffers, Origin::union(self.checked));
        Step { action: Action::Run(call), origin: Origin::union(self.origins) }
    }

    pub fn credit(&mut self, node: &Node) {
        let Definition::Result(id) = self.graph.definition(node.results[0]) else { unreachable!("a node gives it") };
        self.origins.push(&self.credits[id]);
    }

    fn place(&mut self, buffer: BufferId, index: Shape) -> Place {
        Place { slot: Call::slot_for(&mut self.buffers, buffer), index }
    }

    pub fn add(&mut self, expr: Expr, dtype: DType) -> ExprId {
        *self.interned.entry((expr, dtype)).or_insert_with_key(|(expr, dtype)| self.formula.add(expr.clone(), *dtype))
    }

    pub fn load(&mut self, buffer: BufferId, index: Shape, dtype: DType) -> ExprId {
        let place = self.place(buffer, index);
        self.add(Expr::Load(place), dtype)
    }

    pub fn map(&mut self, op: MapOp, operands: &[ExprId], dtype: DType) -> ExprId {
        let expr = self.index_arithmetic(op, operands).map_or_else(|| Expr::Map(op, operands.into()), Expr::Size);
        self.add(expr, dtype)
    }

    /// The element of `value` at `at`.
    pub fn element(&mut self, value: Value, at: &[Size]) -> ExprId {
        let stored = self.stored;
        let (value, at) = self.through_views(value, at, |it| stored[it].is_some());
        if let Some((_, expr)) = self.given.filter(|&(given, _)| given == value) {
            return expr;
        }
        if let Some(&expr) = self.built.get(&(value, at.clone())) {
            return expr;
        }
        let dtype = self.graph.ty(value).dtype;
        let producer = self.graph.producer(value);
        let expr = match (producer.and_then(|node| self.without_memory(node, &at)), self.stored[value]) {
            (Some(expr), _) => expr,
            (None, Some(buffer)) => self.load(buffer, at.clone(), dtype),
            (None, None) => self.compute(producer.expect("a parameter has a buffer"), &at),
        };
        self.built.insert((value, at), expr);
        expr
    }

    /// The element as a load from `base`, a stored value of which `value` is a view.
    pub fn element_within(&mut self, base: Value, value: Value, at: &[Size]) -> ExprId {
        let (_, at) = self.through_views(value, at, |it| it == base);
        self.load(self.stored[base].expect("the analysis stores this value"), at, self.graph.ty(base).dtype)
    }

    fn through_views(&mut self, mut value: Value, at: &[Size], stop: impl Fn(Value) -> bool) -> (Value, Shape) {
        let mut at = at.to_vec();
        while let Some((view, node)) = views::plain_view_of(self.graph, value).filter(|_| !stop(value)) {
            self.credit(node);
            (value, at) = (node.operands[0], views::source(self.graph, view, node, &at));
        }
        (value, at)
    }

    fn without_memory(&mut self, node: &Node, at: &[Size]) -> Option<ExprId> {
        let expr = match &node.op {
            Op::Constant(tensor) if let Some(affine) = Affine::of(tensor) => Expr::Size(affine.at(at)),
            Op::Constant(tensor) => Expr::Literal(tensor.single().filter(|&it| !looks_trained(it))?),
            Op::Size(size) => Expr::Size(size.clone()),
            Op::Iota => Expr::Size(at[0].clone()),
            _ => return None,
        };
        Some(self.add(expr, self.graph.ty(node.results[0]).dtype))
    }

    fn compute(&mut self, node: &'a Node, at: &[Size]) -> ExprId {
        self.credit(node);
        let graph = self.graph;
        let (dtype, from) = (graph.ty(node.results[0]).dtype, &graph.ty(node.operands[0]).shape);
        match &node.op {
            Op::Map(op) => {
                let operands: Vec<_> = node.operands.iter().map(|&operand| self.element(operand, at)).collect();
                let expr = self.map(*op, &operands, dtype);
                if self.formula.is_checked(expr) {
                    self.checked.push(&node.origin);
                }
                expr
            }
            Op::View(view) => {
                let inner = views::source(graph, view, node, at);
                let ranges = inner.iter().cloned().zip(from.iter().cloned()).collect();
                self.guard(ranges, |it| it.element(node.operands[0], &inner), |it| it.element(node.operands[1], &[]))
            }
            Op::Reduce { combine, axes } => {
                let reduced: Shape = axes.iter().map(|&axis| from[axis].clone()).collect();
                let (own, along) = self.formula.axes_over(&reduced);
                let mut inner = at.to_vec();
                axes.iter().zip(along).for_each(|(&axis, index)| inner.insert(axis, index));
                let body = self.element(node.operands[0], &inner);
                self.add(Expr::Reduce { combine: *combine, axes: own, body }, dtype)
            }
            Op::Gather => {
                let inner = self.positions(node, &node.operands[1..], from, at);
                let element = self.element(node.operands[0], &inner);
                self.keep_checks(element, inner, from)
            }
            Op::MatMul(_) | Op::Conv(_) => product::as_reduction(self, node, at),
            other => unreachable!("{other:?} is always stored"),
        }
    }

    /// `inside` where each index is below its end and not negative. Tests that surely pass are left out.
    pub fn guard(
        &mut self,
        mut ranges: Vec<(Size, Size)>,
        inside: impl FnOnce(&mut Self) -> ExprId,
        outside: impl FnOnce(&mut Self) -> ExprId,
    ) -> ExprId {
        if ranges.iter().any(|(index, end)| end.is(0) || index.at_most(-1) || index.at_least(end)) {
            return outside(self);
        }
        ranges.retain(|(index, end)| !index.is_within(end));
        let inside = inside(self);
        if ranges.is_empty() {
            return inside;
        }
        let outside = outside(self);
        self.add(Expr::Guard { ranges, inside, outside }, self.formula.dtype(inside))
    }

    /// The position in `shape` that index tensors give. An index is checked unless it is provably in range.
    pub fn positions(&mut self, node: &'a Node, indices: &[Value], shape: &[Size], at: &[Size]) -> Shape {
        let mut position = |(&indices, end): (&Value, &Size)| {
            let index = self.element(indices, at);
            self.as_size(index).filter(|size| size.is_within(end)).unwrap_or_else(|| {
                self.checked.push(&node.origin);
                let checked = self.add(Expr::Position { index, end: end.clone() }, DType::I64);
                // The range that the variable claims is the widest, since the check may be what fails.
                Var::index(checked.as_u32(), end.maximum(2)).into()
            })
        };
        indices.iter().zip(shape).map(&mut position).collect()
    }

    /// A position is checked where it is read, and the elements of a repeated value do not read it.
    fn keep_checks(&mut self, element: ExprId, at: Shape, shape: &[Size]) -> ExprId {
        let is_unread = |id| self.formula.is_checked(id) && !self.formula.reads(element, id);
        let mut ranges: Vec<_> = at.into_iter().zip(shape.iter().cloned()).collect();
        ranges.retain(|(index, _)| index.as_var().and_then(ExprId::of).is_some_and(is_unread));
        if ranges.is_empty() {
            return element;
        }
        self.add(Expr::Guard { ranges, inside: element, outside: element }, self.formula.dtype(element))
    }

    fn as_size(&self, expr: ExprId) -> Option<Size> {
        match self.formula.expr(expr) {
            Expr::Size(size) => Some(size.clone()),
            Expr::Literal(literal) if literal.dtype == DType::I64 => Some(literal.to_i64().into()),
            _ => None,
        }
    }

    /// Sums and products of positions stay sizes, where they cannot wrap, so that a gather by them is a plain access.
    fn index_arithmetic(&self, op: MapOp, operands: &[ExprId]) -> Option<Size> {
        let [a, b] = *operands else { return None };
        let (a, b) = (self.as_size(a)?, self.as_size(b)?);
        let size = match op {
            MapOp::Add => a + b,
            MapOp::Sub => a - b,
            MapOp::Mul => a * b,
            _ => return None,
        };
        let mut numbers = size.terms().iter().map(|term| term.coefficient).chain([size.constant()]);
        numbers.all(|number| number.unsigned_abs() < Var::LIMIT as u64).then_some(size)
    }
}
