//! Chosen passes, run on a printed graph, plan or kernels.

use std::sync::Mutex;

use cranelift_entity::PrimaryMap;
use vitric_compile::{Compiler, Effort, Error, ErrorKind, Recipe, Result, Settings, functions, is_reproducer};
use vitric_graph::Graph;
use vitric_kernel::{Function, Module};
use vitric_pass::{CheckedPipeline, Counters, Ir, Pass, Pipeline, STEPS, Snapshot, check_disabled, in_turn};
use vitric_plan::Plan;
use vitric_target::Target;

/// Stands for all of a level's passes, repeated to a fixed point.
const SIMPLIFY: &str = "simplify";

/// Gives the result, printed. With no passes, a reproducer is replayed.
pub fn run_passes(settings: &Settings, text: &str, names: &[&str]) -> Result<(String, Counters)> {
    // Nothing is run but what folds constants, so the target may be another machine's.
    let foreign = settings.target.here().is_none().then_some(settings.target);
    let target = foreign.map_or(settings.target, |_| Target::native());
    let compiler = &Compiler::without_model(Settings { threads: Some(1), target, ..settings.clone() })?;
    let own = compiler.recipe();
    let (target, threads) = (foreign.unwrap_or(own.target), settings.threads.unwrap_or(1));
    let recipe = Recipe { effort: Effort::O2, winograd: true, target, threads, ..own };
    let mut job = Job { compiler, recipe, counters: Counters::default() };
    // Headings and comments become blank, so that line numbers stay true.
    let is_code = |line: &&str| !["//", "***"].iter().any(|start| line.trim_start().starts_with(start));
    let whole = text.trim_start_matches('\u{feff}');
    let text: String = whole.lines().flat_map(|line| [Some(line).filter(is_code).unwrap_or(""), "\n"]).collect();
    if names.is_empty() && is_reproducer(whole) {
        let counters = compiler.replay(whole, text.parse().map_err(unreadable)?)?;
        return Ok(("// The reproducer's pipeline ran without a fault.\n".into(), counters));
    }
    let printed = match () {
        () if text.split_whitespace().take(3).any(|word| word == "function") => {
            job.kernels(vitric_kernel::parse(&text).map_err(unreadable)?, names)?
        }
        () if text.lines().any(|line| line.trim_start().starts_with("body {")) => {
            job.plan(text.parse().map_err(unreadable)?, names)?
        }
        () => job.graph(text.parse().map_err(unreadable)?, names)?,
    };
    settings.remark_on_steps(job.counters.get(STEPS));
    Ok((printed, job.counters))
}

struct Job<'a> {
    compiler: &'a Compiler,
    /// With every pass.
    recipe: Recipe<'a>,
    counters: Counters,
}

impl Job<'_> {
    /// From the pass that lowers it on, the names are those of the plan's passes.
    fn graph(&mut self, graph: Graph, names: &[&str]) -> Result<String> {
        graph.verify().map_err(invalid)?;
        let compiler = self.compiler;
        let planning = self.recipe.planning().build()?;
        let lowering = planning.passes().iter().find(|pass| pass.leaves::<Plan>()).expect("it ends with a plan").name;
        let (own, later) = names.split_at(names.iter().position(|name| *name == lowering).unwrap_or(names.len()));
        let pipeline = chosen(own, "a graph", &[lowering], || vitric_graph::passes::round(compiler))?;
        let graph = self.run(pipeline, graph)?;
        if later.is_empty() { Ok(graph.to_string()) } else { self.lowered(planning, graph, later) }
    }

    /// A plan's passes have one order. So the real pipeline runs, without those that are not named.
    fn lowered(&mut self, planning: CheckedPipeline<'_, Graph, Plan>, graph: Graph, names: &[&str]) -> Result<String> {
        let known = Vec::from_iter(planning.passes().iter().filter(|it| it.leaves::<Plan>()).map(|it| it.name));
        let mut rest = known.iter();
        if let Some(name) = names.iter().find(|name| !rest.any(|it| it == *name)) {
            let message =
                format!("{name:?} cannot run there; the passes of a plan are, in order, {}", known.join(", "));
            return Err(Error::new(ErrorKind::Options, message));
        }
        let unnamed = planning.passes().iter().filter(|pass| !pass.required && !names.contains(&pass.name));
        let disabled: Vec<String> = unnamed.map(|pass| pass.name.into()).collect();
        check_disabled(planning.passes(), &disabled)?;

        let mut limits = self.compiler.limits.clone();
        limits.disabled.extend(disabled);
        limits.steps = limits.steps.map(|limit| limit - self.counters.get(STEPS));
        let (printed, outer) = (Mutex::new(String::new()), &self.compiler.observer);
        let shown = &known[..known.len() - rest.len()];
        let observer = |snapshot: Snapshot<'_>| {
            if shown.contains(&snapshot.pass) {
                *printed.lock().expect("nothing has panicked") = snapshot.ir.to_string();
                outer.iter().for_each(|outer| outer(snapshot));
            }
        };
        planning.limited(limits).run(graph, &mut self.counters, Some(&observer));
        Ok(printed.into_inner().expect("nothing has panicked"))
    }

    /// Only the named passes run. What each needs of earlier ones is taken to be in the text.
    fn plan(&mut self, plan: Plan, names: &[&str]) -> Result<String> {
        plan.verify().map_err(invalid)?;
        let (recipe, mut pipeline) = (self.recipe, Pipeline::new());
        for &name in names {
            let known = Vec::from_iter(recipe.plan_passes().iter().map(|pass| pass.name));
            let pass = recipe.plan_passes().into_iter().find(|pass| pass.name == name);
            let pass = pass.ok_or_else(|| misplaced(name, "a plan", &known))?;
            if plan.workspace.is_some() && !pass.undoes.is_empty() {
                return Err(Error::new(ErrorKind::Options, format!("{name:?} must run before memory is planned")));
            }
            pipeline = pipeline.pass(pass.after(&[]));
        }
        Ok(self.run(pipeline, plan)?.to_string())
    }

    fn kernels(&mut self, module: Module, names: &[&str]) -> Result<String> {
        // A kernel that is printed alone may call others.
        let alone = |module: &Module| module.functions.values().next().filter(|_| module.functions.len() == 1).cloned();
        alone(&module).map_or_else(|| module.verify(), |function| function.verify()).map_err(invalid)?;
        let pipeline = Pipeline::new().each_part(
            |module: Module| ((), functions(module)),
            chosen::<Function>(names, "a kernel", &[], vitric_kernel::simplify::round)?,
            |(), done| Module { functions: PrimaryMap::from_iter(done) },
            in_turn,
        );
        let module = self.run(pipeline, module)?;
        Ok(alone(&module).map_or_else(|| module.to_string(), |function| function.to_string()))
    }

    fn run<T>(&mut self, pipeline: Pipeline<'_, T>, ir: T) -> Result<T> {
        let checked = pipeline.build()?.limited(self.compiler.limits.clone());
        Ok(checked.run(ir, &mut self.counters, self.compiler.observer.as_deref()))
    }
}

fn chosen<'a, T: Ir + 'a>(
    names: &[&str],
    level: &str,
    others: &[&'static str],
    round: impl Fn() -> Vec<Pass<'a, T>>,
) -> Result<Pipeline<'a, T>> {
    names.iter().try_fold(Pipeline::new(), |pipeline, &name| match round().into_iter().find(|pass| pass.name == name) {
        Some(pass) => Ok(pipeline.pass(pass)),
        None if name == SIMPLIFY => Ok(pipeline.fixed_point(round())),
        None => {
            let mut known = [&Vec::from_iter(round().iter().map(|pass| pass.name)), others, &[SIMPLIFY]].concat();
            known.sort_unstable();
            known.dedup();
            Err(misplaced(name, level, &known))
        }
    })
}

fn misplaced(name: &str, level: &str, known: &[&str]) -> Error {
    Error::new(ErrorKind::Options, format!("{name:?} cannot run on {level}; these can: {}", known.join(", ")))
}

fn unreadable(fault: impl std::fmt::Display) -> Error {
    invalid(format!("{fault} (graphs, plans and kernels can be read, but not machine code)"))
}

fn invalid(fault: impl ToString) -> Error {
    Error::new(ErrorKind::Model, fault.to_string())
}
