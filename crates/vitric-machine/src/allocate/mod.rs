//! Register allocation, in one pass over the blocks.
//!
//! Functions are in SSA form, with structured loops and no critical edges. That allows Belady's rule, extended to loops
//! as by Braun and Hack, with registers chosen on the way. Operands are described in regalloc2's terms, so that its
//! checker can judge the result.

#[cfg(test)]
mod check;
mod edges;
mod lifetimes;
mod moves;
mod scan;
mod slots;

use regalloc2::{Allocation, Operand, OperandConstraint, PReg, PRegSet, VReg};
use vitric_pass::Counters;

use self::lifetimes::{Lifetimes, Position};
use crate::function::{Instruction, MachineFunction, Operation};
use crate::{backend, counters};

/// The unit in which slots are numbered.
const WORD: usize = 8;

/// What the allocator must know about each class of a target's registers.
pub(crate) struct RegisterFile {
    pub preferred: [PRegSet; 3],
    /// The others, which a function must save before it uses them.
    pub preserved: [PRegSet; 3],
    pub lost_in_calls: [PRegSet; 3],
    pub spill_bytes: [usize; 3],
}

impl RegisterFile {
    pub fn counts(&self) -> [usize; 3] {
        [0, 1, 2].map(|class| self.all(class).len() as usize)
    }

    fn all(&self, class: usize) -> PRegSet {
        self.preferred[class] | self.preserved[class]
    }

    fn clobbers(&self, instruction: &Instruction) -> PRegSet {
        let [integers, floats, masks] = self.lost_in_calls;
        if matches!(instruction.operation, Operation::Call { .. }) {
            integers | floats | masks
        } else {
            PRegSet::empty()
        }
    }
}

struct Assignment {
    /// For each operand of each instruction.
    registers: Vec<PReg>,
    /// In order.
    edits: Vec<Edit>,
    frame_bytes: usize,
}

/// A move, spill or reload before the instruction at `position`.
struct Edit {
    position: Position,
    from: Allocation,
    to: Allocation,
}

pub(crate) fn allocate(function: &mut MachineFunction, counts: &mut Counters) {
    let mut assignment = assign(function);
    if !function.other_orders.is_empty() {
        assignment = no_worse_than_unscheduled(function, assignment, counts);
        function.other_orders.clear();
    }
    apply(function, &assignment, counts);
}

fn assign(function: &MachineFunction) -> Assignment {
    let (file, lifetimes) = (backend::of(function.target).register_file(function), Lifetimes::new(function));
    let assignment = scan::scan(function, &file, &lifetimes).finish(&file, &lifetimes);
    #[cfg(test)]
    check::check(function, &assignment);
    assignment
}

/// The scheduler only estimates what the allocator will do. Where a hot loop has come out with a spill or a move, the
/// source order is allocated too, and is kept if it needs fewer of them in any block.
fn no_worse_than_unscheduled(
    function: &mut MachineFunction,
    scheduled: Assignment,
    counts: &mut Counters,
) -> Assignment {
    let edits = hot_edits(function, &scheduled);
    if edits.iter().all(|&count| count == 0) {
        return scheduled;
    }
    function.swap_orders();
    let unscheduled = assign(function);
    if hot_edits(function, &unscheduled).iter().zip(&edits).any(|(without, with)| without < with) {
        counts.add(counters::SCHEDULES_UNDONE, function.other_orders.len());
        return unscheduled;
    }
    function.swap_orders();
    scheduled
}

/// The spills, reloads and moves that each block of an innermost loop would get.
fn hot_edits(function: &MachineFunction, assignment: &Assignment) -> Vec<usize> {
    let edits_before = |position| assignment.edits.partition_point(|edit| edit.position < position);
    let (mut counts, mut start) = (Vec::new(), 0);
    for block in &function.blocks {
        let end = start + block.instructions.len();
        counts.extend(block.is_innermost.then(|| edits_before(end) - edits_before(start)));
        start = end;
    }
    counts
}

/// Fixes the operands to their registers, and turns the edits into instructions.
fn apply(function: &mut MachineFunction, assignment: &Assignment, counts: &mut Counters) {
    let spill_area = function.grow_frame(assignment.frame_bytes);
    let (mut registers, mut edits) = (assignment.registers.iter(), assignment.edits.iter().peekable());
    let mut position = 0;
    let (mut spills, mut reloads, mut moves, mut innermost) = (0, 0, 0, 0);
    for block in &mut function.blocks {
        let selected = std::mem::take(&mut block.instructions);
        block.instructions.reserve(selected.len());
        for mut instruction in selected {
            while let Some(edit) = edits.next_if(|edit| edit.position == position) {
                block.instructions.push(transfer(edit.from, edit.to, spill_area));
            }
            for (operand, &register) in instruction.operands.iter_mut().zip(&mut registers) {
                *operand =
                    Operand::new(operand.vreg(), OperandConstraint::FixedReg(register), operand.kind(), operand.pos());
            }
            block.instructions.push(instruction);
            position += 1;
        }
        block.params.clear();
        block.arguments.clear();
        for instruction in &block.instructions {
            match instruction.operation {
                Operation::Spill(_) => spills += 1,
                Operation::Reload(_) => reloads += 1,
                Operation::Copy => moves += 1,
                _ => continue,
            }
            innermost += usize::from(block.is_innermost);
        }
    }
    function.is_allocated = true;
    counts.add(counters::SPILLS, spills);
    counts.add(counters::RELOADS, reloads);
    counts.add(counters::MOVES, moves);
    counts.add(counters::INNERMOST_EDITS, innermost);
}

fn transfer(from: Allocation, to: Allocation, spill_area: u32) -> Instruction {
    let unnamed = |register: PReg| VReg::new(0, register.class());
    let read = |register| Operand::reg_fixed_use(unnamed(register), register);
    let write = |register| Operand::reg_fixed_def(unnamed(register), register);
    let offset = |slot: Allocation| spill_area + (slot.index() * WORD) as u32;
    match (from.as_reg(), to.as_reg()) {
        (Some(from), Some(to)) => Instruction::new(Operation::Copy, [write(to), read(from)]),
        (Some(from), None) => Instruction::new(Operation::Spill(offset(to)), [read(from)]),
        (None, Some(to)) => Instruction::new(Operation::Reload(offset(from)), [write(to)]),
        (None, None) => unreachable!("a move between slots goes through a register"),
    }
}
