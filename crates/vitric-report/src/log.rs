//! The lines of run-time and compile-time logs, in onnx-mlir's form. Users store these, so the form must not change.

use std::fmt;

use crate::StepName;

pub const START: &str = "==START-REPORT==";

/// What a report is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Statistic {
    /// The time that steps took.
    Perf,
    /// Whether they were vectorised.
    Simd,
    /// Whether they were threaded.
    Par,
    /// Whether they ran on a GPU.
    Device,
}

impl Statistic {
    fn tag(self) -> &'static str {
        match self {
            Self::Perf => "==PERF-REPORT==",
            Self::Simd => "==SIMD-REPORT==",
            Self::Par => "==PAR-REPORT==",
            Self::Device => "==DEVICE-REPORT==",
        }
    }

    /// What an operation ends with where the answer was yes.
    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::Perf => "",
            Self::Simd => "-simd",
            Self::Par => "-par",
            Self::Device => "-device",
        }
    }
}

/// One probe's line. Times are in nanoseconds.
pub struct Reading<'a> {
    pub operation: &'a str,
    /// From [`StepName::node_field`].
    pub nodes: &'a str,
    pub after: bool,
    pub since_previous: u64,
    pub since_start: u64,
}

impl fmt::Display for Reading<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SECOND: u64 = 1_000_000_000;
        let side = if self.after { "after" } else { "before" };
        write!(f, "{}, {}, {}, {side}", Statistic::Perf.tag(), self.operation, self.nodes)?;
        [self.since_previous, self.since_start]
            .iter()
            .try_for_each(|it| write!(f, ", {}.{:09}", it / SECOND, it % SECOND))
    }
}

/// One decision's line.
pub struct Verdict<'a> {
    pub statistic: Statistic,
    pub step: &'a StepName,
    pub taken: bool,
    pub reason: &'a str,
    /// The vector length, the loop level, or the device's threads in a workgroup.
    pub measure: i64,
    /// `None` where a run decides.
    pub trips: Option<i64>,
}

impl fmt::Display for Verdict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { statistic, step, taken, reason, measure, trips } = *self;
        let suffix = if taken { statistic.suffix() } else { "" };
        let (nodes, trips) = (step.node_field(), trips.unwrap_or(-1));
        write!(f, "{}, {}{suffix}, {nodes}, {reason}, {measure}, {trips}", statistic.tag(), step.operation)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} is damaged: {fault}")]
pub struct Damage {
    pub line: usize,
    pub fault: String,
}

/// A timing has no details, but onnx-mlir's reports list this as one.
pub(crate) const AFTER: &str = "after";

/// A line about one step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry<'a> {
    pub operation: &'a str,
    pub node: &'a str,
    /// A decision's remaining fields, as they stand, or [`AFTER`] for a timing.
    pub details: &'a str,
}

/// A log that was captured from a terminal has colour codes. Each line is taken alone, so that a broken one hides no other.
pub(crate) fn without_colours(log: &str) -> String {
    log.lines().map(|line| format!("{}\n", anstream::adapter::strip_str(line))).collect()
}

/// The `after` lines of each run, with their seconds. Lines of other kinds, such as a program's own, are skipped.
pub(crate) fn read_runs(log: &str) -> Result<Vec<Vec<(Entry<'_>, f64)>>, Damage> {
    let mut runs: Vec<Vec<_>> = Vec::new();
    each_line(log, |line| {
        if line.starts_with(START) {
            runs.push(Vec::new());
        }
        let Some(entry) = entry(line, Statistic::Perf)? else { return Ok(()) };
        let [side, elapsed, total] = fields(entry.details, "before or after, and two times")?;
        let (elapsed, _) = (seconds(elapsed)?, seconds(total)?);
        let run = runs.last_mut().ok_or_else(|| format!("no {START} comes before it"))?;
        match side {
            "before" => {}
            AFTER => run.push((Entry { details: AFTER, ..entry }, elapsed)),
            _ => return Err(format!("expected before or after, but found {side:?}")),
        }
        Ok(())
    })?;
    Ok(runs)
}

pub(crate) fn read_verdicts(log: &str, statistic: Statistic) -> Result<Vec<Entry<'_>>, Damage> {
    let mut entries = Vec::new();
    each_line(log, |line| {
        let Some(entry) = entry(line, statistic)? else { return Ok(()) };
        // Another compiler's reason may hold commas.
        if entry.details.rsplitn(3, ',').take(2).filter(|it| it.trim().parse::<i64>().is_ok()).count() < 2 {
            return Err("expected a reason and two whole numbers after the node".into());
        }
        entries.push(entry);
        Ok(())
    })?;
    Ok(entries)
}

fn each_line<'a>(log: &'a str, mut read: impl FnMut(&'a str) -> Result<(), String>) -> Result<(), Damage> {
    (1..).zip(log.lines()).try_for_each(|(line, text)| read(own_part(text)).map_err(|fault| Damage { line, fault }))
}

/// Drops what stands before the tag: a time stamp, or output of the program's that lacked a line end.
fn own_part(line: &str) -> &str {
    let line = line.trim_end();
    let is_tagged = |rest: &&str| {
        let mut tags =
            [Statistic::Perf, Statistic::Simd, Statistic::Par, Statistic::Device].into_iter().map(Statistic::tag);
        *rest == START || tags.any(|tag| rest.strip_prefix(tag).is_some_and(|fields| fields.starts_with(',')))
    };
    line.match_indices('=').map(|(at, _)| &line[at..]).find(is_tagged).unwrap_or(line)
}

fn entry(line: &str, statistic: Statistic) -> Result<Option<Entry<'_>>, String> {
    if !line.starts_with(statistic.tag()) {
        return Ok(None);
    }
    let fields: Vec<&str> = line.splitn(4, ',').map(str::trim).collect();
    let [_, operation, node, details] = fields[..] else { return Err("it is cut short".into()) };
    if operation.is_empty() || !operation.chars().all(|it| it.is_ascii_alphanumeric() || ".-_".contains(it)) {
        return Err(format!("{operation:?} is not the name of an operation"));
    }
    Ok(Some(Entry { operation, node, details }))
}

fn fields<'a, const N: usize>(text: &'a str, expected: &str) -> Result<[&'a str; N], String> {
    let fields: Vec<&str> = text.split(',').map(str::trim).collect();
    fields.try_into().map_err(|_| format!("expected {expected} after the node"))
}

fn seconds(text: &str) -> Result<f64, String> {
    text.parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0).ok_or_else(|| format!("{text:?} is not a time"))
}
