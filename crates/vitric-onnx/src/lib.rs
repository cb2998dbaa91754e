//! ONNX files in, a graph out. This is the only crate that knows ONNX.
//!
//! Internal to vitric: nothing here is a stable interface.

mod about;
mod error;
mod file;
mod flow;
mod import;
mod model;
mod ops;
mod signature;
mod splice;
mod value;
mod wiring;

pub use error::{Error, Result};
pub use file::foreign::stand_in;
pub use file::proto;
pub use flow::Flow;
pub use import::{Assumed, Attempt, Cut, Generalization, Imported, Interruption};
pub use model::{Model, NodeInfo, Unsupported};
pub use ops::operator_table;
pub use signature::{Port, Type};
pub use value::{Form, Value};
pub use vitric_abi::Dim;
pub use wiring::Wiring;
