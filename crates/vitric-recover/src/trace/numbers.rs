//! What `I64` values are, as polynomials over variables, and what a test tells about them.

use vitric_kernel::{Binary, Compare, Convert, Expr, Type, Unary, Value};
use vitric_size::range::{ANY, INT32, Range, hull};
use vitric_size::{Name, Size, Symbol, Var};

use super::form::{Form, number_of};
use super::{Meaning, Role, Tracer, Variable};

/// A polynomial with more terms, or a larger coefficient, is no address, and is not followed.
const MOST_TERMS: usize = 24;
const LARGEST: u64 = 1 << 48;

impl Tracer<'_> {
    pub(super) fn variable(&mut self, role: Role, value: Option<Value>, (low, high): Range) -> Size {
        match low == high && low.unsigned_abs() < LARGEST {
            true => low.into(),
            false => self.variable_below(role, value, low, high.saturating_add(1).into()),
        }
    }

    pub(super) fn variable_below(&mut self, role: Role, value: Option<Value>, start: i64, end: Size) -> Size {
        let number = self.trace.variables.len() as u32;
        self.trace.variables.push(Variable { role, value, is_tested: false });
        let is_loop = matches!(role, Role::Loop | Role::OpenLoop);
        Var { name: if is_loop { Name::Index(number) } else { Name::Symbol(Symbol(number)) }, start, end }.into()
    }

    pub(super) fn unknown(&mut self, value: Value) {
        self.meanings[value] = Meaning::Number(self.variable(Role::Data, Some(value), ANY));
    }

    /// The value, modulo 2⁶⁴.
    pub(super) fn number(&self, value: Value) -> Size {
        let Meaning::Number(size) = &self.meanings[value] else { unreachable!("{value} is a number") };
        size.clone()
    }

    /// The value itself. Products of sizes are taken not to wrap, since no such memory could have been had.
    pub(super) fn exact(&mut self, value: Value) -> Size {
        let size = self.number(value);
        let may_wrap = matches!(size.range(), (i64::MIN, _) | (_, i64::MAX)) && size.as_var().is_none();
        match may_wrap && size.any_var(&mut is_wild) {
            true => self.variable(Role::Data, Some(value), ANY),
            false => size,
        }
    }

    pub(super) fn evaluate(&mut self, value: Value, expr: &Expr) -> Size {
        let is_modest = |size: &Size| {
            let numbers = size.terms().iter().map(|term| term.coefficient).chain([size.constant()]);
            size.terms().len() <= MOST_TERMS && numbers.into_iter().all(|it| it.unsigned_abs() <= LARGEST)
        };
        match self.polynomial(expr) {
            Ok(size) if is_modest(&size) => size,
            Ok(_) => self.variable(Role::Data, Some(value), ANY),
            Err(range) => self.variable(Role::Data, Some(value), range),
        }
    }

    /// Or else a range.
    fn polynomial(&mut self, expr: &Expr) -> Result<Size, Range> {
        match *expr {
            Expr::Const(bits) if (bits as i64).unsigned_abs() <= LARGEST => Ok((bits as i64).into()),
            Expr::Unary(Unary::Neg, a) => Ok(-&self.number(a)),
            Expr::Binary(Binary::Add, a, b) => Ok(self.number(a) + self.number(b)),
            Expr::Binary(Binary::Sub, a, b) => Ok(self.number(a) - self.number(b)),
            Expr::Binary(Binary::Mul, a, b) => Ok(self.number(a) * self.number(b)),
            Expr::Binary(Binary::Xor, a, b) if let Some(quotient) = self.floor_division(a, b) => Ok(quotient),
            Expr::Binary(op, a, b) => {
                let (a, b) = (self.exact(a), self.exact(b));
                let is_division = matches!(op, Binary::Div | Binary::DivUnsigned | Binary::ShiftRightUnsigned);
                let is_natural = is_division && self.is_natural(&a);
                bitwise_or_ordered(op, a, b, is_natural)
            }
            Expr::Select(_, a, b) => Err(hull(self.exact(a).range(), self.exact(b).range())),
            Expr::Convert(Convert::ZeroExtend, _) => Err((0, u32::MAX.into())),
            Expr::Convert(Convert::Numeric, a) if self.function.types[a] == Type::I32 => Err(INT32),
            _ => Err(ANY),
        }
    }

    fn is_natural(&mut self, size: &Size) -> bool {
        size.at_least(0) || self.constraints.range(&Form::of(size)).is_none_or(|range| range.0 >= 0)
    }

    /// Recognises `((x ^ sign) / d) ^ sign`, where `sign` is `x >> 63`.
    fn floor_division(&mut self, quotient: Value, sign: Value) -> Option<Size> {
        let &Expr::Binary(Binary::ShiftRight, dividend, count) = self.definitions[sign]? else { return None };
        let &Expr::Binary(Binary::DivUnsigned, flipped, divisor) = self.definitions[quotient]? else { return None };
        let fits = self.definitions[flipped] == Some(&Expr::Binary(Binary::Xor, dividend, sign));
        let divisor = Some(self.exact(divisor)).filter(|it| fits && self.number(count).is(63) && it.at_least(1))?;
        Some(self.exact(dividend).floor_div(divisor))
    }

    /// Learns, until the block ends, what follows from a condition's outcome.
    pub(super) fn assume(&mut self, condition: Value, holds: bool) {
        match (self.definitions[condition], holds) {
            (Some(&Expr::Unary(Unary::Not, a)), _) => self.assume(a, !holds),
            (Some(&Expr::Binary(Binary::And, a, b)), true) | (Some(&Expr::Binary(Binary::Or, a, b)), false) => {
                [a, b].into_iter().for_each(|it| self.assume(it, holds));
            }
            (Some(&Expr::Compare(op, a, b)), _) if self.function.types[a] == Type::I64 => match (op, holds) {
                (Compare::Less, true) | (Compare::LessEqual, true) => self.order(a, b, (op == Compare::Less).into()),
                (Compare::Less, false) | (Compare::LessEqual, false) => self.order(b, a, (op != Compare::Less).into()),
                (Compare::Equal, true) | (Compare::NotEqual, false) => {
                    self.order(a, b, 0);
                    self.order(b, a, 0);
                }
                (Compare::LessUnsigned, true) => self.confine(a, b),
                (Compare::Equal | Compare::NotEqual | Compare::LessUnsigned, _) => {}
            },
            _ => {}
        }
    }

    /// `a + gap <= b`.
    fn order(&mut self, a: Value, b: Value, gap: i64) {
        let (lower, upper) = (self.exact(a), self.exact(b));
        let (low, high) = (lower.range(), upper.range());
        if lower.as_var().is_some() && high.1.unsigned_abs() <= LARGEST {
            self.narrow(&lower, low.0, Size::from(high.1 - gap + 1));
        }
        if upper.as_var().is_some() && low.0.unsigned_abs() <= LARGEST {
            self.narrow(&upper, low.0 + gap, high.1.saturating_add(1).into());
        }
        let slack = self.exact(b) - self.exact(a) - gap;
        self.learn(slack);
    }

    /// `a < b`, unsigned.
    fn confine(&mut self, a: Value, b: Value) {
        let end = self.exact(b);
        if end.range().0 < 0 {
            return;
        }
        let index = self.number(a);
        let (bare, shift) = (&index - index.constant(), index.constant());
        let limit = if end.any_var(&mut Var::is_index) { end.range().1.into() } else { end.clone() };
        let index = match self.narrow(&bare, -shift, &limit - shift) {
            Some(narrowed) => narrowed + shift,
            None if index.any_var(&mut is_wild) => self.rename(a, Role::Data, 0, limit),
            None => index,
        };
        self.learn(end - 1 - &index);
        self.learn(index);
    }

    /// Gives a variable that nothing has bounded yet a new name, which carries its range.
    fn narrow(&mut self, size: &Size, start: i64, end: Size) -> Option<Size> {
        let old = size.as_var().filter(|var| !var.is_index() && is_wild(var))?;
        let Variable { role, value, .. } = self.trace.variables[number_of(old) as usize];
        let value = value.filter(|&value| self.number(value) == *size)?;
        let end = if end.range().1 < old.end.range().1 { end } else { old.end.clone() };
        Some(self.rename(value, role, start.max(old.start), end))
    }

    /// Until the block ends, a value that has been tested is a variable of its own.
    fn rename(&mut self, value: Value, role: Role, start: i64, end: Size) -> Size {
        let new = self.variable_below(role, Some(value), start, end);
        self.trace.variables.last_mut().expect("it was just made").is_tested = true;
        let before = std::mem::replace(&mut self.meanings[value], Meaning::Number(new.clone()));
        self.narrowed.push((value, before));
        new
    }

    /// The size is not negative.
    pub(super) fn learn(&mut self, size: Size) {
        size.each_var(&mut |var| {
            let variable = &mut self.trace.variables[number_of(var) as usize];
            variable.is_tested |= variable.role == Role::Data;
        });
        self.constraints.push(Form::of(&size));
    }
}

/// Whether a variable may be larger than any size.
fn is_wild(var: &Var) -> bool {
    var.start.unsigned_abs() > LARGEST || var.end.range().1.unsigned_abs() > LARGEST
}

/// `is_natural` says that `a` is not negative.
fn bitwise_or_ordered(op: Binary, a: Size, b: Size, is_natural: bool) -> Result<Size, Range> {
    let (high, power) = (a.range().1, b.known().filter(|count| (0..48).contains(count)).map(|count| 1 << count));
    match (op, power) {
        (Binary::Min, _) => Ok(a.minimum(b)),
        (Binary::Max, _) => Ok(a.maximum(b)),
        (Binary::ShiftLeft, Some(power)) => Ok(a * power),
        (Binary::ShiftRight, Some(power)) => Ok(a.floor_div(power)),
        (Binary::ShiftRightUnsigned, Some(power)) if is_natural => Ok(a.floor_div(power)),
        (Binary::Div | Binary::DivUnsigned, _) if is_natural && b.at_least(1) => Ok(a.floor_div(b)),
        (Binary::Div | Binary::DivUnsigned, _) if is_natural && b.at_least(0) => Err((0, high)),
        (Binary::And, _) if b.range().0 >= 0 => Err((0, b.range().1)),
        _ => Err(ANY),
    }
}
