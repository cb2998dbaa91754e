//! The file format: protobuf messages, the tensors in them, and the files beside them.

mod attribute;
pub(crate) mod body;
pub(crate) mod element;
pub(crate) mod foreign;
pub mod map;
pub(crate) mod mapped;
pub mod order;
pub mod proto;
pub(crate) mod tensor;
