//! Why a device cannot serve.

use std::fmt;

use ash::vk;
use vitric_runtime::Shortage;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub enum Error {
    /// There is no such device, or it lacks something.
    Unavailable(String),
    Memory(String),
    Failed(String),
}

impl Error {
    /// How the message of each [`Error::Failed`] starts.
    pub const FAILED: &str = "the GPU has failed";

    /// `attempt` completes "could not".
    pub(crate) fn of(result: vk::Result, attempt: &str) -> Self {
        match result {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => Self::Memory(format!("the device has too little to {attempt}")),
            vk::Result::ERROR_OUT_OF_HOST_MEMORY => Self::Memory(format!("the driver has too little to {attempt}")),
            vk::Result::ERROR_DEVICE_LOST => Self::lost(),
            other => Self::Failed(format!("its driver could not {attempt} ({other:?})")),
        }
    }

    pub(crate) fn lost() -> Self {
        Self::Failed(
            "the device was lost, as happens when it is reset or a step takes too long; open a new session".into(),
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Unavailable(cause) => f.write_str(cause),
            Error::Memory(cause) => write!(f, "{}: {cause}", Shortage::MESSAGE),
            Error::Failed(cause) => write!(f, "{}: {cause}", Self::FAILED),
        }
    }
}

pub(crate) trait Attempt<T> {
    fn to(self, attempt: &str) -> Result<T>;
}

impl<T> Attempt<T> for Result<T, vk::Result> {
    fn to(self, attempt: &str) -> Result<T> {
        self.map_err(|result| Error::of(result, attempt))
    }
}
