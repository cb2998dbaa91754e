//! The writing of a compiled model's files.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use vitric_compile::{Compiler, Error, ErrorKind, Profiling, Result, Settings};
use vitric_emit::c::{Source, source};
use vitric_emit::{Adapter, Contents, object_file, shared_library, web};
use vitric_files::{Batch, Fill};
use vitric_onnx::Model;
use vitric_pass::Counters;
use vitric_target::Target;
use vitric_wasm::Linked;

use crate::artifact::{Artifact, Code};
use crate::job::Job;
use crate::request::{Format, Request};
use crate::wasm::require_room_for;

pub struct Outcome {
    /// Those that were made in memory.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    pub conditions: Vec<String>,
    /// The bytes that the weights have gained, and why.
    pub growth: Vec<(u64, &'static str)>,
    pub counters: Counters,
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
        if settings.target.gpu.is_some() {
            return Err(Error::unsupported("only a session can run on a GPU; name another target for a compiled file"));
        }
        // Constants are folded with the plainest instructions here, so that their bits depend little on the machine.
        let here = Settings { target: Target::baseline(), profiling: Profiling::default(), ..settings.clone() };
        let compiler = &Compiler::new(Arc::clone(model), here)?;
        let target = match format {
            Format::Source => Target::C99,
            Format::Wasm => Target::WASM32,
            _ if settings.target.is_machine() => settings.target.for_files(),
            _ => return Err(Error::unsupported("there is no back end for this target; name another")),
        };
        let (job, mut counters) = (Job { request: self, compiler, target, spool_folder }, Counters::default());
        let build = || {
            let (mut artifact, code) = job.run(&mut counters)?;
            let texts = match &code {
                Code::Wasm(linked) => self.scripts(&artifact, linked)?,
                Code::Machine { .. } | Code::Source(_) => self.texts(format, &artifact, model)?,
            };
            create(&self.output, &mut |out| self.write_main(format, &mut artifact, &code, out)).map_err(unwritten)?;
            for (path, text) in self.paths()[1..].iter().zip(texts) {
                create(path, &mut |out| out.write_all(text.as_bytes())).map_err(unwritten)?;
            }
            if let Some(path) = &self.weights {
                create(path, &mut |out| artifact.weights.copy_to(out)).map_err(unwritten)?;
            }
            Ok((artifact.growth(), artifact.signature.conditions))
        };
        let (growth, conditions) = compiler.catching_bugs(target, build, || job.first_graph())?;
        Ok(Outcome { files: Vec::new(), conditions, growth, counters })
    }

    fn write_main(&self, format: Format, artifact: &mut Artifact, code: &Code, out: &mut dyn Write) -> io::Result<()> {
        let (programs, Artifact { signature, messages, exported, weights, .. }) = (&artifact.programs(), artifact);
        let exports = &exported.exports;
        match code {
            Code::Machine { library, names } => {
                let write = if format == Format::Shared { shared_library } else { object_file };
                write(&Contents { signature, messages, library, exports, names }, weights, out)
            }
            Code::Wasm(linked) => web::Module::new(signature, messages, linked, weights).write(weights, out),
            Code::Source(listing) => {
                let header = &self.header_name().map_err(|error| io::Error::other(error.message))?;
                source(Source { signature, messages, header, exports, programs, listing }, weights, out)
            }
        }
    }

    /// This and the next give the files that go beside the output, in the order of their paths.
    fn scripts(&self, artifact: &Artifact, linked: &Linked) -> Result<Vec<String>> {
        require_room_for(artifact)?;
        let Artifact { signature, messages, weights, .. } = artifact;
        let module = web::Module::new(signature, messages, linked, weights);
        Ok(vec![
            module.loader(&self.output.file_name().unwrap_or_default().to_string_lossy()),
            web::declarations(signature),
        ])
    }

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
}

fn unwritten(error: io::Error) -> Error {
    Error::new(ErrorKind::Io, error.to_string())
}
