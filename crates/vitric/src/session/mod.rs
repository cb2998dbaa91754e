//! A model, the programs compiled for it, and the state that runs reuse.

mod cache;
mod call;
mod listings;
mod loaded;
mod misfit;
mod version;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use vitric_machine::Isa;
use vitric_onnx::Generalization;
use vitric_pass::{Counter, Counters, STEPS};
use vitric_runtime::{FloatMode, Pool};

use self::cache::Cache;
use self::call::{Call, Names, Routes};
use self::loaded::Loaded;
use self::version::{Halt, Runner, Stop, Version};
use crate::compile::{Compiler, Effort, Failure};
use crate::remarks::Remark;
use crate::{Error, ErrorKind, Model, OptLevel, Options, Outputs, Profile, Result, Statistics, Target, Value};

const COMPILATIONS: Counter = Counter::new("session", "compilations", "Number of programs compiled");
const EVICTIONS: Counter = Counter::new("session", "evictions", "Number of programs dropped to make room");

/// Compiles a model as its calls require, and runs it.
///
/// Any number of threads may run one session at once. One of them at a time has the help of its thread pool.
pub struct Session {
    model: Model,
    options: Options,
    names: Names,
    pool: Arc<Pool>,
    compiler: Compiler,
    cache: Cache,
    /// For a model that was compiled ahead of time, which serves every call.
    loaded: Option<Loaded>,
    /// Held while compiling, so that threads which lack the same program compile it once.
    history: Mutex<History>,
    #[expect(clippy::vec_box, reason = "a run takes and returns one, which should move only a pointer")]
    idle: Mutex<Vec<Box<Scratch>>>,
}

/// What the compilations so far have left behind.
struct History {
    generalization: Generalization,
    counters: Counters,
}

/// All that a run changes. It is kept, so that the next run need not allocate it.
struct Scratch {
    routes: Routes,
    symbols: Vec<i64>,
    runner: Runner,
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

        let generalization = Generalization { open_sizes: options.symbolic, ..Generalization::default() };
        let mut counters = Counters::default();
        counters.add(COMPILATIONS, 0);
        Ok(Self {
            names: Names::new(model.inputs()),
            model,
            options: options.clone(),
            pool,
            compiler,
            cache: Cache::default(),
            loaded,
            history: Mutex::new(History { generalization, counters }),
            idle: Mutex::default(),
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
        Statistics(lock(&self.history).counters.clone())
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

    /// Compiles what a call with these inputs would, and runs nothing.
    pub fn prepare(&self, inputs: &[(impl AsRef<str>, Value<'_>)]) -> Result<()> {
        self.with_scratch(|Scratch { routes, symbols, .. }| {
            let call = Call::new(inputs, self.model.inputs(), &self.names, routes)?;
            if self.loaded.is_some() { Ok(()) } else { self.compile(&call, symbols).map(drop) }
        })
    }

    fn with_scratch<T>(&self, action: impl FnOnce(&mut Scratch) -> T) -> T {
        let _mode = FloatMode::standard();
        let idle = lock(&self.idle).pop();
        let mut scratch = idle.unwrap_or_else(|| {
            let runner =
                Runner::new(self.compiler.context(), self.options.profiling.enabled && self.options.profiling.workers);
            Box::new(Scratch { routes: Routes::default(), symbols: Vec::new(), runner })
        });
        let result = action(&mut scratch);
        lock(&self.idle).push(scratch);
        result
    }

    fn run_with(
        &self,
        inputs: &[(impl AsRef<str>, Value<'_>)],
        scratch: &mut Scratch,
        mut stop: Option<Stop<'_>>,
    ) -> Result<Outputs> {
        let Scratch { routes, symbols, runner } = scratch;
        let call = Call::new(inputs, self.model.inputs(), &self.names, routes)?;
        if let Some(loaded) = &self.loaded {
            return loaded.run(&self.model, &call, symbols, runner, stop);
        }
        let version = match self.cache.find(&call, symbols) {
            Some(version) => version,
            None => {
                let version = self.compile(&call, symbols)?;
                if stop.as_mut().is_some_and(|stop| stop()) {
                    return Err(cancelled());
                }
                version
            }
        };
        let (values, readings) = version.run(&call, symbols, runner, stop).map_err(|halt| match halt {
            Halt::Stopped => cancelled(),
            Halt::Failed(failure) => self.blame(ErrorKind::Run, failure),
        })?;
        let profile = readings.map(|readings| {
            let names = version.site_names(self.model.onnx.nodes());
            Profile { readings: Arc::new(readings), names, threads: self.threads() }
        });
        Ok(Outputs { values, profile, ports: Arc::clone(&self.model.outputs) })
    }

    /// Leaves the new program's symbols bound.
    fn compile<N>(&self, call: &Call<'_, N>, symbols: &mut Vec<i64>) -> Result<Arc<Version>> {
        let History { generalization, counters } = &mut *lock(&self.history);
        if let Some(compiled_meanwhile) = self.cache.find(call, symbols) {
            return Ok(compiled_meanwhile);
        }
        let (onnx, examples) = (&self.model.onnx, call.to_onnx());
        onnx.check_inputs(&examples).map_err(Error::from_onnx)?;
        self.options.remark(|| Remark::Compiling { number: counters.get(COMPILATIONS) + 1, reason: self.reason(call) });

        // A call that is refused must not make later programs more general than they need to be.
        let mut wider = generalization.clone();
        self.cache.for_each(|version| version.note_changes(call, &mut wider));
        let wanted: Vec<_> = self.model.outputs.iter().map(|port| port.onnx.clone()).collect();
        let (start, earlier_steps) = (Instant::now(), counters.get(STEPS));
        let import = || onnx.import(&examples, &wanted, &wider, self.options.seed, &self.compiler);
        let compile = || {
            let imported = import().map_err(Error::from_onnx)?;
            counters.add_run("import", start.elapsed(), true);
            let version = Version::compile(imported, &self.compiler, counters);
            let version = version.map_err(|failure| self.blame(ErrorKind::Model, failure))?;
            assert!(version.bind(call, symbols), "a program must fit the call that it was compiled for");
            Ok(Arc::new(version))
        };
        let version = self.compiler.catching_bugs(None, compile, || Some(import().ok()?.graph))?;

        self.options.remark_on_steps(counters.get(STEPS) - earlier_steps);
        *generalization = wider;
        counters.add(COMPILATIONS, 1);
        counters.add(EVICTIONS, self.cache.insert(Arc::clone(&version)).into());
        Ok(version)
    }

    /// What the newest program, which is as a rule the most general, assumes in vain.
    fn reason<N>(&self, call: &Call<'_, N>) -> String {
        let mut misfit = None;
        self.cache.for_each(|version| misfit = version.misfit(call, self.model.inputs()));
        misfit.map_or_else(|| "this is the first call".into(), |it| format!("the last program assumes that {it}"))
    }

    /// Names the nodes that a failure stands for.
    fn blame(&self, kind: ErrorKind, failure: Failure) -> Error {
        Error::from_failure(kind, &failure, &self.model)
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
