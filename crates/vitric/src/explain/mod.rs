//! The explain page: one call's compilation, watched, and some runs, timed.

mod journal;
mod limits;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use vitric_generate::{Decision, Launch};
use vitric_plan::{Buffer, Storage, evaluate};
use vitric_report::page::{self, Json, json};
use vitric_report::summary::typical;

use self::journal::{Fate, Growth, Journal, Outcome};
use crate::profile::{Settings, step_name};
use crate::session::instruction_set;
use crate::{Layout, Model, Options, Profile, Result, Session, Statistics, Tensor, Value};

const WARM_UP_RUNS: usize = 2;
const FEWEST_RUNS: usize = 3;
const MOST_RUNS: usize = 200;
const TIME_FOR_RUNS: Duration = Duration::from_secs(1);

/// Where a model's time goes on one set of inputs, and what the compiler made of the model.
pub struct Explanation {
    data: Json,
    statistics: Statistics,
}

impl Explanation {
    /// Compiles the model, runs it for about a second, and measures the machine's limits, which briefly takes 256 MiB.
    pub fn new(model: &Model, options: &Options, inputs: &[(impl AsRef<str>, Value<'_>)]) -> Result<Self> {
        let journal = Arc::new(Mutex::new(Journal::new(model.onnx.nodes().len())));
        let shared = Arc::clone(&journal);
        let options = Options { profiling: Settings { enabled: true, ..Settings::default() }, ..options.clone() }
            .after_each_pass(move |it| shared.lock().unwrap_or_else(PoisonError::into_inner).note(it.inner));
        let (options, subject) = crate::layout::watch(model, options);
        let session = Session::new(model.clone(), &options)?;
        let (runs, threads, statistics) = (profiles(&session, inputs)?, session.threads(), session.statistics());
        // Its workers would compete with those that measure the limits.
        drop(session);
        let limits = instruction_set(options.target)?.and_then(|isa| limits::measure(isa, threads));

        let subject = subject(threads).expect("a run follows a compilation");
        let layout = Layout::recover(subject, Default::default(), None);
        let journal = journal.lock().unwrap_or_else(PoisonError::into_inner);
        let subjects = Subject::all(model, &journal.outcomes, &runs[0], threads);
        let total = |bytes: fn(&Subject<'_>) -> i64| subjects.iter().map(bytes);
        let input =
            |name: &str, value: &Value<'_>| json!({ "name": name, "shape": value.as_tensor().map(Tensor::shape) });
        let growth = |&Growth { unit, pass, change }: &Growth| json!({ "unit": unit, "pass": pass, "change": change });
        let data = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "level": format!("{:?}", options.level),
            "threads": threads,
            "runs": runs.len(),
            "inputs": Vec::from_iter(inputs.iter().map(|(name, value)| input(name.as_ref(), value))),
            "limits": limits.map(|it| json!({
                "lanes": it.lanes, "operations": it.operations, "memory": it.memory_bytes, "cache": it.cache_bytes,
            })),
            "memory": { "workspace": total(|it| it.workspace()).max(), "weights": total(|it| it.weights()).sum::<i64>() },
            "layout": layout.to_json(),
            "steps": Vec::from_iter(subjects.iter().flat_map(|it| it.steps(&runs))),
            "kernels": Vec::from_iter(subjects.iter().flat_map(Subject::kernels)),
            "nodes": nodes(model, &journal),
            "growth": Vec::from_iter(journal.growth.iter().filter(|it| it.change != 0).map(growth)),
        });
        Ok(Self { data, statistics })
    }

    /// One page that needs no other file. It is for people, and may change with any version.
    pub fn to_html(&self, title: &str) -> String {
        page::render(title, &self.data)
    }

    /// Those of its compilation.
    pub fn statistics(&self) -> &Statistics {
        &self.statistics
    }
}

impl fmt::Debug for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Explanation").finish_non_exhaustive()
    }
}

fn profiles(session: &Session, inputs: &[(impl AsRef<str>, Value<'_>)]) -> Result<Vec<Profile>> {
    // Other draws could lead to other programs than the one that is explained.
    let run = || Ok(session.run_as_first(inputs)?.profile.expect("the session profiles"));
    (0..WARM_UP_RUNS).try_for_each(|_| run().map(drop))?;
    let (mut runs, start) = (Vec::new(), Instant::now());
    while runs.len() < FEWEST_RUNS || (runs.len() < MOST_RUNS && start.elapsed() < TIME_FOR_RUNS) {
        runs.push(run()?);
    }
    Ok(runs)
}

/// One of the call's programs.
struct Subject<'a> {
    model: &'a Model,
    outcome: &'a Outcome,
    symbols: &'a [i64],
    threads: usize,
    /// Where its own begin among those of all programs.
    first_site: usize,
    first_kernel: usize,
}

impl<'a> Subject<'a> {
    fn all(model: &'a Model, outcomes: &'a [Outcome], run: &'a Profile, threads: usize) -> Vec<Self> {
        let subject = |(number, (outcome, symbols)): (usize, (&'a Outcome, &'a Vec<i64>))| {
            let before = |count: fn(&Outcome) -> usize| outcomes[..number].iter().map(count).sum();
            let (first_site, first_kernel) = (before(|it| it.sites.len()), before(|it| it.module.functions.len()));
            Self { model, outcome, symbols, threads, first_site, first_kernel }
        };
        outcomes.iter().zip(&run.readings.symbols).enumerate().map(subject).collect()
    }

    /// Of the memory that a run writes.
    fn bytes(&self, buffer: &Buffer) -> i64 {
        match buffer.storage {
            Storage::Temporary | Storage::Output => evaluate(&buffer.bytes(), self.symbols),
            Storage::Scratch => evaluate(&buffer.worker_stride(), self.symbols) * self.threads as i64,
            Storage::Input(_) | Storage::Constant(_) | Storage::Prepared => 0,
        }
    }

    fn workspace(&self) -> i64 {
        let plan = &self.outcome.plan;
        let largest = |region: &Vec<_>| region.iter().map(|&id| self.bytes(&plan.buffers[id])).max();
        plan.workspace.iter().flatten().filter_map(largest).sum()
    }

    fn weights(&self) -> i64 {
        let plan = &self.outcome.plan;
        plan.constants_read().map(|id| evaluate(&plan.buffers[id].bytes(), self.symbols)).sum()
    }

    /// For each launch, its seconds and its trips in one run.
    fn times(&self, runs: &[Profile]) -> Vec<(f64, f64)> {
        let mut all = vec![(vec![0.0; runs.len()], 0.0); self.outcome.launches.len()];
        for (number, run) in runs.iter().enumerate() {
            for (site, time) in run.readings.steps() {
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

    fn steps(&self, runs: &[Profile]) -> Vec<Json> {
        let Outcome { plan, launches, .. } = self.outcome;
        let (times, live) = (self.times(runs), plan.live_at_calls(|id| self.bytes(&plan.buffers[id])));
        let decision = |it: Decision| json!({ "taken": it.taken, "reason": it.reason });
        let step = |(number, call)| {
            let (Launch { label, origin, function, decisions, .. }, (seconds, trips)) =
                (&launches[number], times[number]);
            let work = plan.work(call, self.symbols);
            json!({
                "operation": step_name(self.model.onnx.nodes(), label, origin).operation,
                "label": label,
                "nodes": origin.nodes(),
                "kernel": self.first_kernel + function.as_u32() as usize,
                "seconds": seconds,
                "trips": trips,
                "operations": work.operations * trips,
                "bytes": work.bytes * trips,
                "live": live[number],
                "vectors": decision(decisions.vectors),
                "threads": decision(decisions.threads),
            })
        };
        plan.calls().skip(plan.setup.len()).enumerate().map(step).collect()
    }

    /// By function, with gaps for those that no step launches.
    fn kernels(&self) -> Vec<Json> {
        let Outcome { plan, module, launches, assembly, .. } = self.outcome;
        let mut kernels = vec![Json::Null; module.functions.len()];
        for (launch, call) in launches.iter().zip(plan.calls().skip(plan.setup.len())) {
            let (kernel, function) =
                (&mut kernels[launch.function.as_u32() as usize], &module.functions[launch.function]);
            if kernel.is_null() {
                let buffers =
                    call.buffers.iter().enumerate().map(|(slot, &id)| format!("${slot}: {}\n", plan.buffers[id]));
                *kernel = json!({
                    "name": function.name,
                    "formula": format!("{}\n{}", buffers.collect::<String>(), plan.kernel(call)),
                    "ir": function.to_string(),
                    "assembly": assembly.get(&function.name),
                });
            }
        }
        kernels
    }
}

fn nodes(model: &Model, journal: &Journal) -> Vec<Json> {
    let nodes = model.onnx.nodes().iter().enumerate().map(|(number, node)| {
        let (fate, pass) = match journal.fate(number) {
            Fate::Runs => ("runs", None),
            Fate::Folded(pass) => ("folded", Some(pass)),
            Fate::Removed(pass) => ("removed", Some(pass)),
        };
        json!({ "name": node.name, "operator": node.operator, "fate": fate, "pass": pass })
    });
    nodes.collect()
}
