//! Where a run's inputs come from: named files, a folder, an archive, or nowhere.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use vitric::{Model, Port, Tensor, Value};

use crate::arguments::Inputs;
use crate::files::Files;
use crate::made_up;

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

    /// Those of a command that reads these inputs, and writes `written`.
    pub fn and_writing(&self, model: &Model, written: impl IntoIterator<Item = PathBuf>) -> Files {
        let named = self.files.iter().filter_map(|text| Some(split(text, model).ok()?.1.into()));
        let count = fed_by_caller(model).count();
        let numbered = self.folders.iter().flat_map(|folder| (0..count).flat_map(|index| spellings(folder, index)));
        Files { read: named.chain(self.folders.clone()).chain(numbered).collect(), written: Vec::from_iter(written) }
    }

    pub fn feed(&self, run: usize, model: &Model, seed: u64) -> Result<Feed> {
        if let Some(archive) = self.folders.get(run).filter(|path| path.is_file()) {
            let values =
                all_of_archive(archive, model).with_context(|| format!("cannot read inputs from {archive:?}"))?;
            return Ok(Feed { values, format: Format::Npy });
        }
        if let Some(folder) = self.folders.get(run) {
            return read_all(files_in(folder, model)?, Format::Pb);
        }
        if self.files.is_empty() {
            return Ok(Feed { values: made_up::inputs(model, &self.shapes, seed)?, format: Format::Npy });
        }
        let files = self.files.iter().map(|text| split(text, model).map(|(port, file)| (port, file.into())));
        read_all(files.collect::<Result<_>>()?, Format::Npy)
    }
}

pub fn find<'a>(model: &'a Model, name: &str) -> Result<&'a Port> {
    model.inputs().iter().find(|port| port.name() == name).ok_or_else(|| unknown(model, name))
}

fn unknown(model: &Model, name: &str) -> anyhow::Error {
    let inputs: String = fed_by_caller(model).map(|port| format!("\n  {port}")).collect();
    anyhow!("the model has no input {name:?}; it takes{}", if inputs.is_empty() { " none" } else { &inputs })
}

pub fn fed_by_caller(model: &Model) -> impl Iterator<Item = &Port> {
    model.inputs().iter().filter(|port| !port.has_default())
}

/// Splits `NAME=FILE` after the longest name that the model has.
pub fn split<'a, 't>(text: &'t str, model: &'a Model) -> Result<(&'a Port, &'t str)> {
    let at = |(index, _)| Some((find(model, &text[..index]).ok()?, &text[index + 1..]));
    text.rmatch_indices('=').find_map(at).ok_or_else(|| unknown(model, text.split('=').next().unwrap_or(text)))
}

fn spellings(folder: &Path, index: usize) -> [PathBuf; 2] {
    Format::EXTENSIONS.map(|extension| folder.join(format!("input_{index}.{extension}")))
}

fn files_in<'a>(folder: &Path, model: &'a Model) -> Result<Vec<(&'a Port, PathBuf)>> {
    folder.read_dir().with_context(|| format!("cannot read the folder {folder:?}"))?;
    let numbered = |index| {
        let mut found = spellings(folder, index).into_iter().filter(|it| it.exists());
        match (found.next(), found.next()) {
            (Some(one), Some(other)) => bail!("both {one:?} and {other:?} exist; remove one of them"),
            (file, _) => Ok(file),
        }
    };
    let mut files = Vec::new();
    for (index, port) in fed_by_caller(model).enumerate() {
        match numbered(index)? {
            Some(file) => files.push((port, file)),
            None => ensure!(port.is_optional(), "{folder:?} has no input_{index}.pb or input_{index}.npy, for {port}"),
        }
    }
    let count = fed_by_caller(model).count();
    if let Some(extra) = numbered(count)? {
        bail!("{extra:?} is one input too many: the model takes {count}");
    }
    Ok(files)
}

fn read_all(files: Vec<(&Port, PathBuf)>, format_of_none: Format) -> Result<Feed> {
    let mut feed = Feed { values: Vec::new(), format: format_of_none };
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
        Some("npz") => Ok((one_of_archive(path, port)?.into(), Format::Npy)),
        Some("pb") => Ok((Value::from_pb(&std::fs::read(path)?, port)?, Format::Pb)),
        _ => bail!("its name must end in .npy, .npz or .pb"),
    }
}

/// Arrays that were saved without names, as `arr_0`, `arr_1`, ..., count as the files in a folder do.
fn all_of_archive(path: &Path, model: &Model) -> Result<Vec<(String, Value<'static>)>> {
    let named = |(name, tensor): (String, Tensor<'static>)| {
        let numbered = || fed_by_caller(model).nth(name.strip_prefix("arr_")?.parse().ok()?);
        let port = find(model, &name).or_else(|unknown| numbered().ok_or(unknown))?;
        Ok((port.name().into(), tensor.into()))
    };
    Tensor::from_npz(&std::fs::read(path)?)?.into_iter().map(named).collect()
}

/// The array that has the input's name, or else the only one.
fn one_of_archive(path: &Path, port: &Port) -> Result<Tensor<'static>> {
    let mut arrays = Tensor::from_npz(&std::fs::read(path)?)?;
    let names: Vec<&String> = arrays.iter().map(|(name, _)| name).collect();
    let found = names.iter().position(|name| *name == port.name()).or((names.len() == 1).then_some(0));
    let at = found.with_context(|| format!("none of its arrays has that name: they are {names:?}"))?;
    Ok(arrays.swap_remove(at).1)
}
