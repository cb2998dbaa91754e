//! The tools that look into a compilation: explain, check, layout, opt, and keeping inner values.
//!
//! Internal to vitric: nothing here is a stable interface.

mod check;
mod explain;
mod keep;
mod layout;
mod loss;
mod opt;
mod trial;

pub use check::{Divergence, check};
pub use explain::{Comparison, Explained, Finding, explain};
pub use keep::keep;
pub use layout::MemoryMap;
pub use loss::Loss;
pub use opt::run_passes;
pub use trial::{Open, Run, Trial};
