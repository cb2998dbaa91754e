//! The encoder against binutils' disassembler, and code that outgrows a branch's reach.

use std::collections::BTreeSet;
use std::process::Command;

use smallvec::SmallVec;
use vitric_kernel::random::Case;
use vitric_pass::Counters;
use vitric_target::Target;

use super::assembler::{Reach, WORD, words};
use super::disassemble::{instructions, show_word};
use super::encode::encode_within;
use super::field::{DOUBLE, Field, WIDE};
use super::form::Opcode;
use super::immediate::decode_bitmask;
use super::instruction::{Operation as Native, Single};
use super::{forms, registers};
use crate::encode;
use crate::function::{Effect, Instruction, Operation};
use crate::tests::{Program, allocated, compile, is_installed};

const DISASSEMBLER: &str = "aarch64-linux-gnu-objdump";

/// Holds each word's text against binutils'. `ours` is what the encoder was asked for.
fn check_against_binutils(ours: &[(u32, String)]) {
    if !is_installed(DISASSEMBLER) {
        return;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, ours.iter().flat_map(|(word, _)| word.to_le_bytes()).collect::<Vec<_>>()).unwrap();
    let flags = ["--disassemble-all", "--disassemble-zeroes", "--target=binary", "--architecture=aarch64"];
    let listing = String::from_utf8(Command::new(DISASSEMBLER).args(flags).arg(file.path()).output().unwrap().stdout);
    let theirs: Vec<_> = listing.as_ref().unwrap().lines().filter_map(|line| line.splitn(3, '\t').nth(2)).collect();
    assert_eq!(ours.len(), theirs.len());
    let differences = ours.iter().zip(theirs).filter(|((_, ours), theirs)| tokens(ours) != tokens(theirs));
    let differences: Vec<_> = differences.take(20).collect();
    assert!(differences.is_empty(), "{differences:#x?}");
}

/// Without comments, and with numbers in one notation.
fn tokens(text: &str) -> Vec<String> {
    let text = text.split("//").next().unwrap().replace(']', " ]");
    let mask = if text.contains(" w") || text.contains("\tw") { u32::MAX.into() } else { u64::MAX };
    let number = |token: &str| match token.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => token.parse::<i64>().ok().map(|number| number as u64),
    };
    let tokens = text.split([' ', '\t', ',', '#']).filter(|token| !token.is_empty());
    tokens.map(|token| number(token).map_or(token.into(), |number| (number & mask).to_string())).collect()
}

/// Values that the field may hold, its extremes among them. None makes the instruction another's alias.
fn samples(field: Field, position: i64) -> Vec<i64> {
    let powers = |bits: u8| (0..bits).map(|bit| 1i64 << bit).chain([(1 << bits) - 1]);
    match field {
        Field::Register { bank: b'V' | b'Q' | b'F', .. } => vec![position, 31 - position, 13 + position],
        Field::Register { .. } | Field::Twice { .. } => vec![position, 30 - position, 13 + position],
        Field::Unsigned { bits, unit, .. } => powers(bits).map(|number| number * i64::from(unit)).collect(),
        Field::Signed { bits, .. } => powers(bits - 1).flat_map(|number| [number, !number]).collect(),
        Field::Distance { bits, .. } => powers(bits - 1).flat_map(|number| [4 * number, 4 * !number]).collect(),
        Field::Condition { .. } => (0..14).collect(),
        Field::Halfword { is_inverted } => {
            [1, 0x8421 << 16, 5 << 32, 0x7001 << 48].map(|it| it ^ -i64::from(is_inverted)).into()
        }
        Field::Place => vec![16, 32, 48],
        Field::Bitmask => vec![0x5555_5555_5555_5555, 0x0fff_fff0_0fff_fff0, 0x00ff_00ff_00ff_00ff, 0x1ffff << 32],
        Field::Left | Field::Right | Field::LanesRight => (1..64).collect(),
        Field::Element => (0..4).collect(),
    }
}

fn add_word(all: &mut Vec<(u32, String)>, opcode: Opcode, values: &[i64]) {
    let Some(word) = opcode.encode(values.iter().copied()) else { return };
    let address = all.len() * WORD;
    let text = opcode.show(|position, field| opcode.show_field(field, values[position], address));
    assert_eq!(show_word(word, address).as_deref().map(tokens), Some(tokens(&text)), "decoding {word:#x}");
    all.push((word, text));
}

#[test]
fn every_form_is_what_binutils_reads() {
    let mut all = Vec::new();
    for opcode in forms::all().flat_map(|opcode| [0, WIDE, DOUBLE, WIDE | DOUBLE].map(|it| opcode.with_widths(it))) {
        let samples: Vec<_> = opcode.form.fields().zip(0..).map(|(field, at)| samples(field, at)).collect();
        let before = all.len();
        for round in 0..samples.iter().map(Vec::len).max().unwrap_or(1) {
            add_word(&mut all, opcode, &samples.iter().map(|values| values[round % values.len()]).collect::<Vec<_>>());
        }
        assert!(all.len() > before, "no sample fits {opcode:?}");
    }
    check_against_binutils(&all);
}

#[test]
fn every_bitmask_is_what_binutils_reads() {
    let numbers: BTreeSet<u64> = (0..1 << 13).filter_map(decode_bitmask).collect();
    let mut all = Vec::new();
    numbers.iter().for_each(|&number| add_word(&mut all, forms::EOR_BITMASK.wide(), &[1, 2, number as i64]));
    // For each period, each length of the run at each rotation.
    assert_eq!(all.len(), [2, 4, 8, 16, 32, 64].map(|period| period * (period - 1)).iter().sum());
    check_against_binutils(&all);
}

#[test]
fn listings_are_what_binutils_reads() {
    let mut all = Vec::new();
    for (_, function) in (0..100).flat_map(|seed| Case::new(seed, registers::LANES).module.functions) {
        for word in words(instructions(&compile(Target::AARCH64, function, &mut Counters::default()))) {
            all.push((word, show_word(word, all.len() * WORD).unwrap()));
        }
    }
    check_against_binutils(&all);
}

#[test]
fn a_function_may_be_longer_than_a_conditional_branch_reaches() {
    let (target, counts) = (Target::AARCH64_BASELINE, &mut Counters::default());
    let nop = Single { opcode: forms::NOP, effect: Effect::Acts, arguments: SmallVec::new() };
    let nop = Instruction::new(Operation::AArch64(Native::Single(nop)), []);
    let mut too_long = 0;
    for case in (0..8).map(|seed| Case::new(seed, registers::LANES)) {
        let lengthen = |function: &vitric_kernel::Function| {
            let mut machine = allocated(target, function.clone(), None, counts);
            let last = &mut machine.blocks.last_mut().unwrap().instructions;
            let end = last.len() - 1;
            last.splice(end..end, std::iter::repeat_n(nop.clone(), (1 << 20) / WORD));
            too_long += usize::from(encode_within(&machine, Reach::Near).is_none());
            (encode().run)(machine, counts)
        };
        let functions = case.module.functions.values().map(lengthen).collect();
        if let Some(program) = Program::linked(target, &case.module, functions) {
            assert_eq!(program.outcome(&case).difference(&case.expected()), None, "{}", case.module);
        }
    }
    assert!(too_long > 4);
}
