//! `vitric run`

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use vitric::{ErrorKind, Model, Outputs, Session, Value};

use crate::compilation::Compilation;
use crate::inputs::{Format, Inputs};
use crate::interrupt::{Interrupt, Interrupted};
use crate::parsers;
use crate::profiling::{self, Runs};
use crate::progress::while_doing;
use crate::table::{self, Scores, Table};

#[derive(Args)]
pub struct Arguments {
    /// Write the outputs here, as output_0, output_1, ... in the inputs' format. Give one for each --inputs. A
    /// table's scores go to a .csv file
    #[arg(long, value_name = "DIR|CSV")]
    outputs: Vec<PathBuf>,
    /// Give up a run that takes longer than this many seconds, compiling included
    #[arg(long, value_name = "S", value_parser = parsers::seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    pub compilation: Compilation,
    #[command(flatten)]
    profiling: profiling::Flags,
}

pub fn run(
    Arguments { outputs: destinations, timeout, inputs, compilation, profiling }: &Arguments,
    out: &mut impl Write,
) -> Result<()> {
    let (runs, given) = (inputs.runs(), destinations.len());
    ensure!(given == 0 || given == runs, "give one --outputs for each run: there are {given} for {runs}");
    let scores = destinations.first().filter(|path| table::is_table(path));
    let files =
        |model: &Model| inputs.file_list(model, output_files(destinations, model).into_iter().chain(scores.cloned()));
    let (session, mut profiles) = (profiling.open(compilation, files)?, Runs::default());
    let table = inputs.table_path(session.model()).filter(|_| given == 0 || scores.is_some());
    if let Some(path) = table {
        let table = inputs.table(path, session.model()).with_context(|| table::unreadable(path))?;
        let mut scoring = Scoring { session: &session, table, path, timeout: *timeout, profiles: &mut profiles };
        match scores {
            Some(destination) => while_doing("Scoring", || scoring.save(destination))?,
            None => scoring.write(&mut *out, &|| false)?,
        }
    }
    for run in (0..runs).filter(|_| table.is_none()) {
        let feed = inputs.feed(run, session.model(), compilation.input_seed())?;
        let folder = inputs.folders.get(run).filter(|_| runs > 1);
        let activity = if run == 0 { "Compiling and running" } else { "Running" };
        let outputs = while_doing(activity, || run_within(&session, &feed.values, *timeout));
        let outputs = match folder {
            Some(folder) => outputs.with_context(|| format!("with the inputs in {folder:?}"))?,
            None => outputs?,
        };
        profiles.add(&outputs);
        match destinations.get(run) {
            Some(destination) => save(&outputs, destination, feed.format)?,
            None => print(&outputs, folder.map(AsRef::as_ref), out)?,
        }
    }
    profiling.write(&session, profiles)?;
    compilation.report(&session.statistics())
}

/// A table on its way through a session, some rows at a time.
struct Scoring<'a> {
    session: &'a Session,
    table: Table<'a>,
    path: &'a Path,
    timeout: Option<Duration>,
    profiles: &'a mut Runs,
}

impl Scoring<'_> {
    /// The file appears only once it is whole.
    fn save(&mut self, destination: &Path) -> Result<()> {
        let interrupt = Interrupt::new()?;
        let (watch, mut files, mut outcome) = (interrupt.watch(), vitric_files::Batch::default(), Ok(()));
        files.add(destination, &mut |file| {
            match self.write(file, &|| watch.is_wanted()) {
                Err(error) if error.chain().count() == 1 && error.is::<io::Error>() => {
                    return Err(io::Error::other(error));
                }
                other => outcome = other,
            }
            Ok(())
        })?;
        outcome.and_then(|()| Ok(files.finish()?))
    }

    fn write(&mut self, file: impl Write, is_interrupted: &dyn Fn() -> bool) -> Result<()> {
        let mut scores = Scores::new(file);
        while let Some(batch) = self.table.next_batch().with_context(|| table::unreadable(self.path))? {
            ensure!(!is_interrupted(), Interrupted);
            let place = || format!("with rows {} to {} of {:?}", batch.span.start(), batch.span.end(), self.path);
            let outputs = run_within(self.session, &batch.values, self.timeout).with_context(place)?;
            self.profiles.add(&outputs);
            scores.add(&batch, &outputs)?;
        }
        ensure!(!scores.is_empty(), "{}: it has no rows", table::unreadable(self.path));
        Ok(())
    }
}

fn run_within(session: &Session, inputs: &[(String, Value<'_>)], timeout: Option<Duration>) -> Result<Outputs> {
    let Some(timeout) = timeout else { return Ok(session.run(inputs)?) };
    let start = Instant::now();
    session.run_until(inputs, || start.elapsed() > timeout).map_err(|error| match error.kind() {
        ErrorKind::Cancelled => anyhow!("{error}: it took longer than the --timeout of {} s", timeout.as_secs_f64()),
        _ => error.into(),
    })
}

fn print(outputs: &Outputs, heading: Option<&Path>, out: &mut impl Write) -> io::Result<()> {
    if let Some(folder) = heading {
        writeln!(out, "# {folder:?}")?;
    }
    outputs.iter().try_for_each(|(name, value)| writeln!(out, "{}: {value}", name.escape_debug()))
}

fn output_file(folder: &Path, index: usize, extension: &str) -> PathBuf {
    folder.join(format!("output_{index}.{extension}"))
}

/// In either format, since that can depend on the results. Runs may share a folder.
fn output_files(folders: &[PathBuf], model: &Model) -> Vec<PathBuf> {
    let names = || (0..model.outputs().len()).flat_map(|index| Format::EXTENSIONS.map(|extension| (index, extension)));
    let in_folder = |folder| names().map(move |(index, extension)| output_file(folder, index, extension));
    BTreeSet::from_iter(folders).into_iter().map(PathBuf::as_path).flat_map(in_folder).collect()
}

fn save(outputs: &Outputs, folder: &Path, format: Format) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create the folder {folder:?}"))?;
    Ok(vitric_files::write(outputs.iter().enumerate().map(|(index, (name, value))| {
        let (extension, contents) = encode(name, value, format);
        (output_file(folder, index, extension), contents)
    }))?)
}

/// What a .npy file cannot hold, such as a sequence or bfloat16, goes into a .pb file.
fn encode(name: &str, value: &Value<'_>, format: Format) -> (&'static str, Vec<u8>) {
    let npy = value.as_tensor().filter(|_| format == Format::Npy).and_then(|tensor| tensor.to_npy().ok());
    npy.map_or_else(|| ("pb", value.to_pb(name)), |contents| ("npy", contents))
}
