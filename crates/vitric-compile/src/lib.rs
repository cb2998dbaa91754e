//! From a graph to a [`Program`], and the way to run one.
//!
//! Internal to vitric: nothing here is a stable interface.

mod call;
mod compiler;
mod error;
mod executable;
mod hooks;
mod library;
mod names;
mod offload;
mod pack;
mod pipeline;
mod program;
mod readings;
mod reproducer;
mod scan;
mod settings;
mod setup;
mod state;
#[cfg(test)]
mod tests;
mod view;
mod weights;

pub use call::{Call, Content};
pub use compiler::Compiler;
pub use error::{Error, ErrorKind, Result};
pub use library::Library;
pub use names::{blame, step_name};
pub use pipeline::{IMPORT, Recipe, functions};
pub use program::{Bound, Carrying, Program, Runner};
pub use readings::Readings;
pub use reproducer::is_reproducer;
pub use settings::{Bits, Effort, NameFilter, Profiling, Remark, Settings};
pub use state::{Cell, Outline, Pair};
pub use view::View;
