//! Where each value is defined, used and live, and what the loops ask of the registers.

use std::ops::Range;

use regalloc2::{OperandConstraint, OperandKind, PReg, VReg};
use smallvec::SmallVec;

use crate::function::{MachineFunction, Operation};

/// An instruction's number, counted through all blocks. A block's arguments are used by its last instruction.
pub(super) type Position = usize;

/// Values of each register class.
pub(super) type Pressure = [usize; 3];

/// The register in which a value would spare a move further down.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    Register(PReg),
    /// That of a block's parameter, which the value becomes.
    Parameter(VReg),
}

#[derive(Clone, Default)]
pub(super) struct Life {
    /// From the first write to the last position at which it is live.
    pub span: Range<Position>,
    pub goal: Option<Goal>,
    /// Its part of `Lifetimes::uses`.
    uses: Range<usize>,
    block: usize,
}

#[derive(Clone, Default)]
pub(super) struct BlockInfo {
    pub positions: Range<Position>,
    pub predecessors: SmallVec<[usize; 2]>,
    /// In order, and without the parameters.
    pub live_in: Vec<VReg>,
    /// The first block of the innermost loop around this one.
    pub header: Option<usize>,
    /// For a loop's first block, its last.
    pub latch: Option<usize>,
    /// The most values that are live at once.
    pressure: Pressure,
}

pub(super) struct Lifetimes {
    pub blocks: Vec<BlockInfo>,
    lives: Vec<Life>,
    uses: Vec<Position>,
    /// For each instruction, a bit for each operand whose value is not live after it.
    deaths: Vec<u32>,
    /// For each instruction, the number of loops around it.
    depths: Vec<u8>,
    calls: Vec<Position>,
}

/// Each use, in order.
fn each_use(function: &MachineFunction, mut visit: impl FnMut(VReg, Position, usize)) {
    let mut position = 0;
    for (number, block) in function.blocks.iter().enumerate() {
        for instruction in &block.instructions {
            let uses = instruction.operands.iter().filter(|operand| operand.kind() == OperandKind::Use);
            uses.for_each(|operand| visit(operand.vreg(), position, number));
            position += 1;
        }
        block.arguments.iter().for_each(|&argument| visit(argument, position - 1, number));
    }
}

impl Lifetimes {
    pub fn new(function: &MachineFunction) -> Self {
        let count = function.instruction_count();
        let mut this = Self {
            blocks: vec![BlockInfo::default(); function.blocks.len()],
            lives: vec![Life::default(); function.virtual_registers],
            uses: Vec::new(),
            deaths: vec![0; count],
            depths: vec![0; count],
            calls: Vec::new(),
        };
        this.find_definitions(function);
        this.find_loops(function);
        let distant_uses = this.list_uses(function);
        this.spread_liveness(distant_uses);
        let mut live = Live { marks: vec![usize::MAX; function.virtual_registers], block: 0, pressure: [0; 3] };
        (0..function.blocks.len()).rev().for_each(|block| this.scan_backwards(function, block, &mut live));
        this
    }

    pub fn of(&self, value: VReg) -> &Life {
        &self.lives[value.vreg()]
    }

    pub fn dies(&self, position: Position, operand: usize) -> bool {
        self.deaths[position] >> operand & 1 == 1
    }

    pub fn is_live_in(&self, value: VReg, block: usize) -> bool {
        self.blocks[block].live_in.binary_search(&value).is_ok()
    }

    pub fn is_used(&self, value: VReg) -> bool {
        !self.of(value).uses.is_empty()
    }

    pub fn outlives_a_call(&self, value: VReg, from: Position) -> bool {
        let next = self.calls.get(self.calls.partition_point(|&call| call <= from));
        next.is_some_and(|&call| call < self.of(value).span.end)
    }

    fn uses_in(&self, value: VReg, positions: Range<Position>) -> &[Position] {
        let uses = &self.uses[self.of(value).uses.clone()];
        &uses[uses.partition_point(|&it| it < positions.start)..uses.partition_point(|&it| it < positions.end)]
    }

    fn loop_blocks(&self, header: usize) -> &[BlockInfo] {
        &self.blocks[header..=self.blocks[header].latch.expect("a header has a latch")]
    }

    fn loop_positions(&self, header: usize) -> Range<Position> {
        let blocks = self.loop_blocks(header);
        blocks[0].positions.start..blocks[blocks.len() - 1].positions.end
    }

    pub fn loop_pressure(&self, header: usize, class: usize) -> usize {
        self.loop_blocks(header).iter().map(|block| block.pressure[class]).max().unwrap_or(0)
    }

    /// An estimate of the reads in one trip of a loop, if each loop within makes eight trips.
    pub fn reads_in_loop(&self, value: VReg, header: usize) -> u64 {
        let positions = self.loop_positions(header);
        let weight = |&position: &Position| 1 << (3 * (self.depths[position] - self.depths[positions.start]).min(10));
        self.uses_in(value, positions.clone()).iter().map(weight).sum()
    }

    /// How far off a live value's next use is. One in the next trip of the loop is nearer than any after the loop.
    pub fn distance(&self, value: VReg, block: usize, position: Position) -> usize {
        let count = self.deaths.len();
        let next = self.uses_in(value, position..count).first().map_or(count, |next| next - position);
        let Some(header) = self.blocks[block].header else { return next };
        let Range { start, end } = self.loop_positions(header);
        if position + next < end {
            return next;
        }
        let next_trip = self.uses_in(value, start..position).first().filter(|_| self.of(value).block < header);
        next_trip.map_or(count + next, |first| end - position + first - start)
    }

    fn find_definitions(&mut self, function: &MachineFunction) {
        let mut position = 0;
        for (number, block) in function.blocks.iter().enumerate() {
            let start = position;
            // Parameters are written by the jumps that lead here.
            let first_jump = self.blocks[number].predecessors.first().map(|&it| self.blocks[it].positions.end - 1);
            let mut define =
                |value: VReg, span| self.lives[value.vreg()] = Life { span, block: number, ..Life::default() };
            block.params.iter().for_each(|&param| define(param, first_jump.unwrap_or(start)..start));
            for instruction in &block.instructions {
                let results = instruction.operands.iter().filter(|operand| operand.kind() == OperandKind::Def);
                results.for_each(|result| define(result.vreg(), position..position + 1));
                self.calls.extend(matches!(instruction.operation, Operation::Call { .. }).then_some(position));
                position += 1;
            }
            self.blocks[number].positions = start..position;
            block.successors.iter().for_each(|successor| self.blocks[successor.index()].predecessors.push(number));
        }
    }

    fn find_loops(&mut self, function: &MachineFunction) {
        for header in 0..self.blocks.len() {
            self.blocks[header].latch = self.blocks[header].predecessors.last().copied().filter(|&it| it >= header);
            let Some(latch) = self.blocks[header].latch else { continue };
            self.blocks[header..=latch].iter_mut().for_each(|block| block.header = Some(header));
            let positions = self.loop_positions(header);
            function.blocks[header].params.iter().for_each(|it| self.lives[it.vreg()].span.end = positions.end - 1);
            self.depths[positions].iter_mut().for_each(|depth| *depth = depth.saturating_add(1));
        }
    }

    /// Returns each value with the blocks that use it, other than its own.
    fn list_uses(&mut self, function: &MachineFunction) -> Vec<(VReg, usize)> {
        each_use(function, |value, _, _| self.lives[value.vreg()].uses.end += 1);
        let mut total = 0;
        for life in &mut self.lives {
            let start = total;
            total += life.uses.end;
            life.uses = start..start;
        }
        self.uses = vec![0; total];
        let mut distant = Vec::new();
        each_use(function, |value, position, block| {
            let life = &mut self.lives[value.vreg()];
            let is_known = !life.uses.is_empty() && self.uses[life.uses.end - 1] >= self.blocks[block].positions.start;
            distant.extend((block != life.block && !is_known).then_some((value, block)));
            self.uses[life.uses.end] = position;
            life.uses.end += 1;
            life.span.end = life.span.end.max(position);
        });
        distant
    }

    /// Walks from each use back to the definition, one value after another.
    fn spread_liveness(&mut self, mut distant_uses: Vec<(VReg, usize)>) {
        distant_uses.sort_unstable();
        let mut pending = Vec::new();
        for (value, block) in distant_uses {
            let life = &mut self.lives[value.vreg()];
            pending.push(block);
            while let Some(block) = pending.pop() {
                if block == life.block || self.blocks[block].live_in.last() == Some(&value) {
                    continue;
                }
                self.blocks[block].live_in.push(value);
                for &predecessor in &self.blocks[block].predecessors {
                    life.span.end = life.span.end.max(self.blocks[predecessor].positions.end - 1);
                    pending.push(predecessor);
                }
            }
        }
    }

    /// Finds a block's deaths and pressure, and hands goals up from each value to the one that it continues.
    fn scan_backwards(&mut self, function: &MachineFunction, number: usize, live: &mut Live) {
        let block = &function.blocks[number];
        (live.block, live.pressure) = (number, [0; 3]);
        for successor in block.successors.iter().map(|it| it.index()) {
            self.blocks[successor].live_in.iter().for_each(|&value| _ = live.insert(value));
            let is_join = self.blocks[successor].latch.is_none();
            for (&argument, &param) in block.arguments.iter().zip(&function.blocks[successor].params) {
                if live.insert(argument) {
                    let further = self.of(param).goal.filter(|_| is_join);
                    self.lives[argument.vreg()].goal = further.or(Some(Goal::Parameter(param)));
                }
            }
        }
        let mut most = live.pressure;
        for (position, instruction) in self.blocks[number].positions.clone().zip(&block.instructions).rev() {
            let operands = || instruction.operands.iter().enumerate();
            for (index, operand) in operands() {
                self.deaths[position] |= u32::from(!live.contains(operand.vreg())) << index;
            }
            for (_, result) in operands().filter(|(_, operand)| operand.kind() == OperandKind::Def) {
                live.remove(result.vreg());
                if let OperandConstraint::Reuse(input) = result.constraint()
                    && self.dies(position, input)
                {
                    self.lives[instruction.operands[input].vreg().vreg()].goal = self.of(result.vreg()).goal;
                }
            }
            for (_, input) in operands().filter(|(_, operand)| operand.kind() == OperandKind::Use) {
                if let (true, OperandConstraint::FixedReg(register)) = (live.insert(input.vreg()), input.constraint()) {
                    self.lives[input.vreg().vreg()].goal = Some(Goal::Register(register));
                }
            }
            most = [0, 1, 2].map(|class| most[class].max(live.pressure[class]));
        }
        self.blocks[number].pressure = most;
    }
}

/// The values that are live at one point of a block.
struct Live {
    /// A live value's is the block's number, so that nothing need be cleared between blocks.
    marks: Vec<usize>,
    block: usize,
    pressure: Pressure,
}

impl Live {
    fn contains(&self, value: VReg) -> bool {
        self.marks[value.vreg()] == self.block
    }

    /// Whether the value is new.
    fn insert(&mut self, value: VReg) -> bool {
        let is_new = std::mem::replace(&mut self.marks[value.vreg()], self.block) != self.block;
        self.pressure[value.class() as usize] += usize::from(is_new);
        is_new
    }

    fn remove(&mut self, value: VReg) {
        let was_live = std::mem::replace(&mut self.marks[value.vreg()], usize::MAX) == self.block;
        self.pressure[value.class() as usize] -= usize::from(was_live);
    }
}
