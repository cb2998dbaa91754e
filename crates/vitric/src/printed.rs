//! Chosen passes, run on a printed graph or on printed kernels.

use std::sync::Mutex;

use cranelift_entity::PrimaryMap;
use vitric_graph::Graph;
use vitric_kernel::{Function, Module};
use vitric_pass::{Counters, Ir, Pass, Pipeline, STEPS, Snapshot};

use crate::passes::refused;
use crate::{Error, ErrorKind, Options, Result, Statistics};
use vitric_compile::{Compiler, is_reproducer};

/// Stands for all of a level's passes, repeated to a fixed point.
const SIMPLIFY: &str = "simplify";

impl Options {
    /// Reads a graph or kernels as a [`Snapshot`](crate::Snapshot) prints them, runs `passes` in order, and prints the
    /// result. `simplify` stands for all of that level's passes, repeated until nothing changes.
    /// With no passes, the reproducer of an [internal error](ErrorKind::Internal) is replayed.
    ///
    /// This is for work on the compiler. The printed forms are internal, and may change with any version.
    pub fn run_passes(&self, text: &str, passes: &[impl AsRef<str>]) -> Result<(String, Statistics)> {
        let names: Vec<&str> = passes.iter().map(AsRef::as_ref).collect();
        let mut job = Job { options: self, compiler: &self.bare_compiler()?, counters: Counters::default() };
        // Headings and comments become blank, so that line numbers stay true.
        let is_code = |line: &&str| !["//", "***"].iter().any(|start| line.trim_start().starts_with(start));
        let whole = text.trim_start_matches('\u{feff}');
        let text: String = whole.lines().flat_map(|line| [Some(line).filter(is_code).unwrap_or(""), "\n"]).collect();
        if names.is_empty() && is_reproducer(whole) {
            let graph = text.parse().map_err(unreadable)?;
            let counters =
                job.compiler.replay(whole, graph, self.observer(None).as_deref()).map_err(Error::from_inner)?;
            return Ok(("// The reproducer's pipeline ran without a fault.\n".into(), Statistics(counters)));
        }
        let printed = match text.split_whitespace().take(3).any(|word| word == "function") {
            true => job.kernels(vitric_kernel::parse(&text).map_err(unreadable)?, &names)?,
            false => job.graph(text.parse().map_err(unreadable)?, &names)?,
        };
        self.remark_on_steps(job.counters.get(STEPS));
        Ok((printed, Statistics(job.counters)))
    }
}

struct Job<'a> {
    options: &'a Options,
    compiler: &'a Compiler,
    counters: Counters,
}

impl Job<'_> {
    /// From `fuse` on, the names are those of the plan's passes.
    fn graph(&mut self, graph: Graph, names: &[&str]) -> Result<String> {
        graph.verify().map_err(invalid)?;
        let (own, later) = names.split_at(names.iter().position(|name| *name == "fuse").unwrap_or(names.len()));
        let compiler = self.compiler;
        let pipeline = chosen(own, "a graph", &["fuse"], || vitric_graph::passes::round(compiler))?;
        let graph = self.run(pipeline, graph)?;
        if later.is_empty() { Ok(graph.to_string()) } else { self.plan(graph, later) }
    }

    /// A plan has no parser, and its passes have one order. So the real pipeline runs, without those that are not named.
    fn plan(&mut self, graph: Graph, names: &[&str]) -> Result<String> {
        let schedule = self.compiler.fullest_schedule();
        let all = schedule.passes().iter().map(|pass| pass.name);
        let known: Vec<&str> = all.skip_while(|name| *name != "fuse").take_while(|name| *name != "generate").collect();
        let mut rest = known.iter();
        if let Some(name) = names.iter().find(|name| !rest.any(|it| it == *name)) {
            let message =
                format!("{name:?} cannot run there; the passes of a plan are, in order, {}", known.join(", "));
            return Err(Error::new(ErrorKind::Options, message));
        }
        let unnamed = schedule.passes().iter().filter(|pass| !pass.required && !names.contains(&pass.name));
        let disabled: Vec<String> = unnamed.map(|pass| pass.name.into()).collect();
        schedule.check_disabled(&disabled).map_err(refused)?;

        let mut limits = self.options.limits(None);
        limits.disabled.extend(disabled);
        limits.steps = limits.steps.map(|limit| limit - self.counters.get(STEPS));
        let (printed, outer) = (Mutex::new(String::new()), self.options.observer(None));
        let shown = &known[..known.len() - rest.len()];
        let observer = |snapshot: Snapshot<'_>| {
            if shown.contains(&snapshot.pass) {
                *printed.lock().expect("nothing has panicked") = snapshot.ir.to_string();
                outer.iter().for_each(|outer| outer(snapshot));
            }
        };
        schedule.limited(limits).run(graph, &mut self.counters, Some(&observer));
        Ok(printed.into_inner().expect("nothing has panicked"))
    }

    fn kernels(&mut self, module: Module, names: &[&str]) -> Result<String> {
        // A kernel that is printed alone may call others.
        let alone = |module: &Module| module.functions.values().next().filter(|_| module.functions.len() == 1).cloned();
        alone(&module).map_or_else(|| module.verify(), |function| function.verify()).map_err(invalid)?;
        let pipeline = Pipeline::new().each_part(
            |module: Module| ((), module.functions.into_iter().map(|(_, function)| function).collect()),
            chosen::<Function>(names, "a kernel", &[], vitric_kernel::simplify::round)?,
            |(), done| Module { functions: PrimaryMap::from_iter(done) },
            |parts, f| parts.into_iter().map(f).collect(),
        );
        let module = self.run(pipeline, module)?;
        Ok(alone(&module).map_or_else(|| module.to_string(), |function| function.to_string()))
    }

    fn run<T>(&mut self, pipeline: Pipeline<'_, T>, ir: T) -> Result<T> {
        let schedule = pipeline.build().map_err(refused)?.limited(self.options.limits(None));
        Ok(schedule.run(ir, &mut self.counters, self.options.observer(None).as_deref()))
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
            Err(Error::new(
                ErrorKind::Options,
                format!("{name:?} cannot run on {level}; these can: {}", known.join(", ")),
            ))
        }
    })
}

fn unreadable(fault: impl std::fmt::Display) -> Error {
    invalid(format!("{fault} (graphs and kernels can be read, but not plans or machine code)"))
}

fn invalid(fault: impl ToString) -> Error {
    Error::new(ErrorKind::Model, fault.to_string())
}
