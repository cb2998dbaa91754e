//! The printed form: `s0` is a symbol, `i0` an index, `j0` a block's number, and `/` rounds down.

use std::fmt::{self, Debug, Display, Formatter};

use crate::{Atom, Name, Size, Symbol};

impl Display for Symbol {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "s{}", self.0)
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Name::Symbol(symbol) => write!(f, "{symbol}"),
            Name::Index(number) => write!(f, "i{number}"),
            Name::Block(number) => write!(f, "j{number}"),
        }
    }
}

impl Display for Atom {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let tight = |size: &Size| match size.known().is_some_and(|it| it >= 0) || size.as_atom().is_some() {
            true => size.to_string(),
            false => format!("({size})"),
        };
        match self {
            Atom::Var(var) => write!(f, "{}", var.name),
            Atom::Quotient(a, b) => write!(f, "({}/{})", tight(a), tight(b)),
            Atom::Min(a, b) => write!(f, "min({a}, {b})"),
            Atom::Max(a, b) => write!(f, "max({a}, {b})"),
            Atom::Rounded(exact) => write!(f, "f32({exact})"),
        }
    }
}

impl Display for Size {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(number) = self.known() {
            return write!(f, "{number}");
        }
        let constant = Size::from(self.constant());
        for (position, term) in self.terms().iter().cloned().chain(constant.monomials()).enumerate() {
            f.write_str(match (position, term.coefficient < 0) {
                (0, false) => "",
                (0, true) => "-",
                (_, false) => " + ",
                (_, true) => " - ",
            })?;
            let magnitude = term.coefficient.unsigned_abs();
            let number = (magnitude != 1 || term.factors.is_empty()).then(|| magnitude.to_string());
            let parts: Vec<String> = number.into_iter().chain(term.factors.iter().map(Atom::to_string)).collect();
            f.write_str(&parts.join("*"))?;
        }
        Ok(())
    }
}

impl Debug for Size {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
