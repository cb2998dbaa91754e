//! The `vitric` command. Of the compiler, it uses nothing but the library's public interface.
//!
//! Internal to vitric: it is a library only so that the Python package can hold the command too.

mod commands;
mod compilation;
mod dump;
mod files;
mod hints;
mod inputs;
mod interrupt;
mod made_up;
mod named_sizes;
mod note;
mod parsers;
mod passes;
mod ports;
mod profiling;
mod progress;
mod table;
mod trial;
mod words;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Parser;

use crate::commands::Command;
use crate::compilation::{QUANTIZATIONS, TARGETS};
use crate::note::note;

/// A wrong command line gives 2.
const REFUSED: u8 = 1;
/// As for any panic.
const BUG: u8 = 101;

/// Returns the exit status. The first argument is the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let out = &mut io::stdout().lock();
    let line = Vec::from_iter(arguments);
    let command = Command::parse_from(&line);
    // The hints are about models and their inputs.
    let reads_ir = matches!(command, Command::Opt(_));
    match command.execute(&line, out).and_then(|()| Ok(out.flush()?)) {
        Ok(()) => 0,
        // A reader such as `head` has seen enough.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => 0,
        Err(error) if error.is::<interrupt::Interrupted>() => interrupt::STATUS,
        Err(error) => {
            let message = format!("{error:#}");
            let kind =
                error.downcast_ref().map(vitric::Error::kind).or(error.downcast_ref().map(vitric_chat::Error::kind));
            let hint = kind.filter(|_| !reads_ir).and_then(|kind| hints::after(kind, &message, made_up::were_used()));
            note(format_args!("error: {message}{}", hint.map(|it| format!("\nhint: {it}")).unwrap_or_default()));
            if kind == Some(vitric::ErrorKind::Internal) { BUG } else { REFUSED }
        }
    }
}

/// What `--target` takes this name to mean.
pub fn target(name: &str) -> Option<vitric::Target> {
    TARGETS.iter().find(|&&(known, _)| known == name).map(|&(_, target)| target)
}

/// What `--quantize` takes this name to mean.
pub fn quantization(name: &str) -> Option<vitric::Quantization> {
    QUANTIZATIONS.iter().find(|&&(known, _)| known == name).map(|&(_, quantization)| quantization)
}
