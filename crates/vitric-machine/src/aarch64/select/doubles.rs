//! Vectors of doubles.

use regalloc2::VReg;
use vitric_kernel::{Binary, Compare, Doubles, Unary, Value};

use super::Selector;
use super::emit::Arg::Read;
use super::vector::greater_first;
use crate::aarch64::forms;

impl Selector<'_> {
    pub(super) fn doubles(&mut self, result: Value, op: Doubles, operands: &[Value]) -> VReg {
        let sources @ [a, b] = [operands[0], operands[1 % operands.len()]].map(|it| self.register(it));
        let is_from_floats = self.defs.ty(operands[0]).is_float();
        match op {
            Doubles::Unary(op) => {
                let opcode = match op {
                    Unary::Floor => forms::D_FRINTM,
                    Unary::Ceil => forms::D_FRINTP,
                    Unary::Trunc => forms::D_FRINTZ,
                    Unary::Round => forms::D_FRINTN,
                    _ => forms::D_FSQRT,
                };
                self.on_registers(opcode, [a])
            }
            Doubles::Binary(op @ (Binary::Min | Binary::Max)) => {
                let first_wins = self.on_registers(forms::D_FCMGT, greater_first(op, sources));
                self.update(forms::V_BSL, first_wins, &sources.map(Read))
            }
            Doubles::Binary(op) => {
                let opcode = match op {
                    Binary::Add => forms::D_FADD,
                    Binary::Sub => forms::D_FSUB,
                    Binary::Mul => forms::D_FMUL,
                    _ => forms::D_FDIV,
                };
                self.accumulate(result, opcode, operands, sources)
            }
            Doubles::MulAdd => {
                self.take_over_accumulator(result, &operands[2..]);
                let sum = self.register(operands[2]);
                self.update(forms::D_FMLA, sum, &sources.map(Read))
            }
            Doubles::Compare(Compare::Equal) => self.on_registers(forms::D_FCMEQ, sources),
            Doubles::Compare(Compare::NotEqual) => {
                let is_equal = self.on_registers(forms::D_FCMEQ, sources);
                self.on_registers(forms::V_MVN, [is_equal])
            }
            Doubles::Compare(Compare::LessEqual) => self.on_registers(forms::D_FCMGE, [b, a]),
            Doubles::Compare(_) => self.on_registers(forms::D_FCMGT, [b, a]),
            Doubles::WidenLow if is_from_floats => self.chain(&[forms::D_FCVTL], a),
            Doubles::WidenHigh if is_from_floats => self.chain(&[forms::D_FCVTL2], a),
            Doubles::WidenLow => self.chain(&[forms::D_SXTL, forms::D_SCVTF], a),
            Doubles::WidenHigh => self.chain(&[forms::D_SXTL2, forms::D_SCVTF], a),
            Doubles::Narrow => {
                let (each, join) = match self.defs.ty(result).is_float() {
                    true => (forms::D_FCVTN, forms::D_ZIP1),
                    false => (forms::D_FCVTZS, forms::V_UZP1),
                };
                let halves = sources.map(|it| self.on_registers(each, [it]));
                self.on_registers(join, halves)
            }
            Doubles::Splat | Doubles::Pack => self.on_registers(forms::D_ZIP1, sources),
        }
    }
}
