//! List scheduling from both ends of a region.

use std::cmp::Ordering;

use super::cost::{PerPort, work};
use super::graph::{End, Graph, Node, NodeId};
use super::pressure::{PerClass, Pressure};

/// What decided a pick, under LLVM's names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Heuristic {
    /// Nothing else was ready at that end.
    Only1,
    /// It frees a register that an instruction insists on.
    PhysReg,
    /// It leaves fewer values without a register.
    RegExcess,
    /// It adds less to a class of registers that is running short.
    RegCritical,
    /// It waits less for its operands and its ports.
    Stall,
    /// It carries on in memory from the last pick.
    Cluster,
    /// It feeds the ports that bound what is left of the region.
    ResourceReduce,
    /// The longest chain of latencies leads from it to the bottom, or to the top.
    TopPathReduce,
    BotPathReduce,
    /// It is nearer its end in the source.
    NodeOrder,
    /// It was the first to be looked at, and nothing displaced it.
    FirstValid,
}

/// How a candidate does by each heuristic from `PhysReg` to `NodeOrder`. Lower is better.
type Score = [i32; 8];

/// The leading heuristics, whose scores mean the same at both ends.
const COMPARABLE: usize = 4;

/// The heuristic by which two scores first differ.
fn deciding(end: End, winner: &Score, loser: &Score) -> Heuristic {
    use Heuristic::*;
    let latency = if end == End::Top { TopPathReduce } else { BotPathReduce };
    let ranking = [PhysReg, RegExcess, RegCritical, Stall, Cluster, ResourceReduce, latency, NodeOrder];
    ranking[winner.iter().zip(loser).position(|(a, b)| a != b).expect("two nodes differ in their order")]
}

/// What register pressure is measured against.
#[derive(Clone, Copy)]
pub(super) struct Registers<'a> {
    pub survivors: &'a [bool],
    pub limits: PerClass,
}

/// The instructions that have been placed at one end. Its time runs toward the other.
struct Frontier<'a> {
    end: End,
    placed: Vec<NodeId>,
    ready: Vec<NodeId>,
    /// For each node, those that must be placed here first, and the time when they let it start.
    awaited: Vec<u16>,
    earliest: Vec<u32>,
    now: u32,
    free: PerPort,
    pressure: Option<(Pressure<'a>, PerClass)>,
}

struct Candidate {
    node: NodeId,
    score: Score,
    reason: Heuristic,
}

/// Returns the new order, and tells `record` of each pick.
pub(super) fn order(
    graph: &Graph,
    registers: Option<Registers>,
    mut record: impl FnMut(End, Heuristic),
) -> Vec<NodeId> {
    let [mut top, mut bottom] = [End::Top, End::Bottom].map(|end| Frontier::new(graph, registers, end));
    let mut work_left = work(graph.nodes.iter().map(|node| node.cost));
    for _ in &graph.nodes {
        let (end, node, reason) = pick(graph, &top, &bottom, &work_left);
        record(end, reason);
        graph.node(node).cost.ports().for_each(|(port, busy)| work_left[port] -= busy);
        top.withdraw(node);
        bottom.withdraw(node);
        if end == End::Top { &mut top } else { &mut bottom }.place(graph, node);
    }
    top.placed.extend(bottom.placed.iter().rev());
    top.placed
}

/// The bottom is preferred, since from there a value is made no sooner than it is needed.
fn pick(graph: &Graph, top: &Frontier, bottom: &Frontier, work_left: &PerPort) -> (End, NodeId, Heuristic) {
    if let Some(frontier) = [bottom, top].into_iter().find(|frontier| frontier.ready.len() == 1) {
        return (frontier.end, frontier.ready[0], Heuristic::Only1);
    }
    let low = bottom.best(graph, work_left);
    if low.score[..COMPARABLE].iter().any(|&harm| harm > 0) {
        let high = top.best(graph, work_left);
        let path = |candidate: &Candidate, end: End| graph.node(candidate.node).path[end as usize];
        match high.score[..COMPARABLE].cmp(&low.score[..COMPARABLE]) {
            Ordering::Less => return (End::Top, high.node, deciding(End::Top, &high.score, &low.score)),
            Ordering::Equal if path(&high, End::Top) > path(&low, End::Bottom) => {
                return (End::Top, high.node, Heuristic::TopPathReduce);
            }
            Ordering::Equal | Ordering::Greater => {}
        }
    }
    (End::Bottom, low.node, low.reason)
}

impl<'a> Frontier<'a> {
    fn new(graph: &'a Graph, registers: Option<Registers>, end: End) -> Self {
        let awaited: Vec<_> = graph.nodes.iter().map(|node| node.followers[1 - end as usize].len() as u16).collect();
        let ready: Vec<_> = (0..).zip(&awaited).filter(|&(_, &count)| count == 0).map(|(id, _)| id).collect();
        let mut earliest = vec![0; awaited.len()];
        if end == End::Top {
            // What depends on nothing, such as a constant, would only hold a register until its first user can start.
            for &id in &ready {
                let users = graph.node(id).followers[End::Top as usize].iter();
                let starts = users.map(|&(user, wait)| graph.node(user).path[End::Bottom as usize] - u32::from(wait));
                earliest[usize::from(id)] = starts.min().unwrap_or(0);
            }
        }
        let pressure = registers.map(|Registers { survivors, limits }| (Pressure::new(graph, survivors, end), limits));
        Self { end, placed: Vec::new(), ready, awaited, earliest, now: 0, free: PerPort::default(), pressure }
    }

    /// Of two or more that are ready.
    fn best(&self, graph: &Graph, work_left: &PerPort) -> Candidate {
        let longest_path = self.ready.iter().map(|&id| graph.node(id).path[self.end as usize]).max().unwrap_or(0);
        let busiest = (0..work_left.len()).max_by_key(|&port| work_left[port]);
        let bottleneck = busiest.filter(|&port| work_left[port] > longest_path);

        let (mut node, mut runner_up) = (self.ready[0], [i32::MAX; 8]);
        let mut score = self.score(graph, node, bottleneck);
        for &rival in &self.ready[1..] {
            let rival_score = self.score(graph, rival, bottleneck);
            if rival_score < score {
                (node, score, runner_up) = (rival, rival_score, score);
            } else {
                runner_up = runner_up.min(rival_score);
            }
        }
        let reason = match deciding(self.end, &score, &runner_up) {
            Heuristic::NodeOrder if node == self.ready[0] => Heuristic::FirstValid,
            reason => reason,
        };
        Candidate { node, score, reason }
    }

    fn score(&self, graph: &Graph, id: NodeId, bottleneck: Option<usize>) -> Score {
        let (node, end) = (graph.node(id), self.end as usize);
        let (excess, critical) = if self.is_awaited_constant(node) { (0, 0) } else { self.crowding(id) };
        let is_neighbour = self.placed.last().is_some_and(|&last| graph.node(last).neighbour[end] == Some(id));
        [
            -i32::from(node.frees_fixed[end]),
            excess,
            critical,
            (self.start(graph, id) - self.now) as i32,
            -i32::from(is_neighbour),
            -i32::from(node.cost.ports().any(|(port, _)| Some(port) == bottleneck)),
            -(node.path[end] as i32),
            if self.end == End::Top { i32::from(id) } else { -i32::from(id) },
        ]
    }

    /// A constant that is all that its user still waits for carries a chain on, and does not start another.
    fn is_awaited_constant(&self, node: &Node) -> bool {
        let edges = &node.followers[End::Top as usize];
        let is_last = |&(user, _): &(NodeId, u16)| usize::from(self.awaited[usize::from(user)]) == edges.len();
        self.end == End::Top && node.reads.is_empty() && edges.iter().any(is_last)
    }

    /// What the node adds to the values beyond the registers, and to those beyond three quarters of them. The last
    /// quarter is for finishing the chains that have been started.
    fn crowding(&self, id: NodeId) -> (i32, i32) {
        let Some((pressure, limits)) = &self.pressure else { return (0, 0) };
        let change = pressure.change(id);
        let added_beyond = |marks: PerClass| {
            let beyond = |class: usize, change: i32| (pressure.live[class] + change - marks[class]).max(0);
            (0..marks.len()).map(|class| beyond(class, change[class]) - beyond(class, 0)).sum()
        };
        (added_beyond(*limits), added_beyond(limits.map(|limit| limit * 3 / 4)))
    }

    fn start(&self, graph: &Graph, id: NodeId) -> u32 {
        let ports = graph.node(id).cost.ports().map(|(port, _)| self.free[port]);
        ports.fold(self.now.max(self.earliest[usize::from(id)]), u32::max)
    }

    /// Makes sure that the node is never again ready here.
    fn withdraw(&mut self, id: NodeId) {
        self.awaited[usize::from(id)] = u16::MAX;
        self.ready.retain(|&other| other != id);
    }

    fn place(&mut self, graph: &Graph, id: NodeId) {
        let (node, start) = (graph.node(id), self.start(graph, id));
        self.placed.push(id);
        self.now = start + 1;
        node.cost.ports().for_each(|(port, busy)| self.free[port] = start + busy);
        if let Some((pressure, _)) = &mut self.pressure {
            pressure.place(id);
        }
        for &(follower, latency) in &node.followers[self.end as usize] {
            let index = usize::from(follower);
            self.earliest[index] = self.earliest[index].max(start + u32::from(latency));
            self.awaited[index] -= 1;
            if self.awaited[index] == 0 {
                self.ready.push(follower);
            }
        }
    }
}
