//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

const BUFFER_BYTES: usize = 256 << 10;

/// Writes a file's contents.
pub type Fill<'a> = &'a mut dyn FnMut(&mut dyn Write) -> io::Result<()>;

/// Files under temporary names. They are removed unless [`Batch::finish`] gives them their own.
#[derive(Default)]
pub struct Batch(Vec<(TempPath, PathBuf)>);

pub fn write(files: impl IntoIterator<Item = (PathBuf, Vec<u8>)>) -> io::Result<()> {
    let mut batch = Batch::default();
    for (path, contents) in files {
        batch.add(&path, &mut |file| file.write_all(&contents))?;
    }
    batch.finish()
}

impl Batch {
    pub fn add(&mut self, path: &Path, fill: Fill<'_>) -> io::Result<()> {
        let filled = self.create(path).and_then(|file| {
            let mut file = BufWriter::with_capacity(BUFFER_BYTES, file);
            fill(&mut file)?;
            file.flush()
        });
        filled.map_err(|cause| named(path, &cause))
    }

    pub fn finish(self) -> io::Result<()> {
        self.0
            .into_iter()
            .try_for_each(|(temporary, path)| temporary.persist(&path).map_err(|it| named(&path, &it.error)))
    }

    fn create(&mut self, path: &Path) -> io::Result<File> {
        // A device or a pipe must not be replaced.
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return File::create(path);
        }
        // A link stays a link.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let create = |name: &Path| File::create_new(name);
        let (file, temporary) = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?.into_parts();
        self.0.push((temporary, path));
        Ok(file)
    }
}

fn named(path: &Path, cause: &io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("cannot write {path:?}: {cause}"))
}
