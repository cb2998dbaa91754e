//! What the compilations of one model share: settings, threads and packed weights.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use vitric_generate::Failure;
use vitric_graph::passes::Spares;
use vitric_graph::{Evaluator, Graph, Order, Tensor};
use vitric_kernel::simplify::CONTRACT;
use vitric_onnx::{Imported, Model};
use vitric_pass::{Counters, Limits, Listed, Observer, Origin, Pipeline, STEPS, Step, check_disabled};
use vitric_plan::passes::ProbeFilter;
use vitric_runtime::{Budget, Context, Policy, Pool};
use vitric_target::Target;
use vitric_vulkan::Device;

use crate::hooks::HOOKS;
use crate::names::{describe_step, step_name};
use crate::offload::Offload;
use crate::pipeline::{Recipe, checked};
use crate::program::{Program, Runner, carries};
use crate::scan::Scans;
use crate::weights::Weights;
use crate::{Call, Effort, Error, ErrorKind, Remark, Result, Settings};

/// Elements, in all of a graph's values, up to which interpreting it is quicker than compiling it.
const MOST_ELEMENTS_INTERPRETED: i64 = 1 << 14;

pub struct Compiler {
    pub model: Arc<Model>,
    /// Its target runs here.
    pub settings: Settings,
    pub pool: Arc<Pool>,
    pub offload: Option<Offload>,
    pub observer: Option<Box<Observer<'static>>>,
    pub limits: Limits,
    budget: Arc<Budget>,
    probes: Option<Box<ProbeFilter>>,
    spares: Box<Spares>,
    weights: Mutex<Weights>,
    pub(crate) scans: Scans,
}

impl Compiler {
    /// Refuses a model that is not supported, a target that does not run here, and passes that cannot be disabled.
    pub fn new(model: Arc<Model>, mut settings: Settings) -> Result<Self> {
        model.check_supported()?;
        let unfit = || Error::unsupported(format!("this processor cannot run the target {}", settings.target.name));
        // The processor and the hooks are read once in a process. A fork during a call must not find that half done.
        settings.target = HOOKS.tuned_here(settings.target.here().ok_or_else(unfit)?);
        if let (Some(number), None) = (settings.device, settings.target.gpu) {
            return Err(Error::new(
                ErrorKind::Options,
                format!("device {number} is chosen, but the target is not vulkan"),
            ));
        }
        let device = settings.target.gpu.map(|_| Device::open(settings.device)).transpose()?;
        settings.target.gpu = device.as_ref().map(|device| HOOKS.gpu(device.adapter.gpu));
        let pool = Arc::new(Pool::new(settings.threads));
        let compiler = Self {
            offload: device.map(|device| Offload::new(device, &pool)),
            pool,
            observer: settings.observer(&model),
            limits: limits(&model, &settings),
            budget: Arc::new(Budget::new(settings.max_memory)),
            probes: probes(&model, &settings),
            spares: spares(&model, &settings),
            weights: Mutex::default(),
            scans: Scans::default(),
            model,
            settings,
        };
        if !compiler.limits.disabled.is_empty() {
            // A pass may be named even where these settings would not run it.
            let fullest = Recipe { effort: Effort::O2, probes: Some(&|_, _| true), ..compiler.recipe() };
            check_disabled(&fullest.all_passes(), &compiler.limits.disabled)?;
        }
        Ok(compiler)
    }

    pub fn contracts(&self) -> bool {
        self.limits.disabled.iter().all(|pass| pass != CONTRACT)
    }

    /// For graphs that come from no model.
    pub fn without_model(settings: Settings) -> Result<Self> {
        Self::new(Arc::new(Model::declaring(Vec::new(), Vec::new(), 0, Arc::default())), settings)
    }

    /// For runs of its programs, which share one limit on memory with its weights.
    pub fn runner(&self) -> Runner {
        let (mut context, profiling) = (self.context(), &self.settings.profiling);
        if profiling.enabled && profiling.workers {
            context.watch_workers();
        }
        Runner::new(context, self.offload.clone())
    }

    pub(crate) fn context(&self) -> Context {
        Context::new(Arc::clone(&self.pool)).within(&self.budget)
    }

    pub fn passes(&self) -> Vec<Listed> {
        self.recipe().all_passes()
    }

    pub fn recipe(&self) -> Recipe<'_> {
        Recipe {
            target: self.settings.target,
            threads: self.pool.threads(),
            effort: self.settings.effort,
            winograd: self.settings.winograd,
            quantize: self.settings.quantize.map(|bits| (bits, &*self.spares)),
            evaluator: Some(self),
            scanner: self,
            copies_constants: false,
            carries: &[],
            pool: &self.pool,
            probes: self.probes.as_deref(),
            has_workspace: Policy::current().is_pooled(),
        }
    }

    /// Runs a whole compilation, within the limits and under the observers of the settings.
    pub fn run<From, To>(&self, pipeline: Pipeline<'_, From, To>, ir: From, counters: &mut Counters) -> To {
        let earlier_steps = counters.get(STEPS);
        let done = checked(pipeline).limited(self.limits.clone()).run(ir, counters, self.observer.as_deref());
        self.settings.remark_on_steps(counters.get(STEPS) - earlier_steps);
        done
    }

    /// For calls with the same states as `call`, or with none.
    pub fn compile(&self, imported: Imported, call: Option<&Call<'_>>, counters: &mut Counters) -> Result<Program> {
        let pairs = call.and_then(|call| call.pairs.clone());
        let carries = &carries(&imported, pairs.as_ref());
        let program = Program::new(&self.model, imported, pairs, |graph| {
            let executable = self.run(Recipe { carries, ..self.recipe() }.pipeline(), graph, counters);
            let executable = executable.load(self.offload.as_ref(), counters)?;
            vitric_runtime::system::return_free_memory();
            let mut weights = self.weights.lock().unwrap_or_else(PoisonError::into_inner);
            let start = Instant::now();
            let constants = weights.prepare(
                &executable,
                self.context(),
                self.offload.as_ref(),
                &|| self.model.release(),
                counters,
            )?;
            counters.add_run("prepare-weights", start.elapsed(), false);
            Ok((executable, constants))
        });
        program.map_err(|failure| self.refusal(&failure))
    }

    pub(crate) fn refusal(&self, failure: &Failure) -> Error {
        Error::from_failure(ErrorKind::Model, failure, self.model.nodes())
    }

    /// Compiles and runs a program that shares nothing with the others, and that no observer sees.
    pub(crate) fn run_once(
        &self,
        recipe: Recipe<'_>,
        graph: Graph,
        inputs: &[Tensor],
        counters: &mut Counters,
    ) -> Result<Vec<Tensor>, Failure> {
        let limits = Limits { disabled: self.limits.disabled.clone(), ..Limits::default() };
        let offload = self.offload.as_ref().filter(|_| recipe.target.gpu.is_some());
        let program = Program::of_tensors(&self.model, graph, |graph| {
            let executable =
                checked(recipe.pipeline()).limited(limits).run(graph, counters, None).load(offload, counters)?;
            let constants = Weights::default().prepare(&executable, self.context(), offload, &|| {}, counters)?;
            Ok((executable, constants))
        })?;
        program.run_on(inputs, &mut Runner::new(self.context(), offload.cloned()))
    }
}

impl Evaluator for Compiler {
    fn evaluate(&self, graph: Graph) -> Result<Vec<Tensor>, String> {
        let results = Order::new(&graph).nodes.into_iter().flat_map(|id| graph.nodes[id].results.clone());
        let elements = results.map(|value| graph.ty(value).known_volume().map_or(0, |it| it as i64));
        let is_small = elements.fold(0, i64::saturating_add) <= MOST_ELEMENTS_INTERPRETED;
        let target = if is_small { HOOKS.tuned_here(Target::INTERPRETER) } else { self.settings.target.host() };
        let recipe =
            Recipe { target, effort: Effort::O1, quantize: None, evaluator: None, probes: None, ..self.recipe() };
        self.run_once(recipe, graph, &[], &mut Counters::default()).map_err(|failure| failure.message)
    }
}

fn limits(model: &Arc<Model>, settings: &Settings) -> Limits {
    let on_last_step = settings.listener.clone().zip(settings.step_limit).map(|(listener, number)| {
        let model = Arc::clone(model);
        Arc::new(move |step: &Step| listener(Remark::LastStep { number, step: describe_step(step, model.nodes()) }))
            as _
    });
    let (mut disabled, crash_in) = (settings.disabled.clone(), HOOKS.crash_in.clone());
    // A scaled feature must meet a threshold with just the bits that it had in training.
    disabled.extend(model.has_trees().then(|| CONTRACT.into()));
    Limits { disabled, steps: settings.step_limit, on_last_step, crash_in }
}

fn spares(model: &Arc<Model>, settings: &Settings) -> Box<Spares> {
    let (keeps, model) = (settings.keep_float.clone(), Arc::clone(model));
    Box::new(move |origin| {
        let mut nodes = origin.nodes().iter().filter_map(|&number| model.nodes().get(number as usize));
        keeps.as_ref().is_some_and(|keeps| nodes.any(|node| keeps(&node.name)))
    })
}

fn probes(model: &Arc<Model>, settings: &Settings) -> Option<Box<ProbeFilter>> {
    let (operations, model) = (settings.profiling.operations.clone(), Arc::clone(model));
    let wanted = move |label: &str, origin: &Origin| {
        operations.as_ref().is_none_or(|wanted| wanted(&step_name(model.nodes(), &[], label, origin).operation))
    };
    settings.profiling.enabled.then(|| Box::new(wanted) as _)
}
