//! The times of one run's steps.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use vitric_onnx::NodeInfo;
use vitric_pass::Origin;
use vitric_plan::passes::ProbeFilter;
use vitric_report::StepName;
use vitric_report::log::{Reading, START};
use vitric_report::trace::{self, Activity, Span};

use crate::{Model, Options, Outputs};
use vitric_compile::Readings;

pub(crate) type OperationFilter = dyn Fn(&str) -> bool + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub enabled: bool,
    pub workers: bool,
    pub operations: Option<Arc<OperationFilter>>,
}

impl Options {
    /// Whether each run times its steps, for [`Outputs::profile`]. The steps themselves are the same either way.
    pub fn profile(self, enabled: bool) -> Self {
        Self { profiling: Settings { enabled, ..self.profiling }, ..self }
    }

    /// Has a profile time only the steps whose operation, such as `vitric.Conv.Relu`, is `wanted`.
    pub fn profile_ops(self, wanted: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { profiling: Settings { operations: Some(Arc::new(wanted)), ..self.profiling }, ..self }
    }

    /// Whether a profile also notes when each thread works, for [`Profile::trace`]. That reads the clock in every task.
    pub fn profile_threads(self, workers: bool) -> Self {
        Self { profiling: Settings { workers, ..self.profiling }, ..self }
    }
}

impl Settings {
    /// `None` for no probes at all.
    pub fn filter(&self, model: &Model) -> Option<Box<ProbeFilter>> {
        let (operations, onnx) = (self.operations.clone(), Arc::clone(&model.onnx));
        let wanted = move |label: &str, origin: &Origin| {
            operations.as_ref().is_none_or(|wanted| wanted(&step_name(onnx.nodes(), label, origin).operation))
        };
        self.enabled.then(|| Box::new(wanted) as _)
    }
}

pub(crate) fn step_name(nodes: &[NodeInfo], label: &str, origin: &Origin) -> StepName {
    let nodes = origin.nodes().iter().map(|&number| &nodes[number as usize]);
    StepName::new(label, nodes.map(|node| (&node.operator[..], &node.name[..])))
}

impl Outputs {
    /// How long the run's steps took, if [`Options::profile`] asked for that.
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }
}

/// The times of one run's steps.
///
/// It prints as a log in onnx-mlir's form. The logs of several runs, one after another, are what a
/// [`Report`](crate::report::Report) reads.
#[derive(Clone)]
pub struct Profile {
    pub(crate) readings: Arc<Readings>,
    /// For each pair of probes.
    pub(crate) names: Arc<[StepName]>,
    pub(crate) threads: usize,
}

impl Profile {
    /// Each step that ran, in order and once for each trip of a loop: its operation, its nodes' names and its time.
    pub fn steps(&self) -> impl Iterator<Item = (&str, &[String], Duration)> {
        self.readings.steps().map(|(site, time)| {
            let StepName { operation, nodes } = &self.names[site];
            (&operation[..], &nodes[..], Duration::from_nanos((time.end - time.start) as u64))
        })
    }

    /// The runs as JSON in Chrome's trace format, which Perfetto opens. Each thread has a lane, though those of the
    /// workers are empty without [`Options::profile_threads`].
    pub fn trace(runs: &[Profile]) -> String {
        let first = runs.iter().map(|run| run.readings.began).min();
        let spans = |run| Self::spans(run, (run.readings.began - first.expect("there is a run")).as_nanos() as i64);
        trace::chrome(runs.iter().map(|run| run.threads).max().unwrap_or(0), runs.iter().flat_map(spans))
    }

    /// With the steps of the program that resumed the run.
    pub(crate) fn followed_by(mut self, readings: Readings, names: &[StepName]) -> Self {
        Arc::make_mut(&mut self.readings).append(readings, self.names.len());
        Self { names: self.names.iter().chain(names).cloned().collect(), ..self }
    }

    /// The run begins at `start` on the trace's clock.
    fn spans(&self, start: i64) -> Vec<Span<'_>> {
        let Readings { records, shifts, .. } = &*self.readings;
        let span = |thread, from, to, what| Span { thread, start: start + from, end: start + to, what };
        let mut spans = vec![span(0, 0, records.last().map_or(0, |record| record.time), Activity::Run)];
        for (site, time) in self.readings.steps() {
            let name = &self.names[site];
            spans.push(span(0, time.start, time.end, Activity::Step(name)));
            let later = &shifts[shifts.partition_point(|shift| shift.start < time.start)..];
            let within = later.iter().take_while(|shift| shift.start < time.end);
            spans.extend(within.map(|it| span(it.worker, it.start, it.end, Activity::Tasks(name, it.tasks))));
        }
        spans
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{START}")?;
        let (fields, mut previous) = (Vec::from_iter(self.names.iter().map(StepName::node_field)), 0);
        self.readings.records.iter().try_for_each(|record| {
            let (operation, nodes) = (&self.names[record.site].operation[..], &fields[record.site][..]);
            let since_start = record.time as u64;
            let since_previous = since_start - std::mem::replace(&mut previous, since_start);
            writeln!(f, "{}", Reading { operation, nodes, after: record.after, since_previous, since_start })
        })
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.steps()).finish()
    }
}
