//! Values that know their builder, so that formulas can be written as formulas.

use std::cell::{RefCell, RefMut};
use std::ops;

use vitric_kernel::{Binary, Builder, Compare, Convert, Expr, Scalar, Type, Unary, Value};

/// Hides the lifetime of a borrowed builder, which every `Term` would otherwise have to name.
pub(crate) trait SharedBuilder {
    fn builder(&self) -> RefMut<'_, Builder>;
}

impl SharedBuilder for RefCell<&mut Builder> {
    fn builder(&self) -> RefMut<'_, Builder> {
        RefMut::map(self.borrow_mut(), |builder| &mut **builder)
    }
}

/// Each operation on a term appends a statement. `>>` shifts zeros in.
#[derive(Clone, Copy)]
pub(crate) struct Term<'a> {
    shared: &'a dyn SharedBuilder,
    pub(crate) value: Value,
}

/// A term, or a number that takes the type of the term beside it.
pub(crate) trait Operand<'a> {
    fn beside(self, other: Term<'a>) -> Term<'a>;
}

impl<'a> Operand<'a> for Term<'a> {
    fn beside(self, _: Term<'a>) -> Term<'a> {
        self
    }
}

impl<'a> Operand<'a> for f64 {
    fn beside(self, other: Term<'a>) -> Term<'a> {
        other.emit(|builder| builder.float(builder.type_of(other.value), self))
    }
}

impl<'a> Operand<'a> for i64 {
    fn beside(self, other: Term<'a>) -> Term<'a> {
        other.emit(|builder| builder.integer(builder.type_of(other.value), self))
    }
}

impl<'a> Term<'a> {
    pub(crate) fn new(shared: &'a dyn SharedBuilder, value: Value) -> Self {
        Self { shared, value }
    }

    pub(crate) fn emit(self, write: impl FnOnce(&mut Builder) -> Value) -> Self {
        Self::new(self.shared, write(&mut self.shared.builder()))
    }

    pub(crate) fn ty(self) -> Type {
        self.shared.builder().type_of(self.value)
    }

    /// A constant of this term's type.
    pub(crate) fn like(self, number: impl Operand<'a>) -> Self {
        number.beside(self)
    }

    pub(crate) fn unary(self, op: Unary) -> Self {
        self.emit(|builder| builder.unary(op, self.value))
    }

    pub(crate) fn binary(self, op: Binary, other: impl Operand<'a>) -> Self {
        let other = other.beside(self);
        self.emit(|builder| builder.binary(op, self.value, other.value))
    }

    pub(crate) fn compare(self, op: Compare, other: impl Operand<'a>) -> Self {
        let other = other.beside(self);
        self.emit(|builder| builder.compare(op, self.value, other.value))
    }

    pub(crate) fn convert(self, how: Convert, to: Scalar) -> Self {
        if self.ty().scalar == to { self } else { self.emit(|builder| builder.convert(how, self.value, to)) }
    }

    pub(crate) fn to(self, scalar: Scalar) -> Self {
        self.convert(Convert::Numeric, scalar)
    }

    /// A float's bits as an integer, or the float that has an integer's bits.
    pub(crate) fn bitcast(self) -> Self {
        let other = match self.ty().scalar {
            Scalar::F32 => Scalar::I32,
            Scalar::F64 => Scalar::I64,
            Scalar::I32 => Scalar::F32,
            Scalar::I64 => Scalar::F64,
            scalar @ (Scalar::Bool | Scalar::Ptr) => unreachable!("no float is as wide as {scalar:?}"),
        };
        self.convert(Convert::Bits, other)
    }

    pub(crate) fn has_mul_add(self) -> bool {
        self.shared.builder().has_mul_add
    }

    /// The product may be rounded.
    pub(crate) fn mul_add(self, factor: impl Operand<'a>, addend: impl Operand<'a>) -> Self {
        let (factor, addend) = (factor.beside(self), addend.beside(self));
        self.emit(|builder| builder.mul_add(self.value, factor.value, addend.value))
    }

    /// For an addend that nearly cancels the product, which must then not be rounded.
    pub(crate) fn cancel(self, factor: impl Operand<'a>, addend: Self) -> Self {
        let factor = factor.beside(self);
        if self.has_mul_add() {
            return self.mul_add(factor, addend);
        } else if self.ty().scalar == Scalar::F32 {
            return self.to(Scalar::F64).mul_add(factor.to(Scalar::F64), addend.to(Scalar::F64)).to(Scalar::F32);
        }
        // Dekker's product, of halves that have 26 bits on one side and at most 27 on the other.
        let halves = |x: Self, rounding: i64| {
            let high = ((x.bitcast() + rounding) & (-1 << 27)).bitcast();
            [high, x - high]
        };
        let ([a, b], [c, d], product) = (halves(self, 1 << 26), halves(factor, 0), self * factor);
        addend + product + b.mul_add(d, a.mul_add(d, b.mul_add(c, a * c - product)))
    }

    /// This term, with `replacement` in the lanes where `condition` holds.
    pub(crate) fn unless(self, condition: Self, replacement: impl Operand<'a>) -> Self {
        let replacement = replacement.beside(self);
        self.emit(|builder| builder.select(condition.value, replacement.value, self.value))
    }

    pub(crate) fn equal(self, other: impl Operand<'a>) -> Self {
        self.compare(Compare::Equal, other)
    }

    pub(crate) fn not_equal(self, other: impl Operand<'a>) -> Self {
        self.compare(Compare::NotEqual, other)
    }

    pub(crate) fn below(self, other: impl Operand<'a>) -> Self {
        self.compare(Compare::Less, other)
    }

    pub(crate) fn above(self, other: impl Operand<'a>) -> Self {
        other.beside(self).below(self)
    }

    pub(crate) fn is_nan(self) -> Self {
        self.not_equal(self)
    }

    pub(crate) fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    pub(crate) fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    pub(crate) fn round(self) -> Self {
        self.unary(Unary::Round)
    }

    /// A NaN stays.
    pub(crate) fn at_most(self, limit: f64) -> Self {
        self.like(limit).binary(Binary::Min, self)
    }

    /// A NaN stays.
    pub(crate) fn at_least(self, limit: f64) -> Self {
        self.like(limit).binary(Binary::Max, self)
    }

    /// Negates this float where the sign bit of `other` is set.
    pub(crate) fn times_sign_of(self, other: Self) -> Self {
        (self.bitcast() ^ (other.bitcast() & (-1 << (self.ty().scalar.bits() - 1)))).bitcast()
    }

    /// By Horner's rule. The constant coefficient comes first.
    pub(crate) fn polynomial(self, coefficients: impl DoubleEndedIterator<Item = impl Into<f64>>) -> Self {
        let terms = coefficients.rev().map(|coefficient| self.like(coefficient.into()));
        terms.reduce(|sum, coefficient| sum.mul_add(self, coefficient)).expect("a polynomial has a coefficient")
    }

    fn in_any_lane(self) -> Self {
        let fold = |builder: &mut Builder| builder.define(Type::BOOL, Expr::Fold(Binary::Or, self.value));
        if self.ty().is_vector() { self.emit(fold) } else { self }
    }

    /// `usual`, but `rare` in the lanes where this condition holds. `rare` runs only if there is such a lane.
    pub(crate) fn rarely<const N: usize>(self, usual: [Self; N], rare: impl FnOnce() -> [Self; N]) -> [Self; N] {
        let any = self.in_any_lane();
        let open = self.shared.builder().open_block();
        let rare = rare();
        let merged: [Value; N] = std::array::from_fn(|i| usual[i].unless(self, rare[i]).value);
        let mut builder = self.shared.builder();
        let then = builder.close_block(open, &merged);
        let open = builder.open_block();
        let otherwise = builder.close_block(open, &usual.map(|term| term.value));
        let results = builder.branch(any.value, then, otherwise);
        std::array::from_fn(|i| Self::new(self.shared, results[i]))
    }

    /// A `While`. A lane of a vector stays as it is once its condition has failed.
    pub(crate) fn repeat<const N: usize>(
        initial: [Self; N],
        goes_on: impl Fn([Self; N]) -> Self,
        step: impl FnOnce([Self; N]) -> [Self; N],
    ) -> [Self; N] {
        let (shared, initial) = (initial[0].shared, initial.map(|term| term.value));
        let terms = |values: &[Value]| std::array::from_fn(|i| Self::new(shared, values[i]));
        let current = shared.builder().fresh_like(&initial);
        let open = shared.builder().open_block();
        let condition = goes_on(terms(&current));
        let any = condition.in_any_lane();
        let test = shared.builder().close_block(open, &[any.value]);
        let open = shared.builder().open_block();
        let (old, mut next) = (terms(&current), step(terms(&current)));
        if condition.ty().is_vector() {
            let is_active = goes_on(old);
            next = std::array::from_fn(|i| old[i].unless(is_active, next[i]));
        }
        let next = next.map(|term| term.value);
        let body = shared.builder().close_block(open, &next);
        terms(&shared.builder().repeat_while(&initial, &current, test, body))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),+) => {$(
        impl<'a, T: Operand<'a>> ops::$trait<T> for Term<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$op, other)
            }
        }
    )+};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div);
operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl ShiftLeft, Shr shr ShiftRightUnsigned);

impl ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}
