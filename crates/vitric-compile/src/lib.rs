//! From a graph to a program.
//!
//! Internal to vitric: nothing here is a stable interface.

mod ahead;
mod error;
mod executable;
mod pipeline;
mod program;
mod readings;
mod reproducer;
mod setup;
mod stream;
#[cfg(test)]
mod tests;
mod weights;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use vitric_graph::{Evaluator, Graph, Order, Tensor};
use vitric_machine::Isa;
use vitric_pass::{Counters, Limits, Listed, Observer, OrderError, Schedule};
use vitric_plan::passes::ProbeFilter;
use vitric_runtime::{Budget, Context, Pool};

pub use ahead::PackError;
pub use error::{Error, ErrorKind, Result};
pub use program::Program;
pub use readings::Readings;
pub use reproducer::is_reproducer;
pub use vitric_generate::Failure;

use self::pipeline::Recipe;
use self::weights::Weights;

/// Elements, in all of a graph's values, up to which interpreting it is quicker than compiling it.
const MOST_ELEMENTS_INTERPRETED: i64 = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    O0,
    O1,
    O2,
}

/// Drops the resident pages of the model's files.
pub type Release = Box<dyn Fn() + Send + Sync>;

/// Compiles the programs of one session, which share their packed weights.
pub struct Compiler {
    /// `None` interprets.
    isa: Option<Isa>,
    effort: Effort,
    pool: Arc<Pool>,
    release: Release,
    observer: Option<Arc<Observer<'static>>>,
    limits: Limits,
    probes: Option<Box<ProbeFilter>>,
    budget: Arc<Budget>,
    weights: Mutex<Weights>,
}

impl Compiler {
    pub fn new(
        isa: Option<Isa>,
        effort: Effort,
        pool: Arc<Pool>,
        release: Release,
        observer: Option<Arc<Observer<'static>>>,
    ) -> Self {
        Self {
            isa,
            effort,
            pool,
            release,
            observer,
            limits: Limits::default(),
            probes: None,
            budget: Arc::default(),
            weights: Mutex::default(),
        }
    }

    pub fn probed(self, probes: Option<Box<ProbeFilter>>) -> Self {
        Self { probes, ..self }
    }

    pub fn with_max_memory(self, bytes: Option<usize>) -> Self {
        Self { budget: Arc::new(Budget::new(bytes)), ..self }
    }

    /// For runs of its programs, which share one limit on memory with its weights.
    pub fn context(&self) -> Context {
        Context::new(Arc::clone(&self.pool)).within(&self.budget)
    }

    /// A pass may be named even where a lower effort, or the lack of probes, would not run it.
    pub fn limited(self, limits: Limits) -> Result<Self, OrderError> {
        if !limits.disabled.is_empty() {
            let fullest = Recipe { effort: Effort::O2, probes: Some(&|_, _| true), ..self.recipe() };
            fullest.schedule().check_disabled(&limits.disabled)?;
        }
        Ok(Self { limits, ..self })
    }

    pub fn passes(&self) -> Vec<Listed> {
        self.recipe().schedule().passes().to_vec()
    }

    pub fn fullest_schedule(&self) -> Schedule<'_, Graph, impl Sized> {
        Recipe { effort: Effort::O2, ..self.recipe() }.schedule()
    }

    fn recipe(&self) -> Recipe<'_> {
        Recipe { probes: self.probes.as_deref(), ..Recipe::new(self.isa, self.effort, Some(self), &self.pool) }
    }

    pub fn compile(&self, graph: Graph, counters: &mut Counters) -> Result<Program, Failure> {
        self.observe("import", &graph);
        let schedule = self.recipe().schedule().limited(self.limits.clone());
        let executable = schedule.run(graph, counters, self.observer.as_deref()).load()?;
        vitric_runtime::return_free_memory();
        let mut weights = self.weights.lock().unwrap_or_else(PoisonError::into_inner);
        let start = Instant::now();
        let constants = weights.prepare(&executable, self, &self.release, counters)?;
        counters.add_run("prepare-weights", start.elapsed(), false);
        Ok(Program::new(executable, constants))
    }

    fn run_once(&self, graph: Graph) -> Result<Vec<Tensor>, Failure> {
        let results = Order::new(&graph).nodes.into_iter().flat_map(|id| graph.nodes[id].results.clone());
        let elements = results.map(|value| graph.ty(value).known_volume().map_or(0, |it| it as i64));
        let isa = self.isa.filter(|_| elements.fold(0, i64::saturating_add) > MOST_ELEMENTS_INTERPRETED);
        let symbols = vec![0; graph.facts.symbols().len()];

        let program =
            self.compile_alone(Recipe::new(isa, Effort::O1, None, &self.pool), graph, &mut Counters::default())?;
        program.run_closed(&mut self.context(), &symbols)
    }

    /// A program that shares nothing with the session's.
    fn compile_alone(&self, recipe: Recipe<'_>, graph: Graph, counters: &mut Counters) -> Result<Program, Failure> {
        let limits = Limits { disabled: self.limits.disabled.clone(), ..Limits::default() };
        let executable = recipe.schedule().limited(limits).run(graph, counters, None).load()?;
        let constants = Weights::default().prepare(&executable, self, &|| {}, counters)?;
        Ok(Program::new(executable, constants))
    }
}

impl Evaluator for Compiler {
    fn evaluate(&self, graph: Graph) -> Result<Vec<Tensor>, String> {
        self.run_once(graph).map_err(|failure| failure.message)
    }
}
