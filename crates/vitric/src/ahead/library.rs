//! A shared library that `vitric compile` wrote, read as a model. Nothing in it runs until a session loads it.
#![allow(unsafe_code)]

use std::fs::File;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use vitric_emit::{Dim, Loadable, Signature, Weights};

use crate::{Error, ErrorKind, Result};

pub(crate) struct Library {
    pub signature: Signature,
    /// For each status.
    pub messages: Vec<String>,
    /// The next four are as in [`Loadable`].
    pub image: Vec<u8>,
    pub workspace: usize,
    pub run: usize,
    pub run_seeded: Option<usize>,
    pub weights: Bytes,
    /// Its own, and that of its weights if they lie beside it.
    pub paths: Vec<PathBuf>,
}

impl Library {
    /// A library is code, so it is known by its name: a file that claims to be an ONNX model is never taken for one.
    pub fn is_named_by(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit()).ends_with(".so")
    }

    pub fn open(path: &Path) -> Result<Self> {
        let refuse = |why: String| Error::new(ErrorKind::Model, format!("cannot load {path:?}: {why}"));
        let file = map(path)?;
        let Loadable { signature, messages, image, weights, fingerprint, workspace, run, run_seeded } =
            vitric_emit::read_library(&file).map_err(refuse)?;
        let beside = signature.weights_file.as_ref().map(|name| path.with_file_name(name));
        let missing = |it| Error::new(ErrorKind::Io, format!("{path:?} needs its weights beside it: {it}"));
        let weights = match &beside {
            None => file.slice_ref(weights),
            Some(beside) => map(beside).map_err(missing)?,
        };
        let (found, needed) = (weights.len(), signature.weights_bytes);
        if found as u64 != needed {
            return Err(refuse(format!("its weights take {needed} bytes, but their file has {found}")));
        }
        let place = signature.weights_file.as_ref().map(|name| format!(" in {name:?}")).unwrap_or_default();
        let found = Weights::verify(&weights).ok_or_else(|| refuse(format!("its weights{place} are damaged")))?;
        if fingerprint.is_some_and(|own| own != found) {
            return Err(refuse(format!("its weights{place} come from another compilation")));
        }
        let paths =
            [path.to_owned()].into_iter().chain(beside).map(|it| std::path::absolute(&it).unwrap_or(it)).collect();
        Ok(Self { signature, messages, image, workspace, run, run_seeded, weights, paths })
    }

    /// A model with the same inputs and outputs, and nothing else.
    pub fn declaration(&self) -> vitric_onnx::Model {
        let dim = |dim: &Dim| match dim {
            Dim::Fixed(size) => vitric_onnx::Dim::Fixed(*size),
            Dim::Named(name) => vitric_onnx::Dim::Named(name.clone()),
            Dim::Open => vitric_onnx::Dim::Open,
        };
        let port = |port: &vitric_emit::Port| {
            let shape = Some(port.shape.iter().map(dim).collect());
            let ty = vitric_onnx::Type::Tensor { dtype: Some(port.dtype), shape };
            vitric_onnx::Port { name: port.name.clone(), ty, has_default: false }
        };
        let Signature { inputs, outputs, weights_bytes, .. } = &self.signature;
        let [inputs, outputs] = [inputs, outputs].map(|ports| ports.iter().map(port).collect());
        vitric_onnx::Model::declaring(inputs, outputs, *weights_bytes)
    }
}

fn map(path: &Path) -> Result<Bytes> {
    // SAFETY: the map is read-only, and `Model::open` asks that its files be left unchanged while it lives.
    let map = File::open(path).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
    map.map(Bytes::from_owner).map_err(|cause| Error::new(ErrorKind::Io, format!("cannot read {path:?}: {cause}")))
}
