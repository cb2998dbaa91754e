//! `vitric bench`

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use vitric::{Session, Value};
use vitric_runtime::system::resident_memory;

use super::bench_language::{Tokens, bench_language};
use crate::compilation::Compilation;
use crate::inputs::Inputs;
use crate::parsers;
use crate::profiling::{self, MAX_RUNS_LOGGED, Runs};
use crate::progress::while_doing;

const MIN_CALLS: usize = 3;

#[derive(Args)]
#[command(mut_arg("model", |it| it.help("An ONNX file, or a language model's folder")))]
pub struct Arguments {
    /// How long to keep calling the model
    #[arg(long, value_name = "S", default_value = "2", value_parser = parsers::seconds)]
    seconds: Duration,
    /// Print the figures as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tokens: Tokens,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    pub compilation: Compilation,
    #[command(flatten)]
    profiling: profiling::Flags,
}

pub fn bench(
    Arguments { seconds, json, tokens, inputs, compilation, profiling }: &Arguments,
    out: &mut impl Write,
) -> Result<()> {
    if compilation.model.is_dir() || tokens.are_given() {
        ensure!(inputs.are_made_up() && inputs.shapes.is_empty(), "a language model is timed on tokens, not on inputs");
        return bench_language(tokens, compilation, profiling, *json, out);
    }
    ensure!(inputs.runs() == 1, "bench times one set of inputs, but --inputs is given {} times", inputs.runs());
    let before_opening = resident_memory();
    let (session, opening) = timed(|| profiling.open(compilation, |model| inputs.file_list(model, [])))?;
    // Inputs can be read only once the model is known. They count as the caller's: neither in time nor in memory.
    let feed = inputs.feed(0, session.model(), compilation.input_seed())?.values;
    let feed_mib = feed.iter().map(|(_, value)| bytes_in(value)).sum::<usize>() as f64 / (1 << 20) as f64;
    let mut profiles = Runs::default();
    let mut call = || call(&session, &feed, &mut profiles);
    let first_result = opening + while_doing("Compiling and running", &mut call)?;
    let mut calls = while_doing(format!("Timing calls for {} s", seconds.as_secs_f64()), || -> Result<_> {
        call()?;
        let (mut calls, start) = (Vec::new(), Instant::now());
        while calls.len() < MIN_CALLS || start.elapsed() < *seconds {
            calls.push(call()?);
        }
        Ok(calls)
    })?;
    let gained = resident_memory().zip(before_opening).map(|(after, before)| after.peak.saturating_sub(before.now));
    let peak = gained.map(|bytes| (bytes as f64 / f64::from(1 << 20) - feed_mib).max(0.0));

    calls.sort_unstable();
    let [fastest, median, p90, p99] = [0, 50, 90, 99].map(|percent| ms(calls[calls.len() * percent / 100]));
    let (first_result, calls, threads) = (ms(first_result), calls.len(), session.threads());
    if *json {
        let figures = json!({
            "first_result_ms": first_result,
            "min_ms": fastest,
            "median_ms": median,
            "p90_ms": p90,
            "p99_ms": p99,
            "peak_memory_mb": peak,
            "calls": calls,
            "threads": threads,
        });
        writeln!(out, "{figures}")?;
    } else {
        let times =
            [("first result", first_result), ("fastest", fastest), ("median", median), ("p90", p90), ("p99", p99)];
        times.iter().try_for_each(|(label, time)| writeln!(out, "{label:12} {time:12.4} ms"))?;
        peak.iter().try_for_each(|peak| writeln!(out, "{:12} {peak:12.1} MiB", "peak memory"))?;
        writeln!(out, "{:12} {calls:12}\n{:12} {threads:12}", "calls", "threads")?;
    }
    profiling.write(&session, profiles)?;
    compilation.report(&session.statistics())
}

fn call(session: &Session, feed: &[(String, Value<'_>)], profiles: &mut Runs) -> Result<Duration> {
    let (outputs, time) = timed(|| Ok(session.run(feed)?))?;
    if profiles.0.len() < MAX_RUNS_LOGGED {
        profiles.add(&outputs);
    }
    Ok(time)
}

fn timed<T>(action: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((action()?, start.elapsed()))
}

fn ms(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

fn bytes_in(value: &Value<'_>) -> usize {
    value.as_tensor().map_or(0, |tensor| tensor.as_bytes().len())
}
