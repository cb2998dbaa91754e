//! AArch64 instructions. Their fields name registers by position among the instruction's operands.

use smallvec::SmallVec;
use vitric_kernel::FunctionId;

use super::form::Opcode;
use crate::function::{Condition, ConstantId, Effect, Instruction, MachineFunction};

#[derive(Clone, Debug)]
pub(crate) enum Operation {
    Single(Single),
    /// Loads a vector from the function's constants.
    Literal(ConstantId),
    AddressOf(FunctionId),
    /// Loads or stores the first lanes of a vector, which are this many bytes each. The operands are the vector, the
    /// address and the number of lanes. NEON has no masked access, so it branches on that number.
    Partial {
        bytes: u8,
        is_store: bool,
    },
}

/// One instruction of the processor.
#[derive(Clone, Debug)]
pub(crate) struct Single {
    pub(super) opcode: Opcode,
    pub(super) effect: Effect,
    /// One for each field of the form.
    pub(super) arguments: SmallVec<[Argument; 4]>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Argument {
    Operand(u8),
    /// The stack pointer.
    Frame,
    Number(i64),
}

impl Operation {
    pub fn effect(&self) -> Effect {
        match self {
            Self::Single(single) => single.effect,
            Self::Partial { is_store: true, .. } => Effect::Acts,
            Self::Literal(_) | Self::AddressOf(_) | Self::Partial { .. } => Effect::Computes,
        }
    }

    pub fn show(&self, instruction: &Instruction, function: &MachineFunction) -> String {
        let name = |operand: u8| function.show_operand(instruction, operand.into());
        match *self {
            Self::Single(Single { opcode, ref arguments, .. }) => opcode.show(|at, field| match arguments[at] {
                Argument::Operand(operand) if function.is_allocated => {
                    opcode.show_field(field, instruction.register(operand).hw_enc() as i64, 0)
                }
                Argument::Operand(operand) => name(operand),
                Argument::Frame => "frame".into(),
                Argument::Number(number) => opcode.show_field(field, number, 0),
            }),
            Self::Literal(id) => format!("ldr {}, {id}", name(0)),
            Self::AddressOf(id) => format!("adr {}, {id}", name(0)),
            Self::Partial { bytes, is_store } => {
                let verb = if is_store { "store" } else { "load" };
                format!("{verb} {}, [{}], {} lanes of {bytes} bytes", name(0), name(1), name(2))
            }
        }
    }
}

pub(super) fn condition_number(condition: Condition) -> i64 {
    match condition {
        Condition::Equal => 0,
        Condition::NotEqual => 1,
        Condition::AboveEqual => 2,
        Condition::Below => 3,
        Condition::Unordered => 6,
        Condition::Ordered => 7,
        Condition::Above => 8,
        Condition::BelowEqual => 9,
        Condition::GreaterEqual => 10,
        Condition::Less => 11,
        Condition::Greater => 12,
        Condition::LessEqual => 13,
    }
}
