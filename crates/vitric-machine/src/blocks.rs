//! Writes the blocks of an allocated function in their order, with the jumps that this leaves.

use cranelift_entity::entity_impl;

use crate::function::{Block, Condition, Instruction, MachineFunction, Operation};

/// The width of an instruction fetch on x86-64, and what Arm's guides to the Neoverse cores advise.
const LOOP_ALIGNMENT: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Label(u32);
entity_impl!(Label);

/// The control flow of an assembler.
pub(crate) trait Jumps {
    fn label(&mut self) -> Label;
    fn place(&mut self, label: Label);
    fn jump(&mut self, condition: Option<Condition>, label: Label);
    /// Pads with no-ops.
    fn align(&mut self, alignment: usize);
}

/// `write` must leave out a block's closing jump or branch.
pub(crate) fn write_blocks<W, A: Jumps>(
    function: &MachineFunction,
    writer: &mut W,
    assembler: impl Fn(&mut W) -> &mut A,
    write: impl Fn(&mut W, &Instruction),
) {
    let labels: Vec<_> = function.blocks.iter().map(|_| assembler(writer).label()).collect();
    let mut blocks = function.blocks.iter().zip(&labels).filter(|(block, _)| !only_jumps(block)).peekable();
    while let Some((block, &label)) = blocks.next() {
        if block.is_aligned {
            assembler(writer).align(LOOP_ALIGNMENT);
        }
        assembler(writer).place(label);
        block.instructions.iter().for_each(|instruction| write(writer, instruction));

        let (code, next) = (assembler(writer), blocks.peek().map(|&(_, &label)| label));
        let to = |which: usize| labels[destination(function, block.successors[which].index())];
        let (branch, otherwise) = match block.instructions.last().map(|last| &last.operation) {
            Some(Operation::Branch(condition)) if Some(to(0)) == next => (Some((condition.negated(), to(1))), to(0)),
            Some(&Operation::Branch(condition)) => (Some((condition, to(0))), to(1)),
            Some(Operation::Jump) => (None, to(0)),
            _ => continue,
        };
        if let Some((condition, label)) = branch {
            code.jump(Some(condition), label);
        }
        if Some(otherwise) != next {
            code.jump(None, otherwise);
        }
    }
}

/// Most blocks that only split an edge are still empty after allocation, and are left out.
fn only_jumps(block: &Block) -> bool {
    matches!(block.instructions[..], [Instruction { operation: Operation::Jump, .. }]) && !block.is_aligned
}

fn destination(function: &MachineFunction, mut block: usize) -> usize {
    while only_jumps(&function.blocks[block]) {
        block = function.blocks[block].successors[0].index();
    }
    block
}
