//! Reads encoded functions back.

use std::fmt;

use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, OpKind};
use iced_x86::{SymbolResolver, SymbolResult};

use crate::link::Encoded;

fn decode(code: &[u8]) -> impl Iterator<Item = Instruction> {
    Decoder::new(64, code, DecoderOptions::NONE).into_iter()
}

pub(crate) fn check_decoding(code: &[u8]) -> Result<(), String> {
    let instructions: Vec<_> = decode(code).collect();
    for instruction in &instructions {
        let lands = || instructions.binary_search_by_key(&instruction.near_branch_target(), Instruction::ip).is_ok();
        if instruction.is_invalid() {
            return Err(format!("no valid instruction at {:#x}", instruction.ip()));
        } else if instruction.op0_kind() == OpKind::NearBranch64 && !lands() {
            return Err(format!("the jump at {:#x} lands on no instruction", instruction.ip()));
        }
    }
    Ok(())
}

pub(crate) fn disassemble(function: &Encoded, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let names = function.relocations.iter().map(|relocation| (relocation.at as u64, relocation.symbol.to_string()));
    let mut formatter = IntelFormatter::with_options(Some(Box::new(Names(names.collect()))), None);
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    let mut text = String::new();
    for instruction in decode(&function.code) {
        text.clear();
        formatter.format(&instruction, &mut text);
        writeln!(f, "{:6x}  {text}", instruction.ip())?;
    }
    Ok(())
}

/// The symbol of each relocation, by its place in the code.
struct Names(Vec<(u64, String)>);

impl SymbolResolver for Names {
    fn symbol(
        &mut self,
        instruction: &Instruction,
        _: u32,
        operand: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        let (at, name) = self.0.get(self.0.partition_point(|(at, _)| *at < instruction.ip()))?;
        let is_reference = matches!(instruction.op_kind(operand?), OpKind::Memory | OpKind::NearBranch64);
        (is_reference && *at < instruction.next_ip()).then(|| SymbolResult::with_str(address, name))
    }
}
