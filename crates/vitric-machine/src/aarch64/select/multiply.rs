//! Multiply-adds and dot products. A factor that is one lane of a register is used where it lies.

use regalloc2::VReg;
use vitric_kernel::{Expr, Signedness, Value};
use vitric_target::Feature;

use super::emit::Arg::{self, Number, Read};
use super::{Selector, Shared};
use crate::aarch64::form::Opcode;
use crate::aarch64::forms;

impl Selector<'_> {
    /// The scalar that `value` has in all lanes, if that lies in a vector register. A splat from outside the loop costs
    /// nothing there, and stays as it is.
    fn lane_factor(&self, value: Value) -> Option<Value> {
        let &Expr::Splat(scalar) = self.defs.expr(value)? else { return None };
        (self.is_local(value) && self.lane_of(scalar).is_some()).then_some(scalar)
    }

    pub(super) fn has_lane_factor(&self, a: Value, b: Value) -> bool {
        self.lane_factor(a).or(self.lane_factor(b)).is_some()
    }

    /// The sources of a multiplication by element.
    fn by_lane(&mut self, a: Value, b: Value) -> [Arg; 3] {
        let (whole, splat) = if self.lane_factor(b).is_some() { (a, b) } else { (b, a) };
        let place = self.lane_factor(splat).and_then(|scalar| self.lane_of(scalar));
        let (register, lane) = place.expect("one factor is a lane");
        [Read(self.register(whole)), Read(register), Number(lane.into())]
    }

    pub(super) fn multiply_by_lane(&mut self, a: Value, b: Value) -> VReg {
        let sources = self.by_lane(a, b);
        self.compute(forms::V_FMUL_LANE, &sources)
    }

    pub(super) fn mul_add(&mut self, result: Value, a: Value, b: Value, c: Value) -> VReg {
        if self.defs.ty(result).is_vector() {
            return self.add_products(result, [forms::V_FMLA, forms::V_FMLA_LANE], a, b, c);
        }
        self.on_values(forms::FMADD, [a, b, c])
    }

    fn add_products(&mut self, result: Value, [plain, by_lane]: [Opcode; 2], a: Value, b: Value, c: Value) -> VReg {
        self.take_over_accumulator(result, &[c]);
        let sum = self.register(c);
        if self.has_lane_factor(a, b) {
            let sources = self.by_lane(a, b);
            return self.update(by_lane, sum, &sources);
        }
        let sources = [a, b].map(|value| Read(self.register(value)));
        self.update(plain, sum, &sources)
    }

    pub(super) fn dot_pairs(&mut self, result: Value, a: Value, b: Value, c: Value) -> VReg {
        self.take_over_accumulator(result, &[c]);
        let (factors, sum) = ([a, b].map(|value| Read(self.halves_apart(value))), self.register(c));
        [forms::V_SMLAL, forms::V_SMLAL2].into_iter().fold(sum, |sum, half| self.update(half, sum, &factors))
    }

    /// The factors, if `value` is only their dot product and nothing else needs it.
    pub(super) fn bare_dot_pairs(&self, value: Value) -> Option<(Value, Value)> {
        let &Expr::DotPairs(a, b, c) = self.defs.expr(value)? else { return None };
        (self.defs.bits(c) == Some(0) && self.defs.of(value).uses == 1 && self.is_local(value)).then_some((a, b))
    }

    /// The low halves of all lanes, and then the high ones. A tile's rows and columns each need this once.
    fn halves_apart(&mut self, value: Value) -> VReg {
        self.shared(Shared::HalvesApart(value), |selector| {
            let whole = selector.register(value);
            let low = selector.on_registers(forms::V_XTN_H, [whole]);
            selector.update(forms::V_SHRN2_16, low, &[Read(whole)])
        })
    }

    pub(super) fn dot_quads(&mut self, result: Value, left: Signedness, a: Value, b: Value, c: Value) -> VReg {
        if self.target.has(Feature::DotProduct) && left == Signedness::Signed {
            return self.add_products(result, [forms::V_SDOT, forms::V_SDOT_LANE], a, b, c);
        }
        let [a, b] = [a, b].map(|value| self.register(value));
        let sums = if left == Signedness::Signed {
            self.widened_quads(a, b)
        } else {
            // Read as signed, a byte's top bit counts against it by as much as it should count for it.
            let parts = [0x7f7f_7f7f, 0x8080_8080].map(|bits| {
                let mask = self.in_every_lane(bits);
                let part = self.on_registers(forms::V_AND, [a, mask]);
                self.widened_quads(part, b)
            });
            self.on_registers(forms::V_SUB, parts)
        };
        let sources = [self.register(c), sums];
        self.accumulate(result, forms::V_ADD, &[c], sources)
    }

    /// Products never ask for this, so it need only be right.
    pub(super) fn dot_bytes(&mut self, result: Value, a: Value, b: Value, c: Value) -> VReg {
        let high = [a, b].map(|value| self.register(value));
        let low = high.map(|bytes| self.on_registers(forms::V_SHL_H_8, [bytes]));
        let products = [low, high].map(|[a, b]| {
            let factors = [self.on_registers(forms::V_USHR_H_8, [a]), self.on_registers(forms::V_SSHR_H_8, [b])];
            self.on_registers(forms::V_MUL_H, factors)
        });
        let sources = [self.register(c), self.on_registers(forms::V_SQADD_H, products)];
        self.accumulate(result, forms::V_ADD_H, &[c], sources)
    }

    pub(super) fn sign_bytes(&mut self, a: Value, b: Value) -> VReg {
        let mut signs = self.register(b);
        for (form, bits) in [(forms::V_SMIN_B, 0x0101_0101), (forms::V_SMAX_B, u32::MAX)] {
            let limit = self.in_every_lane(bits);
            signs = self.on_registers(form, [signs, limit]);
        }
        let bytes = self.register(a);
        self.on_registers(forms::V_MUL_B, [bytes, signs])
    }

    fn widened_quads(&mut self, a: VReg, b: VReg) -> VReg {
        let pairs = [forms::V_SMULL_B, forms::V_SMULL2_B].map(|half| {
            let products = self.on_registers(half, [a, b]);
            self.on_registers(forms::V_SADDLP, [products])
        });
        self.on_registers(forms::V_ADDP, pairs)
    }
}
