//! What the ranges of the variables prove. A `false` means only that no proof was found.

use crate::range::{self, Range, Wide, corners};
use crate::{Atom, Size, Term};

/// How many quotients, minima and maxima one proof may take apart. Each can double the work.
const PROOF_DEPTH: u32 = 4;
/// Of a term whose factors become sums. Each doubles the length of the product.
const MOST_FACTORS_MULTIPLIED_OUT: usize = 8;

impl Size {
    /// Numbers that the value cannot be below or above.
    pub fn range(&self) -> Range {
        self.terms().iter().fold(Wide::number(self.constant()), |sum, term| sum + term.range()).saturated()
    }

    pub fn at_least(&self, other: impl Into<Size>) -> bool {
        (self - other).is_nonnegative(PROOF_DEPTH)
    }

    pub fn at_most(&self, other: impl Into<Size>) -> bool {
        other.into().at_least(self)
    }

    /// Whether the value is surely in `0..end`.
    pub fn is_within(&self, end: &Size) -> bool {
        self.at_least(0) && self.at_most(end - 1)
    }

    pub fn minimum(&self, other: impl Into<Size>) -> Size {
        self.choose(other.into(), |a, b| a.at_most(b), Atom::Min)
    }

    pub fn maximum(&self, other: impl Into<Size>) -> Size {
        self.choose(other.into(), |a, b| a.at_least(b), Atom::Max)
    }

    /// As a product of `f32` numbers would round it.
    pub fn rounded(&self) -> Size {
        self.known().map_or_else(|| Atom::Rounded(self.clone()).into(), |number| (number as f32 as i64).into())
    }

    fn choose(&self, other: Size, wins: fn(&Size, &Size) -> bool, undecided: fn(Size, Size) -> Atom) -> Size {
        let (a, b) = if *self <= other { (self.clone(), other) } else { (other, self.clone()) };
        if wins(&a, &b) {
            a
        } else if wins(&b, &a) {
            b
        } else {
            undecided(a, b).into()
        }
    }

    fn is_nonnegative(&self, depth: u32) -> bool {
        let (low, high) = self.range();
        if low >= 0 || high < 0 {
            return low >= 0;
        }
        self.holds_at_extremes() || (depth > 0 && self.holds_by_cases(depth - 1))
    }

    /// Puts each index at the end of its range that is worse, and measures each symbol from the start of its own.
    /// Symbolic ends then cancel, as in `n - 1 - i` for `i` in `0..n`.
    fn holds_at_extremes(&self) -> bool {
        let is_unfit = |term: &Term| {
            term.factors.len() > MOST_FACTORS_MULTIPLIED_OUT || term.factors.iter().any(|atom| atom.range().0 < 0)
        };
        if self.terms().iter().any(is_unfit) {
            return false;
        }
        let worst = |term: &Term| -> Size {
            let factors = term.factors.iter().map(|atom| match atom {
                Atom::Var(var) if var.is_index() && term.coefficient < 0 => &var.end - 1,
                Atom::Var(var) if var.is_index() => var.start.into(),
                _ => atom.clone().into(),
            });
            factors.product::<Size>() * term.coefficient
        };
        let lowest = self.terms().iter().map(worst).sum::<Size>() + self.constant();
        let shifted = lowest.substitute(&mut |var| {
            (var.start > 0).then(|| Size::from(crate::Var { start: 0, ..var.clone() }) + var.start)
        });
        lowest.range().0 >= 0 || shifted.range().0 >= 0
    }

    fn holds_by_cases(&self, depth: u32) -> bool {
        let compound = |term: &&Term| matches!(term.factors[..], [Atom::Quotient(..) | Atom::Min(..) | Atom::Max(..)]);
        let Some(term) = self.terms().iter().rfind(compound) else { return false };
        let (rest, weight) = (self - term.clone(), term.coefficient);
        let holds_with = |value: &Size| (&rest + value * weight).is_nonnegative(depth);
        match &term.factors[0] {
            // The divisor times the quotient is the dividend, less a remainder below the divisor.
            Atom::Quotient(dividend, divisor) if divisor.at_least(1) => {
                let worst = if weight < 0 { dividend.clone() } else { dividend - divisor + 1 };
                (&rest * divisor + worst * weight + divisor - 1).is_nonnegative(depth)
            }
            Atom::Min(a, b) if weight < 0 => holds_with(a) || holds_with(b),
            Atom::Max(a, b) if weight > 0 => holds_with(a) || holds_with(b),
            Atom::Min(a, b) | Atom::Max(a, b) => holds_with(a) && holds_with(b),
            Atom::Quotient(..) | Atom::Var(_) | Atom::Rounded(_) => false,
        }
    }
}

impl Term {
    fn range(&self) -> Wide {
        self.factors.iter().fold(Wide::number(self.coefficient), |product, atom| product * Wide::of(atom.range()))
    }
}

impl Atom {
    fn range(&self) -> Range {
        match self {
            Atom::Var(var) => range::of_index(var.start, var.end.range()),
            Atom::Quotient(dividend, divisor) => range::quotient(dividend.range(), divisor.range()),
            Atom::Min(a, b) => corners(a.range(), b.range(), i64::min),
            Atom::Max(a, b) => corners(a.range(), b.range(), i64::max),
            Atom::Rounded(exact) => {
                let (low, high) = exact.range();
                (low as f32 as i64, high as f32 as i64)
            }
        }
    }
}
