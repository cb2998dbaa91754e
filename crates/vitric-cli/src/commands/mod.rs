//! The commands, each with its arguments in a file of its own. Doc comments on arguments are the help text.

mod bench;
mod bench_language;
mod check;
mod compile;
mod devices;
mod diff;
mod explain;
mod generate;
mod inspect;
mod layout;
mod opt;
mod report;
mod run;

use std::ffi::OsString;
use std::io::Write;

use anyhow::Result;
use clap::Parser;

use crate::passes;

/// Compiles ONNX models to machine code, and runs them
#[derive(Parser)]
#[command(name = "vitric", version)]
pub enum Command {
    /// Run a model, and print or save its outputs
    Run(run::Arguments),
    /// Have a language model answer a prompt, or hold a conversation with it
    Generate(generate::Arguments),
    /// Measure the time to the first result, the latency and the peak memory; or a language model's tokens a second
    Bench(bench::Arguments),
    /// Write a shared library, an object file or C source, with its header, that runs without vitric
    Compile(compile::Arguments),
    /// Show a model's inputs, outputs, weights and operators, and which of those are unsupported
    Inspect(inspect::Arguments),
    /// Compare optimised and unoptimised results, and name the first node where they part; or say what --quantize costs
    Check(check::Arguments),
    /// Show the counters that differ between two files from --stats-json
    Diff(diff::Arguments),
    /// Run chosen passes on a printed graph, plan or kernel
    Opt(opt::Arguments),
    /// Say why a model is not faster, and write a page on where its time and memory go; or compare two
    Explain(explain::Arguments),
    /// Show the types and the memory map that the code's addresses reveal, and check the memory plan by them
    Layout(layout::Arguments),
    /// Sum up the logs of --profile and --opt-report, or onnx-mlir's
    Report(report::Arguments),
    /// List the GPUs that --target vulkan can choose from
    Devices,
    /// List the compiler's passes, in order
    #[command(long_flag = "list-passes")]
    Passes,
}

impl Command {
    /// `line` is what it was parsed from.
    pub fn execute(self, line: &[OsString], out: &mut impl Write) -> Result<()> {
        match self {
            Self::Passes => passes::list(&vitric::Options::new(), out),
            Self::Run(run::Arguments { compilation, .. })
            | Self::Generate(generate::Arguments { compilation, .. })
            | Self::Bench(bench::Arguments { compilation, .. })
            | Self::Compile(compile::Arguments { compilation, .. })
            | Self::Inspect(inspect::Arguments { compilation, .. })
            | Self::Check(check::Arguments { compilation, .. })
            | Self::Opt(opt::Arguments { compilation, .. })
            | Self::Explain(explain::Arguments { compilation, .. })
            | Self::Layout(layout::Arguments { compilation, .. })
                if compilation.passes.list_passes =>
            {
                passes::list(&compilation.options(), out)
            }
            Self::Run(arguments) => run::run(&arguments, out),
            Self::Generate(arguments) => generate::generate(&arguments, out),
            Self::Bench(arguments) => bench::bench(&arguments, out),
            Self::Compile(arguments) => compile::compile(&arguments),
            Self::Inspect(arguments) => inspect::inspect(&arguments, out),
            Self::Check(arguments) => check::check(&arguments, out),
            Self::Devices => devices::devices(out),
            Self::Diff(arguments) => diff::diff(&arguments, out),
            Self::Opt(arguments) => opt::opt(&arguments, out),
            Self::Explain(arguments) => explain::explain(&arguments, line, out),
            Self::Layout(arguments) => layout::layout(&arguments, out),
            Self::Report(arguments) => report::report(&arguments, out),
        }
    }
}
