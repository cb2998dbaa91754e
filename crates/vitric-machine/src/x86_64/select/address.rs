//! Folds pointer arithmetic into addressing modes.
//!
//! A constant term or a scale always folds, since that trades one register for another. A sum of two registers folds
//! only within the loop that it is computed in: a loop further in would have to keep both.

use iced_x86::Code;
use regalloc2::VReg;
use vitric_kernel::{Binary, Expr, Value};

use super::Selector;
use super::emit::Arg;
use crate::x86_64::forms;
use crate::x86_64::instruction::{Address, Base};
use crate::x86_64::registers::Size;

/// The most definitions that one term is followed through, which keeps selection linear.
const REACH: usize = 8;

/// `index * scale + constant`, wrapping.
#[derive(Clone, Copy)]
struct Term {
    index: Option<Value>,
    scale: i64,
    constant: i32,
}

impl Term {
    fn plus(self, index: Option<Value>, number: i64) -> Option<Term> {
        let constant = number.checked_mul(self.scale)?.checked_add(self.constant.into())?.try_into().ok()?;
        Some(Term { index, constant, ..self })
    }

    fn times(self, index: Value, factor: i64) -> Option<Term> {
        let scale = self.scale.checked_mul(factor)?;
        matches!(scale, 1 | 2 | 4 | 8).then_some(Term { index: Some(index), scale, ..self })
    }
}

impl Selector<'_> {
    pub(super) fn address(&mut self, mut pointer: Value, offset: i32) -> Address<VReg> {
        let mut sum = Term { index: None, scale: 1, constant: offset };
        for _ in 0..REACH {
            let Some(&Expr::Offset(base, bytes)) = self.defs.expr(pointer) else { break };
            let term = self.term(bytes, sum.constant);
            sum = match term.index {
                None => Term { constant: term.constant, ..sum },
                Some(_) if sum.index.is_none() && self.is_local(pointer) => term,
                Some(_) => break,
            };
            pointer = base;
        }
        let in_frame = match self.defs.expr(pointer) {
            Some(&Expr::Slot(slot)) => Some(self.slots[slot] as i32),
            _ => None,
        };
        let start = match in_frame.and_then(|slot| slot.checked_add(sum.constant)) {
            Some(displacement) => Address::new(Base::Frame, displacement),
            None => Address::new(Base::Register(self.register(pointer)), sum.constant),
        };
        Address { index: sum.index.map(|index| self.register(index)), scale: sum.scale as u8, ..start }
    }

    pub(super) fn address_in_register(&mut self, pointer: Value, offset: i32) -> VReg {
        match self.address(pointer, offset) {
            Address { base: Base::Register(base), index: None, displacement: 0, .. } => base,
            address => self.lea(address),
        }
    }

    pub(super) fn lea(&mut self, address: Address<VReg>) -> VReg {
        self.compute(Code::Lea_r64_m, Size::Qword, &[Arg::Memory(address)])
    }

    pub(super) fn offset(&mut self, result: Value, pointer: Value, bytes: Value) -> VReg {
        if self.is_carried(pointer) && self.dies_at(pointer, result) {
            let pointer = self.register(pointer);
            return self.arithmetic_with(forms::ADD, pointer, bytes);
        }
        self.address_in_register(result, 0)
    }

    /// `bytes + constant`, with as much as possible moved from the index to the scale and the constant.
    fn term(&self, bytes: Value, constant: i32) -> Term {
        let whole = Term { index: Some(bytes), scale: 1, constant };
        std::iter::successors(Some(whole), |&term| self.peel(term)).take(REACH).last().unwrap_or(whole)
    }

    fn peel(&self, term: Term) -> Option<Term> {
        if let Some(number) = self.defs.integer(term.index?) {
            return term.plus(None, number);
        }
        let &Expr::Binary(op, a, b) = self.defs.expr(term.index?)? else { return None };
        let (rest, number) = match (self.defs.integer(a), self.defs.integer(b)) {
            (_, Some(number)) => (a, number),
            (Some(number), None) if matches!(op, Binary::Add | Binary::Mul) => (b, number),
            _ => return None,
        };
        match op {
            Binary::Add => term.plus(Some(rest), number),
            Binary::Sub => term.plus(Some(rest), number.checked_neg()?),
            Binary::Mul => term.times(rest, number),
            Binary::ShiftLeft => term.times(rest, 1 << (number & 63)),
            _ => None,
        }
    }
}
