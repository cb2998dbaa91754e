//! Passes, the pipelines that order them, and their counters. This crate knows no IR.
//!
//! Internal to vitric: nothing here is a stable interface.

mod counters;
mod drawing;
mod manager;
mod order;
mod origin;
mod pass;
mod pipeline;
mod steps;

pub use counters::{Counter, Counters};
pub use drawing::Drawing;
pub use manager::{Observer, Snapshot};
pub use order::{Listed, OrderError, check_disabled};
pub use origin::{Load, Origin};
pub use pass::{Ir, Lowering, Pass};
pub use pipeline::{CheckedPipeline, Pipeline, in_turn};
pub use steps::{Limits, STEPS, Step};
