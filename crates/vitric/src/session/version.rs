//! One compiled version of the model: a program, and the calls that it serves.
#![allow(unsafe_code)]

use std::sync::{Arc, OnceLock};

use vitric_graph::{Facts, Guard, Inputs};
use vitric_onnx::{Form, Generalization, Imported, NodeInfo, Port};
use vitric_pass::Counters;
use vitric_report::StepName;
use vitric_runtime::{Block, Context, has_guard_pages};

use super::arguments::Parameters;
use super::call::Call;
use super::seed::Draws;
use super::stage::Stage;
use crate::Value;
use crate::profile::step_name;
use vitric_compile::{Compiler, Failure, Program, Readings};

pub(super) struct Version {
    pub program: Program,
    /// Where its outputs go, if it ends at a cut.
    pub next: Option<Arc<Stage>>,
    site_names: OnceLock<Arc<[StepName]>>,
    facts: Facts,
    parameters: Parameters,
    draws: bool,
    outputs: Vec<Form>,
}

/// What running a program needs, kept between runs.
pub(super) struct Runner {
    pub context: Context,
    pointers: Pointers,
    outputs: Vec<vitric_graph::Tensor>,
}

/// Says whether to give a run up.
pub(super) type Stop<'a> = &'a mut dyn FnMut() -> bool;

/// Why a run has no outputs.
pub(super) enum Halt {
    Stopped,
    Failed(Failure),
}

struct Pointers(Vec<*const u8>);

// SAFETY: the pointers are read only during the run that wrote them, on its thread.
unsafe impl Send for Pointers {}

impl Runner {
    pub fn new(mut context: Context, watch_workers: bool) -> Self {
        if watch_workers {
            context.watch_workers();
        }
        Self { context, pointers: Pointers(Vec::new()), outputs: Vec::new() }
    }
}

/// Also tells whether `stop` has asked to give the run up.
pub(super) fn watched<T>(
    context: &mut Context,
    stop: Option<Stop<'_>>,
    run: impl FnOnce(&mut Context) -> T,
) -> (T, bool) {
    if let Some(stop) = stop {
        // SAFETY: the watch ends below. A panic before that drops the runner.
        unsafe { context.watch(stop) };
    }
    (run(context), context.unwatch())
}

impl Version {
    pub fn compile(
        Imported { graph, inputs, outputs, draws, .. }: Imported,
        next: Option<Arc<Stage>>,
        compiler: &Compiler,
        counters: &mut Counters,
    ) -> Result<Self, Failure> {
        Ok(Self {
            facts: graph.facts.clone(),
            program: compiler.compile(graph, counters)?,
            next,
            site_names: OnceLock::new(),
            parameters: Parameters::new(inputs),
            draws,
            outputs,
        })
    }

    /// What each pair of probes times.
    pub fn site_names(&self, nodes: &[NodeInfo]) -> Arc<[StepName]> {
        let sites = self.program.interface().sites.iter().flatten();
        Arc::clone(self.site_names.get_or_init(|| sites.map(|it| step_name(nodes, it.label, &it.origin)).collect()))
    }

    /// Whether it serves this call. If so, `symbols` now holds their values.
    pub fn bind<N>(&self, call: &Call<'_, N>, symbols: &mut Vec<i64>) -> bool {
        symbols.resize(self.facts.symbols().len(), 0);
        self.parameters.take(call).is_some_and(|arguments| self.facts.bind(&arguments, symbols).is_ok())
    }

    pub fn serves_the_same_calls(&self, other: &Imported) -> bool {
        let facts = &other.graph.facts;
        self.parameters.forms == other.inputs
            && self.facts.guards() == facts.guards()
            && self.facts.symbols().eq(facts.symbols())
    }

    /// The first assumption that this call breaks, in words.
    pub fn misfit<N>(&self, call: &Call<'_, N>, ports: &[Port]) -> Option<String> {
        super::misfit::describe(&self.facts, &self.parameters, call, ports)
    }

    /// Marks as symbols all sizes and values that were fixed here and differ in this call. Sizes that change together,
    /// such as those of a decoder's caches, thus cost one compilation.
    pub fn note_changes<N>(&self, call: &Call<'_, N>, generalization: &mut Generalization) {
        for input in call.misfits(&self.parameters.forms) {
            match self.parameters.forms[input].content() {
                Form::List(_) => drop(generalization.lengths.insert(input)),
                Form::Joined(_, outline) => {
                    let differs = |&axis: &usize| {
                        call.tensors(input).iter().any(|tensor| tensor.shape().get(axis).copied() != outline[axis])
                    };
                    generalization.sizes.extend((0..outline.len()).filter(differs).map(|axis| (input, axis)));
                }
                _ => {}
            }
        }
        let Some(arguments) = self.parameters.take(call) else { return };
        for guard in self.facts.guards() {
            match *guard {
                Guard::Size { input: tensor, axis, size } => {
                    let place = (self.parameters.owner(tensor).0, axis);
                    generalization.empty_axes.extend((size == 0).then_some(place));
                    generalization
                        .sizes
                        .extend(arguments.shape(tensor).get(axis).filter(|it| **it != size).map(|_| place));
                }
                Guard::Values { input: tensor, .. } if !guard.holds(&arguments, &[]) => {
                    generalization.values.insert(self.parameters.owner(tensor).0);
                }
                _ => {}
            }
        }
    }

    /// `symbols` must come from a successful [`Version::bind`] of this call.
    pub fn run<N>(
        &self,
        call: &Call<'_, N>,
        symbols: &[i64],
        draws: Draws,
        runner: &mut Runner,
        stop: Option<Stop<'_>>,
    ) -> Result<(Vec<Value<'static>>, Option<Readings>), Halt> {
        let Runner { context, pointers: Pointers(pointers), outputs } = runner;
        pointers.clear();
        let arguments = self.parameters.take(call).expect("the call is bound");
        let draws = self.draws.then(|| [draws.seed.value(), draws.call]);
        let contents = || arguments.contents().chain(draws.as_ref().map(bytemuck::bytes_of));
        let copies: Vec<Block> = contents().take_while(|_| has_guard_pages()).map_while(Block::copied).collect();
        pointers.extend(contents().map(<[u8]>::as_ptr));
        pointers.iter_mut().zip(&copies).for_each(|(pointer, copy)| *pointer = copy.as_ptr());
        // SAFETY: the guards hold, so each input has the type and sizes that the program reads, and it is alive.
        let run = |context: &mut _| unsafe { self.program.run(context, pointers, symbols, &mut |it| outputs.push(it)) };
        let (result, stopped) = watched(context, stop, run);
        let mut outputs = outputs.drain(..);
        let result = result.map_err(|failure| if stopped { Halt::Stopped } else { Halt::Failed(failure) });
        result.map(|it| (self.outputs.iter().map(|form| Value::from_onnx(form.assemble(&mut outputs))).collect(), it))
    }
}
