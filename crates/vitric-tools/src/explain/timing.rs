//! Runs that are timed, and how much they differ.

use std::time::{Duration, Instant};

use vitric_compile::{Readings, Result};
use vitric_report::page::{Json, json};
use vitric_report::summary::typical;

use crate::Trial;

const WARM_UP_RUNS: usize = 2;
const FEWEST_RUNS: usize = 4;
const MOST_RUNS: usize = 200;
const TIME_FOR_RUNS: Duration = Duration::from_secs(1);

/// In seconds: the middle half of some runs, by its mean and its ends.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spread {
    pub typical: f64,
    pub low: f64,
    pub high: f64,
}

impl Spread {
    pub fn of(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        let dropped = samples.len() / 4;
        Self { low: samples[dropped], high: samples[samples.len() - 1 - dropped], typical: typical(&mut samples) }
    }

    /// Of the time in steps.
    pub fn of_runs(runs: &[Readings]) -> Self {
        let total = |run: &Readings| run.steps().map(|(_, time)| time.end - time.start).sum::<i64>() as f64 / 1e9;
        Self::of(runs.iter().map(total).collect())
    }

    pub fn width(self) -> f64 {
        self.high - self.low
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.low <= other.high && other.low <= self.high
    }

    pub fn to_json(self) -> Json {
        json!([self.low, self.high])
    }
}

pub fn profiles(trial: &dyn Trial) -> Result<Vec<Readings>> {
    let run = || -> Result<_> { Ok(trial.run(&[])?.readings.expect("the session profiles")) };
    (0..WARM_UP_RUNS).try_for_each(|_| run().map(drop))?;
    let (mut runs, start) = (Vec::new(), Instant::now());
    while runs.len() < FEWEST_RUNS || (runs.len() < MOST_RUNS && start.elapsed() < TIME_FOR_RUNS) {
        runs.push(run()?);
    }
    Ok(runs)
}
