//! Computes small constants, so that other rules can read them. All of a pass's go to the evaluator together.
//!
//! Views stay views, and large constants are left to the plan, which folds them into the packing of weights.

use cranelift_entity::EntitySet;
use vitric_pass::{Counter, Pass};

use super::driver::counter;
use crate::extract::Cone;
use crate::{Definition, Evaluator, Graph, Node, NodeId, Op, Order, Value};

const FOLDED: Counter = counter("constants_folded", "Number of small constants computed when compiling");

/// Rules read scalars and short lists; nothing is gained by knowing more.
const MOST_ELEMENTS: usize = 64;

pub fn fold_constants(evaluator: &dyn Evaluator) -> Pass<'_, Graph> {
    Pass::new("fold-constants", move |graph: &mut Graph, counters| {
        let order = Order::new(graph).nodes;
        // A check that fails must fail the run, if the run ever reaches it.
        let folded =
            fold(graph, &order, evaluator, true).or_else(|| fold(graph, &order, evaluator, false)).unwrap_or(0);
        counters.add(FOLDED, folded);
        folded > 0
    })
}

fn fold(graph: &mut Graph, order: &[NodeId], evaluator: &dyn Evaluator, with_checks: bool) -> Option<usize> {
    let roots = roots(graph, order, with_checks);
    if roots.is_empty() {
        return Some(0);
    }
    let tensors = evaluator.evaluate(Cone::new(graph, &roots).to_graph(graph, Vec::new())).ok()?;
    for (&root, tensor) in roots.iter().zip(tensors) {
        let Definition::Result(id) = graph.definition(root) else { unreachable!("a parameter is not constant") };
        graph.nodes[id].op = Op::Constant(tensor);
        graph.nodes[id].operands.clear();
    }
    Some(roots.len())
}

/// The computed constants that something which stays reads.
fn roots(graph: &Graph, order: &[NodeId], with_checks: bool) -> Vec<Value> {
    let mut constant = EntitySet::new();
    for node in order.iter().map(|&id| &graph.nodes[id]) {
        if node.operands.iter().all(|&operand| constant.contains(operand)) && is_small(graph, node, with_checks) {
            constant.insert(node.results[0]);
        }
    }
    let mut read = EntitySet::new();
    read.extend(graph.regions[Graph::TOP].results.iter().copied());
    let mut roots = Vec::new();
    for node in order.iter().rev().map(|&id| &graph.nodes[id]) {
        match node.results[..] {
            [result] if !read.contains(result) && constant.contains(result) => {}
            [result] if constant.contains(result) && !matches!(node.op, Op::View(_)) => {
                roots.extend((!node.operands.is_empty()).then_some(result));
            }
            _ => {
                let given = node.op.regions().flat_map(|region| &graph.regions[region].results);
                read.extend(node.operands.iter().chain(given).copied());
            }
        }
    }
    roots
}

fn is_small(graph: &Graph, node: &Node, with_checks: bool) -> bool {
    let ([result], None) = (&node.results[..], node.op.regions().next()) else { return false };
    let ty = graph.ty(*result);
    ty.known_volume().is_some_and(|volume| volume <= MOST_ELEMENTS)
        && node.op.sizes().all(|size| size.known().is_some())
        // The evaluator has no strings, and a printed graph has only the start of a forest's tables.
        && !matches!(node.op, Op::Text(_) | Op::Walk(_))
        && (with_checks || !node.op.may_fail(ty.dtype))
}
