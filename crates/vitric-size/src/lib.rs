//! Integer expressions, for the sizes of tensors and for indices into them.
//!
//! A [`Size`] is a polynomial in normal form, so expressions that differ only by the ring laws compare equal.
//! A remainder is written `a - d * (a / d)`, which lets a split index and its rejoining cancel with no rule at all.
//!
//! Internal to vitric: nothing here is a stable interface.

mod bounds;
mod divide;
mod polynomial;
mod print;
pub mod range;
mod shape;
mod substitute;
mod variable;

pub use polynomial::{Atom, Size, Term};
pub use shape::{Shape, delinearize, linearize, volume};
pub use variable::{Name, Symbol, Var};
