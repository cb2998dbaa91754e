//! `vitric report`

use std::io::{IsTerminal, Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use regex::Regex;
use vitric::report::{Report, Reporting, Sort, Statistic, Unit};

use crate::parsers::one_of;

const STATISTICS: &[(&str, Statistic)] =
    &[("perf", Statistic::Perf), ("simd", Statistic::Simd), ("par", Statistic::Par), ("device", Statistic::Device)];
const UNITS: &[(&str, Unit)] = &[("s", Unit::Seconds), ("ms", Unit::Milliseconds), ("us", Unit::Microseconds)];
const SORTS: &[(&str, Sort)] = &[("name", Sort::Name), ("num", Sort::Count), ("time", Sort::Time)];
const REPORTINGS: &[(&str, Reporting)] =
    &[("quartile", Reporting::Quartile), ("all", Reporting::All), ("sum", Reporting::Sum)];

#[derive(Args)]
pub struct Arguments {
    /// A log of either kind. On a terminal, its summary has headings and units
    #[arg(conflicts_with = "runtime", required_unless_present_any = ["runtime", "compile"])]
    log: Option<PathBuf>,
    /// A run-time log, from --profile or from onnx-mlir. The summary has onnx-mlir's form
    #[arg(short, long, value_name = "LOG")]
    runtime: Option<PathBuf>,
    /// A compile-time log, from --opt-report or from onnx-mlir
    #[arg(short, long, value_name = "LOG")]
    compile: Option<PathBuf>,
    /// Which statistic [default: simd with a compile-time log, otherwise perf]
    #[arg(short, long, value_name = "KIND", value_parser = one_of(STATISTICS))]
    stats: Option<Statistic>,
    /// Drop the first N runs
    #[arg(short, long, value_name = "N", default_value_t = 0)]
    warmup: usize,
    /// The unit of times [default: s, or with headings, whichever suits each]
    #[arg(short, long, value_parser = one_of(UNITS))]
    unit: Option<Unit>,
    /// 0 lists operations, 1 adds reasons, 2 figures, and 3 nodes
    #[arg(short, long, default_value_t = 0, value_parser = value_parser!(u8).range(0..=3))]
    level: u8,
    /// Count only the operations that match
    #[arg(short, long, value_name = "REGEX")]
    focus: Option<Regex>,
    /// The order of rows [default: time with a run-time log, otherwise name]
    #[arg(long, value_name = "ORDER", value_parser = one_of(SORTS))]
    sort: Option<Sort>,
    /// How runs combine: the mean of the middle half, the mean of all, or the sum
    #[arg(long, value_name = "HOW", default_value = "quartile", value_parser = one_of(REPORTINGS))]
    reporting: Reporting,
}

pub fn report(it: &Arguments, out: &mut impl Write) -> Result<()> {
    let [runtime, compile] = [&it.runtime, &it.compile].map(|path| path.as_deref().map(read).transpose());
    let (mut runtime, mut compile) = (runtime?, compile?);
    if let Some(log) = it.log.as_deref().map(read).transpose()? {
        // One file may hold both kinds. Its decisions are then read only if they are asked for.
        let has_runs = log.contains("==START-REPORT==") || !log.contains("==SIMD-REPORT==");
        let wants_decisions = !has_runs || it.stats.is_some_and(|it| it != Statistic::Perf);
        compile = compile.or_else(|| wants_decisions.then(|| log.clone()));
        runtime = has_runs.then_some(log);
    }
    let focus = it.focus.as_ref().map(|pattern| |operation: &str| pattern.is_match(operation));
    let mut report = Report::new().warmup(it.warmup).level(it.level).reporting(it.reporting);
    report = runtime.as_ref().map_or(report, |log| report.runtime_log(log));
    report = compile.as_ref().map_or(report, |log| report.compile_log(log));
    report = it.stats.map_or(report, |statistic| report.statistic(statistic));
    report = it.unit.map_or(report, |unit| report.unit(unit));
    report = it.sort.map_or(report, |sort| report.sort(sort));
    report = focus.as_ref().map_or(report, |focus| report.focus(focus));
    let text = if it.log.is_some() && stdout().is_terminal() { report.table() } else { report.text() };
    Ok(out.write_all(text?.as_bytes())?)
}

/// Between its own lines a log may hold whatever else the program printed.
fn read(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&std::fs::read(path).with_context(|| format!("cannot read {path:?}"))?).into_owned())
}
