//! The prologue and the epilogue.
//!
//! A function that calls, or needs room, links a frame record, so that profilers can walk the stack. Below that lie the
//! preserved registers, and below them the frame, aligned.

use regalloc2::{PReg, RegClass};

use super::assembler::Assembler;
use super::field::STACK_POINTER;
use super::form::Opcode;
use super::forms;
use super::registers::{FRAME_POINTER, LINK, SCRATCH, pairs_to_preserve};
use crate::blocks::Jumps;
use crate::function::{FRAME_ALIGNMENT, MachineFunction, SMALLEST_PAGE};

const PAIR_BYTES: i64 = 16;

pub(super) struct Frame {
    pairs: Vec<PReg>,
    /// Absent where the function needs no frame record.
    bytes: Option<u32>,
}

impl Frame {
    pub fn of(function: &MachineFunction) -> Self {
        Self { pairs: pairs_to_preserve(function), bytes: function.needs_frame().then_some(function.frame_bytes) }
    }

    /// Leaves the arguments' registers as they are.
    pub fn enter(&self, code: &mut Assembler) {
        if self.bytes.is_some() {
            code.put(forms::PUSH_X, &[FRAME_POINTER, LINK]);
            code.put(forms::MOV_FROM_SP, &[FRAME_POINTER]);
        }
        self.pairs.iter().for_each(|&first| move_pair(code, [forms::PUSH_X, forms::PUSH_D], first));
        let Some(bytes) = self.bytes.filter(|&bytes| bytes > 0) else { return };
        // The alignment and a callee's first push go further down still.
        let pages = (bytes + FRAME_ALIGNMENT) / SMALLEST_PAGE;
        if pages > 0 {
            probe(code, pages);
        }
        code.put(
            forms::SUB_LOW.wide(),
            &[SCRATCH[0], STACK_POINTER, bytes.saturating_sub(pages * SMALLEST_PAGE).into()],
        );
        code.put(forms::AND_BITMASK.wide(), &[STACK_POINTER, SCRATCH[0], -i64::from(FRAME_ALIGNMENT)]);
    }

    /// Returns what is in w0.
    pub fn leave(&self, code: &mut Assembler) {
        match (self.bytes, self.pairs.len() as i64) {
            (None | Some(0), _) => {}
            (_, 0) => code.put(forms::MOV_TO_SP, &[FRAME_POINTER]),
            (_, pairs) => code.put(forms::SUB_LOW.wide(), &[STACK_POINTER, FRAME_POINTER, pairs * PAIR_BYTES]),
        }
        self.pairs.iter().rev().for_each(|&first| move_pair(code, [forms::POP_X, forms::POP_D], first));
        if self.bytes.is_some() {
            code.put(forms::POP_X, &[FRAME_POINTER, LINK]);
        }
        code.put(forms::RET, &[]);
    }
}

fn move_pair(code: &mut Assembler, [general, float]: [Opcode; 2], first: PReg) {
    let number = first.hw_enc() as i64;
    code.put(if first.class() == RegClass::Int { general } else { float }, &[number, number + 1]);
}

/// Touches each page on the way down, so that a frame cannot jump over the guard page.
fn probe(code: &mut Assembler, pages: u32) {
    let (count, next_page) = (SCRATCH[0], code.label());
    code.set_word(pages as i32);
    code.place(next_page);
    code.put(forms::SUB_HIGH.wide(), &[STACK_POINTER, STACK_POINTER, (SMALLEST_PAGE >> 12).into()]);
    code.put(forms::STORE_W.scaled, &[count, STACK_POINTER, 0]);
    code.put(forms::SUB_LOW, &[count, count, 1]);
    code.refer(forms::CBNZ, &[count], next_page);
}
