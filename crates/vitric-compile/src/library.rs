//! A shared library that `vitric compile` wrote, read as a model. Nothing in it runs until a session loads it.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use vitric_abi::{CommonStatus, Status};
use vitric_emit::{Loadable, Member, Signature, Weights};
use vitric_onnx::{Model, Port, Type};

use crate::{Call, Error, ErrorKind, Result};

pub struct Library {
    pub signature: Signature,
    /// For each status.
    pub(crate) messages: Vec<String>,
    /// The next four are as in [`Loadable`].
    pub(crate) image: Vec<u8>,
    pub(crate) workspace: usize,
    pub(crate) run: usize,
    pub(crate) run_seeded: Option<usize>,
    pub(crate) weights: Bytes,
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
    pub fn declaration(&self) -> Model {
        let port = |Member { name, dtype, shape, keys, .. }: &Member| {
            let tensor = Type::Tensor { dtype: Some(*dtype), shape: Some(shape.clone()) };
            let ty = keys.as_ref().map_or(tensor, |keys| Type::Maps(keys.dtype, *dtype));
            Port { name: name.clone(), ty, has_default: false }
        };
        let Signature { inputs, outputs, weights_bytes, strings, .. } = &self.signature;
        let [inputs, outputs] = [inputs, outputs].map(|members| members.iter().map(port).collect());
        Model::declaring(inputs, outputs, *weights_bytes, strings.clone().unwrap_or_default())
    }

    /// For a call whose types or sizes it does not take.
    pub fn misfit(&self, call: &Call<'_>) -> Error {
        if let Err(error) = self.declaration().check_inputs(&call.examples()) {
            return error.into();
        }
        let tensors = (0..self.signature.inputs.len()).flat_map(|input| call.tensors(input));
        let shapes: Vec<_> = tensors.map(|tensor| format!("{:?}", tensor.shape)).collect();
        Error::value(format!("{}; they are {}", self.messages[CommonStatus::Shape as usize], shapes.join(", ")))
    }

    pub(crate) fn refusal(&self, status: Status, call: &Call<'_>) -> Error {
        let kind = match CommonStatus::ALL.into_iter().find(|&code| code as Status == status) {
            Some(CommonStatus::Shape) => return self.misfit(call),
            Some(CommonStatus::Value) => ErrorKind::Value,
            Some(CommonStatus::Weights) => ErrorKind::Model,
            Some(CommonStatus::Processor) => ErrorKind::Unsupported,
            Some(CommonStatus::Memory) => ErrorKind::Memory,
            _ => ErrorKind::Run,
        };
        Error::new(kind, &self.messages[status as usize])
    }
}

fn map(path: &Path) -> Result<Bytes> {
    let unread = |cause| Error::new(ErrorKind::Io, format!("cannot read {path:?}: {cause}"));
    vitric_runtime::system::map_file(path).map(Bytes::from_owner).map_err(unread)
}
