//! What compiled programs need from the process: executable memory, threads and storage. This crate knows no compiler.
//!
//! Internal to vitric: nothing here is a stable interface.

mod block;
mod budget;
mod cgroup;
mod code;
mod context;
mod float_mode;
mod fork;
mod guard;
mod heap;
mod memory;
mod placement;
mod pool;
mod processor;
mod share;
mod timeline;
mod watch;

pub use block::{Block, Filled};
pub use budget::{Budget, Shortage};
pub use code::Code;
pub use context::Context;
pub use float_mode::FloatMode;
pub use guard::has_guard_pages;
pub use memory::return_free_memory;
pub use pool::Pool;
pub use timeline::Shift;
