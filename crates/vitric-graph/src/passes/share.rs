//! Computes once what several nodes compute alike. The node that stays keeps its own origin, as the others would tie each
//! of its readers to all the rest.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use vitric_pass::{Counter, Counters, Pass};

use super::driver::{Replacements, counter};
use crate::{Graph, NodeId, Op, Order, TensorType, Value};

const SHARED: Counter = counter("subexpressions_shared", "Number of nodes replaced by an equal one");

pub fn share_subexpressions<'a>() -> Pass<'a, Graph> {
    Pass::new("share-subexpressions", share)
}

fn share(graph: &mut Graph, counters: &mut Counters) -> bool {
    let order = Order::new(graph).nodes;
    let mut by_hash = FxHashMap::with_capacity_and_hasher(order.len(), FxBuildHasher);
    let mut replacements = Replacements::default();
    let mut changed = false;
    for id in order {
        replacements.update(&mut graph.nodes[id].operands);
        if matches!(graph.nodes[id].op, Op::Measure(_) | Op::If(_) | Op::Loop(_)) {
            continue;
        }
        let earlier: &mut NodeId = by_hash.entry(FxBuildHasher.hash_one(meaning(graph, id))).or_insert(id);
        if *earlier == id || !can_replace(graph, *earlier, id) {
            *earlier = id;
            continue;
        }
        if !counters.step(SHARED, &graph.nodes[id].origin) {
            break;
        }
        match graph.nodes[id].results[..] {
            [result] => replacements.insert(result, graph.nodes[*earlier].results[0]),
            _ => graph.regions[graph.nodes[id].region].effects.retain(|&effect| effect != id),
        }
        changed = true;
    }
    replacements.finish(graph);
    changed
}

fn meaning(graph: &Graph, id: NodeId) -> (&Op, &[Value], Option<&TensorType>) {
    let node = &graph.nodes[id];
    (&node.op, &node.operands, node.results.first().map(|&result| graph.ty(result)))
}

fn can_replace(graph: &Graph, earlier: NodeId, later: NodeId) -> bool {
    meaning(graph, earlier) == meaning(graph, later)
        && graph.encloses(graph.nodes[earlier].region, graph.nodes[later].region)
}
