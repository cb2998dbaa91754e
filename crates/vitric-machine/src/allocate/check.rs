//! Has regalloc2's checker prove, in tests, that each use finds its value.

use regalloc2::checker::Checker;
use regalloc2::{Allocation, Block as BlockId, Inst, InstRange, MachineEnv, Operand, Output};
use regalloc2::{PRegSet, ProgPoint, RegClass, VReg};
use smallvec::SmallVec;

use super::{Assignment, Edit, RegisterFile, WORD};
use crate::backend;
use crate::function::{Instruction, MachineFunction, Operation};

pub(super) fn check(function: &MachineFunction, assignment: &Assignment) {
    let view = View::new(function);
    let environment = MachineEnv {
        preferred_regs_by_class: view.registers.preferred,
        non_preferred_regs_by_class: view.registers.preserved,
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let edit =
        |&Edit { position, from, to }| (ProgPoint::before(Inst::new(position)), regalloc2::Edit::Move { from, to });
    let counts = view.instructions.iter().map(|instruction| instruction.operands.len() as u32);
    let output = Output {
        num_spillslots: assignment.frame_bytes / WORD,
        edits: assignment.edits.iter().map(edit).collect(),
        allocs: assignment.registers.iter().copied().map(Allocation::reg).collect(),
        inst_alloc_offsets: counts.scan(0, |total, count| Some(std::mem::replace(total, *total + count))).collect(),
        ..Output::default()
    };
    let mut checker = Checker::new(&view, &environment);
    checker.prepare(&output);
    checker
        .run()
        .unwrap_or_else(|errors| panic!("the registers of {} are wrong: {errors:?}\n{function}", function.name));
}

/// A function as regalloc2 sees it, with its instructions numbered throughout.
struct View<'a> {
    function: &'a MachineFunction,
    registers: RegisterFile,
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
        let registers = backend::of(function.target).register_file(function);
        Self { function, registers, instructions, ranges, predecessors }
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
        // A register may not be both a result and a clobber.
        let mut lost = self.registers.clobbers(instruction);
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
