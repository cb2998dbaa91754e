//! Refuses work that would write over its own sources or results.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use vitric_runtime::system::file_identity;

/// `model` is the model's own file, and then those of its weights. Devices and pipes lose nothing, so they always pass.
pub fn refuse_overwrites(model: &[PathBuf], inputs: &[PathBuf], written: &[PathBuf]) -> Result<(), String> {
    let (own, weights) = model.split_at(model.len().min(1));
    let roles = [(own, "the model itself"), (weights, "a file of the model's weights"), (inputs, "an input")];
    let known =
        |(paths, role): (&[PathBuf], _)| Vec::from_iter(paths.iter().filter_map(|it| Some((file_identity(it)?, role))));
    let read: HashMap<_, &str> = roles.into_iter().flat_map(known).collect();
    let mut destinations = HashSet::new();
    for path in written.iter().filter(|path| !path.metadata().is_ok_and(|existing| !existing.is_file())) {
        let destination = resolved(path);
        if let Some(role) = file_identity(&destination).and_then(|file| read.get(&file)) {
            return Err(format!("{path:?} is {role}, and would be overwritten; choose another name"));
        }
        if !destinations.insert(destination) {
            return Err(format!("two of the files would both be {path:?}"));
        }
    }
    Ok(())
}

/// The same for all spellings of a path, even one that passes through folders which are yet to be created.
fn resolved(path: &Path) -> PathBuf {
    let step = |mut so_far: PathBuf, part: Component<'_>| {
        match part {
            Component::ParentDir => _ = so_far.pop(),
            _ => so_far.push(part),
        }
        so_far.canonicalize().unwrap_or(so_far)
    };
    std::path::absolute(path).as_deref().unwrap_or(path).components().fold(PathBuf::new(), step)
}
