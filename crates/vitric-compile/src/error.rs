//! Why something was refused. The crate `vitric` has the public form, and documents the kinds.

use std::fmt;

use vitric_generate::Failure;
use vitric_onnx::NodeInfo;
use vitric_pass::OrderError;
use vitric_runtime::{Code, Shortage};

use crate::names::blame;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Io,
    Model,
    Unsupported,
    Value,
    Run,
    Cancelled,
    Options,
    Memory,
    Device,
    Internal,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn value(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Value, message)
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "the run was cancelled")
    }

    /// Names the nodes that it stands for. What the system refuses has its own kind, wherever it arises.
    pub(crate) fn from_failure(kind: ErrorKind, failure: &Failure, nodes: &[NodeInfo]) -> Self {
        let refusals = [
            (Shortage::MESSAGE, ErrorKind::Memory),
            (Code::FORBIDDEN, ErrorKind::Unsupported),
            (vitric_vulkan::Error::FAILED, ErrorKind::Device),
        ];
        let kind = refusals.into_iter().find(|(start, _)| failure.message.starts_with(start)).map_or(kind, |it| it.1);
        Self::new(kind, blame(failure, nodes))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<OrderError> for Error {
    fn from(error: OrderError) -> Self {
        Self::new(ErrorKind::Options, error.to_string())
    }
}

impl From<vitric_vulkan::Error> for Error {
    fn from(error: vitric_vulkan::Error) -> Self {
        let kind = match error {
            vitric_vulkan::Error::Unavailable(_) => ErrorKind::Unsupported,
            vitric_vulkan::Error::Memory(_) => ErrorKind::Memory,
            vitric_vulkan::Error::Failed(_) => ErrorKind::Device,
        };
        Self::new(kind, error.to_string())
    }
}

impl From<vitric_onnx::Error> for Error {
    fn from(error: vitric_onnx::Error) -> Self {
        let kind = match error {
            vitric_onnx::Error::Read { .. } => ErrorKind::Io,
            vitric_onnx::Error::Invalid(_) => ErrorKind::Model,
            vitric_onnx::Error::Input(_) => ErrorKind::Value,
            vitric_onnx::Error::Unsupported(_) => ErrorKind::Unsupported,
        };
        Self::new(kind, error.to_string())
    }
}
