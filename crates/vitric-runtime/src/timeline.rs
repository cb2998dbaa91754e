//! When each worker was busy, for traces.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use vitric_abi::{Status, Task};

use crate::Pool;

/// One worker's part in one parallel job, from its first task to its last, in nanoseconds on the run's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shift {
    pub worker: usize,
    pub start: i64,
    pub end: i64,
    pub tasks: i64,
}

/// Only its own worker writes it while a job runs, and the join orders those writes before any read.
#[derive(Default)]
#[repr(align(128))]
struct Lane {
    start: AtomicI64,
    end: AtomicI64,
    tasks: AtomicI64,
}

pub(crate) struct Timeline {
    lanes: Box<[Lane]>,
    epoch: Instant,
    pub shifts: Vec<Shift>,
}

struct Watched<'a> {
    task: Task,
    arguments: *const u64,
    timeline: &'a Timeline,
}

impl Timeline {
    pub fn new(workers: usize, epoch: Instant) -> Self {
        Self { lanes: (0..workers).map(|_| Lane::default()).collect(), epoch, shifts: Vec::new() }
    }

    /// # Safety
    /// As for [`Pool::run`].
    pub unsafe fn run(&mut self, pool: &Pool, task: Task, arguments: *const u64, count: i64) -> Status {
        let watched = Watched { task, arguments, timeline: self };
        // SAFETY: the caller's promise; `timed` expects this argument, which outlives the job.
        let status = unsafe { pool.run(timed, (&raw const watched).cast(), count) };
        for (worker, lane) in self.lanes.iter().enumerate() {
            let (start, end, tasks) = (lane.start.load(Relaxed), lane.end.load(Relaxed), lane.tasks.swap(0, Relaxed));
            self.shifts.extend((tasks > 0).then_some(Shift { worker, start, end, tasks }));
        }
        status
    }
}

unsafe extern "C" fn timed(watched: *const u64, number: i64, worker: i64) -> Status {
    // SAFETY: `Timeline::run` passes the address of a `Watched`.
    let Watched { task, arguments, timeline } = unsafe { &*watched.cast::<Watched<'_>>() };
    let (lane, now) = (&timeline.lanes[worker as usize], || timeline.epoch.elapsed().as_nanos() as i64);
    if lane.tasks.fetch_add(1, Relaxed) == 0 {
        lane.start.store(now(), Relaxed);
    }
    // SAFETY: the promise made to `Timeline::run`.
    let status = unsafe { task(*arguments, number, worker) };
    lane.end.store(now(), Relaxed);
    status
}
