//! Files mapped into memory, so that weights are read where they lie.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use memmap2::Mmap;
use rustc_hash::FxHashMap;

use super::foreign::stand_in;
use crate::error::{Error, Result, bail, ensure};

/// A model's own file and those of its external data, each mapped once.
#[derive(Clone, Debug, Default)]
pub struct Files {
    /// Where external data is looked for.
    folder: Option<PathBuf>,
    /// A model from memory has no path.
    model: Option<PathBuf>,
    external: FxHashMap<String, Bytes>,
    maps: Vec<Arc<Mmap>>,
    /// Of each map. They are absolute, since the process may move to another folder.
    pub paths: Vec<PathBuf>,
}

struct Shared(Arc<Mmap>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Files {
    pub fn open(path: &Path) -> Result<(Self, Bytes)> {
        let folder = path.parent().map(Path::to_path_buf);
        let mut files = Self { folder, model: Some(path.into()), ..Self::default() };
        let content = files.map(path)?;
        Ok((files, content))
    }

    pub fn in_memory(external: impl Iterator<Item = (String, Bytes)>, folder: Option<&Path>) -> Self {
        Self { folder: folder.map(Path::to_path_buf), external: external.collect(), ..Self::default() }
    }

    /// In no particular order.
    pub fn externals(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.external.iter().map(|(location, content)| (&location[..], &content[..]))
    }

    /// The whole of an external file.
    pub fn external(&mut self, location: &str) -> Result<Bytes> {
        if let Some(content) = self.external.get(location) {
            return Ok(content.clone());
        }
        let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        ensure!(
            Path::new(location).components().all(stays_inside),
            "its data is in {location:?}, but external data must lie within the model's folder"
        );
        let Some(folder) = &self.folder else {
            bail!("its data is in the file {location:?}, which can be found only if the model is opened by its path")
        };
        let content = self.map(&resolve(folder, self.model.as_deref(), location)?)?;
        if let Some(what) = stand_in(&content) {
            bail!("its data is in {location:?}, but that is {what}");
        }
        self.external.insert(location.into(), content.clone());
        Ok(content)
    }

    fn map(&mut self, path: &Path) -> Result<Bytes> {
        self.try_map(path).map_err(|cause| Error::Read { path: path.into(), cause })
    }

    fn try_map(&mut self, path: &Path) -> io::Result<Bytes> {
        let file = File::open(path)?;
        if !file.metadata()?.is_file() {
            // A pipe cannot be mapped. No protobuf message is longer than this.
            let mut content = Vec::new();
            file.take(i32::MAX as u64).read_to_end(&mut content)?;
            return Ok(content.into());
        }
        // SAFETY: the map is read-only, and `Model::open` asks that its files be left unchanged while it lives.
        let map = Arc::new(unsafe { Mmap::map(&file) }?);
        self.maps.push(map.clone());
        self.paths.push(std::path::absolute(path)?);
        Ok(Bytes::from_owner(Shared(map)))
    }

    /// Drops the resident pages of the maps. They come back when next read.
    pub fn release(&self) {
        for map in &self.maps {
            // SAFETY: the map is shared and read-only.
            unsafe { vitric_runtime::system::drop_resident_pages(map) };
        }
    }
}

/// The file that a location leads to, with all links followed.
fn resolve(folder: &Path, model: Option<&Path>, location: &str) -> Result<PathBuf> {
    let real = |path: &Path| path.canonicalize().map_err(|cause| Error::Read { path: path.into(), cause });
    // Messages keep the user's spelling of it, since a real path can have a form that few would know.
    let path = std::path::absolute(folder.join(location)).unwrap_or_else(|_| folder.join(location));
    let folder = real(if folder.as_os_str().is_empty() { Path::new(".") } else { folder })?;
    if let Ok(false) = path.try_exists() {
        let advice = "the model keeps weights in this file; download or copy it to there, under this name";
        return Err(Error::Read {
            path,
            cause: io::Error::new(io::ErrorKind::NotFound, format!("it is missing, and {advice}")),
        });
    }
    let file = real(&path)?;
    ensure!(
        homes(folder, model.map(real).transpose()?.as_deref()).iter().any(|home| file.starts_with(home)),
        "its data is in {location:?}, a link to {file:?}, but external data must lie within the model's folder; \
         put the file itself there, or a hard link to it"
    );
    ensure!(file.is_file(), "its data is in {location:?}, which is no plain file");
    Ok(file)
}

/// Where links may lead: to the model's folder, to that of the file which the model itself links to, and to the
/// `blobs` of a Hugging Face cache, which lie beside its `snapshots` or one level up.
fn homes(folder: PathBuf, model: Option<&Path>) -> Vec<PathBuf> {
    let snapshots = folder.ancestors().find(|it| it.ends_with("snapshots"));
    let blobs = snapshots.into_iter().flat_map(|it| it.ancestors().skip(1).take(2)).map(|it| it.join("blobs"));
    blobs.chain(model.and_then(Path::parent).map(Path::to_path_buf)).chain([folder.clone()]).collect()
}
