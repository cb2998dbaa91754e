//! What vitric says about its work: logs, the reports made from them, traces and the explain page. This crate knows no compiler.
//!
//! Internal to vitric: the formats are stable, but the Rust interface is not.

pub mod log;
mod name;
pub mod page;
pub mod summary;
#[cfg(test)]
mod tests;
pub mod trace;
pub mod units;

pub use name::StepName;
