//! A compiler for neural networks: an ONNX model goes in, and runs as machine code made for it.
//!
//! ```
//! # std::env::set_current_dir("../../examples/digits")?;
//! use vitric::{Session, Tensor};
//!
//! let session = Session::open("model.onnx")?;
//! let images = Tensor::from_npy(&std::fs::read("pi.npy")?)?;
//! let outputs = session.run(&[("images", images.into())])?;
//! assert_eq!(outputs.tensor("digits")?.as_slice::<i64>()?[..3], [3, 1, 4]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Session`] compiles on its first call, and again when a call does not fit what it has compiled. [`Model`] tells
//! what a file holds without compiling it. The feature `ndarray` converts between [`Tensor`] and that crate's arrays.
#![deny(missing_docs)]

#[cfg(feature = "ndarray")]
mod array;
mod build;
mod device;
mod element;
mod error;
mod explanation;
mod map;
mod metadata;
mod model;
mod npy;
mod options;
mod outputs;
mod passes;
mod profile;
pub mod report;
mod session;
mod shape;
mod state;
mod statistics;
mod storage;
mod tensor;
mod tools;
mod value;

pub use build::{Abi, Build, Built};
pub use device::Device;
pub use element::{Element, ElementType};
pub use error::{Error, ErrorKind, Result};
pub use explanation::{Comparison, Explanation, Finding};
pub use map::Map;
pub use metadata::Metadata;
pub use model::{Dim, Model, Port, Unsupported};
pub use options::{OptLevel, Options, Quantization, Target};
pub use outputs::Outputs;
pub use passes::{Pass, Snapshot};
pub use profile::Profile;
pub use session::Session;
pub use state::State;
pub use statistics::Statistics;
pub use tensor::Tensor;
pub use tools::{Difference, Layout, QuantizationLoss};
pub use value::Value;
