//! Compiling ahead of time, into files that run without vitric.

use std::fmt;
use std::path::PathBuf;

use vitric_aot::{Given, Outcome, Request};

use crate::{Dim, Error, Model, Options, Result, Statistics, Tensor};

/// Says how to compile a model into a shared library, an object file or C source, with a C header; or into WebAssembly,
/// with the JavaScript that loads it.
///
/// ```
/// # std::env::set_current_dir("../../examples/digits")?;
/// use vitric::{Build, Model, Options, Target};
///
/// let options = Options::new().target(Target::X86_64V3);
/// let built = Build::new("digits.so").name("digits").compile(&Model::open("model.onnx")?, &options)?;
/// let paths: Vec<_> = built.into_files().into_iter().map(|(path, _)| path).collect();
/// assert_eq!(paths, ["digits.so", "digits.h", "vitric_host.c"].map(std::path::PathBuf::from));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Build(Request);

/// The C interfaces that a compiled model can offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Abi {
    /// Only that of its header.
    Vitric,
    /// That of onnx-mlir as well, in one more C file.
    OnnxMlir,
}

/// What a [`Build`] has made.
pub struct Built {
    files: Vec<(PathBuf, Vec<u8>)>,
    conditions: Vec<String>,
    growth: Vec<(u64, &'static str)>,
    statistics: Statistics,
}

impl Build {
    /// The path's extension, `so`, `o`, `c` or `wasm`, chooses the kind of file. The other files go beside it.
    pub fn new(output: impl Into<PathBuf>) -> Self {
        let (output, name) = (output.into(), "model".into());
        Self(Request { output, name, given: Given::default(), weights: None, carried: Vec::new(), has_adapter: false })
    }

    /// The prefix of the symbols and types. By default `model`.
    pub fn name(self, prefix: impl Into<String>) -> Self {
        Self(Request { name: prefix.into(), ..self.0 })
    }

    /// An input's sizes, in place of the declared ones. Sizes of one name are equal.
    pub fn shape(mut self, input: impl Into<String>, sizes: impl IntoIterator<Item = Dim>) -> Self {
        self.0.given.shapes.push((input.into(), sizes.into_iter().map(|dim| dim.to_inner()).collect()));
        self
    }

    /// Compiles for one value of a small input. A run must still be given it, and refuses any other.
    pub fn value(mut self, input: impl Into<String>, value: Tensor<'_>) -> Self {
        self.0.given.values.push((input.into(), value.to_graph()));
        self
    }

    /// Has a run write `output` over `input`, and only where they differ, as a [`State`](crate::State) does. The caller's
    /// memory cannot grow, so a run fails where the output would be larger.
    pub fn carry(mut self, input: impl Into<String>, output: impl Into<String>) -> Self {
        self.0.carried.push((input.into(), output.into()));
        self
    }

    /// Puts the weights into a file of their own.
    pub fn weights(self, path: impl Into<PathBuf>) -> Self {
        Self(Request { weights: Some(path.into()), ..self.0 })
    }

    /// By default [`Abi::Vitric`].
    pub fn abi(self, abi: Abi) -> Self {
        Self(Request { has_adapter: abi == Abi::OnnxMlir, ..self.0 })
    }

    /// Makes the files in memory. The target need not be one that this processor can run. The same model and settings
    /// give the same bytes.
    pub fn compile(&self, model: &Model, options: &Options) -> Result<Built> {
        self.0.compile(model.graph("compiled again")?, &options.0).map(Built::new).map_err(Error::from_inner)
    }

    /// Like [`Build::compile`], but writes the files: all of them, or none. It holds one weight at a time in memory,
    /// and keeps the others in a temporary file in the output's folder.
    pub fn write(&self, model: &Model, options: &Options) -> Result<Built> {
        self.0.write(model.graph("compiled again")?, &options.0).map(Built::new).map_err(Error::from_inner)
    }

    /// Those of all its files. None may be one of the [model's own](Model::paths).
    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.paths()
    }
}

impl Built {
    fn new(Outcome { files, conditions, growth, counters }: Outcome) -> Self {
        Self { files, conditions, growth, statistics: Statistics(counters) }
    }

    /// What the open sizes must satisfy besides being at least 1, in words. Any one will do; none means no limit.
    pub fn conditions(&self) -> &[String] {
        &self.conditions
    }

    /// The bytes that packed weights take beyond the model's own, each with a reason for people.
    pub fn weight_growth(&self) -> impl Iterator<Item = (u64, &str)> {
        self.growth.iter().copied()
    }

    /// What the compiler has done.
    pub fn statistics(&self) -> &Statistics {
        &self.statistics
    }

    /// Each file's path and contents. After [`Build::write`] there are none.
    pub fn into_files(self) -> Vec<(PathBuf, Vec<u8>)> {
        self.files
    }
}

impl fmt::Debug for Built {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.files.iter().map(|(path, contents)| (path, contents.len()))).finish()
    }
}
