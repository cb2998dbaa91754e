//! The pipeline from a model's versions to the code and the weights of one file.

use std::path::Path;
use std::time::Instant;

use vitric_compile::{Compiler, Effort, Error, ErrorKind, IMPORT, Recipe, Result, blame, functions};
use vitric_emit::{Packer, Signature, Weights};
use vitric_generate::{Contract, Failure, Prepared, export};
use vitric_graph::{DType, Graph, Op, Order};
use vitric_machine::{Library, link};
use vitric_onnx::Model;
use vitric_pass::{Counter, Counters, Lowering, Pipeline, in_turn};
use vitric_plan::Plan;
use vitric_runtime::FloatMode;
use vitric_target::{Backend, Style, Target};

use crate::artifact::{Artifact, Code};
use crate::carried::{carries, require_in_place};
use crate::inputs::Inputs;
use crate::versions::Search;
use crate::{Request, source, wasm};

/// What a file's work is cut up for.
const USUAL_THREADS: usize = 8;

const PROGRAMS: Counter = Counter::new("ahead", "programs", "Number of programs, each for some of the sizes");
const WEIGHT_BYTES: Counter = Counter::new("ahead", "weight_bytes", "Number of bytes of packed weights");

pub struct Job<'a> {
    pub request: &'a Request,
    pub compiler: &'a Compiler,
    pub target: Target,
    /// Where packed weights wait, unless they stay in memory.
    pub spool_folder: Option<&'a Path>,
}

/// The programs' plans, and the weights that their setups have made.
type Packed = (Vec<Prepared>, Weights);

impl Job<'_> {
    /// That of the most general program, for a reproducer.
    pub fn first_graph(&self) -> Option<Graph> {
        let inputs = Inputs::new(&self.compiler.model, &self.request.given).ok()?;
        Some(Search::new(self.compiler, &inputs).start().ok()?.1.imported.graph)
    }

    pub fn run(&self, counters: &mut Counters) -> Result<(Artifact, Code)> {
        let (_mode, start) = (FloatMode::standard(), Instant::now());
        let (inputs, graphs, mut signature) = self.import()?;
        let carries = &carries(&self.request.carried, &mut signature)?;
        counters.add_run(IMPORT, start.elapsed(), true);
        counters.add(PROGRAMS, graphs.len());

        let recipe = Recipe {
            target: self.target,
            // A file does not depend on the machine that wrote it.
            threads: USUAL_THREADS,
            has_workspace: true,
            copies_constants: true,
            carries,
            ..self.compiler.recipe()
        };
        let generate = Lowering::new("generate", |packed, _| self.generate(packed, &inputs, &signature));
        let generated =
            Pipeline::new().lower(generate.after(vitric_generate::generate(self.target, recipe.pool).after));
        let finished = match self.target.backend {
            Backend::Machine(_) => self.encoding(generated, recipe),
            Backend::Wasm => wasm::encoding(generated, recipe, self.compiler),
            Backend::C | Backend::Interpreter => source::listing(generated, self.compiler.model.nodes()),
        };
        let pack = |plans: Vec<Plan>, counters: &mut Counters| {
            require_in_place(&plans, carries, &signature)?;
            if self.target.backend == Backend::Wasm {
                wasm::require_room_for_plans(&plans)?;
            }
            self.pack(plans, counters)
        };
        let pipeline = Pipeline::new()
            .each_part(|graphs| ((), graphs), recipe.planning(), |(), plans| plans, in_turn)
            .and_then("prepare-weights", pack, finished);
        self.compiler.run(pipeline, graphs, counters)
    }

    /// The graphs in the order in which a call tries them, and as much of the signature as they tell.
    fn import(&self) -> Result<(Inputs, Vec<Graph>, Signature)> {
        let Self { request, compiler, target, .. } = *self;
        let (inputs, first) = Search::new(compiler, &Inputs::new(&compiler.model, &request.given)?).start()?;
        let search = Search::new(compiler, &inputs);
        let general = search.run_from(first);
        let (looser, looser_conditions): (Vec<_>, _) = search.looser_versions(&general).into_iter().unzip();
        let (outputs, conditions) = (search.output_members(&general), search.conditions(&general, looser_conditions));
        let is_tuned = target.style == Style::Vectors && compiler.settings.effort != Effort::O0;
        let mut versions = if is_tuned { search.for_single_rows(&general[0]) } else { Vec::new() };
        versions.extend(general.into_iter().chain(looser));
        versions.iter().try_for_each(|version| refuse_text_steps(&version.imported.graph, &compiler.model))?;
        let members = search.input_members();
        let has_strings = members.iter().chain(&outputs).any(|member| member.dtype == DType::String);
        if has_strings && request.has_adapter {
            return Err(Error::unsupported("the model takes or gives strings, which onnx-mlir's interface lacks here"));
        }
        let draws = versions.iter().any(|version| version.imported.draws);
        let signature = Signature {
            name: request.name.clone(),
            target: target.name.into(),
            inputs: members,
            outputs,
            conditions,
            weights_file: request.weights.as_ref().and_then(|path| Some(path.file_name()?.to_string_lossy().into())),
            draws,
            seed: compiler.settings.seed.filter(|_| draws),
            strings: has_strings.then(|| compiler.model.strings().clone()),
            ..Signature::default()
        };
        Ok((inputs, versions.into_iter().map(|version| version.imported.graph).collect(), signature))
    }

    fn pack(&self, plans: Vec<Plan>, counters: &mut Counters) -> Result<Packed> {
        let unwritten = |cause| Error::new(ErrorKind::Io, format!("cannot write {:?}: {cause}", self.request.output));
        let (plans, weights) = self.compiler.pack(plans, self.target, Packer::new(self.spool_folder), &unwritten)?;
        counters.add(WEIGHT_BYTES, weights.length);
        Ok((plans, weights))
    }

    fn generate(&self, (plans, weights): Packed, inputs: &Inputs, signature: &Signature) -> Artifact {
        let values = inputs.fed.iter().enumerate().filter_map(|(number, it)| Some((number, it.value.as_ref()?)));
        let contract = Contract {
            ranks: inputs.fed.iter().map(|input| input.axes.len()).collect(),
            values: values.collect(),
            fingerprint: (self.target.backend != Backend::C || self.request.weights.is_some())
                .then_some(weights.fingerprint),
            seed: signature.draws.then_some(signature.seed.unwrap_or(0)),
        };
        let exported = export(&plans, &contract, self.target, &self.compiler.pool);
        let mut signature = Signature {
            weights_bytes: weights.length as u64,
            workspace_bytes: exported.workspace_bytes,
            needs_allocator: exported.needs_allocator,
            ..signature.clone()
        };
        signature
            .outputs
            .iter_mut()
            .zip(&exported.allocated_outputs)
            .for_each(|(output, &is)| output.is_allocated = is);
        let messages =
            signature.messages(exported.checks.iter().map(|check| blame(check, self.compiler.model.nodes())));
        Artifact { signature, messages, exported, plans, weights }
    }

    fn encoding<'a>(
        &'a self,
        generated: Pipeline<'a, Packed, Artifact>,
        recipe: Recipe<'a>,
    ) -> Pipeline<'a, Packed, (Artifact, Code)> {
        generated.each_part(
            |mut artifact| {
                let functions = functions(std::mem::take(&mut artifact.exported.module));
                (artifact, functions)
            },
            recipe.encoding(),
            |artifact, done| {
                let names = done.iter().map(|function| function.name.clone()).collect();
                let library = Library::new(self.target, link(done), &artifact.exported.exports);
                (artifact, Code::Machine { library, names })
            },
            |parts, f| self.compiler.pool.map(parts, f),
        )
    }
}

/// Only a session has the characters of strings, and the libraries that work on them.
fn refuse_text_steps(graph: &Graph, model: &Model) -> Result<()> {
    for node in Order::new(graph).nodes.into_iter().map(|id| &graph.nodes[id]) {
        if let Op::Text(op) = &node.op {
            let message = format!("it {}, which a compiled file cannot do; run the model in a session", op.purpose());
            return Err(Error::unsupported(blame(&Failure { origin: node.origin.clone(), message }, model.nodes())));
        }
    }
    Ok(())
}
