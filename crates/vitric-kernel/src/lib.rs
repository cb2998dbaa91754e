//! Kernel IR: structured SSA over scalars, vectors and memory. This crate knows no tensors.
//!
//! Internal to vitric: nothing here, the printed form included, is a stable interface.

mod builder;
mod collective;
mod evaluate;
mod export;
mod expr;
mod function;
mod interpret;
mod opaque;
#[cfg(feature = "random")]
pub mod random;
pub mod simplify;
mod text;
mod types;
mod verify;
mod walk;
mod wide;

pub use builder::{Builder, OpenBlock, OpenLoop};
pub use collective::{Collective, Matrix, Workgroup};
pub use export::{Export, Word};
pub use expr::{Binary, Compare, Convert, Doubles, Expr, Shuffle, Unary};
pub use function::{
    Access, Block, Carried, Function, FunctionId, HostCall, Locality, Module, Slot, Statement, Value, Values,
};
pub use interpret::Interpreter;
pub use opaque::Opaque;
pub use text::{ParseError, parse};
pub use types::{Scalar, Type, Width};
pub use vitric_target::Signedness;
pub use wide::split_wide_vectors;
