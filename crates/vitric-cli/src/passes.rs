//! The flags that choose and watch the compiler's passes.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use clap::Args;
use vitric::{Model, Options};

use crate::dump::Dump;
use crate::note::note;

#[derive(Args)]
#[group(id = "pass_flags")]
#[command(next_help_heading = "Finding a fault")]
pub struct Flags {
    /// List the passes, and do nothing else
    #[arg(long)]
    pub list_passes: bool,
    /// Leave these passes out
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    disable_pass: Vec<String>,
    /// Stop optimising after N steps, and name the last
    #[arg(long, value_name = "N")]
    step_limit: Option<u64>,
    /// Write the IR after each pass that changes it, as numbered text and Graphviz files
    #[arg(long, value_name = "DIR")]
    dump_dir: Option<PathBuf>,
    /// Add values from inside the model to its outputs
    #[arg(long, value_name = "NAME|REGEX")]
    pub keep: Vec<String>,
    /// Say why each compilation is needed
    #[arg(long)]
    verbose: bool,
    #[arg(skip)]
    dump: OnceLock<Arc<Dump>>,
}

impl Flags {
    pub fn apply(&self, options: Options) -> Options {
        let mut options = self.disable_pass.iter().fold(options, Options::disable_pass);
        if let Some(limit) = self.step_limit {
            options = options.step_limit(limit);
        }
        if self.verbose || self.step_limit.is_some() {
            options = options.on_remark(|remark| note(format_args!("note: {remark}")));
        }
        if let Some(folder) = &self.dump_dir {
            let dump = Arc::clone(self.dump.get_or_init(|| Arc::new(Dump::new(folder))));
            options = options.after_each_pass(move |snapshot| dump.add(snapshot));
        }
        options
    }

    /// Two compilations cannot share a dump, so one that `other` has asked for stays its own.
    pub fn dump_only_for(&mut self, other: &Self) {
        self.dump_dir.take_if(|folder| other.dump_dir.as_ref() == Some(folder));
    }

    pub fn with_kept(&self, model: Model) -> Result<Model> {
        Ok(self.keep.iter().try_fold(model, |model, pattern| model.keep(pattern))?)
    }

    pub fn wants_report(&self) -> bool {
        self.verbose || self.step_limit.is_some() || self.dump_dir.is_some()
    }

    /// What a dump could write over.
    pub fn dumped_files(&self) -> impl Iterator<Item = PathBuf> {
        self.dump_dir.iter().flat_map(|folder| Dump::files_in(folder))
    }

    /// Fails if the dump has.
    pub fn finish(&self) -> Result<()> {
        self.dump.get().map_or(Ok(()), |dump| dump.outcome())
    }
}

/// Those that run only for a profile are included.
pub fn list(options: &Options, out: &mut impl Write) -> Result<()> {
    Ok(options.clone().profile(true).passes()?.iter().try_for_each(|pass| writeln!(out, "{pass}"))?)
}
