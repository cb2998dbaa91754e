//! A stage's formula as scalar or vector code.

mod jam;
mod lanes;
mod reduce;
mod scope;

pub use jam::store_group;
pub use reduce::identity;
pub use scope::Scope;
