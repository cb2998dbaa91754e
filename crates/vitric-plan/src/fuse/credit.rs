//! Which of the model's nodes a step works for, and how much.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use vitric_graph::{Graph, Node, NodeId, Op, Order, Value, View};
use vitric_pass::{Load, Origin};
use vitric_size::volume;

use super::geometry::Geometry;
use crate::cost::estimate;
use crate::plan::walk;
use crate::{BufferId, Plan, Step};

/// For each element, as operations and as instructions. Moving leads only where nothing is computed.
const RESHAPING: [f64; 2] = [1e-4; 2];
const MOVING: [f64; 2] = [1e-2; 2];
const COPYING: [f64; 2] = [0.1, 1.0];
const ORDERING: [f64; 2] = [4.0, 16.0];

/// What a step gains to its origin by working out each node.
pub fn credits(graph: &Graph, order: &Order) -> SecondaryMap<NodeId, Origin> {
    let is_free = |node: &Node| matches!(node.op, Op::View(_) | Op::Constant(_) | Op::Size(_) | Op::Iota);
    let computing = order.nodes.iter().map(|&id| &graph.nodes[id]).filter(|node| !is_free(node));
    let busy: FxHashSet<u32> = computing.flat_map(|node| node.origin.nodes()).copied().collect();
    let mut credits = SecondaryMap::new();
    for &id in &order.nodes {
        let node = &graph.nodes[id];
        // The broadcasts and reshapes in an operator's expansion may be read by anyone, who then does nothing for it.
        credits[id] = match node.origin.nodes() {
            _ if !is_free(node) => node.origin.loaded(load(graph, node)),
            own if matches!(node.op, Op::Constant(_)) || own.iter().all(|it| busy.contains(it)) => continue,
            _ => node.origin.only(|it, _| !busy.contains(&it)).loaded(load(graph, node)),
        };
    }
    credits
}

fn load(graph: &Graph, node: &Node) -> Load {
    let elements = |value: Value| estimate(&graph.facts, &volume(&graph.ty(value).shape)).max(1) as f64;
    let (count, [operations, instructions]) = match &node.op {
        Op::MatMul(_) | Op::Conv(_) => {
            let depth = estimate(&graph.facts, &volume(&Geometry::new(graph, node).extents.depth));
            (elements(node.results[0]) * depth as f64, [2.0, 1.0])
        }
        Op::Map(op) => (elements(node.results[0]), [1.0, op.cost().max(1).into()]),
        Op::Reduce { .. } | Op::Scan { .. } => (elements(node.operands[0]), [1.0; 2]),
        Op::Sort { .. } | Op::Suppress => (elements(node.operands[0]), ORDERING),
        Op::Walk(_) => {
            let rows = estimate(&graph.facts, &graph.ty(node.results[0]).shape[0]);
            (rows as f64 * elements(node.operands[1]), ORDERING)
        }
        Op::Text(_) => (elements(node.results[0]), ORDERING),
        Op::Scatter(_) => (elements(node.operands[1]), ORDERING),
        Op::Gather => (elements(node.results[0]), [1.5, 2.0]),
        Op::Concat { .. } => (elements(node.results[0]) / node.operands.len() as f64, COPYING),
        Op::View(View::Reshape | View::Broadcast) | Op::Size(_) | Op::Iota => (elements(node.results[0]), RESHAPING),
        Op::View(_) => (elements(node.results[0]), MOVING),
        Op::Constant(_) | Op::Measure(_) | Op::Assert(_) | Op::If(_) | Op::Loop(_) => return Load::default(),
    };
    Load { operations: count * operations, instructions: count * instructions }
}

/// For the step that packs a product's right side, which has so many elements.
pub fn packing(product: &Node, elements: i64) -> Origin {
    let [operations, instructions] = COPYING.map(|each| each * elements as f64);
    product.origin.serving().loaded(Load { operations, instructions })
}

/// A copy that no node accounts for serves the next step that uses its target, such as a loop; or else an output.
pub fn adopt_orphans(plan: &mut Plan) {
    if walk(&plan.body).all(|step| !step.origin.nodes().is_empty()) {
        return;
    }
    let mut next_user = SecondaryMap::new();
    (0..).zip(&plan.outputs).for_each(|(number, &id)| next_user[id] = Origin::of_output(number));
    adopt_in(&mut plan.body, &mut next_user);
}

fn adopt_in(block: &mut [Step], next_user: &mut SecondaryMap<BufferId, Origin>) {
    for step in block.iter_mut().rev() {
        step.blocks_mut().into_iter().for_each(|inner| adopt_in(inner, next_user));
        if let Some(target) = step.call().filter(|_| step.origin.nodes().is_empty()).map(|call| call.buffers[0]) {
            step.origin = next_user[target].serving();
        }
        step.buffers().into_iter().for_each(|id| next_user[id] = step.origin.clone());
    }
}
