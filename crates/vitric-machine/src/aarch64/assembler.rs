//! A growing run of instruction words, with labels.

use cranelift_entity::PrimaryMap;

use super::field::STACK_POINTER;
use super::form::{Opcode, Values};
use super::forms::{self, Transfer};
use super::instruction::condition_number;
use super::registers::SCRATCH;
use crate::blocks::{Jumps, Label};
use crate::function::Condition;
use crate::link::{Relocation, Symbol};

pub(super) const WORD: usize = 4;

/// How far conditional branches and literal loads must reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// 1 MiB, with one instruction.
    Near,
    Far,
}

pub(super) struct Assembler {
    reach: Reach,
    code: Vec<u8>,
    labels: PrimaryMap<Label, Option<usize>>,
    /// The instructions that wait for their labels.
    references: Vec<(usize, Label)>,
    relocations: Vec<Relocation>,
}

/// The instructions that refer to a place by their last field.
const REFERRING: [Opcode; 7] =
    [forms::B, forms::B_IF, forms::BL, forms::CBNZ, forms::TBZ, forms::LOAD_LITERAL, forms::ADR];

pub(super) fn words(code: &[u8]) -> impl Iterator<Item = u32> {
    code.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes))
}

fn encoded(opcode: Opcode, values: &[i64]) -> [u8; WORD] {
    let word = opcode.encode(values.iter().copied());
    word.unwrap_or_else(|| panic!("cannot encode {values:?} in {:?}", opcode.form)).to_le_bytes()
}

/// How far the reference that `code` starts with goes.
pub(super) fn distance(code: &[u8]) -> Option<i64> {
    let mut words = words(code);
    let (opcode, values) = referring(words.next()?)?;
    if !opcode.is(forms::ADR) {
        return values.last().copied();
    }
    let (low, high) = (forms::MOVZ.form.decode(words.next()?)?.1[1], forms::MOVK.form.decode(words.next()?)?.1[1]);
    Some(((high << 16 | low) as i32).into())
}

fn referring(word: u32) -> Option<(Opcode, Values)> {
    REFERRING.iter().find_map(|opcode| opcode.form.decode(word))
}

/// Has the reference that `code` starts with go this far. Absent if it cannot.
pub(super) fn aim(code: &mut [u8], distance: i64) -> Option<()> {
    let (opcode, mut values) = referring(words(code).next()?)?;
    if opcode.is(forms::ADR) {
        let words = halves(i32::try_from(distance).ok()?).map(|(opcode, values)| encoded(opcode, &values));
        code[WORD..3 * WORD].copy_from_slice(words.as_flattened());
    } else {
        *values.last_mut()? = distance;
        code[..WORD].copy_from_slice(&opcode.encode(values)?.to_le_bytes());
    }
    Some(())
}

/// The instructions of [`Assembler::set_word`].
fn halves(number: i32) -> [(Opcode, [i64; 3]); 2] {
    let (scratch, number) = (SCRATCH[0], i64::from(number));
    [(forms::MOVZ, [scratch, number & 0xffff, 0]), (forms::MOVK, [scratch, number >> 16 & 0xffff, 16])]
}

impl Assembler {
    pub fn new(reach: Reach) -> Self {
        Self { reach, code: Vec::new(), labels: PrimaryMap::new(), references: Vec::new(), relocations: Vec::new() }
    }

    /// Absent if a label is out of reach.
    pub fn finish(mut self) -> Option<(Vec<u8>, Vec<Relocation>)> {
        for (at, label) in self.references {
            aim(&mut self.code[at..], self.labels[label].expect("a label is placed") as i64 - at as i64)?;
        }
        Some((self.code, self.relocations))
    }

    pub fn position(&self) -> usize {
        self.code.len()
    }

    pub fn put(&mut self, opcode: Opcode, values: &[i64]) {
        self.code.extend(encoded(opcode, values));
    }

    pub fn data(&mut self, bytes: &[u8]) {
        self.code.extend_from_slice(bytes);
    }

    /// `values` are for the fields before the last.
    pub fn refer(&mut self, opcode: Opcode, values: &[i64], label: Label) {
        self.references.push((self.code.len(), label));
        self.put(opcode, &values.iter().copied().chain([0]).collect::<Values>());
    }

    pub fn jump_unless_zero(&mut self, register: i64, label: Label) {
        if self.reach == Reach::Near {
            return self.refer(forms::CBNZ, &[register], label);
        }
        self.put(forms::CMP_LOW, &[register, 0]);
        self.jump(Some(Condition::NotEqual), label);
    }

    pub fn load_literal(&mut self, register: i64, label: Label) {
        if self.reach == Reach::Near {
            return self.refer(forms::LOAD_LITERAL, &[register], label);
        }
        self.address_of_label(SCRATCH[1], label);
        self.put(forms::LOAD_Q.scaled, &[register, SCRATCH[1], 0]);
    }

    pub fn call(&mut self, symbol: Symbol) {
        self.relocations.push(Relocation { at: self.code.len(), symbol });
        self.put(forms::BL, &[0]);
    }

    pub fn address_of(&mut self, register: i64, symbol: Symbol) {
        self.relocations.push(Relocation { at: self.code.len(), symbol });
        self.address(register);
    }

    pub fn address_of_label(&mut self, register: i64, label: Label) {
        self.references.push((self.code.len(), label));
        self.address(register);
    }

    /// Reaches any place in the image. `adrp` would be shorter, but ties the image to a page boundary.
    fn address(&mut self, register: i64) {
        self.put(forms::ADR, &[register, 0]);
        self.add_word(register, register, 0);
    }

    /// Sets the low half of the first scratch register.
    pub fn set_word(&mut self, number: i32) {
        halves(number).into_iter().for_each(|(opcode, values)| self.put(opcode, &values));
    }

    /// `to` and `from` are 64-bit registers, and may be the stack pointer. The first scratch register is lost.
    fn add_word(&mut self, to: i64, from: i64, number: i32) {
        self.set_word(number);
        self.put(forms::ADD_WORD, &[to, from, SCRATCH[0]]);
    }

    pub fn in_frame(&mut self, transfer: Transfer, register: i64, offset: u32) {
        if transfer.scaled.holds(offset.into()) {
            return self.put(transfer.scaled, &[register, STACK_POINTER, offset.into()]);
        }
        self.add_word(SCRATCH[0], STACK_POINTER, offset as i32);
        self.put(transfer.scaled, &[register, SCRATCH[0], 0]);
    }
}

impl Jumps for Assembler {
    fn label(&mut self) -> Label {
        self.labels.push(None)
    }

    fn place(&mut self, label: Label) {
        self.labels[label] = Some(self.code.len());
    }

    fn jump(&mut self, condition: Option<Condition>, label: Label) {
        match (condition, self.reach) {
            (None, _) => self.refer(forms::B, &[], label),
            (Some(condition), Reach::Near) => self.refer(forms::B_IF, &[condition_number(condition)], label),
            (Some(condition), Reach::Far) => {
                self.put(forms::B_IF, &[condition_number(condition.negated()), 2 * WORD as i64]);
                self.jump(None, label);
            }
        }
    }

    fn align(&mut self, alignment: usize) {
        while !self.code.len().is_multiple_of(alignment) {
            self.put(forms::NOP, &[]);
        }
    }
}
