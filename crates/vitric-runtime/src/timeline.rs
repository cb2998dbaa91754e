//! When each worker was busy, for traces.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use vitric_abi::Status;

use crate::pool::{Body, Pool};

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

impl Timeline {
    pub fn new(workers: usize, epoch: Instant) -> Self {
        Self { lanes: (0..workers).map(|_| Lane::default()).collect(), epoch, shifts: Vec::new() }
    }

    pub fn run(&mut self, pool: &Pool, count: i64, task: &Body<'_>) -> Status {
        let now = || self.epoch.elapsed().as_nanos() as i64;
        let status = pool.for_each(count, &|number, worker| {
            let lane = &self.lanes[worker as usize];
            if lane.tasks.fetch_add(1, Relaxed) == 0 {
                lane.start.store(now(), Relaxed);
            }
            let status = task(number, worker);
            lane.end.store(now(), Relaxed);
            status
        });
        for (worker, lane) in self.lanes.iter().enumerate() {
            let (start, end, tasks) = (lane.start.load(Relaxed), lane.end.load(Relaxed), lane.tasks.swap(0, Relaxed));
            self.shifts.extend((tasks > 0).then_some(Shift { worker, start, end, tasks }));
        }
        status
    }
}
