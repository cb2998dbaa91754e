//! `--dump-dir`: the IR after each pass that changes it, in numbered files.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, bail, ensure};
use vitric::Snapshot;

pub const INTERNAL: &str =
    concat!("This form is internal to vitric ", env!("CARGO_PKG_VERSION"), ", and may change with any version.");

const DIGITS: usize = 5;
const MAX_NAME_LENGTH: usize = 64;

pub struct Dump {
    folder: PathBuf,
    written: AtomicUsize,
    /// An observer cannot fail, so its first error waits here, and ends the dump.
    failure: OnceLock<anyhow::Error>,
}

impl Dump {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), written: AtomicUsize::new(0), failure: OnceLock::new() }
    }

    /// Those in the folder that are named as a dump names its own.
    pub fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
        let is_numbered = |name: &str| {
            let stem = [".txt", ".dot", ".spv"].iter().find_map(|it| name.strip_suffix(it)).unwrap_or_default();
            let number = stem.split_once('-').map_or("", |(number, _)| number);
            number.len() >= DIGITS && number.bytes().all(|it| it.is_ascii_digit())
        };
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries.filter(move |entry| is_numbered(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
    }

    pub fn add(&self, snapshot: &Snapshot<'_>) {
        if snapshot.changed()
            && self.failure.get().is_none()
            && let Err(error) = self.write(snapshot)
        {
            self.failure.get_or_init(|| error);
        }
    }

    pub fn outcome(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |error| bail!("{error:#}"))
    }

    fn write(&self, snapshot: &Snapshot<'_>) -> Result<()> {
        let number = self.written.fetch_add(1, Ordering::Relaxed);
        if number == 0 {
            self.prepare()?;
        }
        let mut stem = format!("{number:0DIGITS$}-{}", snapshot.pass());
        if let Some(kernel) = snapshot.kernel() {
            stem.push('-');
            stem.extend(kernel.chars().filter(char::is_ascii_alphanumeric).take(MAX_NAME_LENGTH));
        }
        let headed = |text: String| format!("// After {}. {INTERNAL}\n{text}", snapshot.pass()).into_bytes();
        let forms = [
            ("txt", Some(headed(snapshot.to_string()))),
            ("dot", snapshot.to_graphviz().map(headed)),
            ("spv", snapshot.to_spirv()),
        ];
        let file = |(extension, contents): (&str, Option<_>)| {
            Some((self.folder.join(format!("{stem}.{extension}")), contents?))
        };
        Ok(vitric_files::write(forms.into_iter().filter_map(file))?)
    }

    /// Two dumps in one folder would read as one.
    fn prepare(&self) -> Result<()> {
        let folder = &self.folder;
        let entries = std::fs::create_dir_all(folder).and_then(|()| folder.read_dir());
        let mut entries = entries.with_context(|| format!("cannot create the folder {folder:?}"))?.flatten();
        let first = format!("{:0DIGITS$}-", 0);
        let is_used = entries.any(|entry| entry.file_name().to_string_lossy().starts_with(&first));
        ensure!(!is_used, "{folder:?} already holds a dump; remove it, or name another folder");
        Ok(())
    }
}
