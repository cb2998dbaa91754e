//! The prologue and the epilogue.
//!
//! Below the preserved registers lies the frame, aligned, with the stack pointer from before the alignment at its
//! top. So no register is lost to a frame pointer.

use iced_x86::{Code, Instruction, Register};

use super::assembler::{Assembler, in_frame};
use super::registers::to_preserve;
use crate::blocks::Jumps;
use crate::function::{Condition, FRAME_ALIGNMENT, MachineFunction, SMALLEST_PAGE};

pub(super) struct Frame {
    preserved: Vec<Register>,
    /// Absent where the function needs neither room nor an aligned stack.
    bytes: Option<u32>,
    has_vectors: bool,
}

impl Frame {
    pub fn of(function: &MachineFunction) -> Self {
        let bytes = function.needs_frame().then_some(function.frame_bytes);
        Self { preserved: to_preserve(function), bytes, has_vectors: function.has_vectors }
    }

    /// Leaves the arguments' registers as they are.
    pub fn enter(&self, code: &mut Assembler) {
        for &register in &self.preserved {
            code.put(Instruction::with1(Code::Push_r64, register));
        }
        let Some(bytes) = self.bytes else { return };
        code.put(Instruction::with2(Code::Mov_r64_rm64, Register::RAX, Register::RSP));
        let needed = bytes + FRAME_ALIGNMENT;
        // The alignment and a call's return address go further down still.
        let pages = (needed + FRAME_ALIGNMENT) / SMALLEST_PAGE;
        if pages > 0 {
            probe(code, pages);
        }
        code.put(Instruction::with2(
            Code::Sub_rm64_imm32,
            Register::RSP,
            needed.saturating_sub(pages * SMALLEST_PAGE) as i32,
        ));
        code.put(Instruction::with2(Code::And_rm64_imm8, Register::RSP, -(FRAME_ALIGNMENT as i32)));
        code.put(Instruction::with2(Code::Mov_rm64_r64, in_frame(bytes), Register::RAX));
    }

    /// Returns what is in eax.
    pub fn leave(&self, code: &mut Assembler) {
        self.clear_upper_halves(code);
        if let Some(bytes) = self.bytes {
            code.put(Instruction::with2(Code::Mov_r64_rm64, Register::RSP, in_frame(bytes)));
        }
        for &register in self.preserved.iter().rev() {
            code.put(Instruction::with1(Code::Pop_r64, register));
        }
        code.plain(Code::Retnq);
    }

    /// Other code may use SSE, which is slow while the upper halves of the vector registers hold anything.
    pub fn clear_upper_halves(&self, code: &mut Assembler) {
        if self.has_vectors {
            code.plain(Code::VEX_Vzeroupper);
        }
    }
}

fn probe(code: &mut Assembler, pages: u32) {
    code.put(Instruction::with2(Code::Mov_r32_imm32, Register::ECX, pages));
    let next_page = code.label_here();
    code.put(Instruction::with2(Code::Sub_rm64_imm32, Register::RSP, SMALLEST_PAGE as i32));
    code.put(Instruction::with2(Code::Mov_rm32_r32, in_frame(0), Register::ECX));
    code.put(Instruction::with1(Code::Dec_rm32, Register::ECX));
    code.jump(Some(Condition::NotEqual), next_page);
}
