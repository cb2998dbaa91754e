//! The flags of every command that compiles: how to compile, and what to say about it afterwards.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Once;
use std::time::Duration;

use anyhow::{Error, Result};
use clap::{Args, value_parser};
use regex::Regex;
use vitric::{Model, OptLevel, Options, Quantization, Snapshot, Statistics, Target};

use crate::files::Files;
use crate::note::note;
use crate::progress::while_doing;
use crate::{dump, parsers, passes};

pub const TARGETS: &[(&str, Target)] = &[
    ("native", Target::Native),
    ("x86-64-v3", Target::X86_64V3),
    ("x86-64-v3-vnni", Target::X86_64V3Vnni),
    ("x86-64-v4", Target::X86_64V4),
    ("x86-64-v4-vnni", Target::X86_64V4Vnni),
    ("aarch64", Target::AArch64),
    ("aarch64-baseline", Target::AArch64Baseline),
    ("interpreter", Target::Interpreter),
    ("vulkan", Target::Vulkan),
];

pub const QUANTIZATIONS: &[(&str, Quantization)] = &[("int8", Quantization::Int8), ("int4", Quantization::Int4)];

const REPORTS: &str = "Watching the compiler";

#[derive(Args)]
#[command(next_help_heading = "Compiling")]
pub struct Compilation {
    /// An ONNX file
    #[arg(help_heading = None, required = false, required_unless_present = "list_passes")]
    #[arg(default_value_if("list_passes", "true", "-"))]
    pub model: PathBuf,
    /// Threads that share a run [default: the CPUs that the process may use]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// How hard to optimise: 0, 1 or 2
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = value_parser!(u8).range(0..=2))]
    level: u8,
    /// The instructions to use, or a GPU
    #[arg(long, default_value = "native", value_parser = parsers::one_of(TARGETS))]
    target: Target,
    /// The GPU for --target vulkan, as `vitric devices` numbers them [default: the first that is usable]
    #[arg(long, value_name = "N")]
    device: Option<usize>,
    /// Treat open sizes as symbols from the first call
    #[arg(long)]
    symbolic: bool,
    /// Never use Winograd's transform, which is faster but rounds otherwise than a direct convolution
    #[arg(long)]
    no_winograd: bool,
    /// Round the float weights of matrix products to so many bits, and perhaps their activations to 8. This costs
    /// accuracy, which `vitric check --quantize` measures
    #[arg(long, value_parser = parsers::one_of(QUANTIZATIONS))]
    pub quantize: Option<Quantization>,
    /// Have --quantize spare the nodes whose names match
    #[arg(long, value_name = "REGEX", requires = "quantize")]
    keep_float: Vec<Regex>,
    /// Seeds made-up inputs and the random operators [default: 0 for inputs, and a new seed for the operators]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Refuse to take more than this for weights and tensors, as in 512M or 2G [default: the machine's memory]
    #[arg(long, value_name = "BYTES", value_parser = parsers::bytes)]
    max_memory: Option<usize>,
    /// Print the compiler's counters to standard error
    #[arg(long, help_heading = REPORTS)]
    stats: bool,
    /// Write the compiler's counters as one JSON object
    #[arg(long, value_name = "FILE", help_heading = REPORTS)]
    stats_json: Option<PathBuf>,
    /// Print each pass's runs, changes and time to standard error
    #[arg(long, help_heading = REPORTS)]
    time_passes: bool,
    /// Print the IR to standard error after these passes, after all, or after those that changed it
    #[arg(long, value_name = "PASS|all|changed", value_delimiter = ',', help_heading = REPORTS)]
    print_after: Vec<String>,
    #[command(flatten)]
    pub passes: passes::Flags,
}

impl Compilation {
    /// `files` lists what the command reads and writes by its own flags.
    pub fn load(&self, files: impl FnOnce(&Model) -> Files) -> Result<Model> {
        let model = self.passes.with_kept(while_doing("Loading the model", || Model::open(&self.model))?)?;
        self.refuse_overwrites(model.paths(), files(&model))?;
        Ok(model)
    }

    /// Refuses a command that would write over a file that it reads, or write two things to one file.
    pub fn refuse_overwrites(&self, model: &[PathBuf], Files { read, mut written }: Files) -> Result<()> {
        written.extend(self.stats_json.clone());
        written.extend(self.passes.dumped_files());
        vitric_files::refuse_overwrites(model, &read, &written).map_err(Error::msg)
    }

    /// Without `--seed`, made-up inputs are the same in every run of the command.
    pub fn input_seed(&self) -> u64 {
        self.seed.unwrap_or(0)
    }

    pub fn options(&self) -> Options {
        let level = [OptLevel::O0, OptLevel::O1, OptLevel::O2][usize::from(self.level)];
        if self.target == Target::Native && self.target.is_interpreted() {
            static NOTICE: Once = Once::new();
            NOTICE.call_once(|| {
                note("note: there is no back end for this machine, so vitric is interpreting, which is slow")
            });
        }
        let options =
            Options::new().opt_level(level).target(self.target).symbolic(self.symbolic).winograd(!self.no_winograd);
        let options = self.device.into_iter().fold(options, Options::device);
        let options = self.seed.into_iter().fold(options, Options::seed);
        let options = self.max_memory.into_iter().fold(options, Options::max_memory);
        let spared = self.keep_float.clone();
        let options = self.quantize.into_iter().fold(options, Options::quantize);
        let options = options.keep_float(move |name| spared.iter().any(|pattern| pattern.is_match(name)));
        let options = self.passes.apply(options.threads(self.threads.map_or(0, usize::from)));
        if self.print_after.is_empty() {
            return options;
        }
        static WARNING: Once = Once::new();
        let choices = self.print_after.clone();
        options.after_each_pass(move |snapshot| {
            if choices.iter().any(|choice| selects(choice, snapshot)) {
                WARNING.call_once(|| note(format_args!("// {}", dump::INTERNAL)));
                note(format_args!("*** IR after {} ***\n{snapshot}", snapshot.pass()));
            }
        })
    }

    pub fn wants_report(&self) -> bool {
        self.stats
            || self.stats_json.is_some()
            || self.time_passes
            || !self.print_after.is_empty()
            || self.passes.wants_report()
    }

    pub fn report(&self, statistics: &Statistics) -> Result<()> {
        let passes: Vec<&str> = statistics.pass_times().map(|(pass, _)| pass).collect();
        let known = |choice: &str| ["all", "changed"].contains(&choice) || passes.contains(&choice);
        for choice in self.print_after.iter().filter(|choice| !known(choice)) {
            note(format_args!("warning: no pass named {choice:?} ran; these did: {}", passes.join(", ")));
        }
        if self.stats {
            note(statistics.to_string().trim_end());
        }
        if self.time_passes {
            note(time_table(statistics));
        }
        if let Some(path) = &self.stats_json {
            let object: serde_json::Value = statistics.counters().collect();
            vitric_files::write([(path.clone(), format!("{object:#}\n").into_bytes())])?;
        }
        self.passes.finish()
    }
}

fn selects(choice: &str, snapshot: &Snapshot<'_>) -> bool {
    match choice {
        "all" => true,
        "changed" => snapshot.changed(),
        pass => pass == snapshot.pass(),
    }
}

fn time_table(statistics: &Statistics) -> String {
    let mut times: Vec<_> = statistics.pass_times().collect();
    times.sort_by_key(|&(_, time)| Reverse(time));
    let total: Duration = times.iter().map(|&(_, time)| time).sum();
    let columns =
        |time: Duration| format!("{:10.3} {:6.1}%", 1e3 * time.as_secs_f64(), 100.0 * time.div_duration_f64(total));
    let row = |(pass, time)| {
        let [runs, changes] = ["runs", "changes"].map(|name| statistics.count(&format!("{pass}.{name}")));
        format!("{} {runs:7} {changes:8}  {pass}\n", columns(time))
    };
    let rows: String = times.into_iter().map(row).collect();
    format!("        ms   share    runs  changes  pass\n{rows}{} {:16}  total", columns(total), "")
}
