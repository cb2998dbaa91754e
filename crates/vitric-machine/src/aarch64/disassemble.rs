//! Reads encoded functions back.

use std::fmt;

use super::assembler::{WORD, distance, words};
use super::field::Field;
use super::form::{Opcode, Values};
use super::forms;
use super::registers::VECTOR_BYTES;
use crate::link::Encoded;

fn decode(word: u32) -> Option<(Opcode, Values)> {
    forms::all().find_map(|opcode| opcode.form.decode(word))
}

pub(super) fn show_word(word: u32, address: usize) -> Option<String> {
    let (opcode, values) = decode(word)?;
    Some(opcode.show(|position, field| opcode.show_field(field, values[position], address)))
}

/// The code before the constants.
pub(super) fn instructions(function: &Encoded) -> &[u8] {
    &function.code[..function.code.len().saturating_sub(function.constants.len() * VECTOR_BYTES)]
}

pub(super) fn check_decoding(function: &Encoded) -> Result<(), String> {
    let code = instructions(function);
    for (word, at) in words(code).zip((0..).step_by(WORD)) {
        let (opcode, values) = decode(word).ok_or_else(|| format!("no valid instruction at {at:#x}"))?;
        let jumps = opcode.form.bytes == 0 && matches!(opcode.form.fields().last(), Some(Field::Distance { .. }));
        if jumps && !(0..code.len() as i64).contains(&(at + values[values.len() - 1])) {
            return Err(format!("the jump at {at:#x} lands on no instruction"));
        }
    }
    Ok(())
}

/// A reference to a function or a constant has its name in a comment.
pub(super) fn disassemble(function: &Encoded, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let (code, mut relocations) = (instructions(function), function.relocations.iter().peekable());
    for (word, at) in words(code).zip((0..).step_by(WORD)) {
        write!(f, "{at:6x}  {}", show_word(word, at).unwrap_or_else(|| format!(".inst {word:#010x}")))?;
        let among_constants = distance(&code[at..]).map(|distance| at as i64 + distance - code.len() as i64);
        match (relocations.next_if(|relocation| relocation.at == at), among_constants) {
            (Some(relocation), _) => writeln!(f, "  // {}", relocation.symbol)?,
            (None, Some(offset @ 0..)) => writeln!(f, "  // constant{}", offset / VECTOR_BYTES as i64)?,
            _ => writeln!(f)?,
        }
    }
    Ok(())
}
