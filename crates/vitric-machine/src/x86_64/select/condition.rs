//! Scalar comparisons, fused into the branch or conditional move that needs them.
//!
//! Nothing may come between a comparison and what reads its flags, so other operands are fetched first.

use iced_x86::Code;
use regalloc2::VReg;
use vitric_kernel::{Binary, Compare, Expr, Scalar, Value};

use super::Selector;
use super::emit::Arg;
use super::integer::with_immediate;
use crate::function::{Condition, Effect};
use crate::x86_64::forms::{self, conditional};
use crate::x86_64::registers::Size;

impl Selector<'_> {
    pub(super) fn set_flags(&mut self, value: Value) -> Condition {
        // A comparison from outside the loop stays there: it has one register to keep, and not two.
        match self.defs.expr(value).filter(|_| self.is_local(value)) {
            Some(&Expr::Compare(op, a, b)) if !self.is_float_equality(op, a) => self.comparison(op, a, b),
            Some(&Expr::Fold(op, mask)) => self.test_lanes(op, mask),
            _ => {
                let truth = Arg::Read(self.register(value), Size::Byte);
                self.emit(Code::Test_rm8_r8, Effect::Compares, &[truth, truth]);
                Condition::NotEqual
            }
        }
    }

    /// These two depend on more flags than one condition can test.
    fn is_float_equality(&self, op: Compare, a: Value) -> bool {
        self.defs.ty(a).is_float() && matches!(op, Compare::Equal | Compare::NotEqual)
    }

    fn comparison(&mut self, op: Compare, a: Value, b: Value) -> Condition {
        let ty = self.defs.ty(a);
        if ty.is_float() {
            // A NaN reads as below and equal, so only tests for above exclude it.
            let form = if ty.scalar == Scalar::F32 { forms::VUCOMISS } else { forms::VUCOMISD };
            let args = [self.read(b), self.source(a)];
            self.emit(form.on(self.target), Effect::Compares, &args);
            return if op == Compare::Less { Condition::Above } else { Condition::AboveEqual };
        }
        let condition = Condition::of(op);
        let (a, b, condition) = if self.defs.is_constant(a) { (b, a, condition.mirrored()) } else { (a, b, condition) };
        let left = self.register(a);
        self.compare_with(left, b);
        condition
    }

    pub(super) fn compare_with(&mut self, left: VReg, right: Value) {
        let size = self.size(right);
        if let Some(number) = self.immediate(right) {
            self.compare_immediate(size, left, number);
        } else {
            let right = self.source(right);
            self.emit(forms::CMP.0.sized(size), Effect::Compares, &[Arg::Read(left, size), right]);
        }
    }

    pub(super) fn compare_immediate(&mut self, size: Size, left: VReg, number: i32) {
        let (code, right) = with_immediate(forms::CMP, size, number);
        self.emit(code, Effect::Compares, &[Arg::Read(left, size), right]);
    }

    pub(super) fn scalar_compare(&mut self, op: Compare, a: Value, b: Value) -> VReg {
        let condition = self.comparison(op, a, b);
        if !self.is_float_equality(op, a) {
            return self.truth(condition);
        }
        let (tests, both) = match op {
            Compare::Equal => ([Condition::Equal, Condition::Ordered], forms::AND),
            _ => ([Condition::NotEqual, Condition::Unordered], forms::OR),
        };
        let [equality, order] = tests.map(|test| self.truth(test));
        self.arithmetic(both, Size::Dword, equality, order)
    }

    /// `op` is `And` for all lanes, and `Or` for any.
    pub(super) fn test_lanes(&mut self, op: Binary, mask: Value) -> Condition {
        let (lanes, wants_all) = (self.read(mask), op == Binary::And);
        if self.is_avx512() {
            self.emit(Code::VEX_Kortestw_kr_kr, Effect::Compares, &[lanes, lanes]);
            return if wants_all { Condition::Below } else { Condition::NotEqual };
        }
        let bits = self.compute(Code::VEX_Vmovmskps_r32_ymm, Size::Dword, &[lanes]);
        self.compare_immediate(Size::Dword, bits, if wants_all { 0xff } else { 0 });
        if wants_all { Condition::Equal } else { Condition::NotEqual }
    }

    pub(super) fn truth(&mut self, condition: Condition) -> VReg {
        let result = self.fresh(Size::Byte);
        self.emit(conditional(condition).set, Effect::ComputesFromFlags, &[Arg::Write(result, Size::Byte)]);
        result
    }

    pub(super) fn choose(&mut self, condition: Condition, then: VReg, otherwise: VReg) -> VReg {
        let (to, size) = (self.fresh(Size::Qword), Size::Qword);
        let args = [Arg::Update { from: otherwise, to, size }, Arg::Read(then, size)];
        self.emit(conditional(condition).cmov, Effect::ComputesFromFlags, &args);
        to
    }

    pub(super) fn integer_select(&mut self, condition: Value, then: Value, otherwise: Value) -> VReg {
        let [then, otherwise] = [then, otherwise].map(|value| self.register(value));
        let holds = self.condition(condition);
        self.choose(holds, then, otherwise)
    }

    /// 64 ones if a scalar `Bool` is true, and otherwise 0.
    pub(super) fn spread(&mut self, truth: Value) -> VReg {
        let low = Arg::Read(self.register(truth), Size::Byte);
        let number = self.compute(Code::Movzx_r32_rm8, Size::Dword, &[low]);
        self.update(Code::Neg_rm64, Size::Qword, number, &[])
    }
}
