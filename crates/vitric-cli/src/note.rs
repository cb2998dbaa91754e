//! Messages for the user.

use std::fmt::Display;
use std::io::{self, Write};

use crate::progress;

/// Writes a line to standard error, and ignores a failure, which could be reported nowhere.
pub fn note(line: impl Display) {
    let _ = progress::aside(|| io::stderr().write_all(format!("{line}\n").as_bytes()));
}
