//! Register allocation, by regalloc2.

use std::cell::Cell;

use regalloc2::{Algorithm, Allocation, Block as BlockId, Edit, Inst, InstRange, MachineEnv, Operand};
use regalloc2::{OperandConstraint, Output, PReg, PRegSet, RegClass, RegallocOptions, VReg};
use smallvec::SmallVec;
use vitric_pass::Counters;

use crate::counters;
use crate::function::{Instruction, MachineFunction, Operation};

/// The unit in which regalloc2 measures spill slots.
const WORD: usize = 8;

/// Bounds the memory that a thread holds on to once compilation is over.
const MOST_INSTRUCTIONS_IN_KEPT_TABLES: usize = 2048;

thread_local! {
    /// The allocator's tables, kept from one function to the next so that their memory is asked for only once.
    static TABLES: Cell<Option<Box<regalloc2::Ctx>>> = const { Cell::new(None) };
}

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
        [0, 1, 2].map(|class| self.preferred[class].into_iter().chain(self.preserved[class]).count())
    }

    fn environment(&self) -> MachineEnv {
        MachineEnv {
            preferred_regs_by_class: self.preferred,
            non_preferred_regs_by_class: self.preserved,
            scratch_by_class: [None; 3],
            fixed_stack_slots: Vec::new(),
        }
    }

    /// Each clobber costs the allocator time, and a function of many calls seldom has anything but integers.
    fn clobbers(&self, instructions: &[&Instruction]) -> PRegSet {
        let mut is_used = [false; 3];
        for operand in instructions.iter().flat_map(|instruction| &instruction.operands) {
            is_used[operand.class() as usize] = true;
        }
        (0..3).filter(|&class| is_used[class]).flat_map(|class| self.lost_in_calls[class]).collect()
    }
}

pub(crate) fn allocate(function: &mut MachineFunction, counts: &mut Counters) {
    let mut output = View::new(function).allocate();
    if !function.other_orders.is_empty() {
        output = no_worse_than_unscheduled(function, output, counts);
        function.other_orders.clear();
    }
    apply(function, &output, counts);
}

/// The scheduler only estimates what the allocator will do. Where a hot loop has come out with a spill or a move, the
/// source order is allocated too, and is kept if it needs fewer of them in any block.
fn no_worse_than_unscheduled(function: &mut MachineFunction, scheduled: Output, counts: &mut Counters) -> Output {
    let edits = hot_edits(function, &scheduled);
    if edits.iter().all(|&count| count == 0) {
        return scheduled;
    }
    function.swap_orders();
    let unscheduled = View::new(function).allocate();
    if hot_edits(function, &unscheduled).iter().zip(&edits).any(|(without, with)| without < with) {
        counts.add(counters::SCHEDULES_UNDONE, function.other_orders.len());
        return unscheduled;
    }
    function.swap_orders();
    scheduled
}

/// The spills, reloads and moves that each block of an innermost loop would get.
fn hot_edits(function: &MachineFunction, output: &Output) -> Vec<usize> {
    let edits_before = |position| output.edits.partition_point(|(point, _)| point.inst().index() < position);
    let is_move = |&(position, instruction): &(usize, &Instruction)| {
        matches!(instruction.operation, Operation::Copy)
            && matches!(output.inst_allocs(Inst::new(position)), [to, from] if to != from)
    };
    let (mut counts, mut start) = (Vec::new(), 0);
    for block in &function.blocks {
        let end = start + block.instructions.len();
        if block.is_innermost {
            let moves = (start..).zip(&block.instructions).filter(is_move).count();
            counts.push(edits_before(end) - edits_before(start) + moves);
        }
        start = end;
    }
    counts
}

/// Fixes the operands to their registers, and turns the allocator's edits into instructions.
fn apply(function: &mut MachineFunction, output: &Output, counts: &mut Counters) {
    let spill_area = function.grow_frame(output.num_spillslots * WORD);
    let mut edits = output.edits.iter().peekable();
    let mut position = Inst::new(0);
    let (mut spills, mut reloads, mut moves, mut innermost) = (0, 0, 0, 0);
    for block in &mut function.blocks {
        let selected = std::mem::take(&mut block.instructions);
        block.instructions.reserve(selected.len());
        for mut instruction in selected {
            let before = regalloc2::ProgPoint::before(position);
            while let Some((_, Edit::Move { from, to })) = edits.next_if(|(point, _)| *point <= before) {
                block.instructions.push(transfer(*from, *to, spill_area));
            }
            for (operand, place) in instruction.operands.iter_mut().zip(output.inst_allocs(position)) {
                let register = OperandConstraint::FixedReg(place.as_reg().expect("each operand asks for a register"));
                *operand = Operand::new(operand.vreg(), register, operand.kind(), operand.pos());
            }
            if !matches!(instruction.operation, Operation::Copy if instruction.register(0) == instruction.register(1)) {
                block.instructions.push(instruction);
            }
            position = position.next();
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
        (None, None) => unreachable!("regalloc2 moves between slots through a register"),
    }
}

/// A function as regalloc2 sees it, with its instructions numbered throughout.
struct View<'a> {
    function: &'a MachineFunction,
    registers: RegisterFile,
    clobbers: PRegSet,
    instructions: Vec<&'a Instruction>,
    ranges: Vec<InstRange>,
    predecessors: Vec<SmallVec<[BlockId; 2]>>,
}

impl<'a> View<'a> {
    fn new(function: &'a MachineFunction) -> Self {
        let (mut instructions, mut ranges) = (Vec::new(), Vec::new());
        let mut predecessors = vec![SmallVec::new(); function.blocks.len()];
        for (number, block) in function.blocks.iter().enumerate() {
            let start = Inst::new(instructions.len());
            instructions.extend(&block.instructions);
            ranges.push(InstRange::new(start, Inst::new(instructions.len())));
            for successor in &block.successors {
                predecessors[successor.index()].push(BlockId::new(number));
            }
        }
        let registers = function.isa.backend().register_file(function);
        Self { function, clobbers: registers.clobbers(&instructions), registers, instructions, ranges, predecessors }
    }

    fn allocate(&self) -> Output {
        let (name, allocatable) = (&self.function.name, &self.registers.environment());
        let options = RegallocOptions { algorithm: Algorithm::Ion, validate_ssa: cfg!(test), verbose_log: false };
        let mut tables = TABLES.take().unwrap_or_default();
        if let Err(error) = regalloc2::run_with_ctx(self, allocatable, &options, &mut tables) {
            panic!("cannot allocate the registers of {name}: {error}");
        }
        let output = std::mem::take(&mut tables.output);
        TABLES.set((self.instructions.len() <= MOST_INSTRUCTIONS_IN_KEPT_TABLES).then_some(tables));
        if cfg!(test) {
            let mut checker = regalloc2::checker::Checker::new(self, allocatable);
            checker.prepare(&output);
            checker.run().unwrap_or_else(|errors| panic!("the registers of {name} are wrong: {errors:?}"));
        }
        output
    }
}

impl regalloc2::Function for View<'_> {
    fn num_insts(&self) -> usize {
        self.instructions.len()
    }

    fn num_blocks(&self) -> usize {
        self.ranges.len()
    }

    fn num_vregs(&self) -> usize {
        self.function.virtual_registers
    }

    fn entry_block(&self) -> BlockId {
        BlockId::new(0)
    }

    fn block_insns(&self, block: BlockId) -> InstRange {
        self.ranges[block.index()]
    }

    fn block_succs(&self, block: BlockId) -> &[BlockId] {
        &self.function.blocks[block.index()].successors
    }

    fn block_preds(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    fn block_params(&self, block: BlockId) -> &[VReg] {
        &self.function.blocks[block.index()].params
    }

    fn branch_blockparams(&self, block: BlockId, _: Inst, _: usize) -> &[VReg] {
        &self.function.blocks[block.index()].arguments
    }

    fn is_ret(&self, inst: Inst) -> bool {
        matches!(self.instructions[inst.index()].operation, Operation::Return)
    }

    fn is_branch(&self, inst: Inst) -> bool {
        matches!(self.instructions[inst.index()].operation, Operation::Jump | Operation::Branch(_))
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.instructions[inst.index()].operands
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        let instruction = self.instructions[inst.index()];
        if !matches!(instruction.operation, Operation::Call { .. }) {
            return PRegSet::empty();
        }
        // A register may not be both a result and a clobber.
        let mut lost = self.clobbers;
        let results = instruction.operands.iter().filter(|operand| operand.kind() == regalloc2::OperandKind::Def);
        for register in results.copied().filter_map(crate::function::physical) {
            lost.remove(register);
        }
        lost
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        self.registers.spill_bytes[class as usize].div_ceil(WORD)
    }
}
