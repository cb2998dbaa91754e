//! Logs summed up by operation, in the form of onnx-mlir's `make-report.py`.

mod print;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use self::print::Summary;
use crate::log::{self, AFTER, Damage, Entry, Statistic};
use crate::name::encode_where;

/// The unit of a report's times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unit {
    /// `s`
    #[default]
    Seconds,
    /// `ms`
    Milliseconds,
    /// `us`
    Microseconds,
}

/// The order of a report's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sort {
    /// Alphabetical.
    Name,
    /// The most frequent first.
    Count,
    /// The slowest first.
    Time,
}

/// How the times of several runs become one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reporting {
    /// The mean, without the lowest and the highest quarter.
    #[default]
    Quartile,
    /// The mean.
    All,
    /// The sum.
    Sum,
}

impl Reporting {
    fn combine(self, samples: &mut [f64]) -> f64 {
        samples.sort_by(f64::total_cmp);
        let dropped = if self == Self::Quartile { samples.len() / 4 } else { 0 };
        let kept = &samples[dropped..samples.len() - dropped];
        kept.iter().fold(0.0, |sum, it| sum + it) / if self == Self::Sum { 1.0 } else { kept.len().max(1) as f64 }
    }
}

/// As a report combines runs by default.
pub fn typical(samples: &mut [f64]) -> f64 {
    Reporting::default().combine(samples)
}

#[derive(Clone, Copy)]
pub enum Form {
    /// onnx-mlir's, for scripts.
    Fields,
    /// With headings and units, for people.
    Table,
}

#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    pub runtime: Option<&'a str>,
    pub compile: Option<&'a str>,
    pub statistic: Option<Statistic>,
    pub warmup: usize,
    pub unit: Option<Unit>,
    pub level: u8,
    pub focus: Option<&'a (dyn Fn(&str) -> bool + Sync)>,
    pub sort: Option<Sort>,
    pub reporting: Reporting,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("in the {0} log, {1}")]
    Damaged(&'static str, Damage),
    #[error("this statistic needs a {0} log")]
    Missing(&'static str),
    #[error("the run-time log has no line {}, so it holds no run", log::START)]
    NoRuns,
    #[error("the run-time log holds {runs} run(s), so dropping the first {warmup} leaves none")]
    AllDropped { runs: usize, warmup: usize },
    #[error("the compile-time log has no line of this statistic")]
    NoVerdicts,
}

const RUNTIME: &str = "run-time";
const COMPILE: &str = "compile-time";

#[derive(Clone, Copy, Default)]
struct Tally {
    count: usize,
    seconds: f64,
}

/// Each operation and node, with its first line, and the runs' total.
#[derive(Default)]
struct Times<'a> {
    nodes: Vec<(Entry<'a>, Tally)>,
    total: f64,
}

type Row = (Tally, BTreeMap<String, Tally>);

impl<'a> Request<'a> {
    pub fn summarize(&self, form: Form) -> Result<String, Refusal> {
        let [runtime, compile] = [self.runtime, self.compile].map(|log| log.map(log::without_colours));
        Request { runtime: runtime.as_deref(), compile: compile.as_deref(), ..*self }.summarize_plain(form)
    }

    fn summarize_plain(&self, form: Form) -> Result<String, Refusal> {
        let times = self.runtime.map(|log| self.times(log)).transpose()?;
        let usual = if self.compile.is_some() { Statistic::Simd } else { Statistic::Perf };
        let entries = match self.statistic.unwrap_or(usual) {
            Statistic::Perf => times.as_ref().ok_or(Refusal::Missing(RUNTIME))?.nodes.clone(),
            statistic => self.verdicts(statistic, times.as_ref().map_or(&[], |times| &times.nodes))?,
        };
        let mut rows: BTreeMap<&str, Row> = BTreeMap::new();
        for (entry, own) in entries {
            let (whole, details) = rows.entry(entry.operation).or_default();
            for tally in [whole].into_iter().chain(self.detail(entry).map(|key| details.entry(key).or_default())) {
                *tally = Tally { count: tally.count + own.count, seconds: tally.seconds + own.seconds };
            }
        }
        let total = times.map(|times| times.total);
        let sort = self.sort.unwrap_or(if total.is_some() { Sort::Time } else { Sort::Name });
        let summary = Summary::new(rows, total, sort);
        Ok(match form {
            Form::Fields => summary.as_fields(self.unit.unwrap_or_default()),
            Form::Table => summary.as_table(self.unit),
        })
    }

    fn is_in_focus(&self, entry: &Entry<'_>) -> bool {
        self.focus.is_none_or(|focus| focus(entry.operation))
    }

    /// A node's sample is its time in one run, over all trips of a loop. A run that skipped the node gives none.
    fn times(&self, log: &'a str) -> Result<Times<'a>, Refusal> {
        let runs = log::read_runs(log).map_err(|damage| Refusal::Damaged(RUNTIME, damage))?;
        match runs.len() {
            0 => return Err(Refusal::NoRuns),
            runs if runs <= self.warmup => return Err(Refusal::AllDropped { runs, warmup: self.warmup }),
            _ => {}
        }
        struct Samples<'a> {
            first: Entry<'a>,
            calls: usize,
            last_run: Option<usize>,
            seconds: Vec<f64>,
        }
        let (mut nodes, mut totals) = (BTreeMap::new(), vec![0.0; runs.len() - self.warmup]);
        for (number, run) in runs[self.warmup..].iter().enumerate() {
            for &(first, seconds) in run.iter().filter(|(entry, _)| self.is_in_focus(entry)) {
                let new = Samples { first, calls: 0, last_run: None, seconds: Vec::new() };
                let node = nodes.entry((first.operation, first.node)).or_insert(new);
                let is_same_run = node.last_run.replace(number) == Some(number);
                let so_far = node.seconds.pop_if(|_| is_same_run).unwrap_or(0.0);
                node.seconds.push(so_far + seconds);
                node.calls += 1;
                totals[number] += seconds;
            }
        }
        let tally = |mut node: Samples<'a>| {
            let count = (node.calls as f64 / node.seconds.len() as f64).round() as usize;
            (node.first, Tally { count, seconds: self.reporting.combine(&mut node.seconds) })
        };
        Ok(Times { nodes: nodes.into_values().map(tally).collect(), total: self.reporting.combine(&mut totals) })
    }

    /// Lines that name one node share its time evenly. A node that has a time but no line is listed too.
    fn verdicts(&self, statistic: Statistic, timed: &[(Entry<'a>, Tally)]) -> Result<Vec<(Entry<'a>, Tally)>, Refusal> {
        let log = self.compile.ok_or(Refusal::Missing(COMPILE))?;
        let mut verdicts = log::read_verdicts(log, statistic).map_err(|damage| Refusal::Damaged(COMPILE, damage))?;
        if verdicts.is_empty() {
            return Err(Refusal::NoVerdicts);
        }
        verdicts.retain(|entry| self.is_in_focus(entry));
        let key = |it: &Entry<'a>| (it.operation.strip_suffix(statistic.suffix()).unwrap_or(it.operation), it.node);
        let mut shared: FxHashMap<_, Tally> = FxHashMap::default();
        verdicts.iter().for_each(|entry| shared.entry(key(entry)).or_default().count += 1);
        let mut entries = Vec::new();
        for &(entry, tally) in timed {
            match shared.get_mut(&key(&entry)) {
                Some(shared) => shared.seconds = tally.seconds,
                None => entries.push((Entry { details: "", ..entry }, tally)),
            }
        }
        let share = |Tally { count, seconds }| Tally { count: 1, seconds: seconds / count as f64 };
        entries.extend(verdicts.iter().map(|entry| (*entry, share(shared[&key(entry)]))));
        Ok(entries)
    }

    fn detail(&self, Entry { node, details, .. }: Entry<'_>) -> Option<String> {
        let text = match self.level.max(self.focus.is_some().into()) {
            0 => return None,
            1 => details.split(',').next().unwrap_or_default().to_owned(),
            2 => details.to_owned(),
            _ if details.is_empty() || details == AFTER => node.to_owned(),
            _ => format!("{node}, {details}"),
        };
        Some(encode_where(&text, |_| false))
    }
}
