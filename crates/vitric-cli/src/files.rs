//! The files that a command reads and writes, which are listed before it starts so that it loses none.

use std::path::PathBuf;

use anyhow::{Error, Result};

use crate::arguments::Compilation;

/// Either list may have more than the command turns out to use.
#[derive(Default)]
pub struct Files {
    /// Besides the model's own.
    pub read: Vec<PathBuf>,
    pub written: Vec<PathBuf>,
}

impl Compilation {
    /// Refuses a command that would write over a file that it reads, or write two things to one file.
    pub fn guard(&self, model: &[PathBuf], Files { read, mut written }: Files) -> Result<()> {
        written.extend(self.stats_json.clone());
        written.extend(self.passes.dumped_files());
        vitric_files::refuse_overwrites(model, &read, &written).map_err(Error::msg)
    }
}
