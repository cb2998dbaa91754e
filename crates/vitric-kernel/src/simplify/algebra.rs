//! Identities that need no more than an operation, the definitions of its operands, and their ranges.
//!
//! Constants move to the right. The shape of `I64` sums and products is left to reassociation. Float rules are
//! bit-exact, for -0.0 and the infinities too; a NaN stays a NaN.

use super::available::commutes;
use super::constants::{fold, value_of};
use super::editor::{Editor, Rewrite};
use super::ranges::Ranges;
use crate::{
    Binary, Carried, Compare, Convert, Expr, Function, Scalar, Statement, Type, Unary, Value, Values, evaluate,
};

pub(super) fn run(function: &mut Function) -> usize {
    let mut algebra = Algebra { ranges: Ranges::new(function) };
    Editor::run(function, &mut algebra)
}

struct Algebra {
    ranges: Ranges,
}

enum Simpler {
    Same(Value),
    New(Expr),
}

use Simpler::{New, Same};

impl Rewrite for Algebra {
    fn statement(&mut self, editor: &mut Editor, mut statement: Statement) {
        match &mut statement {
            Statement::Let(value, expr) => {
                let ty = editor.types[*value];
                while let Some(simpler) = (Rules { editor, ranges: &mut self.ranges, ty }).simplify(expr) {
                    editor.changes += 1;
                    match simpler {
                        Same(other) => return editor.replace(*value, other),
                        New(new) => *expr = new,
                    }
                }
                if ty == Type::I64 {
                    self.ranges.define(*value, expr);
                }
                return editor.keep(statement);
            }
            Statement::For { index, start, end, step, carried, body } => {
                self.ranges.define_index(*index, *start, *end, *step);
                drop_unchanging(editor, carried, &mut body.yields);
            }
            Statement::While { carried, body, .. } => drop_unchanging(editor, carried, &mut body.yields),
            _ => {}
        }
        if fold(editor, &mut statement) {
            editor.descend(self, statement);
        }
    }
}

/// A loop need not carry a value that every trip hands on as it was.
fn drop_unchanging(editor: &mut Editor, carried: &mut Vec<Carried>, next: &mut Values) {
    let mut nexts = std::mem::take(next).into_iter();
    carried.retain(|&Carried { initial, current, result }| {
        let changed = nexts.next().filter(|&next| next != current && next != initial);
        if changed.is_none() {
            editor.replace(current, initial);
            editor.replace(result, initial);
            editor.changes += 1;
        }
        next.extend(changed);
        changed.is_some()
    });
}

/// The rules for an operation whose result is a `ty`.
struct Rules<'a, 'f> {
    editor: &'a mut Editor<'f>,
    ranges: &'a mut Ranges,
    ty: Type,
}

impl Rules<'_, '_> {
    fn simplify(&mut self, expr: &Expr) -> Option<Simpler> {
        match *expr {
            Expr::Const(_) => None,
            _ if let Some(bits) = value_of(self.editor, self.ty, expr) => Some(New(Expr::Const(bits))),
            Expr::Unary(op, a) => self.unary(op, a),
            Expr::Binary(op, a, b) if self.editor.constant(a).is_some() && commutes(op, self.ty) => {
                Some(New(Expr::Binary(op, b, a)))
            }
            Expr::Binary(op, a, b) if self.ty.is_float() => self.float_binary(op, a, b),
            Expr::Binary(op, a, b) => self.integer_binary(op, a, b),
            Expr::Compare(op, a, b) => self.compare(op, a, b).map(|holds| New(Expr::Const(holds.into()))),
            Expr::Convert(how, a) => self.convert(how, a),
            Expr::MulAdd(a, b, c) if self.float(b) == Some(1.0) => Some(New(Expr::Binary(Binary::Add, a, c))),
            Expr::Select(condition, then, otherwise) => self.select(condition, then, otherwise),
            Expr::Pack(ref lanes) => lanes.iter().all(|&lane| lane == lanes[0]).then(|| New(Expr::Splat(lanes[0]))),
            Expr::Extract(vector, lane) => match *self.editor.definition(vector)? {
                Expr::Splat(scalar) => Some(Same(scalar)),
                Expr::Pack(ref lanes) => Some(Same(lanes[usize::from(lane)])),
                Expr::LaneNumbers => Some(New(Expr::Const(lane.into()))),
                _ => None,
            },
            _ => None,
        }
    }

    fn define(&mut self, expr: Expr) -> Value {
        let value = self.editor.define(self.ty, expr.clone());
        if self.ty == Type::I64 {
            self.ranges.define(value, &expr);
        }
        value
    }

    fn with_constant(&mut self, op: Binary, a: Value, bits: u64) -> Expr {
        Expr::Binary(op, a, self.define(Expr::Const(bits & self.ty.scalar.mask())))
    }

    fn with_float(&mut self, op: Binary, a: Value, number: f64) -> Expr {
        let bits = if self.ty.scalar == Scalar::F32 { (number as f32).to_bits().into() } else { number.to_bits() };
        self.with_constant(op, a, bits)
    }

    fn float(&self, value: Value) -> Option<f64> {
        let bits = self.editor.constant(value)?;
        Some(if self.ty.scalar == Scalar::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) })
    }

    fn unary(&self, op: Unary, a: Value) -> Option<Simpler> {
        use Unary::*;
        Some(match (op, self.editor.definition(a)?) {
            (Neg, &Expr::Unary(Neg, x)) | (Not, &Expr::Unary(Not, x)) => Same(x),
            (Abs, &Expr::Unary(Neg | Abs, x)) => New(Expr::Unary(Abs, x)),
            (Floor | Ceil | Trunc | Round, Expr::Unary(Floor | Ceil | Trunc | Round, _)) => Same(a),
            (Not, &Expr::Compare(how, x, y)) => New(match how {
                Compare::Equal => Expr::Compare(Compare::NotEqual, x, y),
                Compare::NotEqual => Expr::Compare(Compare::Equal, x, y),
                Compare::Less if self.editor.types[x].is_integer() => Expr::Compare(Compare::LessEqual, y, x),
                Compare::LessEqual if self.editor.types[x].is_integer() => Expr::Compare(Compare::Less, y, x),
                _ => return None,
            }),
            _ => return None,
        })
    }

    fn float_binary(&mut self, op: Binary, a: Value, b: Value) -> Option<Simpler> {
        use Binary::*;
        // Its reciprocal is exact, and normal in either width.
        let is_power_of_two = |number: f64| number.to_bits() << 12 == 0 && (1e-30..1e30).contains(&number.abs());
        Some(match (op, self.float(b), self.editor.definition(b)) {
            (Min | Max, ..) if a == b => Same(a),
            (Add, Some(zero @ 0.0), _) if zero.is_sign_negative() => Same(a),
            (Mul, Some(1.0), _) => Same(a),
            (Mul, Some(-1.0), _) => New(Expr::Unary(Unary::Neg, a)),
            (Sub, Some(number), _) => New(self.with_float(Add, a, -number)),
            (Div, Some(number), _) if is_power_of_two(number) => New(self.with_float(Mul, a, number.recip())),
            (Add, _, Some(&Expr::Unary(Unary::Neg, x))) => New(Expr::Binary(Sub, a, x)),
            (Sub, _, Some(&Expr::Unary(Unary::Neg, x))) => New(Expr::Binary(Add, a, x)),
            _ => return None,
        })
    }

    /// `Bool` counts as an integer of one bit.
    fn integer_binary(&mut self, op: Binary, a: Value, b: Value) -> Option<Simpler> {
        use Binary::*;
        let ((a_low, a_high), (b_low, b_high)) = (self.ranges.of(a), self.ranges.of(b));
        Some(match op {
            And | Or | Min | Max if a == b => Same(a),
            Sub | Xor if a == b => New(Expr::Const(0)),
            Min | Max if a_high <= b_low => Same(if op == Min { a } else { b }),
            Min | Max if b_high <= a_low => Same(if op == Min { b } else { a }),
            Div | DivUnsigned if a_low >= 0 && a_high < b_low => New(Expr::Const(0)),
            Div if a_low >= 0 && b_low >= 0 => New(Expr::Binary(DivUnsigned, a, b)),
            _ => return self.integer_with_constant(op, a, self.editor.constant(b)?),
        })
    }

    fn integer_with_constant(&mut self, op: Binary, a: Value, bits: u64) -> Option<Simpler> {
        use Binary::*;
        let (ones, (low, high)) = (self.ty.scalar.mask(), self.ranges.of(a));
        Some(match (op, bits) {
            (Add | Sub | Or | Xor | ShiftLeft | ShiftRight | ShiftRightUnsigned, 0) | (Mul | Div | DivUnsigned, 1) => {
                Same(a)
            }
            (Mul | Div | DivUnsigned | And, 0) => New(Expr::Const(0)),
            (And, _) if bits == ones => Same(a),
            (Or, _) if bits == ones => New(Expr::Const(ones)),
            (Xor, _) if bits == ones => New(Expr::Unary(Unary::Not, a)),
            (DivUnsigned, _) if bits.is_power_of_two() => {
                New(self.with_constant(ShiftRightUnsigned, a, bits.ilog2().into()))
            }
            (DivUnsigned, _) if low >= 0 && bits <= high as u64 && high < 1 << 30 => {
                // The reciprocal is too large by less than 1 part in the dividend's bound, which no quotient notices.
                let shift = high.ilog2() + bits.ilog2() + 2;
                let product = self.with_constant(Mul, a, (1_u64 << shift).div_ceil(bits));
                let product = self.define(product);
                New(self.with_constant(ShiftRightUnsigned, product, shift.into()))
            }
            (Add | Sub | Mul, _) if self.ty == Type::I64 => return None,
            (Sub, _) => New(self.with_constant(Add, a, bits.wrapping_neg())),
            _ => match *self.editor.definition(a)? {
                Expr::Binary(inner, x, first) if inner == op && commutes(op, self.ty) => {
                    let both = evaluate::binary(op, self.ty.scalar, self.editor.constant(first)?, bits);
                    New(self.with_constant(op, x, both))
                }
                _ => return None,
            },
        })
    }

    fn compare(&self, op: Compare, a: Value, b: Value) -> Option<bool> {
        if a == b && !self.editor.types[a].is_float() {
            return Some(matches!(op, Compare::Equal | Compare::LessEqual));
        }
        self.ranges.decide(op, a, b)
    }

    /// Undoes a conversion that lost nothing.
    fn convert(&self, how: Convert, a: Value) -> Option<Simpler> {
        let &Expr::Convert(first, source) = self.editor.definition(a)? else { return None };
        let is_undone = match (first, how) {
            (Convert::Bits, Convert::Bits) => true,
            (Convert::Numeric | Convert::ZeroExtend, Convert::Numeric) => matches!(
                (self.ty.scalar, self.editor.types[a].scalar),
                (Scalar::I32, Scalar::I64 | Scalar::F64) | (Scalar::F32, Scalar::F64)
            ),
            (Convert::FromHalf, Convert::ToHalf) => {
                matches!(self.editor.definition(source), Some(Expr::Convert(Convert::ToHalf, _)))
            }
            _ => false,
        };
        (is_undone && self.editor.types[source] == self.ty).then_some(Same(source))
    }

    fn select(&self, condition: Value, then: Value, otherwise: Value) -> Option<Simpler> {
        let truth = |value| self.editor.constant(value).filter(|_| self.ty.scalar == Scalar::Bool);
        Some(match self.editor.definition(condition) {
            Some(&Expr::Const(holds)) => Same(if holds != 0 { then } else { otherwise }),
            Some(&Expr::Unary(Unary::Not, opposite)) => New(Expr::Select(opposite, otherwise, then)),
            _ if then == otherwise => Same(then),
            _ if truth(otherwise) == Some(0) => New(Expr::Binary(Binary::And, condition, then)),
            _ if truth(then) == Some(1) => New(Expr::Binary(Binary::Or, condition, otherwise)),
            _ => return None,
        })
    }
}
