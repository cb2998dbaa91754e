//! What the scheduler must know about an instruction, and how long a sequence of them takes.

use regalloc2::OperandKind;

use crate::backend::MachineBackend;
use crate::function::{Instruction, Operation, physical};

/// Time is counted in issue slots, of which a cycle has this many.
pub(crate) const CYCLE: u32 = 4;

/// A group of execution ports that do the same work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Port {
    Integer,
    Multiply,
    Add,
    Shuffle,
    Logic,
    Divide,
    Load,
    Store,
}

/// A time for each [`Port`].
pub(super) type PerPort = [u32; Port::Store as usize + 1];

#[derive(Clone, Copy)]
pub(crate) struct Cost {
    /// Until the result can be used.
    pub latency: u32,
    /// The group that computes and the one that moves data, each with the time until it takes more work.
    pub ports: [Option<(Port, u32)>; 2],
}

impl Cost {
    pub(super) fn ports(self) -> impl Iterator<Item = (usize, u32)> {
        self.ports.into_iter().flatten().map(|(port, busy)| (port as usize, busy))
    }
}

/// The bytes that an instruction reads or writes. Registers are named by `R`.
#[derive(Clone, Copy)]
pub(crate) struct Access<R> {
    pub area: Area,
    pub base: Option<R>,
    /// With its scale.
    pub index: Option<(R, u8)>,
    pub start: i64,
    pub end: i64,
    pub writes: bool,
}

/// Memory that no access to another area touches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Area {
    Spills,
    /// A frame whose address is never taken.
    Frame,
    Anywhere,
}

impl<R: Copy + PartialEq> Access<R> {
    /// `name` names an operand's register.
    pub(super) fn of(
        instruction: &Instruction,
        backend: &dyn MachineBackend,
        frame_escapes: bool,
        name: impl Fn(u8) -> R,
    ) -> Option<Self> {
        if let Operation::Spill(offset) | Operation::Reload(offset) = instruction.operation {
            // Slots of different classes never overlap, so the first byte stands for all.
            let (start, writes) = (offset.into(), matches!(instruction.operation, Operation::Spill(_)));
            return Some(Self { area: Area::Spills, base: None, index: None, start, end: start + 1, writes });
        }
        let Access { area, base, index, start, end, writes } = backend.access(instruction)?;
        let (base, index) = (base.map(&name), index.map(|(index, scale)| (name(index), scale)));
        Some(Self { area: if frame_escapes { Area::Anywhere } else { area }, base, index, start, end, writes })
    }

    fn has_registers_of(&self, other: &Self) -> bool {
        (self.base, self.index) == (other.base, other.index)
    }

    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        let may_overlap = !self.has_registers_of(other) || self.start < other.end && other.start < self.end;
        (self.writes || other.writes) && self.area == other.area && may_overlap
    }

    pub(super) fn is_continued_by(&self, next: &Self) -> bool {
        (self.end, self.area, self.writes) == (next.start, next.area, next.writes) && self.has_registers_of(next)
    }
}

/// The operands of one kind, each as its position and its register's number: the physical one after allocation.
pub(super) fn registers(
    instruction: &Instruction,
    kind: OperandKind,
    is_allocated: bool,
) -> impl Iterator<Item = (usize, usize)> {
    let operands = instruction.operands.iter().enumerate().filter(move |(_, operand)| operand.kind() == kind);
    operands.map(move |(position, &operand)| {
        let place = physical(operand).filter(|_| is_allocated);
        (position, place.map_or(operand.vreg().vreg(), |register| register.index()))
    })
}

/// How many instructions may wait for their operands before issue stops. Real queues are longer, but in a loop they
/// are still filled by the trip before.
const WINDOW: usize = 8;

/// Times instructions on a simple out-of-order core.
pub(super) struct Stopwatch {
    is_allocated: bool,
    /// When each register gets its value. The clock runs on from one measurement to the next, so none clears this.
    ready: Vec<u64>,
    now: u64,
}

impl Stopwatch {
    pub fn new(registers: usize, is_allocated: bool) -> Self {
        Self { is_allocated, ready: vec![0; registers], now: 0 }
    }

    pub fn time<'a>(&mut self, sequence: impl Iterator<Item = (&'a Instruction, Cost)>) -> u32 {
        let (began, mut issued) = (self.now, self.now);
        let mut free = PerPort::default().map(|_| began);
        let mut starts = [began; WINDOW];
        for (slot, (instruction, cost)) in (0..WINDOW).cycle().zip(sequence) {
            issued = starts[slot].max(issued + 1);
            let sources = registers(instruction, OperandKind::Use, self.is_allocated);
            let ready = sources.map(|(_, register)| self.ready[register]).fold(issued, u64::max);
            starts[slot] = cost.ports().map(|(port, _)| free[port]).fold(ready, u64::max);
            cost.ports().for_each(|(port, busy)| free[port] = free[port].max(issued) + u64::from(busy));
            let done = starts[slot] + u64::from(cost.latency);
            for (_, register) in registers(instruction, OperandKind::Def, self.is_allocated) {
                self.ready[register] = done;
            }
            self.now = self.now.max(done);
        }
        let ended = free.into_iter().fold(issued, u64::max);
        self.now = self.now.max(ended);
        (ended - began) as u32
    }
}

/// How long each group of ports is busy with these instructions.
pub(super) fn work(costs: impl Iterator<Item = Cost>) -> PerPort {
    let mut work = PerPort::default();
    costs.flat_map(Cost::ports).for_each(|(port, busy)| work[port] += busy);
    work
}
