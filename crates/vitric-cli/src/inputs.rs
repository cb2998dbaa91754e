//! Where a run's inputs come from: named files, a folder, an archive, a table, or nowhere.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use vitric::{Model, Port, Tensor, Value};

use crate::files::Files;
use crate::table::{self, Table};
use crate::{made_up, ports};

#[derive(Args)]
#[command(next_help_heading = "Inputs (made up, if none is given)")]
pub struct Inputs {
    /// Read one input from a .npy, .npz or .pb file; or, with no name, all of them from the columns of a .csv file
    #[arg(long = "input", value_name = "[NAME=]FILE", value_parser = named_file)]
    files: Vec<String>,
    /// Read input_0, input_1, ... (.pb or .npy) from a folder, or named arrays from a .npz file. Repeat it for more runs
    #[arg(long = "inputs", value_name = "DIR|NPZ", conflicts_with = "files")]
    pub folders: Vec<PathBuf>,
    /// The shape of a made-up input, as in image=1x3x224x224. Other open sizes are 1
    #[arg(long = "shape", value_name = "NAME=SIZES", value_parser = named_shape, conflicts_with_all = ["files", "folders"])]
    pub shapes: Vec<(String, Vec<usize>)>,
    #[command(flatten)]
    hints: table::Hints,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Npy,
    Pb,
}

impl Format {
    pub const EXTENSIONS: [&str; 2] = ["pb", "npy"];
}

/// The inputs of one run.
pub struct Feed {
    pub values: Vec<(String, Value<'static>)>,
    /// What the outputs are written in.
    pub format: Format,
}

impl Inputs {
    pub fn runs(&self) -> usize {
        self.folders.len().max(1)
    }

    pub fn are_made_up(&self) -> bool {
        self.files.is_empty() && self.folders.is_empty()
    }

    /// For a command line that was `original` and has had flags added: inputs that those give replace its own.
    pub fn prefer_added_to(&mut self, original: &Self) {
        if self.files.len() > original.files.len() {
            self.files.drain(..original.files.len());
        }
        if self.folders.len() > original.folders.len() {
            self.folders.drain(..original.folders.len());
        }
    }

    /// The files of a command that reads these inputs and writes `written`.
    pub fn file_list(&self, model: &Model, written: impl IntoIterator<Item = PathBuf>) -> Files {
        let named = self.files.iter().filter_map(|text| Some(ports::split_assignment(text, model).ok()?.1.into()));
        let count = ports::without_default(model).count();
        let numbered = self.folders.iter().flat_map(|folder| (0..count).flat_map(|index| input_paths(folder, index)));
        Files {
            read: named
                .chain(self.table_path(model).map(Path::to_owned))
                .chain(self.folders.clone())
                .chain(numbered)
                .collect(),
            written: Vec::from_iter(written),
        }
    }

    /// The table that has all inputs, if there is one. A single input's name may stand before it.
    pub fn table_path(&self, model: &Model) -> Option<&Path> {
        let [text] = &self.files[..] else { return None };
        let is_single = ports::without_default(model).count() == 1;
        let named = ports::split_assignment(text, model).ok().filter(|_| is_single);
        Some(Path::new(named.map_or(&text[..], |(_, file)| file))).filter(|path| table::is_table(path))
    }

    pub fn table<'m>(&self, path: &Path, model: &'m Model) -> Result<Table<'m>> {
        Table::open(path, model, self.hints)
    }

    pub fn feed(&self, run: usize, model: &Model, seed: u64) -> Result<Feed> {
        if let Some(path) = self.table_path(model) {
            let batch = self.table(path, model).and_then(Table::whole).with_context(|| table::unreadable(path))?;
            return Ok(Feed { values: batch.values, format: Format::Npy });
        }
        let is_table = |text: &&String| table::is_table(Path::new(text));
        if let Some(text) = self.files.iter().find(is_table) {
            bail!("a table gives all inputs, so {text:?} must be the only --input");
        }
        if let Some(archive) = self.folders.get(run).filter(|path| path.is_file()) {
            let values =
                read_archive(archive, model).with_context(|| format!("cannot read inputs from {archive:?}"))?;
            return Ok(Feed { values, format: Format::Npy });
        }
        if let Some(folder) = self.folders.get(run) {
            return read_all(files_in(folder, model)?, Format::Pb);
        }
        if self.files.is_empty() {
            return Ok(Feed { values: made_up::inputs(model, &self.shapes, seed)?, format: Format::Npy });
        }
        let files =
            self.files.iter().map(|text| ports::split_assignment(text, model).map(|(port, file)| (port, file.into())));
        read_all(files.collect::<Result<_>>()?, Format::Npy)
    }
}

/// Both halves may hold an `=`, so only the model's names can say where to split.
fn named_file(text: &str) -> Result<String, &'static str> {
    let is_known = text.contains('=') || table::is_table(Path::new(text));
    if is_known { Ok(text.into()) } else { Err("expected NAME=FILE, as in image=cat.npy, or a .csv file") }
}

fn named_shape(text: &str) -> Result<(String, Vec<usize>), &'static str> {
    const EXPECTED: &str = "expected NAME=SIZES, as in image=1x3x224x224";
    let (name, sizes) = text.rsplit_once('=').ok_or(EXPECTED)?;
    let sizes = if sizes.is_empty() { Ok(vec![]) } else { sizes.split('x').map(str::parse).collect() };
    Ok((name.into(), sizes.map_err(|_| EXPECTED)?))
}

fn input_paths(folder: &Path, index: usize) -> [PathBuf; 2] {
    Format::EXTENSIONS.map(|extension| folder.join(format!("input_{index}.{extension}")))
}

fn files_in<'a>(folder: &Path, model: &'a Model) -> Result<Vec<(&'a Port, PathBuf)>> {
    folder.read_dir().with_context(|| format!("cannot read the folder {folder:?}"))?;
    let numbered = |index| {
        let mut found = input_paths(folder, index).into_iter().filter(|it| it.exists());
        match (found.next(), found.next()) {
            (Some(one), Some(other)) => bail!("both {one:?} and {other:?} exist; remove one of them"),
            (file, _) => Ok(file),
        }
    };
    let mut files = Vec::new();
    for (index, port) in ports::without_default(model).enumerate() {
        match numbered(index)? {
            Some(file) => files.push((port, file)),
            None => ensure!(port.is_optional(), "{folder:?} has no input_{index}.pb or input_{index}.npy, for {port}"),
        }
    }
    let count = ports::without_default(model).count();
    if let Some(extra) = numbered(count)? {
        bail!("{extra:?} is one input too many: the model takes {count}");
    }
    Ok(files)
}

fn read_all(files: Vec<(&Port, PathBuf)>, default_format: Format) -> Result<Feed> {
    let mut feed = Feed { values: Vec::new(), format: default_format };
    for (port, path) in files {
        let (value, format) =
            read(port, &path).with_context(|| format!("cannot read input {:?} from {path:?}", port.name()))?;
        if feed.values.is_empty() {
            feed.format = format;
        }
        feed.values.push((port.name().into(), value));
    }
    Ok(feed)
}

pub fn read(port: &Port, path: &Path) -> Result<(Value<'static>, Format)> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("npy") => Ok((Tensor::from_npy(&std::fs::read(path)?)?.into(), Format::Npy)),
        Some("npz") => Ok((read_from_archive(path, port)?.into(), Format::Npy)),
        Some("pb") => Ok((Value::from_pb(&std::fs::read(path)?, port)?, Format::Pb)),
        _ => bail!("its name must end in .npy, .npz or .pb"),
    }
}

/// Arrays that were saved without names, as `arr_0`, `arr_1`, ..., count as the files in a folder do.
fn read_archive(path: &Path, model: &Model) -> Result<Vec<(String, Value<'static>)>> {
    let named = |(name, tensor): (String, Tensor<'static>)| {
        let numbered = || ports::without_default(model).nth(name.strip_prefix("arr_")?.parse().ok()?);
        let port = ports::find(model, &name).or_else(|unknown| numbered().ok_or(unknown))?;
        Ok((port.name().into(), tensor.into()))
    };
    Tensor::from_npz(&std::fs::read(path)?)?.into_iter().map(named).collect()
}

/// The array that has the input's name, or else the only one.
fn read_from_archive(path: &Path, port: &Port) -> Result<Tensor<'static>> {
    let mut arrays = Tensor::from_npz(&std::fs::read(path)?)?;
    let names: Vec<&String> = arrays.iter().map(|(name, _)| name).collect();
    let found = names.iter().position(|name| *name == port.name()).or((names.len() == 1).then_some(0));
    let at = found.with_context(|| format!("none of its arrays has that name: they are {names:?}"))?;
    Ok(arrays.swap_remove(at).1)
}
