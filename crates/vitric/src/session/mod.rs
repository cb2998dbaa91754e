//! A model, the programs compiled for it, and the state that runs reuse.

mod compile;
mod lock;
mod run;
mod scratch;
mod seed;
mod stage;

use std::fmt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use vitric_aot::Given;
use vitric_compile::{Compiler, Program, Settings};
use vitric_graph::limits::MOST_ELEMENTS_READ;
use vitric_pass::Counters;
use vitric_runtime::Stop;

use self::lock::lock;
use self::scratch::Idle;
use self::seed::Seed;
use self::stage::Stage;
use crate::{Dim, ElementType, Error, Model, Options, Outputs, Profile, Result, State, Statistics, Tensor, Value};

/// Compiles a model as its calls require, and runs it.
///
/// Any number of threads may run one session at once. One of them at a time has the help of its thread pool.
pub struct Session {
    model: Model,
    /// The number of each input.
    names: FxHashMap<String, usize>,
    compiler: Compiler,
    first: Stage,
    /// One for each cut.
    later: Mutex<Vec<Arc<Stage>>>,
    /// Held while compiling, so that threads which lack the same program compile it once.
    counters: Mutex<Counters>,
    seed: Seed,
    calls: AtomicU64,
    idle: Idle,
}

impl Session {
    /// Opens a model's file with the default options.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Model::open(path)?, &Options::new())
    }

    /// Refuses a model with unsupported operators, naming them all. Compiling waits for the first call.
    pub fn new(model: Model, options: &Options) -> Result<Self> {
        if options.0.target.gpu.is_some() {
            model.graph("run on a GPU")?;
        }
        if options.0.profiling.enabled {
            model.graph("profiled")?;
        }
        Self::start(model, options.0.clone()).map_err(Error::from_inner)
    }

    pub(crate) fn start(model: Model, settings: Settings) -> vitric_compile::Result<Self> {
        let (first, mut seed) = (Stage::new(None, settings.symbolic), settings.seed);
        if let Some(library) = &model.library {
            first.insert(Arc::new(Program::load(&model.onnx, library)?), None);
            seed = seed.or(library.signature.seed);
        }
        let mut counters = Counters::default();
        counters.add(compile::COMPILATIONS, 0);
        Ok(Self {
            names: model.inputs().iter().enumerate().map(|(number, port)| (port.name().into(), number)).collect(),
            compiler: Compiler::new(Arc::clone(&model.onnx), settings)?,
            model,
            first,
            later: Mutex::default(),
            counters: Mutex::new(counters),
            seed: Seed::new(seed),
            calls: AtomicU64::new(0),
            idle: Idle::default(),
        })
    }

    /// The model, which knows its inputs and outputs.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The threads that share one run, the caller's included.
    pub fn threads(&self) -> usize {
        self.compiler.pool.threads()
    }

    /// What the compiler has done so far, and what has been asked of a GPU.
    pub fn statistics(&self) -> Statistics {
        let mut counters = lock(&self.counters).clone();
        self.compiler.offload.iter().for_each(|offload| offload.count(&mut counters));
        Statistics(counters)
    }

    /// Computes every output from the named inputs, which may come in any order and are read in place.
    ///
    /// It compiles first if no program fits these inputs. Once warm, it allocates nothing but the outputs.
    pub fn run(&self, inputs: &[(impl AsRef<str>, Value<'_>)]) -> Result<Outputs> {
        self.run_next(inputs, None, None)
    }

    /// Like [`Session::run`], but gives up with [`Cancelled`](crate::ErrorKind::Cancelled) once `stop` returns true.
    ///
    /// `stop` is called on this thread: after compiling, and then about once a millisecond, between steps and between
    /// the trips of a loop. So a short call never asks it.
    ///
    /// ```
    /// # std::env::set_current_dir("../../examples/digits")?;
    /// # use std::sync::atomic::{AtomicBool, Ordering};
    /// # use std::time::{Duration, Instant};
    /// # let session = vitric::Session::open("model.onnx")?;
    /// # let inputs = [("images", vitric::Tensor::from_npy(&std::fs::read("pi.npy")?)?.into())];
    /// # let cancelled = AtomicBool::new(false);
    /// let deadline = Instant::now() + Duration::from_secs(600);
    /// let outputs = session.run_until(&inputs, || Instant::now() > deadline || cancelled.load(Ordering::Relaxed))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn run_until(
        &self,
        inputs: &[(impl AsRef<str>, Value<'_>)],
        mut stop: impl FnMut() -> bool,
    ) -> Result<Outputs> {
        self.run_next(inputs, None, Some(&mut stop))
    }

    /// Like [`Session::run_until`], where `state` gives some of the inputs and keeps some of the outputs. Those are left
    /// out of what is returned.
    ///
    /// A run that fails leaves the state's shapes as they were, and its elements too, except any that the model
    /// overwrites in place.
    pub fn run_with(
        &self,
        state: &mut State<'_>,
        inputs: &[(impl AsRef<str>, Value<'_>)],
        mut stop: impl FnMut() -> bool,
    ) -> Result<Outputs> {
        if !Arc::ptr_eq(&state.model.onnx, &self.model.onnx) {
            return Err(Error::value("the state was made for another model"));
        }
        self.run_next(inputs, Some(state), Some(&mut stop))
    }

    /// Compiles what a call with these inputs would, and runs nothing. Only where a rank or an axis depends on computed
    /// values are those computed first.
    pub fn prepare(&self, inputs: &[(impl AsRef<str>, Value<'_>)]) -> Result<()> {
        self.compile_for(inputs).map_err(Error::from_inner)
    }

    /// Compiles for the calls whose inputs have these shapes, as [`Build::shape`](crate::Build::shape) takes them, or
    /// these values. Other inputs have their declared shapes. vitric works out how the open sizes are related, as it
    /// does for a [`Build`](crate::Build).
    ///
    /// Returns `false`, having compiled nothing, for a model that only a call can prepare: one with a sequence among
    /// its inputs, say, or with a rank that depends on their values.
    pub fn prepare_shapes(&self, shapes: &[(&str, Vec<Dim>)], values: &[(&str, Tensor<'_>)]) -> Result<bool> {
        let shapes = shapes.iter().map(|&(name, ref sizes)| (name.into(), sizes.iter().map(Dim::to_inner).collect()));
        let mut given = Given { shapes: shapes.collect(), values: Vec::new() };
        for &(name, ref value) in values {
            match value.view().count() {
                ..=MOST_ELEMENTS_READ if value.element_type() != ElementType::String => {
                    given.values.push((name.into(), value.to_graph()))
                }
                _ => given
                    .shapes
                    .push((name.into(), value.shape().iter().copied().map(vitric_onnx::Dim::Fixed).collect())),
            }
        }
        if self.model.library.is_some() { Ok(true) } else { self.compile_ahead(&given).map_err(Error::from_inner) }
    }

    /// For each step of each program that the session holds: whether it was vectorised, threaded and offloaded, and why.
    ///
    /// The text is a compile-time log in onnx-mlir's form, which a [`Report`](crate::report::Report) reads.
    pub fn opt_report(&self) -> String {
        self.list(|program| program.opt_report(self.threads()))
    }

    /// The address, size and name of each function in the session's machine code. Linux's `perf` looks for this text in
    /// `/tmp/perf-PID.map`.
    pub fn perf_map(&self) -> String {
        self.list(Program::perf_map)
    }

    fn list(&self, listing: impl Fn(&Program) -> String) -> String {
        let later = lock(&self.later).clone();
        let stages = [&self.first].into_iter().chain(later.iter().map(Arc::as_ref));
        stages.flat_map(|stage| stage.programs()).map(|program| listing(&program)).collect()
    }

    fn run_next(
        &self,
        inputs: &[(impl AsRef<str>, Value<'_>)],
        state: Option<&mut State<'_>>,
        stop: Option<Stop<'_>>,
    ) -> Result<Outputs> {
        let ports = Arc::clone(state.as_ref().map_or(&self.model.outputs, |state| state.other_outputs()));
        let (values, readings) =
            self.run_as(self.calls.fetch_add(1, Relaxed), inputs, state, stop).map_err(Error::from_inner)?;
        Ok(Outputs { values, profile: readings.map(Arc::new).map(Profile), ports })
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = Options(self.compiler.settings.clone());
        f.debug_struct("Session").field("model", &self.model).field("options", &options).finish_non_exhaustive()
    }
}
