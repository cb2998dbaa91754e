//! Scalar comparisons, fused into the branch or the selection that needs them.
//!
//! Nothing may come between a comparison and what reads its flags, so other operands are fetched first.

use regalloc2::VReg;
use smallvec::SmallVec;
use vitric_kernel::{Binary, Compare, Expr, Value};

use super::Selector;
use super::emit::Arg::{self, Number, Read};
use crate::aarch64::form::Opcode;
use crate::aarch64::forms;
use crate::aarch64::instruction::condition_number;
use crate::function::{Condition, Effect};

impl Selector<'_> {
    pub(super) fn set_flags(&mut self, value: Value) -> Condition {
        // A comparison from outside the loop stays there: it has one register to keep, and not two.
        let truth = match self.defs.expr(value).filter(|_| self.is_local(value)) {
            Some(&Expr::Compare(op, a, b)) => return self.comparison(op, a, b),
            Some(&Expr::Fold(op, mask)) => self.lanes_hold(op, mask),
            _ => self.register(value),
        };
        self.emit(forms::CMP_LOW, Effect::Compares, &[Read(truth), Number(0)]);
        Condition::NotEqual
    }

    fn comparison(&mut self, op: Compare, a: Value, b: Value) -> Condition {
        let (ty, condition) = (self.defs.ty(a), Condition::of(op));
        if ty.is_float() {
            // A NaN reads as less, so only tests for greater exclude it.
            let sources = [b, a].map(|value| Read(self.register(value)));
            self.emit(forms::FCMP.on(ty), Effect::Compares, &sources);
            return condition.mirrored();
        }
        let (a, b, condition) = if self.defs.is_constant(a) { (b, a, condition.mirrored()) } else { (a, b, condition) };
        let left = self.register(a);
        self.compare_integers(left, b);
        condition
    }

    pub(super) fn compare_integers(&mut self, left: VReg, right: Value) {
        let (opcode, source) = match self.defs.integer(right) {
            Some(number @ 0..0x1000) => (forms::CMP_LOW, Number(number)),
            Some(number @ -0xfff..0) => (forms::CMN_LOW, Number(-number)),
            Some(number) if number & !0xff_f000 == 0 => (forms::CMP_HIGH, Number(number >> 12)),
            _ => (forms::CMP, Read(self.register(right))),
        };
        self.emit(opcode.on(self.defs.ty(right)), Effect::Compares, &[Read(left), source]);
    }

    pub(super) fn scalar_compare(&mut self, op: Compare, a: Value, b: Value) -> VReg {
        let condition = self.comparison(op, a, b);
        self.conditional(forms::CSET, &[], condition)
    }

    pub(super) fn scalar_select(&mut self, condition: Value, then: Value, otherwise: Value) -> VReg {
        let (ty, sources) = (self.defs.ty(then), [then, otherwise].map(|value| self.register(value)));
        let holds = self.condition(condition);
        self.conditional(if ty.is_float() { forms::FCSEL } else { forms::CSEL }.on(ty), &sources, holds)
    }

    /// All ones or 0. `op` is `And` for all lanes, and `Or` for any.
    pub(super) fn lanes_hold(&mut self, op: Binary, mask: Value) -> VReg {
        let folded = self.on_values(if op == Binary::And { forms::V_UMINV } else { forms::V_UMAXV }, [mask]);
        self.on_registers(forms::FMOV_W_S, [folded])
    }

    /// An instruction whose last field is a condition.
    pub(super) fn conditional(&mut self, opcode: Opcode, sources: &[VReg], condition: Condition) -> VReg {
        let sources = sources.iter().copied().map(Read).chain([Number(condition_number(condition))]);
        self.compute_with(opcode, Effect::ComputesFromFlags, &sources.collect::<SmallVec<[Arg; 3]>>())
    }
}
