//! Which files are wanted, and for which inputs.

use std::path::PathBuf;

use vitric_compile::{Error, ErrorKind, Result};
use vitric_emit::HOST_FILE_NAME;
use vitric_onnx::Model;

use crate::Given;

/// `vitric::Build` sets these, and documents them.
#[derive(Clone, Debug)]
pub struct Request {
    pub output: PathBuf,
    pub name: String,
    pub given: Given,
    pub weights: Option<PathBuf>,
    /// The names of inputs, each with that of the output that is written over it.
    pub carried: Vec<(String, String)>,
    /// Whether it offers onnx-mlir's interface too.
    pub has_adapter: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Shared,
    Object,
    Source,
    Wasm,
}

impl Request {
    pub fn paths(&self) -> Vec<PathBuf> {
        let beside = match self.is_wasm() {
            true => ["js", "d.ts"].map(|extension| self.output.with_extension(extension)),
            false => [self.output.with_extension("h"), self.output.with_file_name(HOST_FILE_NAME)],
        };
        let mut adapter = self.output.with_extension("").into_os_string();
        adapter.push("_onnx_mlir.c");
        let adapter = self.has_adapter.then(|| adapter.into());
        [self.output.clone()].into_iter().chain(beside).chain(adapter).chain(self.weights.clone()).collect()
    }

    fn is_wasm(&self) -> bool {
        self.output.extension().is_some_and(|it| it == "wasm")
    }

    /// The header's name goes into an `#include`, which has no escapes.
    pub(crate) fn header_name(&self) -> Result<String> {
        let path = self.output.with_extension("h");
        let name = path.file_name().and_then(|name| name.to_str());
        let is_plain = |name: &&str| !name.contains(['"', '\'', '\\', '?']) && !name.contains(char::is_control);
        let message = || {
            format!("C cannot include a header named {:?}; choose a plainer name", path.file_name().unwrap_or_default())
        };
        name.filter(is_plain).map(String::from).ok_or_else(|| Error::new(ErrorKind::Options, message()))
    }

    pub(crate) fn check(&self, model: &Model) -> Result<Format> {
        let wrong = |message: String| Err(Error::new(ErrorKind::Options, message));
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_alphanumeric());
        if !self.name.starts_with(|c: char| c.is_ascii_alphabetic()) || !self.name.split('_').all(is_word) {
            let rule = "start with a letter, and have only letters and digits, with single underscores between them";
            return wrong(format!("the name {:?} must {rule}", self.name));
        }
        if self.name.eq_ignore_ascii_case("vitric") {
            return wrong(format!("the name {:?} is taken by what all models share", self.name));
        }
        if let Err(message) = vitric_files::refuse_overwrites(model.paths(), &[], &self.paths()) {
            return wrong(message);
        }
        if self.has_adapter && !self.carried.is_empty() {
            return wrong("onnx-mlir's interface never writes to an input, so it can carry no state".into());
        }
        match self.output.extension().and_then(|it| it.to_str()) {
            Some("so") => Ok(Format::Shared),
            Some("o") => Ok(Format::Object),
            Some("c") => self.header_name().map(|_| Format::Source),
            Some("wasm") if self.has_adapter => {
                wrong("onnx-mlir's interface is one of C, which WebAssembly lacks".into())
            }
            Some("wasm") if !self.carried.is_empty() => {
                wrong("WebAssembly copies its inputs in, so it can carry no state in them".into())
            }
            Some("wasm") => Ok(Format::Wasm),
            _ => wrong(format!("the output's name must end in .so, .o, .c or .wasm, but it is {:?}", self.output)),
        }
    }
}
