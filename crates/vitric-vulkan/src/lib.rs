//! What compiled programs need from a GPU: a device, its memory, and a queue of work. This crate knows no compiler.
//!
//! The system's Vulkan loader is opened when a device is first asked for, and no sooner.
//!
//! Internal to vitric: nothing here is a stable interface.
#![allow(unsafe_code)]

mod adapter;
mod batch;
mod device;
mod error;
mod heap;
mod host;
mod loader;
mod memory;
mod pipelines;
mod queue;
mod recorder;
mod staging;

pub use adapter::{Adapter, adapters};
pub use device::Device;
pub use error::{Error, Result};
pub use memory::{Memory, Region};
pub use pipelines::Pipelines;
pub use queue::{Fault, Queue, Tally};
