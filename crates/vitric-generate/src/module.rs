//! The module for a whole plan, and how to call it.

use std::fmt::{self, Display, Formatter};

use vitric_kernel::{FunctionId, Module};
use vitric_pass::{Counter, Counters, Ir, Lowering, Origin};
use vitric_plan::{Decisions, Placement, Plan};
use vitric_runtime::Pool;
use vitric_size::Var;
use vitric_target::Target;

use crate::entry::{self, Failure, ProbeSite};
use crate::functions::Functions;

pub const KERNEL_STATEMENTS: Counter =
    Counter::new("codegen", "kernel_statements", "Number of statements that compute the model");
pub const ACCESSOR_STATEMENTS: Counter =
    Counter::new("codegen", "accessor_statements", "Number of statements that only convert layouts");
pub const EVALUATOR_STATEMENTS: Counter =
    Counter::new("codegen", "evaluator_statements", "Number of statements run at compile time");
const STATEMENTS: Counter = Counter::new("codegen", "statements", "Number of statements in all");
const LAUNCHES: Counter = Counter::new("codegen", "offloaded_tasks", "Number of kernel launches in the plan");

/// A module, and how to call it.
pub struct Generated {
    pub module: Module,
    /// What the entry function dispatches, by their numbers.
    pub shaders: Module,
    pub interface: Interface,
}

pub struct Interface {
    pub plan: Plan,
    /// Takes the host and four tables of eight-byte entries:
    ///
    /// 1. a pointer for each input;
    /// 2. a number for each symbol, where those of computed symbols are ignored;
    /// 3. a pointer for each buffer, where all but those of constant and prepared buffers are ignored;
    /// 4. for it to fill in: each output's pointer, followed by its sizes. With probes there follow the address of
    ///    their records, which is an output too, the bytes that those fill, and the last value of each symbol.
    ///
    /// A plan that uses a device takes that as well, and what lies there is given by its address there. Last comes the
    /// service for strings, if a step needs it.
    pub entry: FunctionId,
    /// For each step of the setup but its transfers, a function that takes the host and then the call's buffers.
    pub setup: Vec<FunctionId>,
    /// What each status means, from 1 on. Entry and setup functions all return these.
    pub failures: Vec<Failure>,
    /// For each call of the body, in order.
    pub launches: Vec<Launch>,
    /// `None` for a plan without probes.
    pub sites: Option<Vec<ProbeSite>>,
    /// Of each function.
    pub names: Vec<String>,
    /// Under which counter each function's statements belong.
    purposes: Vec<Counter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    Function(FunctionId),
    Shader(FunctionId),
    /// The host is asked for it: a transfer, or work on strings.
    Request,
}

/// What a call has become.
#[derive(Clone, Debug)]
pub struct Launch {
    pub label: &'static str,
    pub origin: Origin,
    pub code: Code,
    pub decisions: Decisions,
    pub placement: Placement,
    /// It has no work, so the entry function has no statement for it.
    pub is_idle: bool,
    /// Those that its function is given, after the buffers.
    pub symbols: Vec<Var>,
}

pub fn generate(target: Target, pool: &Pool) -> Lowering<'_, Plan, Generated> {
    Lowering::new("generate", move |plan: Plan, counters| {
        let mut functions = Functions::new(&plan, target, pool);
        let mut failures = Vec::new();
        let setup = entry::setup(&mut functions, &mut failures);
        let (entry, launches, sites) = entry::entry(&mut functions, &mut failures);
        counters.add(LAUNCHES, plan.body_calls().count());
        let ([module, shaders], entry, purposes) = functions.finish(entry);
        let names = module.functions.values().map(|function| function.name.clone()).collect();
        let interface = Interface { plan, entry, setup, failures, launches, sites, names, purposes };
        Generated { module, shaders, interface }
    })
    .after(&["plan-memory", "schedule-steps"])
}

impl Generated {
    /// Adds the size of the code, as it now stands, to the counters.
    pub fn count_statements(&self, counters: &mut Counters) {
        [KERNEL_STATEMENTS, ACCESSOR_STATEMENTS, EVALUATOR_STATEMENTS].into_iter().for_each(|it| counters.add(it, 0));
        let shaders = self.shaders.functions.values().map(|shader| (shader, &KERNEL_STATEMENTS));
        for (function, &purpose) in self.module.functions.values().zip(&self.interface.purposes).chain(shaders) {
            let statements = function.body.statement_count();
            counters.add(purpose, statements);
            counters.add(STATEMENTS, statements);
        }
    }
}

impl Display for Generated {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.module.fmt(f)?;
        // Numbered on, so that the text reads back as one module.
        let mut shaders = (self.module.functions.len() as u32..).zip(self.shaders.functions.values());
        shaders.try_for_each(|(id, shader)| write!(f, "\n{} = {shader}", FunctionId::from_u32(id)))
    }
}

impl Ir for Generated {
    fn verify(&self) -> Result<(), String> {
        self.module.verify().and_then(|()| self.shaders.verify())
    }
}
