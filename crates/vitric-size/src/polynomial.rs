//! The normal form, with its sums and products.

use std::iter::{Product, Sum};
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::Var;

/// A constant plus a sum of terms. Arithmetic saturates, so that an absurd size stays absurd.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size {
    /// By degree, then by factors; no two have the same factors, and none is 0.
    terms: Option<Arc<[Term]>>,
    constant: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    /// Sorted. Empty only for a constant, which a [`Size`] keeps apart.
    pub factors: SmallVec<[Atom; 1]>,
    pub coefficient: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    Var(Var),
    /// Rounded down. The divisor is positive wherever the result matters.
    Quotient(Size, Size),
    Min(Size, Size),
    Max(Size, Size),
    /// The nearest number that an `f32` holds, which has 24 significant bits.
    Rounded(Size),
}

impl Size {
    pub const ZERO: Size = Size { terms: None, constant: 0 };
    pub const ONE: Size = Size { terms: None, constant: 1 };

    /// The number, where this is one.
    pub fn known(&self) -> Option<i64> {
        self.terms.is_none().then_some(self.constant)
    }

    pub fn is(&self, number: i64) -> bool {
        self.known() == Some(number)
    }

    pub fn constant(&self) -> i64 {
        self.constant
    }

    pub fn terms(&self) -> &[Term] {
        self.terms.as_deref().unwrap_or_default()
    }

    pub fn as_atom(&self) -> Option<&Atom> {
        match self.terms() {
            [Term { factors, coefficient: 1 }] if self.constant == 0 && factors.len() == 1 => Some(&factors[0]),
            _ => None,
        }
    }

    pub fn as_var(&self) -> Option<&Var> {
        match self.as_atom()? {
            Atom::Var(var) => Some(var),
            _ => None,
        }
    }

    /// The terms, and the constant as one more.
    pub(crate) fn monomials(&self) -> impl Iterator<Item = Term> {
        let constant = (self.constant != 0).then(|| Term { factors: smallvec![], coefficient: self.constant });
        constant.into_iter().chain(self.terms().iter().cloned())
    }

    fn scaled(&self, factor: i64) -> Size {
        let scale = |term: &Term| Term { coefficient: term.coefficient.saturating_mul(factor), ..term.clone() };
        match factor {
            0 => Size::ZERO,
            1 => self.clone(),
            _ => Size {
                terms: self.terms.as_ref().map(|terms| terms.iter().map(scale).collect()),
                constant: self.constant.saturating_mul(factor),
            },
        }
    }

    fn plus(&self, other: &Size) -> Size {
        let constant = self.constant.saturating_add(other.constant);
        match (&self.terms, &other.terms) {
            (terms, None) | (None, terms) => Size { terms: terms.clone(), constant },
            (Some(a), Some(b)) => Size { constant, ..a.iter().chain(b.iter()).cloned().collect() },
        }
    }

    fn minus(&self, other: &Size) -> Size {
        self.plus(&other.scaled(-1))
    }

    fn times(&self, other: &Size) -> Size {
        match (self.known(), other.known()) {
            (Some(factor), _) => other.scaled(factor),
            (_, Some(factor)) => self.scaled(factor),
            _ => self.monomials().flat_map(|a| other.monomials().map(move |b| a.times(&b))).collect(),
        }
    }
}

impl Term {
    fn times(&self, other: &Term) -> Term {
        let mut factors: SmallVec<_> = self.factors.iter().chain(&other.factors).cloned().collect();
        factors.sort();
        Term { factors, coefficient: self.coefficient.saturating_mul(other.coefficient) }
    }
}

impl FromIterator<Term> for Size {
    /// The sum of the terms.
    fn from_iter<I: IntoIterator<Item = Term>>(terms: I) -> Self {
        let mut terms: Vec<Term> = terms.into_iter().collect();
        terms.sort_by(|a, b| (a.factors.len(), &a.factors).cmp(&(b.factors.len(), &b.factors)));
        terms.dedup_by(|next, kept| {
            let alike = next.factors == kept.factors;
            if alike {
                kept.coefficient = kept.coefficient.saturating_add(next.coefficient);
            }
            alike
        });
        let constant = terms.first().filter(|term| term.factors.is_empty()).map_or(0, |term| term.coefficient);
        terms.retain(|term| term.coefficient != 0 && !term.factors.is_empty());
        Size { terms: (!terms.is_empty()).then(|| terms.into()), constant }
    }
}

impl From<i64> for Size {
    fn from(constant: i64) -> Self {
        Size { terms: None, constant }
    }
}

impl From<Atom> for Size {
    fn from(atom: Atom) -> Self {
        Size { terms: Some(Arc::new([Term { factors: smallvec![atom], coefficient: 1 }])), constant: 0 }
    }
}

impl From<Var> for Size {
    fn from(var: Var) -> Self {
        Atom::Var(var).into()
    }
}

impl From<Term> for Size {
    fn from(term: Term) -> Self {
        [term].into_iter().collect()
    }
}

impl From<&Size> for Size {
    fn from(size: &Size) -> Self {
        size.clone()
    }
}

macro_rules! operator {
    ($operator:ident, $name:ident, $method:ident) => {
        impl<T: Into<Size>> $operator<T> for Size {
            type Output = Size;
            fn $name(self, other: T) -> Size {
                self.$method(&other.into())
            }
        }

        impl<T: Into<Size>> $operator<T> for &Size {
            type Output = Size;
            fn $name(self, other: T) -> Size {
                self.$method(&other.into())
            }
        }
    };
}

operator!(Add, add, plus);
operator!(Sub, sub, minus);
operator!(Mul, mul, times);

impl Neg for &Size {
    type Output = Size;
    fn neg(self) -> Size {
        self.scaled(-1)
    }
}

impl<T: Into<Size>> Sum<T> for Size {
    fn sum<I: Iterator<Item = T>>(sizes: I) -> Size {
        sizes.fold(Size::ZERO, |sum, size| sum + size)
    }
}

impl<T: Into<Size>> Product<T> for Size {
    fn product<I: Iterator<Item = T>>(sizes: I) -> Size {
        sizes.fold(Size::ONE, |product, size| product * size)
    }
}
