//! The dependences between the instructions of a region.

use regalloc2::{OperandConstraint, OperandKind, RegClass};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cost::{Access, Cost, registers};
use super::pressure::Spans;
use crate::backend::MachineBackend;
use crate::function::{Instruction, physical};

/// Where an instruction is placed: after those at the top of the region, or before those at its bottom.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    Top,
    Bottom,
}

/// An instruction's index in the region's source order.
pub(super) type NodeId = u16;
pub(super) type ValueId = u16;

pub(super) struct Node {
    pub cost: Cost,
    pub reads: SmallVec<[ValueId; 4]>,
    pub writes: SmallVec<[ValueId; 2]>,
    /// The rest are for each [`End`]. First, the nodes that must lie further from it, and by how much time.
    pub followers: [SmallVec<[(NodeId, u16); 4]>; 2],
    /// The longest path from here to the other end.
    pub path: [u32; 2],
    /// Whether placing it ends the life of a value that needs one particular register.
    pub frees_fixed: [bool; 2],
    /// The access that carries on in memory where this one stops.
    pub neighbour: [Option<NodeId>; 2],
}

/// What a register holds from one write to the next.
pub(super) struct Value {
    pub register: usize,
    pub class: RegClass,
    /// Absent if it comes from above the region.
    pub writer: Option<NodeId>,
    pub readers: SmallVec<[NodeId; 4]>,
    is_fixed: bool,
}

#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub values: Vec<Value>,
    held: FxHashMap<usize, ValueId>,
    accesses: Vec<(NodeId, Access<ValueId>)>,
}

impl Graph {
    /// `spans` are those of virtual registers, and so absent after allocation.
    pub fn new(
        region: &[Instruction],
        costs: &[Cost],
        spans: Option<&Spans>,
        backend: &dyn MachineBackend,
        frame_escapes: bool,
    ) -> Self {
        let mut graph = Self::default();
        graph.nodes.reserve(region.len());
        graph.held.reserve(region.len());
        for (instruction, &cost) in region.iter().zip(costs) {
            let id = graph.nodes.len() as NodeId;
            graph.nodes.push(Node {
                cost,
                reads: SmallVec::new(),
                writes: SmallVec::new(),
                followers: Default::default(),
                path: [0; 2],
                frees_fixed: [false; 2],
                neighbour: [None; 2],
            });
            let operands = graph.add_reads(id, instruction, spans.is_none());
            if let Some(access) =
                Access::of(instruction, backend, frame_escapes, |operand| operands[usize::from(operand)])
            {
                graph.add_access(id, access);
            }
            graph.add_writes(id, instruction, spans);
        }
        graph.measure_paths();
        graph
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[usize::from(id)]
    }

    pub fn value(&self, id: ValueId) -> &Value {
        &self.values[usize::from(id)]
    }

    fn order(&mut self, earlier: NodeId, later: NodeId, latency: u32) {
        if earlier != later {
            self.nodes[usize::from(earlier)].followers[End::Top as usize].push((later, latency as u16));
            self.nodes[usize::from(later)].followers[End::Bottom as usize].push((earlier, latency as u16));
        }
    }

    fn hold(&mut self, register: usize, class: RegClass, writer: Option<NodeId>, is_fixed: bool) -> ValueId {
        let id = self.values.len() as ValueId;
        self.values.push(Value { register, class, writer, readers: SmallVec::new(), is_fixed });
        self.held.insert(register, id);
        id
    }

    /// Returns the value in each operand that is read.
    fn add_reads(&mut self, id: NodeId, instruction: &Instruction, is_allocated: bool) -> SmallVec<[ValueId; 8]> {
        let mut operands = SmallVec::from_elem(0, instruction.operands.len());
        for (position, register) in registers(instruction, OperandKind::Use, is_allocated) {
            let operand = instruction.operands[position];
            let held = self.held.get(&register).copied();
            let value = held.unwrap_or_else(|| self.hold(register, operand.class(), None, false));
            operands[position] = value;
            if self.node(id).reads.contains(&value) {
                continue;
            }
            self.values[usize::from(value)].readers.push(id);
            self.nodes[usize::from(id)].reads.push(value);
            self.nodes[usize::from(id)].frees_fixed[End::Top as usize] |= self.value(value).is_fixed;
            if let Some(writer) = self.value(value).writer {
                self.order(writer, id, self.node(writer).cost.latency);
                let is_fixed = !is_allocated && physical(operand).is_some();
                self.nodes[usize::from(writer)].frees_fixed[End::Bottom as usize] |= is_fixed;
            }
        }
        operands
    }

    fn add_writes(&mut self, id: NodeId, instruction: &Instruction, spans: Option<&Spans>) {
        for (position, register) in registers(instruction, OperandKind::Def, spans.is_none()) {
            let operand = instruction.operands[position];
            // Virtual registers are written once. But a result that is to take another's place must not overtake the
            // readers of that one, or the allocator would need a move.
            let overwritten = match (spans, operand.constraint()) {
                (None, _) => Some(register),
                (Some(_), OperandConstraint::Reuse(input)) => Some(instruction.operands[input].vreg().vreg()),
                (Some(spans), _) => spans.replaced_by(register),
            };
            if let Some(&old) = overwritten.and_then(|register| self.held.get(&register)) {
                let Value { writer, readers, .. } = self.value(old);
                for earlier in writer.iter().chain(readers).copied().collect::<SmallVec<[_; 8]>>() {
                    self.order(earlier, id, 0);
                }
            }
            let is_fixed = spans.is_some() && physical(operand).is_some();
            let value = self.hold(register, operand.class(), Some(id), is_fixed);
            self.nodes[usize::from(id)].writes.push(value);
        }
    }

    fn add_access(&mut self, id: NodeId, access: Access<ValueId>) {
        let mut accesses = std::mem::take(&mut self.accesses);
        for (earlier, other) in &accesses {
            if other.conflicts_with(&access) {
                self.order(*earlier, id, 0);
            } else if other.is_continued_by(&access) {
                self.nodes[usize::from(*earlier)].neighbour[End::Top as usize] = Some(id);
                self.nodes[usize::from(id)].neighbour[End::Bottom as usize] = Some(*earlier);
            }
        }
        accesses.push((id, access));
        self.accesses = accesses;
    }

    fn measure_paths(&mut self) {
        let all = 0..self.nodes.len();
        for (id, end) in all.clone().rev().map(|id| (id, End::Top)).chain(all.map(|id| (id, End::Bottom))) {
            let through = |&(next, latency): &(NodeId, u16)| self.node(next).path[end as usize] + u32::from(latency);
            let path = self.nodes[id].followers[end as usize].iter().map(through).max();
            self.nodes[id].path[end as usize] = path.unwrap_or(0);
        }
    }
}
