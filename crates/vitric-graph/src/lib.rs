//! The graph: pure operations on typed tensors with symbolic sizes. This crate knows neither ONNX nor targets.
//!
//! Internal to vitric: nothing here, the printed form included, is a stable interface.

mod builder;
mod draw;
mod dtype;
mod extract;
mod facts;
mod follow;
mod forest;
mod graph;
mod guard;
pub mod limits;
mod links;
mod map;
mod op;
mod order;
mod parse;
pub mod passes;
mod print;
mod reader;
mod tensor;
mod uniform;
mod verify;
mod view;

pub use builder::{Ahead, Builder, Error, Guarding, Input, Need, Operand, Result};
pub use dtype::DType;
pub use facts::{Facts, Source};
pub use forest::Forest;
pub use graph::{Definition, Graph, Node, NodeId, Region, RegionId, TensorType, Value, Values};
pub use guard::{Guard, Inputs};
pub use links::{Link, Links};
pub use map::MapOp;
pub use op::{BOX_NUMBERS, Combine, Conv, If, Leeway, Loop, Op};
pub use order::Order;
pub use reader::{Parsed, Reader};
pub use tensor::{Literal, Tensor};
pub use view::View;
pub use vitric_size::{Shape, Size, Symbol};

/// Computes values at compile time by running kernels, so that each operation's meaning is written once.
pub trait Evaluator: Sync {
    /// The outputs of a graph that has no inputs, or the message of the check that failed.
    fn evaluate(&self, graph: Graph) -> Result<Vec<Tensor>, String>;
}
