//! The prologue and the epilogue.
//!
//! Below the preserved registers lies the frame, aligned, with the stack pointer from before the alignment at its
//! top. So no register is lost to a frame pointer.

use iced_x86::{Code, Instruction, Register};

use super::assembler::{Assembler, in_frame};
use super::registers::{convention, to_preserve};
use crate::blocks::Jumps;
use crate::function::{Condition, FRAME_ALIGNMENT, MachineFunction, SMALLEST_PAGE};

const XMM_BYTES: u32 = 16;

pub(super) struct Frame {
    preserved: Vec<Register>,
    preserved_vectors: Vec<Register>,
    shadow_bytes: u32,
    /// Absent where the function needs neither room nor an aligned stack.
    bytes: Option<u32>,
    has_vectors: bool,
}

impl Frame {
    pub fn of(function: &MachineFunction) -> Self {
        let bytes = function.needs_frame().then_some(function.frame_bytes);
        let ([preserved, preserved_vectors], shadow_bytes) =
            (to_preserve(function), convention(function.target).shadow_bytes);
        Self { preserved, preserved_vectors, shadow_bytes, bytes, has_vectors: function.has_vectors }
    }

    /// Leaves the arguments' registers as they are.
    pub fn enter(&self, code: &mut Assembler) {
        for &register in &self.preserved {
            code.put(Instruction::with1(Code::Push_r64, register));
        }
        move_stack(code, Code::Sub_rm64_imm32, XMM_BYTES * self.preserved_vectors.len() as u32);
        for (&register, place) in self.preserved_vectors.iter().zip(0..) {
            code.put(Instruction::with2(Code::VEX_Vmovups_xmmm128_xmm, in_frame(XMM_BYTES * place), register));
        }
        let Some(bytes) = self.bytes else { return };
        code.put(Instruction::with2(Code::Mov_r64_rm64, Register::RAX, Register::RSP));
        let needed = bytes + FRAME_ALIGNMENT;
        // The alignment, and a call's shadow space and return address, go further down still.
        let pages = (needed + FRAME_ALIGNMENT + self.shadow_bytes) / SMALLEST_PAGE;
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
        for (&register, place) in self.preserved_vectors.iter().zip(0..) {
            code.put(Instruction::with2(Code::VEX_Vmovups_xmm_xmmm128, register, in_frame(XMM_BYTES * place)));
        }
        move_stack(code, Code::Add_rm64_imm32, XMM_BYTES * self.preserved_vectors.len() as u32);
        for &register in self.preserved.iter().rev() {
            code.put(Instruction::with1(Code::Pop_r64, register));
        }
        code.plain(Code::Retnq);
    }

    /// The call itself is for `write`.
    pub fn call(&self, code: &mut Assembler, write: impl FnOnce(&mut Assembler)) {
        self.clear_upper_halves(code);
        move_stack(code, Code::Sub_rm64_imm32, self.shadow_bytes);
        write(code);
        move_stack(code, Code::Add_rm64_imm32, self.shadow_bytes);
    }

    /// Other code may use SSE, which is slow while the upper halves of the vector registers hold anything.
    fn clear_upper_halves(&self, code: &mut Assembler) {
        if self.has_vectors {
            code.plain(Code::VEX_Vzeroupper);
        }
    }
}

fn move_stack(code: &mut Assembler, direction: Code, bytes: u32) {
    if bytes > 0 {
        code.put(Instruction::with2(direction, Register::RSP, bytes as i32));
    }
}

/// Touches each page on the way down. Windows grows a stack only so, and elsewhere a frame could jump its guard page.
fn probe(code: &mut Assembler, pages: u32) {
    code.put(Instruction::with2(Code::Mov_r32_imm32, Register::R11D, pages));
    let next_page = code.label_here();
    code.put(Instruction::with2(Code::Sub_rm64_imm32, Register::RSP, SMALLEST_PAGE as i32));
    code.put(Instruction::with2(Code::Mov_rm32_r32, in_frame(0), Register::R11D));
    code.put(Instruction::with1(Code::Dec_rm32, Register::R11D));
    code.jump(Some(Condition::NotEqual), next_page);
}
