//! Which values are made from which, also across branches and the trips of loops.

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use crate::{Graph, NodeId, Op, Order, Value};

/// `node` reads `from` to make `to`, or, as a branch or a loop, hands `from` over as `to`.
#[derive(Clone, Copy)]
pub struct Link {
    pub from: Value,
    pub to: Value,
    pub node: NodeId,
}

/// All links among the live values.
pub struct Links(Vec<Link>);

impl Links {
    pub fn new(graph: &Graph, order: &Order) -> Self {
        let mut links = Vec::new();
        for &id in &order.nodes {
            let node = &graph.nodes[id];
            let mut pair_up = |sources: &[Value], targets: &[Value]| {
                links.extend(sources.iter().zip(targets).map(|(&from, &to)| Link { from, to, node: id }));
            };
            match &node.op {
                Op::If(_) => node.op.regions().for_each(|it| pair_up(&graph.regions[it].results, &node.results)),
                Op::Loop(it) => {
                    let body = &graph.regions[it.body];
                    let (next, emitted) = body.results.split_at(body.params.len());
                    pair_up(&node.operands, &body.params);
                    pair_up(next, &body.params);
                    pair_up(&body.params, &node.results);
                    pair_up(emitted, &node.results[next.len()..]);
                }
                _ => node.operands.iter().for_each(|&operand| pair_up(&[operand], &node.results)),
            }
        }
        Self(links)
    }

    /// The seeds, and all that is made from them along the links that `follows` accepts.
    pub fn downstream(&self, seeds: Vec<Value>, follows: impl Fn(Link) -> bool) -> EntitySet<Value> {
        self.reach(seeds, |link| (link.from, link.to), follows)
    }

    /// The seeds, and all that they are made from along the links that `follows` accepts.
    pub fn upstream(&self, seeds: Vec<Value>, follows: impl Fn(Link) -> bool) -> EntitySet<Value> {
        self.reach(seeds, |link| (link.to, link.from), follows)
    }

    fn reach(
        &self,
        mut pending: Vec<Value>,
        ends: impl Fn(&Link) -> (Value, Value),
        follows: impl Fn(Link) -> bool,
    ) -> EntitySet<Value> {
        let mut leaving: SecondaryMap<Value, SmallVec<[&Link; 2]>> = SecondaryMap::new();
        self.0.iter().for_each(|link| leaving[ends(link).0].push(link));
        let mut reached = EntitySet::new();
        while let Some(value) = pending.pop() {
            if reached.insert(value) {
                pending.extend(leaving[value].iter().filter(|&&&link| follows(link)).map(|link| ends(link).1));
            }
        }
        reached
    }
}
