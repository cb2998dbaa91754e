//! What compiled code and its callers agree on: the host table, statuses and calling forms. This crate has no logic.
//!
//! Internal to vitric, but compiled libraries embody it: a change here is a change of their format.

mod host;
mod status;

pub use host::{Host, Purpose, Task};
pub use status::{CommonStatus, Status};
