//! Writing files without losing any, for the library and the command alike.
//!
//! Internal to vitric: nothing here is a stable interface.

mod guard;
mod whole;

pub use guard::refuse_overwrites;
pub use whole::{Batch, Fill, write};
