//! A model, the programs compiled for it, and the state that runs reuse.

mod arguments;
mod cache;
mod call;
mod compile;
mod listings;
mod loaded;
mod misfit;
mod scratch;
mod seed;
mod stage;
mod version;

use std::fmt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use vitric_graph::limits::MOST_ELEMENTS_READ;
use vitric_machine::Isa;
use vitric_pass::Counters;
use vitric_runtime::{FloatMode, Pool};

use self::call::{Call, Names};
use self::loaded::Loaded;
use self::scratch::{Idle, Scratch};
use self::seed::{Draws, Seed};
use self::stage::Stage;
use self::version::{Halt, Runner, Stop, Version};
use crate::{Build, Dim, Error, ErrorKind, Model, OptLevel, Options, Outputs, Profile, Result};
use crate::{Statistics, Target, Tensor, Value};
use vitric_compile::{Compiler, Effort};

/// Compiles a model as its calls require, and runs it.
///
/// Any number of threads may run one session at once. One of them at a time has the help of its thread pool.
pub struct Session {
    model: Model,
    options: Options,
    names: Names,
    pool: Arc<Pool>,
    compiler: Compiler,
    first: Stage,
    /// One for each cut.
    later: Mutex<Vec<Arc<Stage>>>,
    /// For a model that was compiled ahead of time, which serves every call.
    loaded: Option<Loaded>,
    /// Held while compiling, so that threads which lack the same program compile it once.
    counters: Mutex<Counters>,
    seed: Seed,
    calls: AtomicU64,
    idle: Idle,
}

/// What one call keeps while it passes from program to program.
struct Progress<'a, 'stop> {
    symbols: &'a mut Vec<i64>,
    runner: &'a mut Runner,
    draws: Draws,
    stop: Option<Stop<'stop>>,
    /// Whether the last program is only compiled.
    is_preparing: bool,
    profile: Option<Profile>,
}

impl Session {
    /// Opens a model's file with the default options.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Model::open(path)?, &Options::new())
    }

    /// Refuses a model with unsupported operators, naming them all. Compiling waits for the first call.
    pub fn new(model: Model, options: &Options) -> Result<Self> {
        model.onnx.check_supported().map_err(Error::from_onnx)?;
        if options.profiling.enabled {
            model.require_graph("profiled")?;
        }
        let loaded = model.library.as_ref().map(Loaded::new).transpose()?;
        let isa = instruction_set(options.target)?;
        // The processor is asked about itself once in a process. A fork during a call must not find that half done.
        _ = isa.map(Isa::target);
        let pool = Arc::new(Pool::new(options.threads));
        let source = Arc::clone(&model.onnx);
        let release = Box::new(move || source.release());
        let compiler =
            Compiler::new(isa, effort(options.level), Arc::clone(&pool), release, options.observer(Some(&model)));
        let compiler = compiler.probed(options.profiling.filter(&model)).with_max_memory(options.max_memory);
        let compiler = compiler.limited(options.limits(Some(&model))).map_err(crate::passes::refused)?;

        let mut counters = Counters::default();
        counters.add(compile::COMPILATIONS, 0);
        Ok(Self {
            names: Names::new(model.inputs()),
            model,
            options: options.clone(),
            pool,
            compiler,
            first: Stage::new(None, options.symbolic),
            later: Mutex::default(),
            seed: Seed::new(options.seed.or(loaded.as_ref().and_then(Loaded::seed))),
            loaded,
            counters: Mutex::new(counters),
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
        self.pool.threads()
    }

    /// What the compiler has done so far.
    pub fn statistics(&self) -> Statistics {
        Statistics(lock(&self.counters).clone())
    }

    /// Computes every output from the named inputs, which may come in any order and are read in place.
    ///
    /// It compiles first if no program fits these inputs. Once warm, it allocates nothing but the outputs.
    pub fn run(&self, inputs: &[(impl AsRef<str>, Value<'_>)]) -> Result<Outputs> {
        self.with_scratch(|scratch| self.run_with(inputs, scratch, None))
    }

    /// Like [`Session::run`], but gives up with [`ErrorKind::Cancelled`] once `stop` returns true.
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
        self.with_scratch(|scratch| self.run_with(inputs, scratch, Some(&mut stop)))
    }

    /// Compiles what a call with these inputs would, and runs nothing. Only where a rank or an axis depends on computed
    /// values are those computed first.
    pub fn prepare(&self, inputs: &[(impl AsRef<str>, Value<'_>)]) -> Result<()> {
        self.with_scratch(|Scratch { routes, symbols, runner }| {
            let call = Call::new(inputs, self.model.inputs(), &self.names, routes)?;
            let draws = Draws { seed: self.seed, call: self.calls.load(Relaxed) };
            let mut progress = Progress { symbols, runner, draws, stop: None, is_preparing: true, profile: None };
            match self.loaded.is_none().then(|| self.run_from(&self.first, &call, &mut progress)) {
                // A call that fails a check before a cut compiles nothing that lies behind it.
                Some(Err(error)) if error.kind() != ErrorKind::Run => Err(error),
                _ => Ok(()),
            }
        })
    }

    /// Compiles for the calls whose inputs have these shapes, as [`Build::shape`] takes them, or these values. Other
    /// inputs have their declared shapes. vitric works out how the open sizes are related, as it does for a [`Build`].
    ///
    /// Returns `false`, having compiled nothing, for a model that only a call can prepare: one with a sequence among
    /// its inputs, say, or with a rank that depends on their values.
    pub fn prepare_shapes(&self, shapes: &[(&str, Vec<Dim>)], values: &[(&str, Tensor<'_>)]) -> Result<bool> {
        let _mode = FloatMode::standard();
        let inputs = shapes.iter().fold(Build::new(""), |build, (name, sizes)| build.shape(*name, sizes.clone()));
        let inputs = values.iter().fold(inputs, |build, (name, value)| match value.literals().len() {
            ..=MOST_ELEMENTS_READ => build.value(*name, value.clone()),
            _ => build.shape(*name, value.shape().iter().copied().map(Dim::Fixed)),
        });
        if self.loaded.is_some() { Ok(true) } else { self.compile_ahead(&inputs) }
    }

    /// As [`Session::run`], with the draws of the first call. The calls that follow go on from there.
    pub(crate) fn run_as_first(&self, inputs: &[(impl AsRef<str>, Value<'_>)]) -> Result<Outputs> {
        self.calls.store(0, Relaxed);
        self.run(inputs)
    }

    fn with_scratch<T>(&self, action: impl FnOnce(&mut Scratch) -> T) -> T {
        let (_mode, profiling) = (FloatMode::standard(), &self.options.profiling);
        self.idle.lend(|| Runner::new(self.compiler.context(), profiling.enabled && profiling.workers), action)
    }

    fn run_with(
        &self,
        inputs: &[(impl AsRef<str>, Value<'_>)],
        Scratch { routes, symbols, runner }: &mut Scratch,
        stop: Option<Stop<'_>>,
    ) -> Result<Outputs> {
        let call = Call::new(inputs, self.model.inputs(), &self.names, routes)?;
        let draws = Draws { seed: self.seed, call: self.calls.fetch_add(1, Relaxed) };
        if let Some(loaded) = &self.loaded {
            return loaded.run(&self.model, &call, draws, symbols, runner, stop);
        }
        let mut progress = Progress { symbols, runner, draws, stop, is_preparing: false, profile: None };
        let values = self.run_from(&self.first, &call, &mut progress)?;
        Ok(Outputs { values, profile: progress.profile, ports: Arc::clone(&self.model.outputs) })
    }

    /// Runs one program of this stage, and of each that follows.
    fn run_from<N>(
        &self,
        stage: &Stage,
        call: &Call<'_, N>,
        progress: &mut Progress<'_, '_>,
    ) -> Result<Vec<Value<'static>>> {
        let (mut values, mut version) = self.run_stage(stage, call, progress)?;
        let mut routes = call::Routes::default();
        while let Some(next) = &version.next {
            let crossing: Vec<_> = values.into_iter().map(|value| ((), value)).collect();
            (values, version) = self.run_stage(next, &Call::in_order(&crossing, &mut routes), progress)?;
        }
        Ok(values)
    }

    fn run_stage<N>(
        &self,
        stage: &Stage,
        call: &Call<'_, N>,
        Progress { symbols, runner, draws, stop, is_preparing, profile }: &mut Progress<'_, '_>,
    ) -> Result<(Vec<Value<'static>>, Arc<Version>)> {
        let version = match stage.cache.find(call, symbols) {
            Some(version) => version,
            None => {
                let version = self.compile(stage, call, symbols)?;
                if stop.as_mut().is_some_and(|stop| stop()) {
                    return Err(cancelled());
                }
                version
            }
        };
        if *is_preparing && version.next.is_none() {
            return Ok((Vec::new(), version));
        }
        let stop = stop.as_mut().map(|stop| &mut **stop as Stop<'_>);
        let (values, readings) = version.run(call, symbols, *draws, runner, stop).map_err(|halt| match halt {
            Halt::Stopped => cancelled(),
            Halt::Failed(failure) => Error::from_failure(ErrorKind::Run, &failure, &self.model),
        })?;
        if let Some(readings) = readings {
            let names = version.site_names(self.model.onnx.nodes());
            *profile = Some(match profile.take() {
                None => Profile { readings: Arc::new(readings), names, threads: self.threads() },
                Some(earlier) => earlier.followed_by(readings, &names),
            });
        }
        Ok((values, version))
    }

    fn for_each_version(&self, mut visit: impl FnMut(&Version)) {
        self.first.cache.for_each(&mut visit);
        let later = lock(&self.later).clone();
        later.iter().for_each(|stage| stage.cache.for_each(&mut visit));
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("model", &self.model).field("options", &self.options).finish_non_exhaustive()
    }
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "the run was cancelled")
}

/// `None` is the interpreter.
pub(crate) fn instruction_set(target: Target) -> Result<Option<Isa>> {
    let refusal =
        |isa: Isa| Error::new(ErrorKind::Unsupported, format!("this processor cannot run the target {}", isa.name()));
    target.isa().map(|isa| isa.here().ok_or_else(|| refusal(isa))).transpose()
}

pub(crate) fn effort(level: OptLevel) -> Effort {
    match level {
        OptLevel::O0 => Effort::O0,
        OptLevel::O1 => Effort::O1,
        OptLevel::O2 => Effort::O2,
    }
}

/// A panic in one call leaves nothing half changed, so it need not end the session.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
