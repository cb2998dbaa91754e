//! Pure operations. Where SPIR-V leaves a case undefined that kernel IR defines, they spell it out.

use rspirv::spirv::{GlslStd450Op, Op};
use vitric_kernel::{Binary, Compare, Convert, Expr, Unary, Value};

use crate::assembler::{Assembler, Element, Id, Ty};
use crate::translator::{Translator, ty_of};

impl Translator<'_> {
    pub fn expression(&mut self, value: Value, expr: &Expr) -> Id {
        let ty = ty_of(self.function.types[value]);
        match *expr {
            Expr::Const(bits) => self.a.constant(if self.fits(value) { Ty::WORD } else { ty }, bits),
            Expr::Unary(op, a) => {
                let a = self.value(a);
                self.unary(op, a)
            }
            Expr::Binary(op, a, b) => {
                let ty = if self.fits(value) && self.works_in_32_bits(op, a, b) { Ty::WORD } else { ty };
                let (is_positive, operands) = (self.ranges.of(b).0 > 0, [a, b].map(|it| self.value_as(it, ty)));
                match ty.element {
                    Element::Bool => self.a.op(logical(op), ty, &operands),
                    Element::Float(_) => self.float_binary(op, operands),
                    Element::Integer(_) => self.integer_binary(op, operands, is_positive),
                }
            }
            Expr::Compare(op, a, b) => {
                // Signs extend alike, so even the unsigned order is kept.
                let ty = if self.fits(a) && self.fits(b) { Ty::WORD } else { ty_of(self.function.types[a]) };
                let [a, b] = [a, b].map(|it| self.value_as(it, ty));
                self.a.test(comparison(op, matches!(ty.element, Element::Float(_))), a, b)
            }
            Expr::Convert(how, a) => self.convert(how, a, ty),
            Expr::MulAdd(a, b, c) => {
                let operands = [a, b, c].map(|it| self.value(it));
                self.multiply_add(operands)
            }
            Expr::Select(condition, a, b) => {
                let ty = if self.fits(value) { Ty::WORD } else { ty };
                let (condition, [a, b]) = (self.value(condition), [a, b].map(|it| self.value_as(it, ty)));
                self.a.select(condition, a, b)
            }
            Expr::Slot(_) => self.a.constant(Ty::WORD, 0),
            Expr::Offset(pointer, bytes) => {
                let bytes = self.value_as(bytes, self.held(pointer).ty);
                self.a.binary(Op::IAdd, self.held(pointer), bytes)
            }
            Expr::Splat(scalar) => {
                let scalar = self.value(scalar);
                self.a.by_lanes(ty.lanes, |_, _| scalar)
            }
            Expr::Pack(ref scalars) => {
                let scalars = Vec::from_iter(scalars.iter().map(|&it| self.value(it)));
                self.a.op(Op::CompositeConstruct, ty, &scalars)
            }
            Expr::Extract(vector, lane) => self.a.lane(self.held(vector), lane),
            Expr::Permute(vector, numbers) => {
                let (vector, numbers) = (self.held(vector), self.held(numbers));
                let numbers = self.a.binary_with(Op::BitwiseAnd, numbers, u64::from(ty.lanes) - 1);
                self.a.by_lanes(ty.lanes, |a, lane| {
                    let number = a.lane(numbers, lane);
                    a.op(Op::VectorExtractDynamic, ty.with_lanes(1), &[vector, number])
                })
            }
            Expr::Fold(Binary::Or, truths) => self.a.op(Op::Any, ty, &[self.held(truths)]),
            Expr::Fold(..) | Expr::LaneNumbers => unreachable!("a thread's vectors are whole, and never reduced"),
            Expr::Shuffle(..)
            | Expr::Doubles(..)
            | Expr::DotPairs(..)
            | Expr::DotQuads(..)
            | Expr::DotBytes(..)
            | Expr::SignBytes(..)
            | Expr::Opaque(..) => {
                unreachable!("only other targets have {expr:?}")
            }
        }
    }

    /// For a result that fits.
    fn works_in_32_bits(&self, op: Binary, a: Value, b: Value) -> bool {
        let is_natural = |value| self.fits(value) && self.ranges.of(value).0 >= 0;
        let is_count = is_natural(b) && self.ranges.of(b).1 < 32;
        match op {
            Binary::Add | Binary::Sub | Binary::Mul | Binary::And | Binary::Or | Binary::Xor => true,
            Binary::Min | Binary::Max => self.fits(a) && self.fits(b),
            Binary::Div | Binary::DivUnsigned => is_natural(a) && is_natural(b),
            Binary::ShiftLeft => is_count,
            Binary::ShiftRight | Binary::ShiftRightUnsigned => is_natural(a) && is_count,
        }
    }

    fn unary(&mut self, op: Unary, a: Id) -> Id {
        let is_float = matches!(a.ty.element, Element::Float(_));
        let function = match op {
            Unary::Neg => return self.a.op(if is_float { Op::FNegate } else { Op::SNegate }, a.ty, &[a]),
            Unary::Not => return self.a.op(if a.ty.bits() == 1 { Op::LogicalNot } else { Op::Not }, a.ty, &[a]),
            Unary::Sqrt => return self.square_root(a),
            Unary::Abs if is_float => GlslStd450Op::FAbs,
            Unary::Abs => GlslStd450Op::SAbs,
            Unary::Floor => GlslStd450Op::Floor,
            Unary::Ceil => GlslStd450Op::Ceil,
            Unary::Trunc => GlslStd450Op::Trunc,
            Unary::Round => GlslStd450Op::RoundEven,
        };
        self.a.library(function, a.ty, &[a])
    }

    fn integer_binary(&mut self, op: Binary, [x, y]: [Id; 2], is_positive: bool) -> Id {
        let a = &mut self.a;
        let count = |a: &mut Assembler| a.binary_with(Op::BitwiseAnd, y, u64::from(x.ty.bits()) - 1);
        let (op, y) = match op {
            Binary::Add => (Op::IAdd, y),
            Binary::Sub => (Op::ISub, y),
            Binary::Mul => (Op::IMul, y),
            Binary::And => (Op::BitwiseAnd, y),
            Binary::Or => (Op::BitwiseOr, y),
            Binary::Xor => (Op::BitwiseXor, y),
            Binary::ShiftLeft => (Op::ShiftLeftLogical, count(a)),
            Binary::ShiftRight => (Op::ShiftRightArithmetic, count(a)),
            Binary::ShiftRightUnsigned => (Op::ShiftRightLogical, count(a)),
            Binary::Min => return a.library(GlslStd450Op::SMin, x.ty, &[x, y]),
            Binary::Max => return a.library(GlslStd450Op::SMax, x.ty, &[x, y]),
            Binary::Div if is_positive => (Op::SDiv, y),
            Binary::DivUnsigned if is_positive => (Op::UDiv, y),
            Binary::Div | Binary::DivUnsigned => {
                // By 0, and by a signed -1, it multiplies instead.
                let (is_signed, one) = (op == Binary::Div, a.constant(x.ty, 1));
                let shifted = a.binary_with(Op::IAdd, y, is_signed.into());
                let multiplies = a.test_with(Op::ULessThanEqual, shifted, is_signed.into());
                let divisor = a.select(multiplies, one, y);
                let quotient = a.binary(if is_signed { Op::SDiv } else { Op::UDiv }, x, divisor);
                let product = a.binary(Op::IMul, x, y);
                return a.select(multiplies, product, quotient);
            }
        };
        a.binary(op, x, y)
    }

    fn convert(&mut self, how: Convert, value: Value, to: Ty) -> Id {
        let from = self.function.types[value];
        let a = if how == Convert::Numeric { self.held(value) } else { self.value(value) };
        let op = match (how, from.is_float(), matches!(to.element, Element::Float(_))) {
            (Convert::ToHalf, ..) => return self.round_to_half(a),
            (Convert::FromHalf, ..) => return self.widen_half(a),
            (Convert::Bits, ..) => Op::Bitcast,
            (Convert::ZeroExtend, ..) => Op::UConvert,
            (Convert::Numeric, true, true) => Op::FConvert,
            (Convert::Numeric, true, false) => Op::ConvertFToS,
            (Convert::Numeric, false, true) => Op::ConvertSToF,
            (Convert::Numeric, false, false) => Op::SConvert,
        };
        self.a.convert(op, a, to)
    }
}

fn logical(op: Binary) -> Op {
    match op {
        Binary::And => Op::LogicalAnd,
        Binary::Or => Op::LogicalOr,
        _ => Op::LogicalNotEqual,
    }
}

fn comparison(op: Compare, is_float: bool) -> Op {
    match (op, is_float) {
        (Compare::Equal, true) => Op::FOrdEqual,
        (Compare::NotEqual, true) => Op::FUnordNotEqual,
        (Compare::Less, true) => Op::FOrdLessThan,
        (Compare::LessEqual, true) => Op::FOrdLessThanEqual,
        (Compare::Equal, false) => Op::IEqual,
        (Compare::NotEqual, false) => Op::INotEqual,
        (Compare::Less, false) => Op::SLessThan,
        (Compare::LessEqual, false) => Op::SLessThanEqual,
        (Compare::LessUnsigned, _) => Op::ULessThan,
    }
}
