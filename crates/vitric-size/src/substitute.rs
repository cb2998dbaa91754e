//! Finding and replacing variables.

use crate::{Atom, Name, Size, Symbol, Term, Var};

impl Size {
    /// Replaces variables, all at once, and simplifies what that makes simple.
    pub fn substitute(&self, replace: &mut dyn FnMut(&Var) -> Option<Size>) -> Size {
        if self.known().is_some() {
            return self.clone();
        }
        let mut terms = Vec::with_capacity(self.terms().len() + 1);
        terms.extend(Size::from(self.constant()).monomials());
        for term in self.terms() {
            let new: smallvec::SmallVec<[_; 2]> = term.factors.iter().map(|atom| atom.substitute(replace)).collect();
            if new.iter().all(Option::is_none) {
                terms.push(term.clone());
                continue;
            }
            let factors =
                new.into_iter().zip(&term.factors).map(|(new, old)| new.unwrap_or_else(|| old.clone().into()));
            terms.extend((factors.product::<Size>() * term.coefficient).monomials());
        }
        terms.into_iter().collect()
    }

    /// With one variable replaced.
    pub fn with(&self, name: Name, value: &Size) -> Size {
        self.substitute(&mut |var| (var.name == name).then(|| value.clone()))
    }

    /// The value, where `value_of` knows each variable in it. A divisor below 1 gives 0.
    ///
    /// Beyond 64 bits it is the nearest number that has them. Terms that are too large to add never cancel.
    pub fn evaluate(&self, value_of: &dyn Fn(&Var) -> Option<i64>) -> Option<i64> {
        let mut sum = Some(i128::from(self.constant()));
        for term in self.terms() {
            let mut product = Some(i128::from(term.coefficient));
            for atom in &term.factors {
                let factor = atom.evaluate(value_of)?;
                product = if factor == 0 { Some(0) } else { product.and_then(|it| it.checked_mul(factor.into())) };
            }
            sum = sum.zip(product).and_then(|(sum, product)| sum.checked_add(product));
        }
        Some(sum.map_or(i64::MAX, |sum| sum.clamp(i64::MIN.into(), i64::MAX.into()) as i64))
    }

    /// Whether any variable passes the test.
    pub fn any_var(&self, test: &mut dyn FnMut(&Var) -> bool) -> bool {
        self.terms().iter().flat_map(|term| &term.factors).any(|atom| atom.any_var(test))
    }

    pub fn each_var(&self, visit: &mut dyn FnMut(&Var)) {
        self.any_var(&mut |var| {
            visit(var);
            false
        });
    }

    pub fn each_symbol(&self, visit: &mut dyn FnMut(Symbol)) {
        self.each_var(&mut |var| {
            if let Name::Symbol(symbol) = var.name {
                visit(symbol);
            }
        });
    }

    pub fn mentions(&self, name: Name) -> bool {
        self.any_var(&mut |var| var.name == name)
    }

    /// What a step of 1 in the variable adds, where that does not depend on the variable itself.
    pub fn stride(&self, name: Name) -> Option<Size> {
        let mut parts = Vec::new();
        for term in self.terms() {
            let mut involved = (0..term.factors.len()).filter(|&at| term.factors[at].any_var(&mut |v| v.name == name));
            let Some(at) = involved.next() else { continue };
            if involved.next().is_some() || !matches!(term.factors[at], Atom::Var(_)) {
                return None;
            }
            let mut factors = term.factors.clone();
            factors.remove(at);
            parts.push(Term { factors, coefficient: term.coefficient });
        }
        Some(parts.into_iter().collect())
    }
}

impl Atom {
    pub fn any_var(&self, test: &mut dyn FnMut(&Var) -> bool) -> bool {
        match self {
            Atom::Var(var) => test(var),
            Atom::Quotient(a, b) | Atom::Min(a, b) | Atom::Max(a, b) => a.any_var(test) || b.any_var(test),
            Atom::Rounded(exact) => exact.any_var(test),
        }
    }

    /// `None` where nothing changes.
    fn substitute(&self, replace: &mut dyn FnMut(&Var) -> Option<Size>) -> Option<Size> {
        let (a, b, rebuild): (_, _, fn(&Size, Size) -> Size) = match self {
            Atom::Var(var) => return replace(var),
            Atom::Rounded(exact) => {
                return Some(exact.substitute(replace)).filter(|new| new != exact).map(|it| it.rounded());
            }
            Atom::Quotient(a, b) => (a, b, Size::floor_div),
            Atom::Min(a, b) => (a, b, Size::minimum),
            Atom::Max(a, b) => (a, b, Size::maximum),
        };
        let (new_a, new_b) = (a.substitute(replace), b.substitute(replace));
        (new_a != *a || new_b != *b).then(|| rebuild(&new_a, new_b))
    }

    fn evaluate(&self, value_of: &dyn Fn(&Var) -> Option<i64>) -> Option<i64> {
        Some(match self {
            Atom::Var(var) => value_of(var)?,
            Atom::Quotient(a, b) => match (a.evaluate(value_of)?, b.evaluate(value_of)?) {
                (_, ..=0) => 0,
                (a, b) => a.div_euclid(b),
            },
            Atom::Min(a, b) => a.evaluate(value_of)?.min(b.evaluate(value_of)?),
            Atom::Max(a, b) => a.evaluate(value_of)?.max(b.evaluate(value_of)?),
            Atom::Rounded(exact) => exact.evaluate(value_of)? as f32 as i64,
        })
    }
}
