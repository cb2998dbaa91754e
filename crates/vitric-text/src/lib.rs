//! Strings. A program sees only numbers for them, and asks its host for whatever must read their characters.
//!
//! Internal to vitric: nothing here is a stable interface.

mod case;
mod dictionary;
pub mod layout;
mod numbers;
mod operation;
mod pattern;
mod split;
mod strings;

pub use case::{Case, Locale};
pub use dictionary::{Dictionary, TooMuchText};
pub use numbers::Notation;
pub use operation::TextOp;
pub use pattern::Pattern;
pub use split::{Splitter, Tokens};
pub use strings::Strings;
