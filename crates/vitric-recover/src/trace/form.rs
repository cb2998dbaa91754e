//! Integer expressions as trees. Unlike a polynomial, a tree keeps a remainder whole, so its range is tight.

use vitric_size::range::{self, Range, Wide, corners};
use vitric_size::{Atom, Name, Size, Term, Var};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Variable {
        number: u32,
        range: Range,
    },
    /// A constant, and multiples of forms that are not sums.
    Sum(i64, Vec<(i64, Form)>),
    Binary(Operator, Box<[Form; 2]>),
}

/// Division rounds down, and its divisor is positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Product,
    Quotient,
    Remainder,
    Min,
    Max,
}

pub(crate) fn number_of(var: &Var) -> u32 {
    match var.name {
        Name::Symbol(symbol) => symbol.0,
        Name::Index(number) | Name::Block(number) => number,
    }
}

impl Form {
    pub fn constant(number: i64) -> Self {
        Self::Sum(number, Vec::new())
    }

    pub(crate) fn binary(operator: Operator, a: Form, b: Form) -> Self {
        Self::Binary(operator, Box::new([a, b]))
    }

    /// Multiplies out the terms that are sums themselves.
    pub(crate) fn sum(mut constant: i64, parts: impl IntoIterator<Item = (i64, Form)>) -> Self {
        let mut terms = Vec::new();
        for (factor, part) in parts {
            let (own, inner) = part.into_terms();
            constant = constant.saturating_add(factor.saturating_mul(own));
            terms.extend(inner.into_iter().map(|(own, form)| (factor.saturating_mul(own), form)));
        }
        match terms[..] {
            [(1, _)] if constant == 0 => terms.remove(0).1,
            _ => Self::Sum(constant, terms),
        }
    }

    pub fn into_terms(self) -> (i64, Vec<(i64, Form)>) {
        match self {
            Self::Sum(constant, terms) => (constant, terms),
            other => (0, vec![(1, other)]),
        }
    }

    /// Finds the remainders again that the polynomial has spelled out as `x - d * (x / d)`.
    pub(crate) fn of(size: &Size) -> Self {
        let mut quotients: Vec<(i64, &Size, &Atom)> = size.terms().iter().filter_map(as_quotient).collect();
        quotients.sort_by_key(|it| it.0);
        let (mut rest, mut parts) = (size.clone(), Vec::new());
        for (at, &(divisor, dividend, atom)) in quotients.iter().enumerate() {
            // `(x / a) / b` is written `x / (a * b)`, so an earlier quotient may be the dividend.
            let earlier = quotients[..at].iter().rev().map(|it| (Size::from(it.2.clone()), divisor / it.0));
            let found = earlier.chain([(dividend.clone(), divisor)]).find_map(|(dividend, divisor)| {
                let factor = multiple_within(&rest, &dividend)?;
                (dividend.floor_div(divisor).as_atom() == Some(atom)).then_some((factor, dividend, divisor))
            });
            if let Some((factor, dividend, divisor)) = found {
                rest = rest - dividend.remainder(divisor) * factor;
                parts.push((factor, Self::binary(Operator::Remainder, Self::of(&dividend), Self::constant(divisor))));
            }
        }
        let product = |term: &Term| {
            let product = term.factors.iter().map(Self::of_atom).reduce(|a, b| Self::binary(Operator::Product, a, b));
            (term.coefficient, product.expect("a term has a factor"))
        };
        Self::sum(rest.constant(), rest.terms().iter().map(product).chain(parts))
    }

    fn of_atom(atom: &Atom) -> Self {
        let (operator, a, b) = match atom {
            Atom::Var(var) => return Self::Variable { number: number_of(var), range: Size::from(var.clone()).range() },
            Atom::Quotient(a, b) => (Operator::Quotient, a, b),
            Atom::Min(a, b) => (Operator::Min, a, b),
            Atom::Max(a, b) => (Operator::Max, a, b),
            Atom::Rounded(_) => unreachable!("a trace follows no float"),
        };
        Self::binary(operator, Self::of(a), Self::of(b))
    }

    /// Visits each occurrence of a variable.
    pub fn each_variable(&self, visit: &mut impl FnMut(u32, Range)) {
        match self {
            Self::Variable { number, range } => visit(*number, *range),
            Self::Sum(_, terms) => terms.iter().for_each(|(_, form)| form.each_variable(visit)),
            Self::Binary(_, sides) => sides.iter().for_each(|form| form.each_variable(visit)),
        }
    }

    /// The most factors that any of its terms has.
    pub(crate) fn degree(&self) -> usize {
        match self {
            Self::Binary(Operator::Product, sides) => sides.iter().map(Self::degree).sum(),
            Self::Sum(_, terms) => terms.iter().map(|term| term.1.degree()).max().unwrap_or(0),
            Self::Variable { .. } | Self::Binary(..) => 1,
        }
    }

    pub(crate) fn any_variable(&self, mut test: impl FnMut(u32) -> bool) -> bool {
        let mut any = false;
        self.each_variable(&mut |number, _| any |= test(number));
        any
    }

    pub(crate) fn renumber(&mut self, new: &mut impl FnMut(u32) -> u32) {
        match self {
            Self::Variable { number, .. } => *number = new(*number),
            Self::Sum(_, terms) => terms.iter_mut().for_each(|(_, form)| form.renumber(new)),
            Self::Binary(_, sides) => sides.iter_mut().for_each(|form| form.renumber(new)),
        }
    }

    pub fn range(&self) -> Range {
        self.range_with(&|_, range| range)
    }

    /// With other ranges for the variables.
    pub(crate) fn range_with(&self, range_of: &impl Fn(u32, Range) -> Range) -> Range {
        match self {
            Self::Variable { number, range } => range_of(*number, *range),
            Self::Sum(constant, terms) => {
                range::sum(*constant, terms.iter().map(|(factor, form)| (*factor, form.range_with(range_of))))
            }
            Self::Binary(operator, sides) => {
                operator.range(sides[0].range_with(range_of), sides[1].range_with(range_of))
            }
        }
    }
}

impl Operator {
    pub fn range(self, a: Range, b: Range) -> Range {
        match self {
            Self::Product => (Wide::of(a) * Wide::of(b)).saturated(),
            Self::Quotient => range::quotient(a, b),
            Self::Remainder => range::remainder(a, b),
            Self::Min => corners(a, b, i64::min),
            Self::Max => corners(a, b, i64::max),
        }
    }
}

/// The divisor and the dividend, for a multiple of a quotient by a number.
fn as_quotient(term: &Term) -> Option<(i64, &Size, &Atom)> {
    match &term.factors[..] {
        [atom @ Atom::Quotient(dividend, divisor)] => Some((divisor.known()?, dividend, atom)),
        _ => None,
    }
}

/// How many times `whole` holds every term of `part`, if that is the same for all.
fn multiple_within(whole: &Size, part: &Size) -> Option<i64> {
    common_ratio(part.terms().iter().map(|term| {
        let theirs = whole.terms().iter().find(|it| it.factors == term.factors);
        (theirs.map_or(0, |it| it.coefficient), term.coefficient)
    }))
}

/// The whole number, not 0, that the first of each pair is times the second.
pub(crate) fn common_ratio(mut pairs: impl Iterator<Item = (i64, i64)>) -> Option<i64> {
    let (a, b) = pairs.next()?;
    let ratio = a.checked_div(b).filter(|&ratio| ratio != 0 && a % b == 0)?;
    pairs.all(|(a, b)| b.checked_mul(ratio) == Some(a)).then_some(ratio)
}
