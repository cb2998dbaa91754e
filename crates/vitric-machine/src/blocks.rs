//! The blocks of an allocated function as they follow each other in the code, and the jumps that this leaves.

use smallvec::SmallVec;

use crate::function::{Block, Condition, Instruction, MachineFunction, Operation};

pub(crate) struct Placed<'a> {
    pub number: usize,
    pub block: &'a Block,
    /// They stand for the block's closing jump or branch. Each has the number of a block that is placed.
    pub jumps: SmallVec<[(Option<Condition>, usize); 2]>,
}

/// Most blocks that only split an edge are still empty after allocation, and are left out.
fn only_jumps(block: &Block) -> bool {
    matches!(block.instructions[..], [Instruction { operation: Operation::Jump, .. }]) && !block.is_aligned
}

pub(crate) fn layout(function: &MachineFunction) -> impl Iterator<Item = Placed<'_>> {
    let mut blocks = function.blocks.iter().enumerate().filter(|(_, block)| !only_jumps(block)).peekable();
    std::iter::from_fn(move || {
        let (number, block) = blocks.next()?;
        let next = blocks.peek().map(|&(number, _)| number);
        let to = |which: usize| destination(function, block.successors[which].index());
        let mut jumps = match block.instructions.last()?.operation {
            Operation::Branch(condition) if Some(to(0)) == next => [(Some(condition.negated()), to(1))][..].into(),
            Operation::Branch(condition) => [(Some(condition), to(0)), (None, to(1))].into(),
            Operation::Jump => [(None, to(0))][..].into(),
            _ => SmallVec::new(),
        };
        jumps.retain(|&mut (condition, block)| condition.is_some() || Some(block) != next);
        Some(Placed { number, block, jumps })
    })
}

fn destination(function: &MachineFunction, mut block: usize) -> usize {
    while only_jumps(&function.blocks[block]) {
        block = function.blocks[block].successors[0].index();
    }
    block
}
