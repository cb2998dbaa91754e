//! What compiled programs need from the process: executable memory, threads and storage. This crate knows no compiler.
//!
//! Internal to vitric: nothing here is a stable interface.

mod block;
mod budget;
mod code;
mod context;
mod float_mode;
mod fork;
mod heap;
mod memory;
mod policy;
mod pool;
mod processor;
mod share;
pub mod system;
mod timeline;
mod watch;

pub use block::{Block, Filled, Slot, WeakSlot};
pub use budget::{Budget, Shortage};
pub use code::Code;
pub use context::Context;
pub use float_mode::FloatMode;
pub use policy::Policy;
pub use pool::Pool;
pub use timeline::Shift;
pub use watch::Stop;
