//! Integer division, which never traps, and by a constant takes no `div`.

use iced_x86::Code;
use regalloc2::VReg;
use vitric_kernel::Value;

use super::Selector;
use super::emit::Arg;
use crate::function::{Condition, Effect};
use crate::reciprocal::Reciprocal;
use crate::x86_64::forms::{self, Integer};
use crate::x86_64::registers::{RAX, RDX, Size};

impl Selector<'_> {
    pub(super) fn divide_unsigned(&mut self, dividend: VReg, divisor: Value) -> VReg {
        let size = self.size(divisor);
        if let Some(divisor) = self.defs.bits(divisor) {
            return self.divide_by_constant(size, dividend, divisor);
        }
        let (divisor, one) = (self.register(divisor), self.number(1));
        self.compare_immediate(size, divisor, 0);
        let harmless = self.choose(Condition::NotEqual, divisor, one);
        let high = self.number(0);
        let quotient = self.divide(forms::DIV, size, high, dividend, harmless);
        self.compare_immediate(size, divisor, 0);
        self.choose(Condition::Equal, divisor, quotient)
    }

    pub(super) fn divide_signed(&mut self, dividend: VReg, divisor: Value) -> VReg {
        let size = self.size(divisor);
        let sign = self.shift_by(forms::SAR, size, dividend, size.bytes() as u32 * 8 - 1);
        if let Some(divisor) = self.defs.integer(divisor) {
            let magnitude = self.negate_where(sign, size, dividend);
            let quotient = self.divide_by_constant(size, magnitude, divisor.unsigned_abs());
            let sign = if divisor < 0 { self.update(forms::NOT.sized(size), size, sign, &[]) } else { sign };
            return self.negate_where(sign, size, quotient);
        }
        // `idiv` can trap on the divisors 0 and -1. For both, the product is the answer.
        let (divisor, one) = (self.register(divisor), self.number(1));
        let successor = self.arithmetic_immediate(forms::ADD, size, divisor, 1);
        self.compare_immediate(size, successor, 1);
        let harmless = self.choose(Condition::Above, divisor, one);
        let quotient = self.divide(forms::IDIV, size, sign, dividend, harmless);
        let product = self.update(forms::IMUL.sized(size), size, divisor, &[Arg::Read(dividend, size)]);
        self.compare_immediate(size, successor, 1);
        self.choose(Condition::BelowEqual, product, quotient)
    }

    /// `sign` is 0 or -1.
    fn negate_where(&mut self, sign: VReg, size: Size, register: VReg) -> VReg {
        let flipped = self.arithmetic(forms::XOR, size, register, sign);
        self.arithmetic(forms::SUB, size, flipped, sign)
    }

    fn divide(&mut self, form: Integer, size: Size, high: VReg, low: VReg, divisor: VReg) -> VReg {
        let (quotient, remainder) = (self.fresh(size), self.fresh(size));
        let inputs = [Arg::Read(divisor, size), Arg::ReadIn(high, RDX), Arg::ReadIn(low, RAX)];
        let outputs = [Arg::WriteIn(quotient, RAX), Arg::WriteIn(remainder, RDX)];
        self.emit(form.sized(size), Effect::Computes, inputs.iter().chain(&outputs));
        quotient
    }

    fn divide_by_constant(&mut self, size: Size, dividend: VReg, divisor: u64) -> VReg {
        if divisor == 0 {
            return self.number(0);
        } else if divisor.is_power_of_two() {
            return self.shift_by(forms::SHR, size, dividend, divisor.ilog2());
        }
        let Reciprocal { multiplier, has_65th_bit, shift } = Reciprocal::new(divisor, size.bytes() as u32 * 8);
        let wide = Size::Qword;
        let dividend = if size == wide { dividend } else { self.zero_extend(dividend) };
        let multiplier = Arg::ReadIn(self.number(multiplier), RDX);
        // With one register for both halves of the product, `mulx` leaves the high one.
        let sources = [Arg::Again(wide), Arg::Read(dividend, wide), multiplier];
        let mut high = self.compute(Code::VEX_Mulx_r64_r64_rm64, wide, &sources);
        if has_65th_bit {
            let rest = self.arithmetic(forms::SUB, wide, dividend, high);
            let half = self.shift_by(forms::SHR, wide, rest, 1);
            high = self.arithmetic(forms::ADD, wide, half, high);
        }
        self.shift_by(forms::SHR, wide, high, shift)
    }
}
