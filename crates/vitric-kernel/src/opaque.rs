//! Operations that the simplifier cannot see into. Only source code is made from them: no back end takes one.

use std::fmt::{self, Display, Formatter};

/// A pure function of its operands, which may be shared, moved and dropped, but is never folded or rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opaque(u32);

/// As C's `<math.h>` names them for doubles. `sigmoid` is ours.
const FUNCTIONS: [&str; 20] = [
    "exp", "expm1", "log", "log1p", "pow", "fmod", "sigmoid", "tanh", "erf", "sin", "cos", "tan", "asin", "acos",
    "atan", "sinh", "cosh", "asinh", "acosh", "atanh",
];

impl Opaque {
    /// The function of this name, on floats.
    pub fn function(name: &str) -> Option<Self> {
        FUNCTIONS.iter().position(|&it| it == name).map(|at| Self(at as u32))
    }

    pub fn function_name(self) -> Option<&'static str> {
        FUNCTIONS.get(self.0 as usize).copied()
    }

    /// A stand-in for whatever the pass that hides it keeps under this number.
    pub fn hidden(number: usize) -> Self {
        Self((FUNCTIONS.len() + number) as u32)
    }

    pub fn hidden_number(self) -> Option<usize> {
        (self.0 as usize).checked_sub(FUNCTIONS.len())
    }

    pub(crate) fn parse(word: &str) -> Option<Self> {
        let name = word.strip_prefix("opaque.")?;
        Self::function(name).or_else(|| name.parse::<u16>().ok().map(|number| Self::hidden(number.into())))
    }
}

impl Display for Opaque {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.hidden_number() {
            Some(number) => write!(f, "opaque.{number}"),
            None => write!(f, "opaque.{}", FUNCTIONS[self.0 as usize]),
        }
    }
}
