//! Arithmetic on doubles, and every conversion to or from 64 bits.

use super::{Form, Splitter, Two};
use crate::{Binary, Compare, Convert, Doubles, Expr, Scalar, Type, Unary, Value};

const WORD: f64 = (1_u64 << 32) as f64;
const SIGN: i64 = i32::MIN as i64;

impl Splitter {
    pub(super) fn doubles(&mut self, op: Doubles, operands: &[Value]) -> Value {
        let scalar = if matches!(op, Doubles::Compare(_)) { Scalar::Bool } else { Scalar::I32 };
        self.b.define(self.word.with_scalar(scalar), Expr::Doubles(op, operands.into()))
    }

    fn on_halves(&mut self, op: Doubles, operands: &[Two]) -> Two {
        [0, 1].map(|half| self.doubles(op, &Vec::from_iter(operands.iter().map(|it| it[half]))))
    }

    fn number(&mut self, number: f64) -> Two {
        self.constant(number.to_bits()).halves
    }

    pub(super) fn on_floats(&mut self, expr: &Expr, operands: &[Value]) -> Two {
        let operands = Vec::from_iter(operands.iter().map(|&it| self.of(it).halves));
        let op = match *expr {
            Expr::Unary(op @ (Unary::Neg | Unary::Abs), _) => {
                let (op, bits) = if op == Unary::Neg { (Binary::Xor, 1 << 63) } else { (Binary::And, u64::MAX >> 1) };
                let [mask, _] = self.constant(bits).halves;
                return operands[0].map(|half| self.b.binary(op, half, mask));
            }
            Expr::Unary(op, _) => Doubles::Unary(op),
            Expr::Binary(op, ..) => Doubles::Binary(op),
            Expr::Compare(op, ..) => Doubles::Compare(op),
            Expr::MulAdd(..) => Doubles::MulAdd,
            _ => unreachable!("doubles have no {expr:?}"),
        };
        self.on_halves(op, &operands)
    }

    fn widen(&mut self, vector: Value) -> Two {
        [Doubles::WidenLow, Doubles::WidenHigh].map(|op| self.doubles(op, &[vector]))
    }

    fn narrow(&mut self, halves: Two, to: Type) -> Value {
        self.b.define(to, Expr::Doubles(Doubles::Narrow, halves.into()))
    }

    /// To a wide vector.
    pub(super) fn widened(&mut self, how: Convert, a: Value, to: Type) -> (Form, Two) {
        let doubles = match (self.b.type_of(a).scalar, to.scalar) {
            (Scalar::I32, Scalar::I64) if how == Convert::ZeroExtend => {
                return (Form::Words, [a, self.b.integer(self.word, 0)]);
            }
            (Scalar::I32, Scalar::I64) => return (Form::Words, [a, self.b.binary_with(Binary::ShiftRight, a, 31)]),
            (Scalar::I64, _) => self.integers_to_doubles(self.of(a).words),
            (Scalar::F64, _) => self.of(a).halves,
            _ => self.widen(a),
        };
        if to.is_float() { (Form::Halves, doubles) } else { (Form::Words, self.doubles_to_integers(doubles)) }
    }

    /// From a wide vector, to one that is not.
    pub(super) fn narrowed(&mut self, a: Value, to: Type) -> Value {
        let (split, is_float) = (self.of(a), self.b.type_of(a).is_float());
        match (is_float, to.is_float()) {
            (true, _) => self.narrow(split.halves, to),
            (false, false) => split.words[0],
            (false, true) => self.integers_to_singles(split.words, to),
        }
    }

    /// Both words convert exactly, so only their sum rounds.
    fn integers_to_doubles(&mut self, [low, high]: Two) -> Two {
        let centred = self.b.binary_with(Binary::Xor, low, SIGN);
        let (centred, middle) = (self.widen(centred), self.number(WORD / 2.0));
        let low = self.on_halves(Doubles::Binary(Binary::Add), &[centred, middle]);
        let operands = [self.widen(high), self.number(WORD), low];
        self.on_halves(Doubles::MulAdd, &operands)
    }

    fn doubles_to_integers(&mut self, doubles: Two) -> Two {
        let whole = self.on_halves(Doubles::Unary(Unary::Trunc), &[doubles]);
        let [down, back, middle] = [1.0 / WORD, -WORD, WORD / 2.0].map(|it| self.number(it));
        let scaled = self.on_halves(Doubles::Binary(Binary::Mul), &[whole, down]);
        let high = self.on_halves(Doubles::Unary(Unary::Floor), &[scaled]);
        let low = self.on_halves(Doubles::MulAdd, &[high, back, whole]);
        let centred = self.on_halves(Doubles::Binary(Binary::Sub), &[low, middle]);
        let [centred, high] = [centred, high].map(|it| self.narrow(it, self.word));
        [self.b.binary_with(Binary::Xor, centred, SIGN), high]
    }

    /// Nearly all fit in a word. Of one that no double holds, the last bits become a single sticky one, so that it is
    /// rounded only once.
    fn integers_to_singles(&mut self, [low, high]: Two, to: Type) -> Value {
        const LOST: i64 = (1 << 11) - 1;
        let sign = self.b.binary_with(Binary::ShiftRight, low, 31);
        let fits = self.b.compare(Compare::Equal, high, sign);
        let all_fit = self.b.define(Type::BOOL, Expr::Fold(Binary::And, fits));
        let open = self.b.open_block();
        let quick = self.b.convert(Convert::Numeric, low, Scalar::F32);
        let then = self.b.close_block(open, &[quick]);

        let open = self.b.open_block();
        let lost = self.b.binary_with(Binary::And, low, LOST);
        let sticky = self.b.binary_with(Binary::Add, lost, LOST);
        let marked = self.b.binary(Binary::Or, low, sticky);
        let odd = self.b.binary_with(Binary::And, marked, !LOST);
        let (moved, end) = (self.b.binary_with(Binary::Add, high, 1 << 21), self.b.integer(self.word, 1 << 22));
        let is_exact = self.b.compare(Compare::LessUnsigned, moved, end);
        let low = self.b.select(is_exact, low, odd);
        let doubles = self.integers_to_doubles([low, high]);
        let singles = self.narrow(doubles, to);
        let otherwise = self.b.close_block(open, &[singles]);
        self.b.branch(all_fit, then, otherwise)[0]
    }
}
