//! The flags that say where a run's time goes, and the files that they write.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use regex::Regex;
use vitric::{Model, Options, Outputs, Profile, Session};

use crate::compilation::Compilation;
use crate::files::Files;
use crate::note::note;

/// A small model makes a million runs a second, too many to log.
pub const MAX_RUNS_LOGGED: usize = 1000;
const MAX_RUNS_TRACED: usize = 10;

#[derive(Args)]
#[command(next_help_heading = "Profiling")]
#[group(id = "profiling")]
pub struct Flags {
    /// Time each step, and write a log for `vitric report` [default: to standard error]
    #[arg(long, value_name = "LOG", require_equals = true)]
    profile: Option<Option<PathBuf>>,
    /// Time only the operations that match, such as Conv
    #[arg(long, value_name = "REGEX")]
    profile_ops: Option<Regex>,
    /// Write the last 10 profiled runs as a Chrome trace, with a lane for each thread
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write the kernels' names to /tmp/perf-PID.map, where perf looks for them
    #[arg(long)]
    perf_map: bool,
    /// Say whether each step was vectorised and threaded, and why [default: to standard error]
    #[arg(long, value_name = "LOG", require_equals = true)]
    opt_report: Option<Option<PathBuf>>,
}

impl Flags {
    /// `files` lists what the command reads and writes by its other flags.
    pub fn open(&self, compilation: &Compilation, files: impl FnOnce(&Model) -> Files) -> Result<Session> {
        let model = compilation.load(|model| self.with_own(files(model)))?;
        Ok(Session::new(model, &self.apply(compilation.options()))?)
    }

    pub fn apply(&self, options: Options) -> Options {
        let traces = self.trace.is_some();
        let options = options.profile(traces || self.log().is_some()).profile_threads(traces);
        let only = |options: Options, pattern: Regex| options.profile_ops(move |operation| pattern.is_match(operation));
        self.profile_ops.clone().into_iter().fold(options, only)
    }

    pub fn with_own(&self, mut files: Files) -> Files {
        files.written.extend(self.destinations());
        files
    }

    /// A set, since both logs may go to one file.
    fn destinations(&self) -> BTreeSet<PathBuf> {
        let logs = [&self.profile, &self.opt_report].into_iter().flatten().flatten();
        logs.chain(&self.trace).cloned().chain(self.perf_map.then(|| perf_map_path().into())).collect()
    }

    /// `--profile-ops` implies `--profile`, unless there is a trace.
    fn log(&self) -> Option<&Option<PathBuf>> {
        self.profile.as_ref().or((self.profile_ops.is_some() && self.trace.is_none()).then_some(&None))
    }

    /// Text is made only now, when all timing is over.
    pub fn write(&self, session: &Session, Runs(runs): Runs) -> Result<()> {
        let mut files: BTreeMap<PathBuf, String> = BTreeMap::new();
        let mut send = |destination: &Option<PathBuf>, text: String| match destination {
            // Both logs may go to one file.
            Some(path) => files.entry(path.clone()).or_default().push_str(&text),
            None => note(text.trim_end()),
        };
        if let Some(destination) = &self.opt_report {
            send(destination, session.opt_report());
        }
        if let Some(destination) = self.log() {
            send(destination, runs.iter().map(Profile::to_string).collect());
        }
        if self.trace.is_some() {
            send(&self.trace, Profile::trace(&runs[runs.len().saturating_sub(MAX_RUNS_TRACED)..]));
        }
        vitric_files::write(files.into_iter().map(|(path, text)| (path, text.into_bytes())))?;
        if self.perf_map {
            let path = perf_map_path();
            replace(&path, &session.perf_map()).with_context(|| format!("cannot write {path}"))?;
            note(format_args!("wrote {path}"));
        }
        Ok(())
    }
}

/// The profiles of the runs so far.
#[derive(Default)]
pub struct Runs(pub Vec<Profile>);

impl Runs {
    pub fn add(&mut self, outputs: &Outputs) {
        self.0.extend(outputs.profile().cloned());
    }
}

fn perf_map_path() -> String {
    format!("/tmp/perf-{}.map", std::process::id())
}

/// Anybody may have put a link at a name in /tmp, so this replaces a link rather than following it.
fn replace(path: &str, text: &str) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in("/tmp")?;
    file.write_all(text.as_bytes())?;
    Ok(file.into_temp_path().persist(path)?)
}
