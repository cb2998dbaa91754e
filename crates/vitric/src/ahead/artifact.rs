//! A model compiled as far as kernel IR, from which every kind of file is written.

use std::sync::Arc;
use std::time::Instant;

use vitric_emit::{Packer, Signature, Weights};
use vitric_generate::{Contract, Exported, Prepared};
use vitric_graph::Graph;
use vitric_kernel::Target;
use vitric_machine::Isa;
use vitric_pass::{Counter, Counters};
use vitric_runtime::{FloatMode, Pool};

use super::Build;
use super::inputs::Inputs;
use super::versions::Search;
use crate::remarks::blame;
use crate::session::effort;
use crate::{Error, ErrorKind, Model, OptLevel, Options, Result};
use vitric_compile::{Compiler, PackError};

const PROGRAMS: Counter = Counter::new("ahead", "programs", "Number of programs, each for some of the sizes");

pub(crate) struct Artifact {
    pub signature: Signature,
    /// For each status.
    pub messages: Vec<String>,
    /// Its module has not been simplified.
    pub exported: Exported,
    /// One for each of its programs.
    pub plans: Vec<Prepared>,
    pub weights: Weights,
}

/// It folds constants with the plainest instructions that run here, so that their bits depend little on the machine.
pub(crate) fn compiler(model: &Model, options: &Options) -> Result<Compiler> {
    model.require_graph("compiled again")?;
    model.onnx.check_supported().map_err(Error::from_onnx)?;
    let (isa, source) = (Isa::ALL.into_iter().find(|isa| isa.runs_here()), Arc::clone(&model.onnx));
    let (pool, release) = (Arc::new(Pool::new(options.threads)), Box::new(move || source.release()));
    let compiler = Compiler::new(isa, effort(options.level), pool, release, options.observer(Some(model)));
    compiler.with_max_memory(options.max_memory).limited(options.limits(Some(model))).map_err(crate::passes::refused)
}

impl Build {
    /// That of the most general program, for a reproducer.
    pub(super) fn first_graph(&self, model: &Model, compiler: &Compiler) -> Option<Graph> {
        let search = Search { model, inputs: &Inputs::new(model, self).ok()?, may_resume: false, evaluator: compiler };
        Some(search.start().ok()?.1.imported.graph)
    }

    pub(crate) fn artifact(
        &self,
        (model, options, compiler): (&Model, &Options, &Compiler),
        (target, target_name): (Target, &str),
        packer: Packer,
        counters: &mut Counters,
    ) -> Result<Artifact> {
        let (_mode, start) = (FloatMode::standard(), Instant::now());
        let search = Search { model, inputs: &Inputs::new(model, self)?, may_resume: false, evaluator: compiler };
        let (inputs, first) = search.start()?;
        let search = Search { inputs: &inputs, ..search };
        let general = search.run_from(first);
        let (looser, looser_conditions): (Vec<_>, _) = search.looser_versions(&general).into_iter().unzip();
        let (mut outputs, conditions) = (search.output_ports(&general), search.conditions(&general, looser_conditions));
        let is_tuned = !target.is_source() && options.level != OptLevel::O0;
        let mut versions = if is_tuned { search.for_single_rows(&general[0]) } else { Vec::new() };
        versions.extend(general.into_iter().chain(looser));
        let draws = versions.iter().any(|version| version.imported.draws);
        counters.add_run("import", start.elapsed(), true);
        counters.add(PROGRAMS, versions.len());

        let plans =
            versions.into_iter().map(|version| compiler.plan(version.imported.graph, target, counters)).collect();
        let (plans, weights) = compiler.pack(plans, target, packer, counters).map_err(|error| match error {
            PackError::Setup(failure) => Error::from_failure(ErrorKind::Model, &failure, model),
            PackError::Spool(cause) => Error::new(ErrorKind::Io, format!("cannot write {:?}: {cause}", self.output)),
        })?;
        let ranks = inputs.fed.iter().map(|input| input.axes.len()).collect();
        let values = inputs.fed.iter().enumerate().filter_map(|(number, it)| Some((number, it.value.as_ref()?)));
        let fingerprint = Some(weights.fingerprint).filter(|_| !target.is_source() || self.weights.is_some());
        let seed = draws.then_some(options.seed.unwrap_or(0));
        let contract = Contract { ranks, values: values.collect(), fingerprint, seed };
        let exported = compiler.export(&plans, &contract, target, counters);

        outputs.iter_mut().zip(&exported.allocated_outputs).for_each(|(port, &is)| port.is_allocated = is);
        let signature = Signature {
            name: self.name.clone(),
            target: target_name.into(),
            inputs: search.input_ports(),
            outputs,
            conditions,
            weights_bytes: weights.length as u64,
            weights_file: self.weights.as_ref().and_then(|path| Some(path.file_name()?.to_string_lossy().into())),
            workspace_bytes: exported.workspace_bytes,
            needs_allocator: exported.needs_allocator,
            draws,
            seed: options.seed.filter(|_| draws),
        };
        let messages = signature.messages(exported.checks.iter().map(|check| blame(check, model)));
        Ok(Artifact { signature, messages, exported, plans, weights })
    }
}
