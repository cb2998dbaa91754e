//! What becomes of each of the model's nodes, and why. A node's fate is sealed by the pass after which nothing that runs
//! stands for it.

use cranelift_entity::{EntitySet, SecondaryMap};
use vitric_compile::IMPORT;
use vitric_graph::{Graph, NodeId, Op, Order, RegionId, Value};
use vitric_pass::{Origin, Snapshot};
use vitric_plan::Plan;

/// Of a node's fates in several programs, the last in this order counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    NeverReached,
    /// Nothing that runs reads its values.
    Unread,
    /// The importer built nothing for it.
    PassedOn,
    /// An existing value took its place. Where that is a twin's, this is the twin.
    Replaced(Option<u32>),
    /// It depends only on constants and sizes.
    Folded,
    /// In a plan, by this pass.
    Removed(&'static str),
    Runs,
}

#[derive(Default)]
pub struct Fates {
    /// In the latest program, and in those before it.
    latest: Vec<Fate>,
    earlier: Vec<Fate>,
    /// The graph's live nodes before the latest pass, and one use of each value then.
    live: Vec<NodeId>,
    uses: SecondaryMap<Value, Option<Use>>,
}

#[derive(Clone, Copy)]
enum Use {
    Operand(NodeId, usize),
    Result(RegionId, usize),
}

impl Fates {
    pub fn new(nodes: usize) -> Self {
        Self { latest: vec![Fate::NeverReached; nodes], earlier: vec![Fate::NeverReached; nodes], ..Self::default() }
    }

    pub fn of(&self, node: usize) -> Fate {
        self.latest[node].max(self.earlier[node])
    }

    pub fn note(&mut self, snapshot: Snapshot<'_>) {
        if let Some(graph) = snapshot.level::<Graph>() {
            self.note_graph(graph, snapshot.pass);
        } else if let Some(plan) = snapshot.level::<Plan>() {
            let mut now = vec![Fate::Removed(snapshot.pass); self.latest.len()];
            plan.setup.iter().flat_map(|step| step.origin.nodes()).for_each(|&node| now[node as usize] = Fate::Folded);
            let body = plan.steps().skip(plan.setup.len()).filter(|step| !step.is_probe());
            body.for_each(|step| mark(&mut now, &step.origin, Fate::Runs));
            self.seal(now);
        }
    }

    fn note_graph(&mut self, graph: &Graph, pass: &'static str) {
        let mut now = vec![Fate::NeverReached; self.latest.len()];
        if pass == IMPORT {
            self.earlier = (0..now.len()).map(|node| self.of(node)).collect();
            self.latest.fill(Fate::Runs);
            (self.live, self.uses) = (graph.nodes.keys().collect(), SecondaryMap::new());
        }
        let (live, fixed) = (Order::new(graph).nodes, fixed_values(graph));
        for node in self.live.iter().filter_map(|&id| graph.nodes.get(id)) {
            let is_fixed = !node.results.is_empty() && node.results.iter().all(|&it| fixed.contains(it));
            let successor = node.results.iter().find_map(|&it| self.successor(graph, it));
            let twin = |new| graph.producer(new).filter(|it| it.op == node.op && it.operands == node.operands);
            let fate = match successor {
                Some(new) if let Some(twin) = twin(new) => Fate::Replaced(twin.origin.lead()),
                _ if is_fixed => Fate::Folded,
                Some(_) => Fate::Replaced(None),
                None => Fate::Unread,
            };
            // The last of an operator's expansion gives its result, and so tells its story.
            node.origin.nodes().iter().for_each(|&number| now[number as usize] = fate);
        }
        for &node in graph.imported.iter().filter(|_| pass == IMPORT) {
            if now[node as usize] == Fate::NeverReached {
                now[node as usize] = Fate::PassedOn;
            }
        }
        for node in live.iter().map(|&id| &graph.nodes[id]) {
            mark(&mut now, &node.origin, if matches!(node.op, Op::Constant(_)) { Fate::Folded } else { Fate::Runs });
        }
        self.seal(now);
        self.remember(graph, live);
    }

    /// What has taken a value's place in the latest pass, if anything has.
    fn successor(&self, graph: &Graph, value: Value) -> Option<Value> {
        let now = match self.uses[value]? {
            Use::Operand(node, at) => graph.nodes[node].operands.get(at),
            Use::Result(region, at) => graph.regions[region].results.get(at),
        };
        now.copied().filter(|&now| now != value)
    }

    fn remember(&mut self, graph: &Graph, live: Vec<NodeId>) {
        self.uses.clear();
        for (id, region) in &graph.regions {
            region.results.iter().enumerate().for_each(|(at, &value)| self.uses[value] = Some(Use::Result(id, at)));
        }
        for &id in &live {
            let operands = graph.nodes[id].operands.iter().enumerate();
            operands.for_each(|(at, &value)| self.uses[value] = Some(Use::Operand(id, at)));
        }
        self.live = live;
        self.live.sort();
    }

    fn seal(&mut self, now: Vec<Fate>) {
        for (fate, now) in self.latest.iter_mut().zip(now).filter(|(fate, now)| [**fate, *now].contains(&Fate::Runs)) {
            *fate = now;
        }
    }
}

fn mark(fates: &mut [Fate], origin: &Origin, fate: Fate) {
    origin.nodes().iter().for_each(|&node| fates[node as usize] = fate.max(fates[node as usize]));
}

/// Those that depend only on constants and sizes.
fn fixed_values(graph: &Graph) -> EntitySet<Value> {
    let mut fixed = EntitySet::new();
    for node in graph.nodes.values().filter(|node| node.op.regions().next().is_none()) {
        if node.operands.iter().all(|&operand| fixed.contains(operand)) {
            fixed.extend(node.results.iter().copied());
        }
    }
    fixed
}
