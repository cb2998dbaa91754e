//! Which files are wanted, and the writing of them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use vitric_compile::{Compiler, Error, ErrorKind, Profiling, Result, Settings};
use vitric_emit::{Adapter, Contents, HOST_FILE_NAME};
use vitric_files::{Batch, Fill};
use vitric_onnx::Model;
use vitric_pass::Counters;
use vitric_target::Target;

use crate::Given;
use crate::artifact::{Artifact, Code, Job};

/// `vitric::Build` sets these, and documents them.
#[derive(Clone, Debug)]
pub struct Request {
    pub output: PathBuf,
    pub name: String,
    pub given: Given,
    pub weights: Option<PathBuf>,
    /// Whether it offers onnx-mlir's interface too.
    pub has_adapter: bool,
}

pub struct Outcome {
    /// Those that were made in memory.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    pub conditions: Vec<String>,
    pub counters: Counters,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Shared,
    Object,
    Source,
}

impl Request {
    pub fn compile(&self, model: &Arc<Model>, settings: &Settings) -> Result<Outcome> {
        let mut files = Vec::new();
        let outcome = self.produce(model, settings, None, &mut |path, fill| {
            let mut contents = Vec::new();
            fill(&mut contents)?;
            files.push((path.to_owned(), contents));
            Ok(())
        })?;
        Ok(Outcome { files, ..outcome })
    }

    /// Writes all of the files, or none.
    pub fn write(&self, model: &Arc<Model>, settings: &Settings) -> Result<Outcome> {
        let (mut batch, folder) = (Batch::default(), self.output.with_file_name("."));
        let outcome = self.produce(model, settings, Some(&folder), &mut |path, fill| batch.add(path, fill))?;
        batch.finish().map_err(unwritten)?;
        Ok(outcome)
    }

    fn produce(
        &self,
        model: &Arc<Model>,
        settings: &Settings,
        spool_folder: Option<&Path>,
        create: &mut dyn FnMut(&Path, Fill<'_>) -> io::Result<()>,
    ) -> Result<Outcome> {
        let format = self.check(model)?;
        // It folds constants with the plainest instructions that run here, so that their bits depend little on the machine.
        let here = Settings { target: Target::baseline(), profiling: Profiling::default(), ..settings.clone() };
        let compiler = &Compiler::new(Arc::clone(model), here)?;
        let target = match format {
            Format::Source => Target::C99,
            _ if settings.target.is_machine() => settings.target,
            _ => return Err(Error::unsupported("there is no back end for this target; name another")),
        };
        let (job, mut counters) = (Job { request: self, compiler, target, spool_folder }, Counters::default());
        let build = || {
            let (mut artifact, code) = job.run(&mut counters)?;
            let texts = self.texts(format, &artifact, model)?;
            create(&self.output, &mut |out| self.write_main(format, &mut artifact, &code, out)).map_err(unwritten)?;
            for (path, text) in self.paths()[1..].iter().zip(texts) {
                create(path, &mut |out| out.write_all(text.as_bytes())).map_err(unwritten)?;
            }
            if let Some(path) = &self.weights {
                create(path, &mut |out| artifact.weights.copy_to(out)).map_err(unwritten)?;
            }
            Ok(artifact.signature.conditions)
        };
        let conditions = compiler.catching_bugs(target, build, || job.first_graph())?;
        Ok(Outcome { files: Vec::new(), conditions, counters })
    }

    fn write_main(&self, format: Format, artifact: &mut Artifact, code: &Code, out: &mut dyn Write) -> io::Result<()> {
        let (library, names) = match code {
            Code::Source(listing) => return self.write_source(artifact, listing, out),
            Code::Machine { library, names } => (library, names),
        };
        let Artifact { signature, messages, exported, weights, .. } = artifact;
        let contents = Contents { signature, messages, library, exports: &exported.exports, names };
        let write = if format == Format::Shared { vitric_emit::shared_library } else { vitric_emit::object_file };
        write(&contents, weights, out)
    }

    /// The files that go beside the output, in the order of their paths.
    fn texts(&self, format: Format, artifact: &Artifact, model: &Model) -> Result<Vec<String>> {
        let mut texts = vec![vitric_emit::header(&artifact.signature), vitric_emit::host_source()];
        if self.has_adapter {
            let adapter = Adapter {
                signature: &artifact.signature,
                messages: &artifact.messages,
                header: &self.header_name()?,
                stem: &self.output.file_stem().unwrap_or_default().to_string_lossy(),
                is_linked_in: format != Format::Shared,
                fingerprint: artifact.weights.fingerprint,
                operator_counts: model.operator_counts(),
            };
            texts.push(adapter.source().map_err(Error::unsupported)?);
        }
        Ok(texts)
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        let beside = [self.output.with_extension("h"), self.output.with_file_name(HOST_FILE_NAME)];
        let mut adapter = self.output.with_extension("").into_os_string();
        adapter.push("_onnx_mlir.c");
        let adapter = self.has_adapter.then(|| adapter.into());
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

fn unwritten(error: io::Error) -> Error {
    Error::new(ErrorKind::Io, error.to_string())
}
