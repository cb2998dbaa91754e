//! The explain page: one call's compilation, watched, and some runs, timed.

mod journal;
mod limits;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use vitric_compile::{Profiling, Readings, Result, Settings, step_name};
use vitric_generate::{Code, Launch};
use vitric_onnx::Model;
use vitric_pass::Counters;
use vitric_plan::Decision;
use vitric_plan::{Buffer, Placement, Space, Storage, evaluate};
use vitric_report::page::{Json, json};
use vitric_report::summary::typical;

use self::journal::{Fate, Growth, Journal, Outcome};
use crate::{MemoryMap, Open, Trial};

const WARM_UP_RUNS: usize = 2;
const FEWEST_RUNS: usize = 3;
const MOST_RUNS: usize = 200;
const TIME_FOR_RUNS: Duration = Duration::from_secs(1);

/// Gives the page's data. `inputs` are the names and shapes of those that `open` has.
pub fn explain(
    model: &Arc<Model>,
    settings: &Settings,
    inputs: &[(&str, Option<&[usize]>)],
    open: &Open<'_>,
) -> Result<(Json, Counters)> {
    let journal = Arc::new(Mutex::new(Journal::new(model.nodes().len())));
    let shared = Arc::clone(&journal);
    let mut watching = Settings { profiling: Profiling { enabled: true, ..Profiling::default() }, ..settings.clone() };
    watching.watchers.push(Arc::new(move |it, _| shared.lock().unwrap_or_else(PoisonError::into_inner).note(it)));
    let is_offloaded = settings.target.gpu.is_some();
    let subject = (!is_offloaded).then(|| crate::layout::watch(model, &mut watching));
    let trial = open(Arc::clone(model), watching)?;
    let (runs, threads, counters) = (profiles(&*trial)?, trial.threads(), trial.counters());
    // Its workers would compete with those that measure the limits.
    drop(trial);
    let machine = settings.target.here().filter(|target| target.is_machine() && !is_offloaded);
    let limits = machine.and_then(|target| limits::measure(target.tuned_here(), threads));

    let layout = subject.map(|subject| MemoryMap::recover(subject(threads), &mut Counters::default(), None));
    let journal = journal.lock().unwrap_or_else(PoisonError::into_inner);
    let programs = Program::all(model, &journal.outcomes, &runs[0], threads);
    let total = |bytes: fn(&Program<'_>) -> i64| programs.iter().map(bytes);
    let growth = |&Growth { unit, pass, change }: &Growth| json!({ "unit": unit, "pass": pass, "change": change });
    let data = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "level": format!("{:?}", settings.effort),
        "threads": threads,
        "runs": runs.len(),
        "inputs": Vec::from_iter(inputs.iter().map(|(name, shape)| json!({ "name": name, "shape": shape }))),
        "limits": limits.map(|it| json!({
            "lanes": it.lanes, "operations": it.operations, "memory": it.memory_bytes, "cache": it.cache_bytes,
        })),
        "memory": { "workspace": total(|it| it.workspace()).max(), "weights": total(|it| it.weights()).sum::<i64>() },
        "layout": layout.map(|it| it.to_json()),
        "steps": Vec::from_iter(programs.iter().flat_map(|it| it.steps(&runs))),
        "kernels": Vec::from_iter(programs.iter().flat_map(Program::kernels)),
        "nodes": nodes(model, &journal),
        "growth": Vec::from_iter(journal.growth.iter().filter(|it| it.change != 0).map(growth)),
    });
    Ok((data, counters))
}

fn profiles(trial: &dyn Trial) -> Result<Vec<Readings>> {
    let run = || -> Result<_> { Ok(trial.run(&[])?.readings.expect("the session profiles")) };
    (0..WARM_UP_RUNS).try_for_each(|_| run().map(drop))?;
    let (mut runs, start) = (Vec::new(), Instant::now());
    while runs.len() < FEWEST_RUNS || (runs.len() < MOST_RUNS && start.elapsed() < TIME_FOR_RUNS) {
        runs.push(run()?);
    }
    Ok(runs)
}

/// One of the call's programs.
struct Program<'a> {
    model: &'a Model,
    outcome: &'a Outcome,
    symbols: &'a [i64],
    threads: usize,
    /// Where its own begin among those of all programs.
    first_site: usize,
    first_kernel: usize,
}

impl<'a> Program<'a> {
    fn all(model: &'a Model, outcomes: &'a [Outcome], run: &'a Readings, threads: usize) -> Vec<Self> {
        let program = |(number, (outcome, symbols)): (usize, (&'a Outcome, &'a Vec<i64>))| {
            let before = |count: fn(&Outcome) -> usize| outcomes[..number].iter().map(count).sum();
            let (first_site, first_kernel) = (before(|it| it.sites.len()), before(Outcome::kernel_count));
            Self { model, outcome, symbols, threads, first_site, first_kernel }
        };
        outcomes.iter().zip(&run.symbols).enumerate().map(program).collect()
    }

    /// Of the memory that a run writes.
    fn bytes(&self, buffer: &Buffer) -> i64 {
        match buffer.storage {
            _ if buffer.space == Space::Workgroup => 0,
            Storage::Temporary | Storage::Output => evaluate(&buffer.bytes(), self.symbols),
            Storage::Scratch => evaluate(&buffer.worker_stride(), self.symbols) * self.threads as i64,
            Storage::Input(_) | Storage::State { .. } | Storage::Constant(_) | Storage::Prepared => 0,
        }
    }

    fn workspace(&self) -> i64 {
        let plan = &self.outcome.plan;
        let largest = |region: &Vec<_>| region.iter().map(|&id| plan.offsets[id] + self.bytes(&plan.buffers[id])).max();
        plan.workspace.iter().flatten().filter_map(largest).sum()
    }

    fn weights(&self) -> i64 {
        let plan = &self.outcome.plan;
        plan.constants_read().map(|id| evaluate(&plan.buffers[id].bytes(), self.symbols)).sum()
    }

    /// For each launch, its seconds and its trips in one run.
    fn times(&self, runs: &[Readings]) -> Vec<(f64, f64)> {
        let mut all = vec![(vec![0.0; runs.len()], 0.0); self.outcome.launches.len()];
        for (number, run) in runs.iter().enumerate() {
            for (site, time) in run.steps() {
                let Some(site) = site.checked_sub(self.first_site).and_then(|it| self.outcome.sites.get(it)) else {
                    continue;
                };
                let launches = site.launches.clone();
                let share = (time.end - time.start) as f64 / 1e9 / launches.len() as f64;
                for (seconds, trips) in &mut all[launches] {
                    seconds[number] += share;
                    *trips += 1.0;
                }
            }
        }
        all.iter_mut().map(|(seconds, trips)| (typical(seconds), *trips / runs.len() as f64)).collect()
    }

    fn steps(&self, runs: &[Readings]) -> Vec<Json> {
        let Outcome { plan, launches, .. } = self.outcome;
        let (times, live) = (self.times(runs), plan.live_at_calls(|id| self.bytes(&plan.buffers[id])));
        let decision = |it: Decision| json!({ "taken": it.taken, "reason": it.reason });
        let step = |(number, call)| {
            let (Launch { label, origin, decisions, placement, .. }, (seconds, trips)) =
                (&launches[number], times[number]);
            let work = plan.work(call, self.symbols);
            json!({
                "operation": step_name(self.model.nodes(), label, origin).operation,
                "label": label,
                "nodes": origin.nodes(),
                "kernel": self.first_kernel + self.outcome.kernel_number(number),
                "seconds": seconds,
                "trips": trips,
                "operations": work.operations * trips,
                "bytes": work.bytes * trips,
                "live": live[number],
                "vectors": decision(decisions.vectors),
                "threads": decision(decisions.threads),
                "device": placement.reason().map(|reason| json!({ "taken": *placement == Placement::Device, "reason": reason })),
            })
        };
        plan.body_calls().enumerate().map(step).collect()
    }

    /// By their numbers, with gaps for those that no step launches.
    fn kernels(&self) -> Vec<Json> {
        let Outcome { plan, module, shaders, launches, assembly, .. } = self.outcome;
        let mut kernels = vec![Json::Null; self.outcome.kernel_count()];
        for (number, (launch, call)) in launches.iter().zip(plan.body_calls()).enumerate() {
            let kernel = &mut kernels[self.outcome.kernel_number(number)];
            let function = match launch.code {
                Code::Function(id) => Some(&module.functions[id]),
                Code::Shader(id) => Some(&shaders.functions[id]),
                Code::Transfer => None,
            };
            if kernel.is_null() {
                let buffers =
                    call.buffers.iter().enumerate().map(|(slot, &id)| format!("${slot}: {}\n", plan.buffers[id]));
                *kernel = json!({
                    "name": function.map_or(launch.label, |it| &it.name),
                    "formula": format!("{}\n{}", buffers.collect::<String>(), plan.kernel(call)),
                    "ir": function.map(ToString::to_string),
                    "assembly": function.and_then(|it| assembly.get(&it.name)),
                });
            }
        }
        kernels
    }
}

fn nodes(model: &Model, journal: &Journal) -> Vec<Json> {
    let nodes = model.nodes().iter().enumerate().map(|(number, node)| {
        let (fate, pass) = match journal.fate(number) {
            Fate::Runs => ("runs", None),
            Fate::Folded(pass) => ("folded", Some(pass)),
            Fate::Removed(pass) => ("removed", Some(pass)),
        };
        json!({ "name": node.name, "operator": node.operator, "fate": fate, "pass": pass })
    });
    nodes.collect()
}
