//! The flags that all commands share: how to compile, and what to say about it afterwards.

use std::cmp::Reverse;
use std::sync::Once;
use std::time::Duration;

use anyhow::Result;
use vitric::{Model, OptLevel, Options, Snapshot, Statistics};

use crate::arguments::{Compilation, Target};
use crate::files::Files;
use crate::note;

impl Compilation {
    /// `files` lists what the command reads and writes by its own flags.
    pub fn load(&self, files: impl FnOnce(&Model) -> Files) -> Result<Model> {
        let model = self.passes.with_kept(Model::open(&self.model)?)?;
        self.guard(model.paths(), files(&model))?;
        Ok(model)
    }

    /// For made-up inputs, which are the same in every run of the command.
    pub fn input_seed(&self) -> u64 {
        self.seed.unwrap_or(0)
    }

    pub fn options(&self) -> Options {
        let level = [OptLevel::O0, OptLevel::O1, OptLevel::O2][usize::from(self.level)];
        let target = vitric::Target::from(self.target);
        if target == vitric::Target::Native && target.is_interpreted() {
            static NOTICE: Once = Once::new();
            NOTICE.call_once(|| {
                note("note: there is no back end for this machine, so vitric is interpreting, which is slow")
            });
        }
        let options =
            Options::new().opt_level(level).target(target).symbolic(self.symbolic).winograd(!self.no_winograd);
        let options = self.seed.into_iter().fold(options, Options::seed);
        let options = self.max_memory.into_iter().fold(options, Options::max_memory);
        let options = self.passes.apply(options.threads(self.threads.map_or(0, usize::from)));
        if self.print_after.is_empty() {
            return options;
        }
        static WARNING: Once = Once::new();
        let choices = self.print_after.clone();
        options.after_each_pass(move |snapshot| {
            if choices.iter().any(|choice| selects(choice, snapshot)) {
                WARNING.call_once(|| note(format_args!("// {}", crate::dump::INTERNAL)));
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

impl From<Target> for vitric::Target {
    fn from(target: Target) -> Self {
        match target {
            Target::Native => vitric::Target::Native,
            Target::V3 => vitric::Target::X86_64V3,
            Target::V4 => vitric::Target::X86_64V4,
            Target::V3Vnni => vitric::Target::X86_64V3Vnni,
            Target::V4Vnni => vitric::Target::X86_64V4Vnni,
            Target::Aarch64 => vitric::Target::AArch64,
            Target::Aarch64Baseline => vitric::Target::AArch64Baseline,
            Target::Interpreter => vitric::Target::Interpreter,
        }
    }
}
