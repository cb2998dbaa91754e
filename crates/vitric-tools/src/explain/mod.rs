//! The explanation of one call: its compilation, watched, and some runs, timed.

mod compare;
mod fates;
mod findings;
mod journal;
mod limits;
mod memory;
mod nodes;
mod peaks;
mod program;
mod sizes;
mod steps;
mod timing;

use std::fmt::{self, Display, Formatter};
use std::sync::{Arc, Mutex, PoisonError};

use vitric_compile::{Profiling, Result, Settings};
use vitric_onnx::Model;
use vitric_pass::Counters;
use vitric_report::page::{Json, json};
use vitric_report::units::duration;

pub use self::compare::Comparison;
use self::findings::Evidence;
pub use self::findings::Finding;
use self::journal::{Growth, Journal};
use self::limits::Limits;
use self::memory::Memory;
use self::nodes::Node;
use self::program::Program;
use self::steps::Step;
use self::timing::{Spread, profiles};
use crate::{MemoryMap, Open};

/// It prints as its findings.
pub struct Explained {
    /// For the page.
    pub data: Json,
    pub findings: Vec<Finding>,
    pub nodes: Vec<Node>,
    pub counters: Counters,
    total: Spread,
    threads: usize,
}

/// `inputs` are the names and shapes of those that `open` has. Later calls are made only if it `has_later`.
pub fn explain(
    model: &Arc<Model>,
    settings: &Settings,
    inputs: &[(&str, Option<&[usize]>)],
    has_later: bool,
    open: &Open<'_>,
) -> Result<Explained> {
    let journal = Arc::new(Mutex::new(Journal::new(model.nodes().len())));
    let shared = Arc::clone(&journal);
    let profiling = Settings { profiling: Profiling { enabled: true, ..Profiling::default() }, ..settings.clone() };
    let mut watching = profiling.clone();
    watching.watchers.push(Arc::new(move |it, _| shared.lock().unwrap_or_else(PoisonError::into_inner).note(it)));
    let is_offloaded = settings.target.gpu.is_some();
    let subject = (!is_offloaded).then(|| crate::layout::watch(model, &mut watching));
    let trial = open(Arc::clone(model), watching)?;
    let (runs, threads, counters) = (profiles(&*trial)?, trial.threads(), trial.counters());
    // Its workers would compete with those of the measurements that follow.
    drop(trial);
    let journal = journal.lock().unwrap_or_else(PoisonError::into_inner);
    let with_fixed_sizes = sizes::time_with_fixed(&journal.outcomes[0], model, &profiling, open)?;
    let recompilations = if has_later { sizes::recompilations(model, settings, open)? } else { Vec::new() };
    let machine = settings.target.here().filter(|target| target.is_machine() && !is_offloaded);
    let limits = machine
        .and_then(|it| Some(Limits { lanes: it.lanes, threads, peaks: peaks::measure(it.tuned_here(), threads)? }));

    let (wiring, programs) = (model.wiring(), Program::all(&journal.outcomes, &runs[0], threads));
    let memories = Vec::from_iter(programs.iter().map(|program| Memory::new(program, model, &wiring)));
    let workspace = memories.iter().map(|it| it.workspace).max().unwrap_or(0);
    let mut steps = Vec::from_iter(programs.iter().flat_map(|program| program.steps(&runs)));
    limits.iter().for_each(|limits| steps::set_limits(&mut steps, limits, workspace as f64));
    let (total, nodes) = (Spread::of_runs(&runs), nodes::nodes(model, &wiring, &journal.fates, &steps));
    let findings =
        Evidence { steps: &steps, total, settings, threads, with_fixed_sizes, recompilations: &recompilations }
            .findings();

    let buffers = memories.iter().enumerate().flat_map(|(number, it)| it.buffers(number + 1 == memories.len()));
    let growth = |&Growth { unit, pass, change }: &Growth| json!({ "unit": unit, "pass": pass, "change": change });
    let data = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "level": format!("{:?}", settings.effort),
        "threads": threads,
        "runs": runs.len(),
        "seconds": total.typical,
        "spread": total.to_json(),
        "inputs": Vec::from_iter(inputs.iter().map(|(name, shape)| json!({ "name": name, "shape": shape }))),
        "findings": Vec::from_iter(findings.iter().map(Finding::to_json)),
        "limits": limits.as_ref().map(Limits::to_json),
        "workspace": workspace,
        "fileWeights": model.weight_bytes(),
        "buffers": Vec::from_iter(buffers),
        "weights": Vec::from_iter(memories.iter().flat_map(Memory::weights)),
        "layout": subject.map(|subject| MemoryMap::recover(subject(threads), &mut Counters::default(), None).to_json()),
        "steps": Vec::from_iter(steps.iter().map(Step::to_json)),
        "kernels": Vec::from_iter(programs.iter().flat_map(Program::kernels)),
        "nodes": Vec::from_iter(nodes.iter().map(Node::to_json)),
        "growth": Vec::from_iter(journal.growth.iter().filter(|it| it.change != 0).map(growth)),
    });
    Ok(Explained { data, findings, nodes, counters, total, threads })
}

impl Explained {
    fn describe_time(&self) -> String {
        let [typical, low, high] = [self.total.typical, self.total.low, self.total.high].map(duration);
        let plural = if self.threads > 1 { "s" } else { "" };
        format!("{typical} on {} thread{plural} ({low} to {high} in the middle half of the runs)", self.threads)
    }
}

impl Display for Explained {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "A run's steps take {}.", self.describe_time())?;
        for (number, Finding { seconds, summary, advice, steps, .. }) in (1..).zip(&self.findings) {
            let stake = if *seconds > 0.0 { format!("{} at stake: ", duration(*seconds)) } else { String::new() };
            writeln!(f, "\n{number}. {stake}{summary}.")?;
            match &steps[..] {
                [] => {}
                [(_, only)] => writeln!(f, "   At {only:?}.")?,
                [(_, first), others @ ..] => writeln!(f, "   At {first:?} and {} more.", others.len())?,
            }
            writeln!(f, "   {advice}")?;
        }
        if self.findings.is_empty() { writeln!(f, "Nothing stands out.") } else { Ok(()) }
    }
}
