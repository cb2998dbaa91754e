//! Compiling ahead of time, into files that run without vitric.
//!
//! Internal to vitric: nothing here is a stable interface.

mod artifact;
mod carried;
mod describe;
mod files;
mod foresee;
mod inputs;
mod job;
mod looser;
mod relation;
mod request;
mod sites;
mod source;
mod versions;
mod wasm;

pub use files::Outcome;
pub use foresee::foreseen_graphs;
pub use inputs::Given;
pub use request::Request;
pub use sites::{Naming, describe_fault};
