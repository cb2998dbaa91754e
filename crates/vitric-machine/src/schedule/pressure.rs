//! How many registers an order needs.

use regalloc2::{OperandKind, VReg};
use rustc_hash::FxHashMap;

use super::graph::{End, Graph, NodeId, ValueId};
use crate::function::MachineFunction;

/// A number for each register class.
pub(super) type PerClass = [i32; 3];

/// Where each virtual register is written and last read, with the function's instructions numbered throughout.
/// That is enough for one straight region, and far cheaper than the allocator's liveness across blocks.
pub(super) struct Spans {
    spans: Vec<(u32, u32)>,
    /// For a value that goes round a loop, the one that it takes over from.
    replaced: FxHashMap<usize, usize>,
}

impl Spans {
    pub fn of(function: &MachineFunction) -> Self {
        let (mut spans, mut replaced) = (vec![(0, 0); function.virtual_registers], FxHashMap::default());
        let mut position = 0;
        for (number, block) in function.blocks.iter().enumerate() {
            block.params.iter().for_each(|param| spans[param.vreg()].0 = position);
            for instruction in &block.instructions {
                for operand in &instruction.operands {
                    let (written, read) = &mut spans[operand.vreg().vreg()];
                    *if operand.kind() == OperandKind::Def { written } else { read } = position;
                }
                position += 1;
            }
            block.arguments.iter().for_each(|argument| spans[argument.vreg()].1 = position);
            if let Some(header) = block.successors.iter().find(|successor| successor.index() <= number) {
                let numbers = |(next, current): (&VReg, &VReg)| (next.vreg(), current.vreg());
                replaced.extend(block.arguments.iter().zip(&function.blocks[header.index()].params).map(numbers));
            }
        }
        Self { spans, replaced }
    }

    pub fn replaced_by(&self, register: usize) -> Option<usize> {
        self.replaced.get(&register).copied()
    }

    /// Whether each value is needed after a region: further down, or on the next trip of its loop.
    pub fn survivors(&self, graph: &Graph, loop_start: usize, region_end: usize) -> Vec<bool> {
        let spans = graph.values.iter().map(|value| self.spans[value.register]);
        spans.map(|(written, read)| (written as usize) < loop_start || read as usize >= region_end).collect()
    }
}

/// The values that are live at one end of what is still to be placed.
pub(super) struct Pressure<'a> {
    graph: &'a Graph,
    end: End,
    /// For each value, its readers that are not above this point. Life after the region counts as one.
    readers_below: Vec<u16>,
    pub live: PerClass,
}

impl<'a> Pressure<'a> {
    pub fn new(graph: &'a Graph, survivors: &[bool], end: End) -> Self {
        let (mut readers_below, mut live) = (Vec::with_capacity(survivors.len()), PerClass::default());
        for (value, &survives) in graph.values.iter().zip(survivors) {
            let (readers, is_live) = match end {
                End::Top => (value.readers.len() as u16, value.writer.is_none()),
                End::Bottom => (0, survives),
            };
            readers_below.push(readers + u16::from(survives));
            live[value.class as usize] += i32::from(is_live);
        }
        Self { graph, end, readers_below, live }
    }

    /// What placing the node next would add.
    pub fn change(&self, id: NodeId) -> PerClass {
        let (node, mut change) = (self.graph.node(id), PerClass::default());
        let readers = |&value: &ValueId| self.readers_below[usize::from(value)];
        let (last_read, downward) = match self.end {
            End::Top => (1, 1),
            End::Bottom => (0, -1),
        };
        let born = node.writes.iter().filter(|value| readers(value) > 0);
        born.for_each(|&value| change[self.graph.value(value).class as usize] += downward);
        let dying = node.reads.iter().filter(|value| readers(value) == last_read);
        dying.for_each(|&value| change[self.graph.value(value).class as usize] -= downward);
        change
    }

    pub fn place(&mut self, id: NodeId) {
        let change = self.change(id);
        self.live = std::array::from_fn(|class| self.live[class] + change[class]);
        for &value in &self.graph.node(id).reads {
            match self.end {
                End::Top => self.readers_below[usize::from(value)] -= 1,
                End::Bottom => self.readers_below[usize::from(value)] += 1,
            }
        }
    }
}

/// The most values that are live at once.
pub(super) fn peak(graph: &Graph, survivors: &[bool], order: impl Iterator<Item = NodeId>) -> PerClass {
    let mut pressure = Pressure::new(graph, survivors, End::Top);
    order.fold(pressure.live, |peak, id| {
        pressure.place(id);
        std::array::from_fn(|class| peak[class].max(pressure.live[class]))
    })
}
