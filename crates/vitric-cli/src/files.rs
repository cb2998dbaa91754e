//! The files that a command reads and writes, listed before it starts so that it overwrites none by mistake.

use std::path::PathBuf;

/// Either list may have more than the command turns out to use.
#[derive(Default)]
pub struct Files {
    /// Besides the model's own.
    pub read: Vec<PathBuf>,
    pub written: Vec<PathBuf>,
}
