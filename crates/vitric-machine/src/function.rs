//! Machine functions: blocks of instructions, in SSA form until their registers are allocated.

use cranelift_entity::{PrimaryMap, entity_impl};
use regalloc2::{Block as BlockId, Operand, OperandConstraint, OperandKind, PReg, PRegSet, RegClass, VReg};
use smallvec::SmallVec;
use vitric_abi::Status;
use vitric_kernel::{Compare, Function, FunctionId};
use vitric_pass::Origin;
use vitric_target::Target;

use crate::{aarch64, x86_64};

/// The alignment of the frame, and of each area in it.
pub(crate) const FRAME_ALIGNMENT: u32 = 64;
/// A frame never steps further than this without touching the stack, so that it cannot jump over the guard page.
pub(crate) const SMALLEST_PAGE: u32 = 4096;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ConstantId(u32);
entity_impl!(ConstantId, "constant");

/// Bytes in the pool. Their number is a power of two, and is also their alignment.
pub(crate) type Constant = SmallVec<[u8; 64]>;

#[derive(Clone, Debug)]
pub struct MachineFunction {
    pub name: String,
    pub origin: Origin,
    pub(crate) target: Target,
    /// In the order of the code. A loop's blocks are adjacent, and only the last block returns.
    pub(crate) blocks: Vec<Block>,
    pub(crate) constants: PrimaryMap<ConstantId, Constant>,
    pub(crate) virtual_registers: usize,
    /// The size of the frame so far. Offsets count up from the stack pointer.
    pub(crate) frame_bytes: u32,
    /// Without vectors, only the low part of a float register is ever moved or spilled.
    pub(crate) has_vectors: bool,
    /// Each operand is fixed to a physical register, and no block has parameters.
    pub(crate) is_allocated: bool,
    /// The regions that were scheduled before allocation, each with its block, its start and its source order.
    pub(crate) other_orders: Vec<(usize, usize, Vec<Instruction>)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub params: Vec<VReg>,
    pub instructions: Vec<Instruction>,
    pub successors: SmallVec<[BlockId; 2]>,
    /// What a closing [`Operation::Jump`] hands to its successor's parameters.
    pub arguments: Vec<VReg>,
    /// Whether it belongs to a loop that holds no other.
    pub is_innermost: bool,
    /// Whether such a loop starts here.
    pub is_aligned: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub operation: Operation,
    pub operands: SmallVec<[Operand; 4]>,
}

#[derive(Clone, Debug)]
pub(crate) enum Operation {
    /// Defines the registers that the caller has set.
    Entry,
    /// Sets the first operand to the second. Only the allocator makes these three.
    Copy,
    /// To and from this offset in the frame.
    Spill(u32),
    Reload(u32),
    /// With a `status_base`, a callee's status other than 0 is added to it and returned.
    Call {
        callee: Callee,
        status_base: Option<Status>,
    },
    /// Returns the status if the condition holds. Nothing is live on that path, so the block goes on.
    FailIf(Condition, Status),
    Jump,
    /// To the first successor if the condition holds, and otherwise to the second.
    Branch(Condition),
    /// Returns 0.
    Return,
    X86_64(x86_64::Operation),
    AArch64(aarch64::Operation),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Callee {
    Function(FunctionId),
    /// The function at this offset in the host table, which is the first argument.
    Host(i32),
}

/// A test of the flags that the latest comparison left. `Below` and `Above` are unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    Equal,
    NotEqual,
    Less,
    GreaterEqual,
    LessEqual,
    Greater,
    Below,
    AboveEqual,
    BelowEqual,
    Above,
    Unordered,
    Ordered,
}

/// What an instruction is for, beyond its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Only its results matter. It may read memory, and may spoil the flags.
    Computes,
    /// Only the flags that it sets matter.
    Compares,
    /// Only its results matter, and they depend on the flags.
    ComputesFromFlags,
    /// It writes memory or leaves the block.
    Acts,
    ActsOnFlags,
}

impl Effect {
    pub fn ignores_flags(self) -> bool {
        matches!(self, Self::Computes | Self::Acts)
    }
}

impl MachineFunction {
    /// With an entry block, for the instructions of `kernel`.
    pub(crate) fn empty(target: Target, kernel: &Function) -> Self {
        Self {
            name: kernel.name.clone(),
            origin: kernel.origin.clone(),
            target,
            blocks: vec![Block::default()],
            constants: PrimaryMap::new(),
            virtual_registers: 0,
            frame_bytes: 0,
            has_vectors: kernel.types.values().any(|ty| ty.is_vector()),
            is_allocated: false,
            other_orders: Vec::new(),
        }
    }

    pub(crate) fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    pub fn instruction_count(&self) -> usize {
        self.instructions().count()
    }

    /// After allocation.
    pub(crate) fn written_registers(&self) -> PRegSet {
        let operands = self.instructions().flat_map(|instruction| &instruction.operands);
        operands.filter(|operand| operand.kind() == OperandKind::Def).copied().filter_map(physical).collect()
    }

    /// Whether it needs room on the stack, or calls.
    pub(crate) fn needs_frame(&self) -> bool {
        self.frame_bytes > 0 || self.instructions().any(|it| matches!(it.operation, Operation::Call { .. }))
    }

    pub(crate) fn new_register(&mut self, class: RegClass) -> VReg {
        self.virtual_registers += 1;
        VReg::new(self.virtual_registers - 1, class)
    }

    /// Puts scheduled regions back in source order, or the other way round.
    pub(crate) fn swap_orders(&mut self) {
        for (block, start, other) in &mut self.other_orders {
            self.blocks[*block].instructions[*start..][..other.len()].swap_with_slice(other);
        }
    }

    /// Returns the offset of a new area in the frame.
    pub(crate) fn grow_frame(&mut self, bytes: usize) -> u32 {
        let offset = self.frame_bytes;
        let end = offset as usize + bytes.next_multiple_of(FRAME_ALIGNMENT as usize);
        assert!(end < 1 << 30, "the frame of {} is too large", self.name);
        self.frame_bytes = end as u32;
        offset
    }
}

impl Instruction {
    pub fn new(operation: Operation, operands: impl IntoIterator<Item = Operand>) -> Self {
        Self { operation, operands: operands.into_iter().collect() }
    }

    /// Where an operand lies after allocation.
    pub fn register(&self, operand: u8) -> PReg {
        physical(self.operands[usize::from(operand)]).expect("registers are allocated")
    }
}

pub(crate) fn physical(operand: Operand) -> Option<PReg> {
    match operand.constraint() {
        OperandConstraint::FixedReg(register) => Some(register),
        _ => None,
    }
}

impl Operation {
    pub fn effect(&self) -> Effect {
        match self {
            Self::Copy | Self::Reload(_) => Effect::Computes,
            Self::Entry | Self::Spill(_) | Self::Call { .. } | Self::Jump | Self::Return => Effect::Acts,
            Self::FailIf(..) | Self::Branch(_) => Effect::ActsOnFlags,
            Self::X86_64(operation) => operation.effect(),
            Self::AArch64(operation) => operation.effect(),
        }
    }
}

impl Condition {
    /// For a comparison of integers.
    pub fn of(op: Compare) -> Self {
        match op {
            Compare::Equal => Self::Equal,
            Compare::NotEqual => Self::NotEqual,
            Compare::Less => Self::Less,
            Compare::LessEqual => Self::LessEqual,
            Compare::LessUnsigned => Self::Below,
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterEqual,
            Self::GreaterEqual => Self::Less,
            Self::LessEqual => Self::Greater,
            Self::Greater => Self::LessEqual,
            Self::Below => Self::AboveEqual,
            Self::AboveEqual => Self::Below,
            Self::BelowEqual => Self::Above,
            Self::Above => Self::BelowEqual,
            Self::Unordered => Self::Ordered,
            Self::Ordered => Self::Unordered,
        }
    }

    /// The same test, for a comparison whose operands have changed places.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Equal | Self::NotEqual | Self::Unordered | Self::Ordered => self,
            Self::Less => Self::Greater,
            Self::Greater => Self::Less,
            Self::LessEqual => Self::GreaterEqual,
            Self::GreaterEqual => Self::LessEqual,
            Self::Below => Self::Above,
            Self::Above => Self::Below,
            Self::BelowEqual => Self::AboveEqual,
            Self::AboveEqual => Self::BelowEqual,
        }
    }
}
