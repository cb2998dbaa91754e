//! Gives each stored value a buffer, and the steps that fill it.

use cranelift_entity::{EntitySet, SecondaryMap};
use vitric_graph::{BOX_NUMBERS, Combine, DType, Graph, Node, NodeId, Op, Order, RegionId, TensorType, Value, View};
use vitric_pass::Origin;
use vitric_size::{Shape, Size};

use super::analysis::Analysis;
use super::stage::StageBuilder;
use super::{Fusion, total};
use crate::kernel::sort_scratch;
use crate::{Action, Buffer, BufferId, Call, Expr, ExprId, Hazard, Kernel, Kind, Place, Plan, Step, Storage};

pub struct Lowerer<'a> {
    pub graph: &'a Graph,
    order: &'a Order,
    analysis: &'a Analysis,
    pub credits: &'a SecondaryMap<NodeId, Origin>,
    pub options: Fusion,
    pub hazards: SecondaryMap<NodeId, Option<Hazard>>,
    pub plan: Plan,
    /// The steps so far of the region that is being lowered.
    pub block: Vec<Step>,
    pub stored: SecondaryMap<Value, Option<BufferId>>,
    /// Buffers that a kernel fills, and that no region has handed out yet.
    unclaimed: EntitySet<BufferId>,
}

impl<'a> Lowerer<'a> {
    pub fn new(
        graph: &'a Graph,
        order: &'a Order,
        analysis: &'a Analysis,
        credits: &'a SecondaryMap<NodeId, Origin>,
        options: Fusion,
    ) -> Self {
        let plan =
            Plan { facts: graph.facts.clone(), extents: crate::extent::extents(graph, order), ..Plan::default() };
        let hazards = if options.finds_hazards { crate::hazard::find(graph, order) } else { SecondaryMap::new() };
        Self {
            graph,
            order,
            analysis,
            credits,
            options,
            hazards,
            plan,
            block: Vec::new(),
            stored: SecondaryMap::new(),
            unclaimed: EntitySet::new(),
        }
    }

    pub fn finish(mut self) -> Plan {
        let top = &self.graph.regions[Graph::TOP];
        for (number, &input) in top.params.iter().enumerate() {
            self.stored[input] = Some(self.new_buffer(self.graph.ty(input), Storage::Input(number)));
        }
        self.region(Graph::TOP);
        for &value in &top.results {
            let output = self.claim(value, Graph::TOP);
            self.plan.buffers[output].storage = Storage::Output;
            self.plan.outputs.push(output);
        }
        Plan { body: self.block, ..self.plan }
    }

    pub fn new_buffer(&mut self, ty: &TensorType, storage: Storage) -> BufferId {
        self.plan.buffers.push(Buffer { storage, ..Buffer::temporary(ty.dtype, ty.shape.clone()) })
    }

    pub fn push(&mut self, action: Action, origin: &Origin) {
        self.block.push(Step { action, origin: origin.clone() });
    }

    pub fn buffer_of(&self, value: Value) -> BufferId {
        self.stored[value].expect("the analysis stores this value")
    }

    /// A buffer with a region's result that the region may give away: the value's own, or else a bypass copy.
    pub fn claim(&mut self, value: Value, region: RegionId) -> BufferId {
        let own = self.buffer_of(value);
        if self.graph.region_of(value) == region && self.unclaimed.remove(own) { own } else { self.copy_of(value) }
    }

    pub fn copy_of(&mut self, value: Value) -> BufferId {
        let copy = self.new_buffer(self.graph.ty(value), Storage::Temporary);
        self.write(value, copy, |at| at);
        copy
    }

    /// A step that puts each element of `value` into `target`, at the position that `place` makes of its own.
    pub fn write(&mut self, value: Value, target: BufferId, place: impl FnOnce(Shape) -> Shape) {
        let mut stage = StageBuilder::new(self.graph, &self.stored, self.credits, target);
        let (axes, at) = stage.formula.axes_over(&self.graph.ty(value).shape);
        let element = stage.element(value, &at);
        self.block.push(stage.finish(&mut self.plan.kernels, Kind::Nest { rows: 0 }, axes, place(at), element));
    }

    pub fn region(&mut self, region: RegionId) {
        for &id in self.order.of(region) {
            let node = &self.graph.nodes[id];
            match &node.op {
                Op::Constant(tensor) => {
                    self.stored[node.results[0]] =
                        Some(self.new_buffer(&tensor.ty(), Storage::Constant(tensor.clone())));
                }
                Op::Measure(symbol) => {
                    self.push(
                        Action::Measure { symbol: *symbol, from: self.buffer_of(node.operands[0]) },
                        &node.origin,
                    );
                }
                Op::Assert(message) => {
                    let condition = self.buffer_of(node.operands[0]);
                    self.push(Action::Assert { condition, message: message.clone() }, &node.origin);
                }
                Op::If(branches) => self.branch(node, branches),
                Op::Loop(repeat) => self.repeat(node, repeat),
                _ if self.analysis.stored.contains(node.results[0]) => self.store(id),
                _ => {}
            }
        }
    }

    fn store(&mut self, id: NodeId) {
        let node = &self.graph.nodes[id];
        let value = node.results[0];
        let target = self.new_buffer(self.graph.ty(value), Storage::Temporary);
        let first = self.block.len();
        match (&node.op, &self.analysis.anchors[id]) {
            (_, Some(anchor)) => self.tiled_product(anchor, value, target),
            (Op::Concat { axis }, _) => self.concat(node, *axis, target),
            (Op::View(View::Pad { before }), _) if self.only_grows(node, before) => self.pad(node, before, target),
            (Op::Reduce { combine, .. }, _) if total::is_split(self.graph, node) => self.total(node, *combine, target),
            (Op::Scatter(combine), _) => self.scatter(node, *combine, target),
            (Op::Scan { combine, axis }, _) => self.scan(node, *combine, *axis, target),
            (Op::Sort { axis, descending }, _) => self.sort(node, *axis, *descending, target),
            (Op::Suppress, _) => self.suppress(node, target),
            (Op::Walk(combine), _) => self.procedure(node, Kind::Trees(*combine), target),
            (Op::Text(op), _) => self.procedure(node, Kind::Text(op.clone()), target),
            _ => self.write(value, target, |at| at),
        }
        // A formula credits what it works out, but not a node whose steps are built around one.
        let is_frame = matches!(
            node.op,
            Op::Concat { .. }
                | Op::Scatter(_)
                | Op::Scan { .. }
                | Op::Sort { .. }
                | Op::Suppress
                | Op::Walk(_)
                | Op::Text(_)
        );
        let own =
            if is_frame || total::is_split(self.graph, node) { &self.credits[id] } else { &node.origin.serving() };
        for step in self.block[first..].iter_mut().filter(|_| self.analysis.anchors[id].is_none()) {
            step.origin = Origin::union([&step.origin, own]);
        }
        self.stored[value] = Some(target);
        self.unclaimed.insert(target);
    }

    fn concat(&mut self, node: &Node, axis: usize, target: BufferId) {
        let mut start = Size::ZERO;
        for &part in &node.operands {
            self.write(part, target, |mut at| {
                at[axis] = &at[axis] + &start;
                at
            });
            start = start + &self.graph.ty(part).shape[axis];
        }
    }

    fn scatter(&mut self, node: &'a Node, combine: Option<Combine>, target: BufferId) {
        let (ty, updates) = (self.graph.ty(node.results[0]), node.operands[1]);
        self.write(node.operands[0], target, |at| at);
        let mut stage = StageBuilder::new(self.graph, &self.stored, self.credits, target);
        let (axes, at) = stage.formula.axes_over(&self.graph.ty(updates).shape);
        let place = stage.positions(node, &node.operands[2..], &ty.shape, &at);
        let mut element = stage.element(updates, &at);
        if let Some(combine) = combine {
            let old = stage.load(target, place.clone(), ty.dtype);
            element = stage.map(combine.map_on(ty.dtype), &[old, element], ty.dtype);
        }
        let kind = Kind::Serial { ordered: axes.len() };
        self.block.push(stage.finish(&mut self.plan.kernels, kind, axes, place, element));
    }

    fn scan(&mut self, node: &Node, combine: Combine, axis: usize, target: BufferId) {
        let (operand, dtype) = (node.operands[0], self.graph.ty(node.results[0]).dtype);
        let (mut stage, axes, at) =
            along(StageBuilder::new(self.graph, &self.stored, self.credits, target), operand, axis);
        let element = stage.element(operand, &at);
        let mut before = at.clone();
        before[axis] = &at[axis] - 1;
        let range = (before[axis].clone(), self.graph.ty(operand).shape[axis].clone());
        let combined = |stage: &mut StageBuilder<'_>| {
            let so_far = stage.load(target, before, dtype);
            stage.map(combine.map_on(dtype), &[so_far, element], dtype)
        };
        let value = stage.guard(vec![range], combined, |_| element);
        self.block.push(stage.finish(&mut self.plan.kernels, Kind::Serial { ordered: 1 }, axes, at, value));
    }

    fn sort(&mut self, node: &Node, axis: usize, descending: bool, target: BufferId) {
        let (operand, count) = (node.operands[0], &self.graph.ty(node.results[0]).shape[axis]);
        let shape = sort_scratch(count, &self.graph.ty(operand).shape[axis]);
        let scratch = self.new_buffer(&TensorType { dtype: DType::I64, shape }, Storage::Scratch);
        let (mut stage, mut axes, mut at) =
            along(StageBuilder::new(self.graph, &self.stored, self.credits, target), operand, axis);
        let kind = Kind::Sort { descending, scratch: Call::slot_for(&mut stage.buffers, scratch) };
        let (key, rank) = (stage.element(operand, &at), stage.formula.axis(count.clone()));
        axes.insert(axes.len() - 1, rank);
        at[axis] = stage.formula.index(rank);
        self.block.push(stage.finish(&mut self.plan.kernels, kind, axes, at, key));
    }

    fn procedure(&mut self, node: &Node, kind: Kind, target: BufferId) {
        let mut stage = StageBuilder::new(self.graph, &self.stored, self.credits, target);
        let ty = self.graph.ty(node.results[0]);
        let (axes, at) = stage.formula.all_axes(&ty.shape);
        let whole = |&operand: &Value| {
            let (_, at) = stage.formula.all_axes(&self.graph.ty(operand).shape);
            stage.load(self.buffer_of(operand), at, self.graph.ty(operand).dtype)
        };
        let operands = node.operands.iter().map(whole).collect();
        let value = stage.add(Expr::Procedure(operands), ty.dtype);
        self.block.push(stage.finish(&mut self.plan.kernels, kind, axes, at, value));
    }

    fn suppress(&mut self, node: &Node, target: BufferId) {
        let (scores, most) = (self.graph.ty(node.operands[0]), &self.graph.ty(node.results[0]).shape[2]);
        let queue = TensorType::new(DType::I64, [&scores.shape[2] + 2, 2.into()]);
        let kept = TensorType::new(self.graph.ty(node.operands[1]).dtype, [(BOX_NUMBERS as i64).into(), most.clone()]);
        let [queue, kept] = [queue, kept].map(|ty| self.new_buffer(&ty, Storage::Scratch));
        let mut builder = StageBuilder::new(self.graph, &self.stored, self.credits, target);
        let [scratch, kept] = [queue, kept].map(|id| Call::slot_for(&mut builder.buffers, id));
        let stage = |(number, &operand): (i64, &Value)| {
            let (mut axes, mut at) = builder.formula.axes_over(&scores.shape[..2]);
            for extent in [most, &scores.shape[2]] {
                axes.push(builder.formula.axis(extent.clone()));
                at.push(builder.formula.index(axes[axes.len() - 1]));
            }
            let own: &[usize] = if number < 0 { &[0, 1, 3] } else { &[0, 3] };
            let value = builder.element(operand, &Vec::from_iter(own.iter().map(|&axis| at[axis].clone())));
            let mut stage = builder.next_stage(axes, at[..3].to_vec(), value);
            if number >= 0 {
                stage.target = Place { slot: kept, index: vec![number.into(), at[2].clone()] };
            }
            stage
        };
        let kernel =
            Kernel { kind: Kind::Suppress { scratch }, stages: (-1..).zip(&node.operands).map(stage).collect() };
        self.block.push(builder.into_step(&mut self.plan.kernels, kernel));
    }
}

/// A stage over the elements of `value`, whose last axis runs along `axis`.
fn along<'a>(mut stage: StageBuilder<'a>, value: Value, axis: usize) -> (StageBuilder<'a>, Vec<ExprId>, Shape) {
    let mut shape = stage.graph.ty(value).shape.clone();
    let length = shape.remove(axis);
    let (mut axes, mut at) = stage.formula.axes_over(&shape);
    let last = stage.formula.axis(length);
    axes.push(last);
    at.insert(axis, stage.formula.index(last));
    (stage, axes, at)
}
