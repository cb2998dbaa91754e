//! What open sizes cost: in each run, and in further compilations.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use vitric_compile::{Remark, Result, Settings};
use vitric_graph::Source;
use vitric_onnx::Model;

use super::journal::Outcome;
use super::timing::{Spread, profiles};
use crate::Open;

pub struct Recompilation {
    /// The first call is 1.
    pub call: usize,
    /// The guard that it failed.
    pub reason: String,
    /// What the call took beyond the same call again.
    pub seconds: f64,
}

/// A run's time with every size a number, if the program has left one of its inputs' open.
pub fn time_with_fixed(
    first: &Outcome,
    model: &Arc<Model>,
    profiling: &Settings,
    open: &Open<'_>,
) -> Result<Option<Spread>> {
    let is_open = first.plan.facts.symbols().any(|(_, source)| matches!(source, Source::InputSize { .. }));
    if !is_open || !profiling.symbolic {
        return Ok(None);
    }
    let trial = open(Arc::clone(model), Settings { symbolic: false, ..unwatched(profiling) })?;
    Ok(Some(Spread::of_runs(&profiles(&*trial)?)))
}

/// Those that the later calls cause, in a session that has made the first.
pub fn recompilations(model: &Arc<Model>, settings: &Settings, open: &Open<'_>) -> Result<Vec<Recompilation>> {
    let reasons = Arc::new(Mutex::new(Vec::new()));
    let (shared, take) =
        (Arc::clone(&reasons), || std::mem::take(&mut *reasons.lock().unwrap_or_else(PoisonError::into_inner)));
    let listener = move |remark| {
        if let Remark::Compiling { reason, .. } = remark {
            shared.lock().unwrap_or_else(PoisonError::into_inner).push(reason);
        }
    };
    let trial = open(Arc::clone(model), Settings { listener: Some(Arc::new(listener)), ..unwatched(settings) })?;
    trial.run(&[])?;
    take();
    let timed = |number| {
        let start = Instant::now();
        trial.run_later(number).map(|outcome| outcome.map(|()| start.elapsed().as_secs_f64()))
    };
    let mut found = Vec::new();
    for (number, first) in (0..).map_while(|number| Some((number, timed(number)?))) {
        let (first, Some(reason)) = (first?, take().into_iter().next()) else { continue };
        let again = timed(number).expect("the call is still there")?;
        found.push(Recompilation { call: number + 2, reason, seconds: (first - again).max(0.0) });
    }
    Ok(found)
}

fn unwatched(settings: &Settings) -> Settings {
    Settings { watchers: Vec::new(), listener: None, ..settings.clone() }
}
