//! The sizes in a signature.

use std::fmt;

/// The declared size of an axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dim {
    Fixed(usize),
    Named(String),
    Open,
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Dim::Fixed(size) => write!(f, "{size}"),
            Dim::Named(name) => write!(f, "{}", name.escape_debug()),
            Dim::Open => f.write_str("?"),
        }
    }
}
