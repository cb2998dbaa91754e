//! A stage's formula as scalar or vector code.

mod jam;
mod lanes;
mod packed;
mod reduce;
mod scope;
mod square;

pub use jam::store_group;
pub use packed::store_packed;
pub use reduce::identity;
pub use scope::Scope;
