//! What the probes of one run have recorded.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use vitric_report::StepName;
use vitric_report::log::{Reading, START};
use vitric_report::trace::{self, Activity, Span};
use vitric_runtime::{Context, Shift};

/// Times are in nanoseconds since the run began. It prints as a log.
#[derive(Clone)]
pub struct Readings {
    began: Instant,
    records: Vec<Record>,
    /// Those of one step lie together, in the order of the steps.
    shifts: Vec<Shift>,
    /// For each program, as it left them.
    pub symbols: Vec<Vec<i64>>,
    /// For each site.
    pub names: Arc<[StepName]>,
    threads: usize,
}

#[derive(Clone)]
struct Record {
    site: usize,
    after: bool,
    time: i64,
}

impl Readings {
    /// `device_times` has the nanoseconds of each step on a device, by the place of its second record.
    pub(crate) fn new(
        records: &[u8],
        symbols: &[i64],
        names: &Arc<[StepName]>,
        context: &Context,
        device_times: &[(u64, i64)],
    ) -> Self {
        let ([_, zero], pairs) = bytemuck::cast_slice(records).split_first().expect("the start is recorded");
        let record =
            |&[mark, time]: &[i64; 2]| Record { site: mark as usize / 2, after: mark % 2 == 1, time: time - zero };
        let shift = |&it: &Shift| Shift { start: it.start - zero, end: it.end - zero, ..it };
        let mut records: Vec<Record> = pairs.iter().map(record).collect();
        give_device_times(&mut records, device_times);
        Self {
            began: context.epoch() + Duration::from_nanos(*zero as u64),
            records,
            shifts: context.shifts().iter().map(shift).collect(),
            symbols: vec![symbols.to_vec()],
            names: Arc::clone(names),
            threads: context.pool().threads(),
        }
    }

    /// Adds those of the program that resumed the run.
    pub fn append(&mut self, later: Readings) {
        let (delay, first_site) = ((later.began - self.began).as_nanos() as i64, self.names.len());
        self.records.extend(later.records.iter().map(|it| Record {
            site: first_site + it.site,
            time: delay + it.time,
            ..*it
        }));
        self.shifts.extend(later.shifts.iter().map(|it| Shift { start: delay + it.start, end: delay + it.end, ..*it }));
        self.symbols.extend(later.symbols);
        self.names = self.names.iter().chain(&*later.names).cloned().collect();
    }

    /// The site of each step that ran, and when it did.
    pub fn steps(&self) -> impl Iterator<Item = (usize, Range<i64>)> {
        self.records.as_chunks().0.iter().map(|[before, after]| (before.site, before.time..after.time))
    }

    /// As JSON in Chrome's format.
    pub fn trace(runs: &[&Readings]) -> String {
        let first = runs.iter().map(|run| run.began).min();
        let spans =
            runs.iter().flat_map(|run| run.spans((run.began - first.expect("there is a run")).as_nanos() as i64));
        trace::chrome(runs.iter().map(|run| run.threads).max().unwrap_or(0), spans)
    }

    /// The run begins at `start` on the trace's clock.
    fn spans(&self, start: i64) -> Vec<Span<'_>> {
        let Readings { records, shifts, .. } = self;
        let span = |thread, from, to, what| Span { thread, start: start + from, end: start + to, what };
        let mut spans = vec![span(0, 0, records.last().map_or(0, |record| record.time), Activity::Run)];
        for (site, time) in self.steps() {
            let name = &self.names[site];
            spans.push(span(0, time.start, time.end, Activity::Step(name)));
            let later = &shifts[shifts.partition_point(|shift| shift.start < time.start)..];
            let within = later.iter().take_while(|shift| shift.start < time.end);
            spans.extend(within.map(|it| span(it.worker, it.start, it.end, Activity::Tasks(name, it.tasks))));
        }
        spans
    }
}

/// The probes around a step on a device only see it being queued. It gets the length that the device has measured, and
/// later steps move back as far as they must to follow it.
fn give_device_times(records: &mut [Record], device_times: &[(u64, i64)]) {
    let (mut measured, mut busy_until) = (device_times.iter().peekable(), 0);
    for (number, [before, after]) in (1..).zip(records.as_chunks_mut().0) {
        let on_device = measured.next_if(|&&(place, _)| place == 2 * number * size_of::<[i64; 2]>() as u64);
        let length = on_device.map_or(after.time - before.time, |&(_, length)| length);
        before.time = before.time.max(busy_until);
        busy_until = before.time + length;
        after.time = busy_until;
    }
}

impl fmt::Display for Readings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{START}")?;
        let (fields, mut previous) = (Vec::from_iter(self.names.iter().map(StepName::node_field)), 0);
        self.records.iter().try_for_each(|record| {
            let (operation, nodes) = (&self.names[record.site].operation[..], &fields[record.site][..]);
            let since_start = record.time as u64;
            let since_previous = since_start - std::mem::replace(&mut previous, since_start);
            writeln!(f, "{}", Reading { operation, nodes, after: record.after, since_previous, since_start })
        })
    }
}
