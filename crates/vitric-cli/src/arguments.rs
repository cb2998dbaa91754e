//! The command line's grammar. Doc comments here are its help text.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, ValueEnum, value_parser};

/// Compiles ONNX models to machine code, and runs them
#[derive(Parser)]
#[command(name = "vitric", version)]
pub enum Command {
    /// Run a model, and print or save its outputs
    Run(Run),
    /// Measure the time to the first result, the latency and the peak memory
    Bench(Bench),
    /// Write a shared library, an object file or C source, with its header, that runs without vitric
    Compile(crate::compile::Arguments),
    /// Show a model's inputs, outputs, weights and operators, and which of those are unsupported
    Inspect(crate::inspect::Arguments),
    /// Compare optimised and unoptimised results, and name the first node where they part
    Check(crate::check::Check),
    /// Show the counters that differ between two files from --stats-json
    Diff(crate::diff::Diff),
    /// Run chosen passes on a printed graph or kernel
    Opt(crate::opt::Opt),
    /// Write one HTML page on where the time goes, and what the compiler made of each node
    Explain(crate::explain::Arguments),
    /// Show the types and the memory map that the code's addresses reveal, and check the memory plan by them
    Layout(crate::layout::Arguments),
    /// Sum up the logs of --profile and --opt-report, or onnx-mlir's
    Report(crate::report::Arguments),
    /// List the compiler's passes, in order
    #[command(long_flag = "list-passes")]
    Passes,
}

#[derive(Args)]
pub struct Run {
    /// Write the outputs here, as output_0, output_1, ... in the inputs' format. Give one for each --inputs
    #[arg(long, value_name = "DIR")]
    pub outputs: Vec<PathBuf>,
    /// Give up a run that takes longer than this many seconds, compiling included
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    pub compilation: Compilation,
    #[command(flatten)]
    pub profiling: crate::profiling::Flags,
}

#[derive(Args)]
pub struct Bench {
    /// How long to keep calling the model
    #[arg(long, value_name = "S", default_value = "2", value_parser = seconds)]
    pub seconds: Duration,
    /// Print the figures as one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    pub compilation: Compilation,
    #[command(flatten)]
    pub profiling: crate::profiling::Flags,
}

#[derive(Args)]
#[command(next_help_heading = "Inputs (made up, if none is given)")]
pub struct Inputs {
    /// Read one input from a .npy, .npz or .pb file
    #[arg(long = "input", value_name = "NAME=FILE", value_parser = named_file)]
    pub files: Vec<String>,
    /// Read input_0, input_1, ... (.pb or .npy) from a folder, or named arrays from a .npz file. Repeat it for more runs
    #[arg(long = "inputs", value_name = "DIR|NPZ", conflicts_with = "files")]
    pub folders: Vec<PathBuf>,
    /// The shape of a made-up input, as in image=1x3x224x224. Other open sizes are 1
    #[arg(long = "shape", value_name = "NAME=SIZES", value_parser = named_shape, conflicts_with_all = ["files", "folders"])]
    pub shapes: Vec<(String, Vec<usize>)>,
}

#[derive(Args)]
#[command(next_help_heading = "Compiling")]
pub struct Compilation {
    /// An ONNX file
    #[arg(help_heading = None, required = false, required_unless_present = "list_passes")]
    #[arg(default_value_if("list_passes", "true", "-"))]
    pub model: PathBuf,
    /// Threads that share a run [default: the CPUs that the process may use]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// How hard to optimise: 0, 1 or 2
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = value_parser!(u8).range(0..=2))]
    pub level: u8,
    /// The instructions to use
    #[arg(long, default_value = "native")]
    pub target: Target,
    /// Treat open sizes as symbols from the first call
    #[arg(long)]
    pub symbolic: bool,
    /// Never use Winograd's transform, which is faster but rounds otherwise than a direct convolution
    #[arg(long)]
    pub no_winograd: bool,
    /// Seeds made-up inputs and the random operators [default: 0 for inputs, and a new seed for the operators]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Refuse to take more than this for weights and tensors, as in 512M or 2G [default: the machine's memory]
    #[arg(long, value_name = "BYTES", value_parser = bytes)]
    pub max_memory: Option<usize>,
    /// Print the compiler's counters to standard error
    #[arg(long, help_heading = REPORTS)]
    pub stats: bool,
    /// Write the compiler's counters as one JSON object
    #[arg(long, value_name = "FILE", help_heading = REPORTS)]
    pub stats_json: Option<PathBuf>,
    /// Print each pass's runs, changes and time to standard error
    #[arg(long, help_heading = REPORTS)]
    pub time_passes: bool,
    /// Print the IR to standard error after these passes, after all, or after those that changed it
    #[arg(long, value_name = "PASS|all|changed", value_delimiter = ',', help_heading = REPORTS)]
    pub print_after: Vec<String>,
    #[command(flatten)]
    pub passes: crate::passes::Flags,
}

const REPORTS: &str = "Watching the compiler";

#[derive(Clone, Copy, ValueEnum)]
pub enum Target {
    Native,
    #[value(name = "x86-64-v3")]
    V3,
    #[value(name = "x86-64-v3-vnni")]
    V3Vnni,
    #[value(name = "x86-64-v4")]
    V4,
    #[value(name = "x86-64-v4-vnni")]
    V4Vnni,
    Aarch64,
    Aarch64Baseline,
    Interpreter,
}

/// Both halves may hold an `=`, so only the model's names can say where to split.
fn named_file(text: &str) -> Result<String, &'static str> {
    if text.contains('=') { Ok(text.into()) } else { Err("expected NAME=FILE, as in image=cat.npy") }
}

fn named_shape(text: &str) -> Result<(String, Vec<usize>), &'static str> {
    const EXPECTED: &str = "expected NAME=SIZES, as in image=1x3x224x224";
    let (name, sizes) = text.rsplit_once('=').ok_or(EXPECTED)?;
    let sizes = if sizes.is_empty() { Ok(vec![]) } else { sizes.split('x').map(str::parse).collect() };
    Ok((name.into(), sizes.map_err(|_| EXPECTED)?))
}

/// `K`, `KB` and `KiB` are all 1024.
fn bytes(text: &str) -> Result<usize, &'static str> {
    const EXPECTED: &str = "expected a number of bytes, with K, M, G or T if you like, as in 512M";
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let is_unit = |prefix: &&str| ["", "B", "iB"].iter().any(|end| unit.eq_ignore_ascii_case(&[prefix, *end].concat()));
    let power = ["", "K", "M", "G", "T"].iter().position(is_unit).ok_or(EXPECTED)?;
    let number = number.trim().parse::<f64>().ok().filter(|&number| number >= 0.0).ok_or(EXPECTED)?;
    Ok((number * 1024f64.powi(power as i32)) as usize)
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("expected a number of seconds, as in 0.5")
}
