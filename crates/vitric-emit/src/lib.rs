//! The files that a model is shipped as: shared libraries, objects, headers, C, and WebAssembly with its loader.
//!
//! Internal to vitric: nothing here is a stable interface, though the files that it writes are.

pub mod c;
mod elf;
mod header;
mod onnx_mlir;
mod signature;
mod strings;
pub mod text;
pub mod web;
mod weights;

pub use elf::{Contents, Loadable, object_file, read_library, shared_library};
pub use header::{HOST_FILE_NAME, element_type, header, host_source};
pub use onnx_mlir::Adapter;
pub use signature::{FORMAT, Member, Signature};
pub use weights::{Packer, Weights};
