//! Applies rules. A rule reads the graph and proposes nodes; only the driver changes the graph, hands origins on and counts.

use std::cell::RefCell;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use vitric_pass::{Counter, Counters};
use vitric_size::Size;

use crate::{DType, Graph, Literal, MapOp, Node, NodeId, Op, Order, Tensor, TensorType, Value, Values, View};

pub struct Rule {
    counter: Counter,
    /// Gives a value of the same type to take the node's place.
    apply: fn(&Site) -> Option<Value>,
}

impl Rule {
    pub const fn new(name: &'static str, meaning: &'static str, apply: fn(&Site) -> Option<Value>) -> Self {
        Self { counter: counter(name, meaning), apply }
    }
}

pub const fn counter(name: &'static str, meaning: &'static str) -> Counter {
    Counter::new("graph", name, meaning)
}

/// A node with one result, and the patch that is being made for it.
pub struct Site<'g> {
    pub graph: &'g Graph,
    pub op: &'g Op,
    pub operands: &'g [Value],
    pub result: &'g TensorType,
    patch: RefCell<Patch>,
}

#[derive(Default)]
struct Patch {
    nodes: Vec<(Op, Values, TensorType)>,
    /// Values whose nodes the rule has looked through.
    opened: Values,
}

impl<'g> Site<'g> {
    /// The node behind an existing value. Unless the patch still reads the value, it stands for this node too.
    pub fn open(&self, value: Value) -> Option<(&'g Op, &'g [Value])> {
        let node = self.graph.producer(value)?;
        self.patch.borrow_mut().opened.push(value);
        Some((&node.op, &node.operands))
    }

    /// As [`Site::open`], for a view.
    pub fn open_view(&self, value: Value) -> Option<(&'g View, Value)> {
        match self.open(value)? {
            (Op::View(view), operands) => Some((view, operands[0])),
            _ => None,
        }
    }

    /// As [`Site::open`], for one kind of map.
    pub fn open_map(&self, value: Value, op: MapOp) -> Option<&'g [Value]> {
        self.open(value).filter(|(found, _)| **found == Op::Map(op)).map(|(_, operands)| operands)
    }

    /// What an existing value repeats, or the value itself.
    pub fn unbroadcast(&self, value: Value) -> Value {
        match self.graph.producer(value) {
            Some(Node { op: Op::View(View::Broadcast), operands, .. }) => operands[0],
            _ => value,
        }
    }

    /// Of an existing value, or one in the patch.
    pub fn ty(&self, value: Value) -> TensorType {
        match value.index().checked_sub(self.graph.values.len()) {
            Some(added) => self.patch.borrow().nodes[added].2.clone(),
            None => self.graph.ty(value).clone(),
        }
    }

    pub fn add(&self, op: Op, operands: &[Value], ty: TensorType) -> Value {
        let nodes = &mut self.patch.borrow_mut().nodes;
        nodes.push((op, operands.into(), ty));
        Value::new(self.graph.values.len() + nodes.len() - 1)
    }

    /// A map whose result has its last operand's type, or is a comparison's.
    pub fn map(&self, op: MapOp, operands: &[Value]) -> Value {
        let mut ty = self.ty(operands[operands.len() - 1]);
        if op.is_comparison() {
            ty.dtype = DType::Bool;
        }
        self.add(Op::Map(op), operands, ty)
    }

    pub fn cast(&self, x: Value, dtype: DType) -> Value {
        let ty = self.ty(x);
        if ty.dtype == dtype { x } else { self.add(Op::Map(MapOp::Cast), &[x], TensorType { dtype, ..ty }) }
    }

    pub fn view(&self, view: View, x: Value, shape: &[Size]) -> Value {
        let ty = self.ty(x);
        if view.is_identity(&ty.shape, shape) {
            return x;
        }
        self.add(Op::View(view), &[x], TensorType::new(ty.dtype, shape))
    }

    pub fn transpose(&self, x: Value, order: &[usize]) -> Value {
        let shape = self.ty(x).shape;
        self.view(View::Transpose(order.to_vec()), x, &Vec::from_iter(order.iter().map(|&axis| shape[axis].clone())))
    }

    pub fn constant(&self, tensor: Tensor) -> Value {
        let ty = tensor.ty();
        self.add(Op::Constant(tensor), &[], ty)
    }

    /// A number with the type and shape of the site's result.
    pub fn splat(&self, number: f64) -> Value {
        self.full(self.result.dtype, &self.result.shape, number)
    }

    pub fn full(&self, dtype: DType, shape: &[Size], number: f64) -> Value {
        let element = Tensor::from_literals(dtype, vec![1; shape.len()], [Literal::from_f64(dtype, number)]);
        self.view(View::Broadcast, self.constant(element), shape)
    }
}

/// Values that others have taken the place of.
#[derive(Default)]
pub struct Replacements {
    by: SecondaryMap<Value, PackedOption<Value>>,
    count: usize,
}

impl Replacements {
    pub fn insert(&mut self, old: Value, new: Value) {
        self.by[old] = new.into();
        self.count += 1;
    }

    pub fn update(&self, values: &mut [Value]) {
        for value in values {
            while let Some(new) = self.by[*value].expand() {
                *value = new;
            }
        }
    }

    /// Updates every use, and gives the number of replacements.
    pub fn finish(self, graph: &mut Graph) -> usize {
        if self.count > 0 {
            graph.nodes.values_mut().for_each(|node| self.update(&mut node.operands));
            graph.regions.values_mut().for_each(|region| self.update(&mut region.results));
        }
        self.count
    }
}

/// Gives each live node, and each that a rule adds, to the first rule that applies. Returns whether any did.
pub fn rewrite(graph: &mut Graph, counters: &mut Counters, rules_for: fn(&Op) -> &'static [Rule]) -> bool {
    if graph.nodes.values().all(|node| rules_for(&node.op).is_empty()) {
        return false;
    }
    let mut replacements = Replacements::default();
    let mut pending = Order::new(graph).nodes;
    pending.reverse();
    while let Some(id) = pending.pop() {
        replacements.update(&mut graph.nodes[id].operands);
        let attempt = |rule: &'static Rule| Some((rule, propose(graph, id, rule.apply)?));
        if let Some((rule, proposal)) = rules_for(&graph.nodes[id].op).iter().find_map(attempt) {
            if !counters.step(rule.counter, &graph.nodes[id].origin) {
                break;
            }
            let first_added = graph.nodes.len();
            proposal.commit(graph, id, &mut replacements);
            pending.extend((first_added..graph.nodes.len()).rev().map(NodeId::new));
        }
    }
    replacements.finish(graph) > 0
}

pub struct Proposal {
    patch: Patch,
    replacement: Value,
}

pub fn propose(graph: &Graph, id: NodeId, apply: impl FnOnce(&Site) -> Option<Value>) -> Option<Proposal> {
    let node = &graph.nodes[id];
    let result = graph.ty(node.results[0]);
    let site = Site { graph, op: &node.op, operands: &node.operands, result, patch: RefCell::default() };
    let replacement = apply(&site)?;
    debug_assert_eq!(site.ty(replacement), *result, "a rule for {} changed its type", node.op);
    Some(Proposal { patch: site.patch.into_inner(), replacement })
}

impl Proposal {
    pub fn commit(self, graph: &mut Graph, id: NodeId, replacements: &mut Replacements) {
        let Patch { nodes, opened } = self.patch;
        let is_read = |value: Value| nodes.iter().any(|(_, operands, _)| operands.contains(&value));
        let absorbed = opened.into_iter().filter(|&value| !is_read(value)).filter_map(|value| graph.producer(value));
        let origin = graph.nodes[id].origin.absorbing(absorbed.map(|node| &node.origin));
        for (op, operands, ty) in nodes {
            graph.add_node(graph.nodes[id].region, op, &operands, [ty], origin.clone());
        }
        replacements.insert(graph.nodes[id].results[0], self.replacement);
    }
}
