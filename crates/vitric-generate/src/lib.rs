//! Turns a plan into kernel IR: a function for each kernel, and one that runs the steps.
//!
//! Internal to vitric: nothing here is a stable interface.

pub mod element;
mod entry;
mod functions;
mod index;
mod math;
mod module;
mod nest;
mod plain;
mod product;
mod shader;
mod sort;
mod stage;
mod trees;
mod writer;

pub use entry::{Contract, Exported, ExportedPlan, Failure, Prepared, ProbeSite, export};
pub use module::{Code, Generated, Interface, Launch, generate};
