//! The `vitric` command. Of the compiler, it uses nothing but the library's public interface.
//!
//! Internal to vitric: it is a library only so that the Python package can hold the command too.

mod arguments;
mod bench;
mod check;
mod compilation;
mod compile;
mod diff;
mod dump;
mod explain;
mod files;
mod inputs;
mod inspect;
mod layout;
mod made_up;
mod opt;
mod passes;
mod profiling;
mod report;
mod run;
mod trial;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{Parser, ValueEnum};

use crate::arguments::{Bench, Command, Run};

/// A wrong command line gives 2.
const REFUSED: u8 = 1;
/// As for any panic.
const BUG: u8 = 101;

/// Returns the exit status. The first argument is the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let out = &mut io::stdout().lock();
    let result = match Command::parse_from(arguments) {
        Command::Passes => passes::list(&vitric::Options::new(), out),
        Command::Run(Run { compilation, .. })
        | Command::Bench(Bench { compilation, .. })
        | Command::Check(check::Check { compilation, .. })
        | Command::Compile(compile::Arguments { compilation, .. })
        | Command::Opt(opt::Opt { compilation, .. })
        | Command::Explain(explain::Arguments { compilation, .. })
        | Command::Layout(layout::Arguments { compilation, .. })
        | Command::Inspect(inspect::Arguments { compilation, .. })
            if compilation.passes.list_passes =>
        {
            passes::list(&compilation.options(), out)
        }
        Command::Run(arguments) => run::run(&arguments, out),
        Command::Bench(arguments) => bench::bench(&arguments, out),
        Command::Check(arguments) => check::check(&arguments, out),
        Command::Compile(arguments) => compile::compile(&arguments),
        Command::Diff(arguments) => diff::diff(&arguments, out),
        Command::Opt(arguments) => opt::opt(&arguments, out),
        Command::Explain(arguments) => explain::explain(&arguments),
        Command::Layout(arguments) => layout::layout(&arguments, out),
        Command::Report(arguments) => report::report(&arguments, out),
        Command::Inspect(arguments) => inspect::inspect(&arguments, out),
    };
    match result.and_then(|()| Ok(out.flush()?)) {
        Ok(()) => 0,
        // A reader such as `head` has seen enough.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => 0,
        Err(error) => {
            note(format_args!("error: {error:#}"));
            if error.downcast_ref().map(vitric::Error::kind) == Some(vitric::ErrorKind::Internal) {
                BUG
            } else {
                REFUSED
            }
        }
    }
}

/// What `--target` takes this name to mean.
pub fn target(name: &str) -> Option<vitric::Target> {
    arguments::Target::from_str(name, false).ok().map(Into::into)
}

/// Writes a line to standard error. If that is closed, there is nobody to tell.
fn note(line: impl std::fmt::Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
