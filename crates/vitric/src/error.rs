//! Why something was refused.

use std::fmt;

use vitric_runtime::Shortage;

/// A result whose error is vitric's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal. It prints as a message that names the cause.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// Where the cause of an [`Error`] lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    Io,
    /// The model is damaged, or cannot be compiled for these inputs.
    Model,
    /// The model has operators that vitric lacks, the processor lacks the target's instructions, there is no GPU that
    /// will do, or the system forbids executable memory.
    Unsupported,
    /// A value is damaged, or has the wrong name, type or shape.
    Value,
    /// A check failed while the model ran: an index was out of range, say. The session remains usable.
    Run,
    /// The caller had the run stopped. The session remains usable.
    Cancelled,
    /// A log is damaged, or lacks what a report asks for.
    Log,
    /// A setting cannot be followed: it names no pass, say.
    Options,
    /// The system has no more memory to give, or the limit on it is reached. The session remains usable.
    Memory,
    /// A bug in vitric has stopped a compilation. The message names a file that reproduces it.
    Internal,
    /// The GPU or its driver has failed. A new session opens it afresh.
    Device,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn value(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Value, message)
    }

    pub(crate) fn memory(bytes: usize) -> Self {
        Self::new(ErrorKind::Memory, format!("{} for {bytes} bytes", Shortage::MESSAGE))
    }

    pub(crate) fn from_inner(error: impl Into<vitric_compile::Error>) -> Self {
        use vitric_compile::ErrorKind as Inner;
        let vitric_compile::Error { kind, message } = error.into();
        let kind = match kind {
            Inner::Io => ErrorKind::Io,
            Inner::Model => ErrorKind::Model,
            Inner::Unsupported => ErrorKind::Unsupported,
            Inner::Value => ErrorKind::Value,
            Inner::Run => ErrorKind::Run,
            Inner::Cancelled => ErrorKind::Cancelled,
            Inner::Options => ErrorKind::Options,
            Inner::Memory => ErrorKind::Memory,
            Inner::Device => ErrorKind::Device,
            Inner::Internal => ErrorKind::Internal,
        };
        Self { kind, message }
    }

    /// Where the cause lies.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
