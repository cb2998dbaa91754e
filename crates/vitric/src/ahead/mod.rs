//! Compiling ahead of time, into files that run without vitric.

mod artifact;
mod describe;
mod foresee;
mod inputs;
mod library;
mod looser;
mod relation;
mod source;
mod versions;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use vitric_emit::{Adapter, Contents, HOST_FILE_NAME, Packer};
use vitric_files::{Batch, Fill};
use vitric_machine::Isa;
use vitric_pass::Counters;

use self::artifact::Artifact;
pub(crate) use self::foresee::foreseen_graphs;
pub(crate) use self::library::Library;
use crate::{Dim, Error, ErrorKind, Model, Options, Result, Statistics, Target, Tensor};
use vitric_compile::Compiler;

/// Says how to compile a model into a shared library, an object file or C source, with a C header.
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
pub struct Build {
    output: PathBuf,
    name: String,
    shapes: Vec<(String, Vec<Dim>)>,
    values: Vec<(String, Tensor<'static>)>,
    weights: Option<PathBuf>,
    abi: Abi,
}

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
    statistics: Statistics,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Shared,
    Object,
    Source,
}

impl Build {
    /// The path's extension, `so`, `o` or `c`, chooses the kind of file. The other files go beside it.
    pub fn new(output: impl Into<PathBuf>) -> Self {
        Self {
            output: output.into(),
            name: "model".into(),
            shapes: Vec::new(),
            values: Vec::new(),
            weights: None,
            abi: Abi::Vitric,
        }
    }

    /// The prefix of the symbols and types. By default `model`.
    pub fn name(self, prefix: impl Into<String>) -> Self {
        Self { name: prefix.into(), ..self }
    }

    /// An input's sizes, in place of the declared ones. Sizes of one name are equal.
    pub fn shape(mut self, input: impl Into<String>, sizes: impl IntoIterator<Item = Dim>) -> Self {
        self.shapes.push((input.into(), sizes.into_iter().collect()));
        self
    }

    /// Compiles for one value of a small input. A run must still be given it, and refuses any other.
    pub fn value(mut self, input: impl Into<String>, value: Tensor<'_>) -> Self {
        self.values.push((input.into(), value.into_owned()));
        self
    }

    /// Puts the weights into a file of their own.
    pub fn weights(self, path: impl Into<PathBuf>) -> Self {
        Self { weights: Some(path.into()), ..self }
    }

    /// By default [`Abi::Vitric`].
    pub fn abi(self, abi: Abi) -> Self {
        Self { abi, ..self }
    }

    /// Makes the files in memory. The target need not be one that this processor can run. The same model and settings
    /// give the same bytes.
    pub fn compile(&self, model: &Model, options: &Options) -> Result<Built> {
        let mut files = Vec::new();
        let built = self.produce(model, options, Packer::new(None), &mut |path, fill| {
            let mut contents = Vec::new();
            fill(&mut contents)?;
            files.push((path.to_owned(), contents));
            Ok(())
        })?;
        Ok(Built { files, ..built })
    }

    /// Like [`Build::compile`], but writes the files: all of them, or none. It holds one weight at a time in memory,
    /// and keeps the others in a temporary file in the output's folder.
    pub fn write(&self, model: &Model, options: &Options) -> Result<Built> {
        let (mut batch, folder) = (Batch::default(), self.output.with_file_name("."));
        let built =
            self.produce(model, options, Packer::new(Some(&folder)), &mut |path, fill| batch.add(path, fill))?;
        batch.finish().map_err(unwritten)?;
        Ok(built)
    }

    fn produce(
        &self,
        model: &Model,
        options: &Options,
        packer: Packer,
        create: &mut dyn FnMut(&Path, Fill<'_>) -> io::Result<()>,
    ) -> Result<Built> {
        let format = self.check(model)?;
        let (compiler, mut counters) = (artifact::compiler(model, options)?, Counters::default());
        let native = (format != Format::Source).then(|| machine(options.target)).transpose()?;
        let target = native.map_or((vitric_kernel::Target::SOURCE, "c99"), |(isa, target)| (target, isa.name()));
        let isa = native.map(|(isa, _)| isa);
        let build = || {
            let mut artifact = self.artifact((model, options, &compiler), target, packer, &mut counters)?;
            let texts = self.texts(format, &artifact, model)?;
            let mut main = |out: &mut dyn Write| match isa {
                Some(isa) => write_binary(format, &mut artifact, &compiler, isa, &mut counters, out),
                None => self.write_source(&mut artifact, (model, options), &mut counters, out),
            };
            create(&self.output, &mut main).map_err(unwritten)?;
            for (path, text) in self.paths()[1..].iter().zip(texts) {
                create(path, &mut |out| out.write_all(text.as_bytes())).map_err(unwritten)?;
            }
            if let Some(path) = &self.weights {
                create(path, &mut |out| artifact.weights.copy_to(out)).map_err(unwritten)?;
            }
            Ok(artifact.signature.conditions)
        };
        let conditions =
            compiler.catching_bugs(isa, build, || self.first_graph(model, &compiler)).map_err(Error::from_inner)??;
        Ok(Built { files: Vec::new(), conditions, statistics: Statistics(counters) })
    }

    /// The files that go beside the output, in the order of their paths.
    fn texts(&self, format: Format, artifact: &Artifact, model: &Model) -> Result<Vec<String>> {
        let mut texts = vec![vitric_emit::header(&artifact.signature), vitric_emit::host_source()];
        if self.abi == Abi::OnnxMlir {
            let adapter = Adapter {
                signature: &artifact.signature,
                messages: &artifact.messages,
                header: &self.header_name()?,
                stem: &self.output.file_stem().unwrap_or_default().to_string_lossy(),
                is_linked_in: format != Format::Shared,
                fingerprint: artifact.weights.fingerprint,
                operator_counts: model.operator_counts(),
            };
            texts.push(adapter.source().map_err(refused)?);
        }
        Ok(texts)
    }

    /// Those of all its files. None may be one of the [model's own](Model::paths).
    pub fn paths(&self) -> Vec<PathBuf> {
        let beside = [self.output.with_extension("h"), self.output.with_file_name(HOST_FILE_NAME)];
        let mut adapter = self.output.with_extension("").into_os_string();
        adapter.push("_onnx_mlir.c");
        let adapter = (self.abi == Abi::OnnxMlir).then(|| adapter.into());
        [self.output.clone()].into_iter().chain(beside).chain(adapter).chain(self.weights.clone()).collect()
    }

    fn check(&self, model: &Model) -> Result<Format> {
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
        match self.output.extension().and_then(|it| it.to_str()) {
            Some("so") => Ok(Format::Shared),
            Some("o") => Ok(Format::Object),
            Some("c") => self.header_name().map(|_| Format::Source),
            _ => wrong(format!("the output's name must end in .so, .o or .c, but it is {:?}", self.output)),
        }
    }
}

fn write_binary(
    format: Format,
    artifact: &mut Artifact,
    compiler: &Compiler,
    isa: Isa,
    counters: &mut Counters,
    out: &mut dyn Write,
) -> io::Result<()> {
    let module = std::mem::take(&mut artifact.exported.module);
    let names: Vec<String> = module.functions.values().map(|function| function.name.clone()).collect();
    let Artifact { signature, messages, exported, weights, .. } = artifact;
    let (exports, image) = (&exported.exports, compiler.encode(module, isa, counters));
    let library = &isa.export(image, exports);
    let contents = Contents { signature, messages, isa, library, exports, names: &names };
    let write = if format == Format::Shared { vitric_emit::shared_library } else { vitric_emit::object_file };
    write(&contents, weights, out)
}

impl Built {
    /// What the open sizes must satisfy besides being at least 1, in words. Any one will do; none means no limit.
    pub fn conditions(&self) -> &[String] {
        &self.conditions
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

impl std::fmt::Debug for Built {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.files.iter().map(|(path, contents)| (path, contents.len()))).finish()
    }
}

/// Only the native target is tuned to this machine's caches, so that a named one gives the same bytes on any.
fn machine(target: Target) -> Result<(Isa, vitric_kernel::Target)> {
    let lacking = || refused("there is no back end for this target; name another".into());
    let isa = target.isa().ok_or_else(lacking)?;
    Ok((isa, if target == Target::Native { isa.target() } else { isa.usual_target() }))
}

fn unwritten(error: io::Error) -> Error {
    Error::new(ErrorKind::Io, error.to_string())
}

fn refused(message: String) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}
