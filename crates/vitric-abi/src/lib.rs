//! What compiled code and its callers agree on: the host table, statuses, calling forms and declared sizes.
//!
//! Internal to vitric, but compiled libraries embody it: a change here is a change of their format.

pub mod device;
mod dim;
mod gate;
mod host;
mod service;
mod status;

pub use dim::Dim;
pub use gate::{RunGate, SeededRunGate, WorkspaceGate};
pub use host::{Host, Purpose, Task};
pub use service::{Request, Service};
pub use status::{CommonStatus, Status};
