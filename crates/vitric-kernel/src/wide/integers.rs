//! 64-bit integers as their two words, which every target can work on.

use super::{Splitter, Two};
use crate::{Binary, Compare, Expr, Unary, Value};

impl Splitter {
    pub(super) fn on_integers(&mut self, expr: &Expr, operands: &[Value]) -> Two {
        let [a, b] = [operands[0], operands[operands.len() - 1]].map(|it| self.of(it).words);
        let zero = self.b.integer(self.word, 0);
        match *expr {
            Expr::Unary(op, _) => {
                let (negated, is_negative) =
                    (self.sum(Binary::Sub, [zero; 2], a), self.b.compare(Compare::Less, a[1], zero));
                if op == Unary::Neg { negated } else { self.choose(is_negative, negated, a) }
            }
            Expr::Compare(op, ..) => [self.compare(op, a, b); 2],
            Expr::Binary(op @ (Binary::Add | Binary::Sub), ..) => self.sum(op, a, b),
            Expr::Binary(Binary::Mul, ..) => self.product(a, b),
            Expr::Binary(op @ (Binary::Min | Binary::Max), ..) => {
                let is_less = self.compare(Compare::Less, a, b);
                if op == Binary::Min { self.choose(is_less, a, b) } else { self.choose(is_less, b, a) }
            }
            Expr::Binary(op, ..) => self.shifted(op, a, b[0]),
            _ => unreachable!("integers have no {expr:?}"),
        }
    }

    fn choose(&mut self, condition: Value, then: Two, otherwise: Two) -> Two {
        [0, 1].map(|word| self.b.select(condition, then[word], otherwise[word]))
    }

    fn compare(&mut self, op: Compare, a: Two, b: Two) -> Value {
        if let Compare::Equal | Compare::NotEqual = op {
            let [low, high] = [0, 1].map(|word| self.b.compare(op, a[word], b[word]));
            return self.b.binary(if op == Compare::Equal { Binary::And } else { Binary::Or }, low, high);
        } else if op == Compare::LessEqual {
            let is_greater = self.compare(Compare::Less, b, a);
            return self.b.unary(Unary::Not, is_greater);
        }
        let (by_low, by_high) = (self.b.compare(Compare::LessUnsigned, a[0], b[0]), self.b.compare(op, a[1], b[1]));
        let is_tied = self.b.compare(Compare::Equal, a[1], b[1]);
        self.b.select(is_tied, by_low, by_high)
    }

    /// Or the difference.
    fn sum(&mut self, op: Binary, a: Two, b: Two) -> Two {
        let [low, high] = [0, 1].map(|word| self.b.binary(op, a[word], b[word]));
        let carries = self.b.compare(Compare::LessUnsigned, if op == Binary::Add { low } else { a[0] }, b[0]);
        let [one, zero] = [1, 0].map(|number| self.b.integer(self.word, number));
        let carry = self.b.select(carries, one, zero);
        [low, self.b.binary(op, high, carry)]
    }

    /// The low words' own high half comes from pieces of 16 bits.
    fn product(&mut self, a: Two, b: Two) -> Two {
        let pieces = |it: &mut Self, word| {
            [(Binary::And, 0xffff), (Binary::ShiftRightUnsigned, 16)]
                .map(|(op, number)| it.b.binary_with(op, word, number))
        };
        let mul_add = |it: &mut Self, [x, y]: Two, sum| {
            let product = it.b.mul(x, y);
            it.b.add(product, sum)
        };
        let (x, y) = (pieces(self, a[0]), pieces(self, b[0]));
        let lowest = self.b.mul(x[0], y[0]);
        let [_, carried] = pieces(self, lowest);
        let middle = mul_add(self, [x[1], y[0]], carried);
        let [kept, first_carry] = pieces(self, middle);
        let middle = mul_add(self, [x[0], y[1]], kept);
        let [_, second_carry] = pieces(self, middle);
        let carries = self.b.add(first_carry, second_carry);
        let high =
            [[x[1], y[1]], [a[0], b[1]], [a[1], b[0]]].into_iter().fold(carries, |sum, it| mul_add(self, it, sum));
        [self.b.mul(a[0], b[0]), high]
    }

    /// A word's shift takes its count modulo 32, so that serves for both small and large counts.
    fn shifted(&mut self, op: Binary, [low, high]: Two, count: Value) -> Two {
        let is_left = op == Binary::ShiftLeft;
        // Bits pass from the giver to the taker.
        let (giver, taker, along, back) = match is_left {
            true => (low, high, Binary::ShiftLeft, Binary::ShiftRightUnsigned),
            false => (high, low, Binary::ShiftRightUnsigned, Binary::ShiftLeft),
        };
        let (nudged, rest) = (self.b.binary_with(back, giver, 1), self.b.unary(Unary::Not, count));
        let (passed, kept) = (self.b.binary(back, nudged, rest), self.b.binary(along, taker, count));
        let (given, taken) = (self.b.binary(op, giver, count), self.b.binary(Binary::Or, kept, passed));
        let zero = self.b.integer(self.word, 0);
        let fill = if op == Binary::ShiftRight { self.b.binary_with(op, high, 31) } else { zero };
        let whole_word = self.b.binary_with(Binary::And, count, 32);
        let is_small = self.b.compare(Compare::Equal, whole_word, zero);
        let [giver, taker] = self.choose(is_small, [given, taken], [fill, given]);
        if is_left { [giver, taker] } else { [taker, giver] }
    }
}
