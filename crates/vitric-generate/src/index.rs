//! Integers whose constant parts stay known, so that they can end up as displacements and trip counts.

use std::ops::{Add, Mul, Sub};

use smallvec::SmallVec;
use vitric_kernel::{Binary, Builder, Convert, Scalar, Value};
use vitric_size::{Atom, Size, Var};

/// A constant plus multiples of `I64` values, which are ordered by age, so the outer loops' come first.
#[derive(Clone, Debug, Default)]
pub struct Index {
    constant: i64,
    terms: SmallVec<[(Value, i64); 3]>,
}

impl Index {
    pub fn known(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn value(&self, b: &mut Builder) -> Value {
        let mut sum = (self.constant != 0 || self.terms.is_empty()).then(|| b.index(self.constant));
        for &term in &self.terms {
            let term = scaled(b, term);
            sum = Some(sum.map_or(term, |sum| b.add(sum, term)));
        }
        sum.expect("there is a constant or a term")
    }

    /// `base` plus this many bytes, as a pointer and a displacement.
    pub fn address(&self, b: &mut Builder, base: Value) -> (Value, i32) {
        let pointer = self.terms.iter().fold(base, |pointer, &term| {
            let bytes = scaled(b, term);
            b.offset(pointer, bytes)
        });
        // Leaves room for the displacements that callers add.
        if self.constant.unsigned_abs() < 1 << 30 {
            return (pointer, self.constant as i32);
        }
        let bytes = b.index(self.constant);
        (b.offset(pointer, bytes), 0)
    }

    pub fn pointer(&self, b: &mut Builder, base: Value) -> Value {
        match self.address(b, base) {
            (pointer, 0) => pointer,
            (pointer, displacement) => {
                let bytes = b.index(displacement.into());
                b.offset(pointer, bytes)
            }
        }
    }

    pub fn times(&self, b: &mut Builder, other: &Index) -> Index {
        match (self.known(), other.known()) {
            (Some(factor), _) => other * factor,
            (_, Some(factor)) => self * factor,
            _ => self.binary(b, Binary::Mul, other),
        }
    }

    pub fn min(&self, b: &mut Builder, other: &Index) -> Index {
        match self.known().zip(other.known()) {
            Some((x, y)) => x.min(y).into(),
            None => self.binary(b, Binary::Min, other),
        }
    }

    pub fn max(&self, b: &mut Builder, other: &Index) -> Index {
        match self.known().zip(other.known()) {
            Some((x, y)) => x.max(y).into(),
            None => self.binary(b, Binary::Max, other),
        }
    }

    /// Of a number that is not negative.
    pub fn round_down(&self, b: &mut Builder, step: i64) -> Index {
        &self.over(b, &step.into()) * step
    }

    /// Of numbers that are not negative.
    pub fn over(&self, b: &mut Builder, divisor: &Index) -> Index {
        match (self.known(), divisor.known()) {
            (_, Some(1)) => self.clone(),
            (Some(dividend), Some(divisor)) => dividend.checked_div(divisor).unwrap_or(0).into(),
            _ => self.binary(b, Binary::DivUnsigned, divisor),
        }
    }

    /// The position in `shape` that this many elements come before.
    pub fn delinearize(&self, b: &mut Builder, shape: &[Index]) -> Vec<Index> {
        let mut position = vec![Index::default(); shape.len()];
        let mut rest = self.clone();
        let outermost = shape.iter().position(|size| size.known() != Some(1)).unwrap_or(shape.len());
        for axis in (outermost..shape.len()).rev().filter(|&axis| shape[axis].known() != Some(1)) {
            let outer = if axis == outermost { Index::default() } else { rest.over(b, &shape[axis]) };
            let within = &rest - &outer.times(b, &shape[axis]);
            position[axis] = if axis == outermost { within } else { within.value(b).into() };
            rest = outer;
        }
        position
    }

    fn binary(&self, b: &mut Builder, op: Binary, other: &Index) -> Index {
        let (x, y) = (self.value(b), other.value(b));
        b.binary(op, x, y).into()
    }
}

fn scaled(b: &mut Builder, (value, factor): (Value, i64)) -> Value {
    if factor == 1 { value } else { b.binary_with(Binary::Mul, value, factor) }
}

/// Whatever can say what the variables of a size stand for.
pub trait Variables {
    fn builder(&mut self) -> &mut Builder;

    fn variable(&mut self, var: &Var) -> Index;

    fn size(&mut self, size: &Size) -> Index {
        size.terms().iter().fold(size.constant().into(), |sum, term| {
            let product = term.factors.iter().fold(Index::from(1), |product, atom| {
                let factor = self.atom(atom);
                product.times(self.builder(), &factor)
            });
            &sum + &(&product * term.coefficient)
        })
    }

    fn size_value(&mut self, size: &Size) -> Value {
        self.size(size).value(self.builder())
    }

    fn atom(&mut self, atom: &Atom) -> Index {
        let (x, y) = match atom {
            Atom::Var(var) => return self.variable(var),
            Atom::Rounded(exact) => {
                let (exact, b) = (self.size_value(exact), self.builder());
                let rounded = b.convert(Convert::Numeric, exact, Scalar::F32);
                return b.convert(Convert::Numeric, rounded, Scalar::I64).into();
            }
            Atom::Quotient(x, y) | Atom::Min(x, y) | Atom::Max(x, y) => (x, y),
        };
        let (first, second) = (self.size(x), self.size(y));
        let b = self.builder();
        match atom {
            Atom::Min(..) => first.min(b, &second),
            Atom::Max(..) => first.max(b, &second),
            _ if x.at_least(0) => first.over(b, &second),
            // Flipping the bits of a negative dividend, before and after, turns rounding toward 0 into rounding down.
            _ => {
                let dividend = first.value(b);
                let sign = b.binary_with(Binary::ShiftRight, dividend, 63);
                let flipped = Index::from(b.binary(Binary::Xor, dividend, sign));
                flipped.over(b, &second).binary(b, Binary::Xor, &sign.into())
            }
        }
    }
}

impl From<i64> for Index {
    fn from(constant: i64) -> Self {
        Self { constant, terms: SmallVec::new() }
    }
}

impl From<Value> for Index {
    fn from(value: Value) -> Self {
        Self { constant: 0, terms: [(value, 1)].into_iter().collect() }
    }
}

impl Add<&Index> for &Index {
    type Output = Index;

    fn add(self, other: &Index) -> Index {
        let mut terms = self.terms.clone();
        for &(value, factor) in &other.terms {
            match terms.binary_search_by_key(&value, |term| term.0) {
                Ok(at) => terms[at].1 = terms[at].1.wrapping_add(factor),
                Err(at) => terms.insert(at, (value, factor)),
            }
        }
        terms.retain(|term| term.1 != 0);
        Index { constant: self.constant.wrapping_add(other.constant), terms }
    }
}

impl Add<i64> for &Index {
    type Output = Index;

    fn add(self, number: i64) -> Index {
        self + &Index::from(number)
    }
}

impl Sub<&Index> for &Index {
    type Output = Index;

    fn sub(self, other: &Index) -> Index {
        self + &(other * -1)
    }
}

impl Mul<i64> for &Index {
    type Output = Index;

    fn mul(self, factor: i64) -> Index {
        let terms = self.terms.iter().map(|&(value, own)| (value, own.wrapping_mul(factor))).filter(|term| term.1 != 0);
        Index { constant: self.constant.wrapping_mul(factor), terms: terms.collect() }
    }
}
