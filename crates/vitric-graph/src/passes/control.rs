//! Drops checks that always hold, puts the taken branch in the place of an `If` on a constant, and takes out of a loop's
//! state what no trip changes.

use vitric_pass::{Counter, Counters, Pass};
use vitric_size::Name;

use super::driver::{Replacements, counter};
use crate::{Graph, NodeId, Op, Order, RegionId};

const BRANCHES: Counter = counter("branches_settled", "Number of branches on a constant");
const CHECKS: Counter = counter("checks_dropped", "Number of run-time checks that always hold");

const INVARIANTS: Counter = counter("invariants_dropped", "Number of loop states that no trip changes");

pub fn settle_control<'a>() -> Pass<'a, Graph> {
    Pass::new("settle-control", settle)
}

fn settle(graph: &mut Graph, counters: &mut Counters) -> bool {
    if !graph.nodes.values().any(|node| matches!(node.op, Op::If(_) | Op::Assert(_) | Op::Loop(_))) {
        return false;
    }
    let mut replacements = Replacements::default();
    let mut changed = false;
    for id in Order::new(graph).nodes {
        replacements.update(&mut graph.nodes[id].operands);
        let node = &graph.nodes[id];
        let holds = || graph.splat(node.operands[0]).map(|condition| condition.bits != 0);
        match &node.op {
            Op::Assert(_) if holds() == Some(true) => {
                graph.regions[node.region].effects.retain(|&effect| effect != id);
                counters.add(CHECKS, 1);
            }
            Op::If(it) if holds().is_some() => {
                let taken = if holds() == Some(true) { it.then } else { it.otherwise };
                inline(graph, id, taken, &mut replacements);
                counters.add(BRANCHES, 1);
            }
            Op::Loop(it) => match drop_invariants(graph, id, it.body, it.conditional, &mut replacements) {
                0 => continue,
                count => counters.add(INVARIANTS, count),
            },
            _ => continue,
        }
        changed = true;
    }
    replacements.finish(graph);
    changed
}

/// The body reads such a value where it lies. If it is a weight, it can then be packed.
fn drop_invariants(
    graph: &mut Graph,
    id: NodeId,
    body: RegionId,
    conditional: bool,
    replacements: &mut Replacements,
) -> usize {
    let before = graph.nodes[id].operands.len();
    for state in (usize::from(conditional)..before).rev() {
        let (first, param) = (graph.nodes[id].operands[state], graph.regions[body].params[state]);
        if graph.regions[body].results[state] == param && graph.ty(first) == graph.ty(param) {
            graph.nodes[id].operands.remove(state);
            graph.regions[body].results.remove(state);
            replacements.insert(graph.regions[body].params.remove(state), first);
            replacements.insert(graph.nodes[id].results.remove(state), first);
        }
    }
    before - graph.nodes[id].operands.len()
}

fn inline(graph: &mut Graph, id: NodeId, branch: RegionId, replacements: &mut Replacements) {
    let node = graph.nodes[id].clone();
    for inner in graph.nodes.values_mut().filter(|inner| inner.region == branch) {
        inner.region = node.region;
    }
    for inner in graph.regions.values_mut().filter(|inner| inner.parent == Some(branch)) {
        inner.parent = Some(node.region);
    }
    let moved = std::mem::take(&mut graph.regions[branch].effects);
    let effects = &mut graph.regions[node.region].effects;
    effects.extend(moved);
    // A check may rely on those that were built before it.
    effects.sort_unstable();
    for (&result, &given) in node.results.iter().zip(&graph.regions[branch].results) {
        replacements.insert(result, given);
        for (size, own) in graph.values[result].0.shape.iter().zip(&graph.values[given].0.shape) {
            if let Some(symbol) = node.op.defines().find(|&symbol| size.mentions(Name::Symbol(symbol))) {
                graph.facts.replace(symbol, own);
            }
        }
    }
    graph.restate_sizes();
}
