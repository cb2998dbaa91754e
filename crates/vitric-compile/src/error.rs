//! Why something was refused. The crate `vitric` has the public form, and documents the kinds.

use vitric_pass::OrderError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Model,
    Options,
    Internal,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

impl From<OrderError> for Error {
    fn from(error: OrderError) -> Self {
        Self::new(ErrorKind::Options, error.to_string())
    }
}
