//! The printed form of a machine function.

use std::fmt::{self, Display, Formatter};

use regalloc2::{OperandConstraint, RegClass, VReg};

use crate::backend;
use crate::function::{Block, Callee, Instruction, MachineFunction, Operation};

impl Display for MachineFunction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "function {:?} {}, frame {}", self.name, self.origin, self.frame_bytes)?;
        for (number, block) in self.blocks.iter().enumerate() {
            let note = if block.is_innermost { "  ; innermost loop" } else { "" };
            writeln!(f, "block{number}{}:{note}", parenthesised(&block.params))?;
            for instruction in &block.instructions {
                writeln!(f, "    {}", self.show(block, instruction).trim_end())?;
            }
        }
        self.constants.iter().try_for_each(|(id, bytes)| writeln!(f, "{id}: {}", show_constant(bytes)))
    }
}

impl MachineFunction {
    fn show(&self, block: &Block, instruction: &Instruction) -> String {
        let names = (0..instruction.operands.len()).map(|operand| self.show_operand(instruction, operand));
        let operands = names.collect::<Vec<_>>().join(", ");
        let successor =
            |which: usize| block.successors.get(which).map_or("?".into(), |id| format!("block{}", id.index()));
        match &instruction.operation {
            Operation::Entry => format!("entry {operands}"),
            Operation::Copy => format!("copy {operands}"),
            Operation::Spill(offset) => format!("spill [frame + {offset}], {operands}"),
            Operation::Reload(offset) => format!("reload {operands}, [frame + {offset}]"),
            Operation::Call { callee, status_base } => {
                let failure = status_base.map_or(String::new(), |base| format!(", fail from {base}"));
                match callee {
                    Callee::Function(id) => format!("call {id}({operands}){failure}"),
                    Callee::Host(offset) => format!("call [host + {offset}]({operands}){failure}"),
                }
            }
            Operation::FailIf(condition, status) => format!("fail {status} if {condition:?}"),
            Operation::Jump => format!("jump {}{}", successor(0), parenthesised(&block.arguments)),
            Operation::Branch(condition) => format!("branch {} if {condition:?}, else {}", successor(0), successor(1)),
            Operation::Return => "return".into(),
            Operation::X86_64(operation) => operation.show(instruction, self),
            Operation::AArch64(operation) => operation.show(instruction, self),
        }
    }

    /// A virtual register shows what it is tied to.
    pub(crate) fn show_operand(&self, instruction: &Instruction, operand: usize) -> String {
        let operand = instruction.operands[operand];
        let name = virtual_name(operand.vreg());
        let physical_name = |register| backend::of(self.target).register_name(register, self);
        match operand.constraint() {
            OperandConstraint::FixedReg(register) if self.is_allocated => physical_name(register),
            OperandConstraint::FixedReg(register) => format!("{name}@{}", physical_name(register)),
            OperandConstraint::Reuse(input) => format!("{name}@{}", virtual_name(instruction.operands[input].vreg())),
            _ => name,
        }
    }
}

fn virtual_name(register: VReg) -> String {
    let letter = match register.class() {
        RegClass::Int => 'r',
        RegClass::Float => 'v',
        RegClass::Vector => 'k',
    };
    format!("%{letter}{}", register.vreg())
}

fn parenthesised(registers: &[VReg]) -> String {
    let names: Vec<_> = registers.iter().copied().map(virtual_name).collect();
    if names.is_empty() { String::new() } else { format!("({})", names.join(", ")) }
}

/// As 32-bit words, or as one word and a count where they are all the same.
pub(crate) fn show_constant(bytes: &[u8]) -> String {
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
    let words: Vec<_> = bytes.chunks(4).map(|bytes| format!("{:#010x}", word(bytes))).collect();
    match words.as_slice() {
        [first, _, ..] if words.iter().all(|word| word == first) => format!("{first} x {}", words.len()),
        _ => words.join(" "),
    }
}
