//! One worker's share of a job's tasks.
//!
//! Whoever runs them reads the job only after claiming a task, and counts its tasks as finished only after its last use
//! of the job. So the job lives as long as anyone looks at it, and nobody waits for a worker that came late or not at all.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use vitric_abi::{Status, Task};

use crate::processor;

const NO_FAILURE: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub(crate) struct Job {
    pub task: Task,
    pub arguments: *const u64,
    /// Added to the number of each task.
    pub first: i64,
}

/// Small enough for one cache line, since forking and joining cost what it costs to move lines between cores.
#[derive(Default)]
pub(crate) struct Share {
    /// Both ends of the range lie in one word, so that the owner and a thief cannot claim the same task.
    unclaimed: AtomicU64,
    unfinished: AtomicU32,
    /// The task's number above its status, so that the minimum is the first failure.
    failure: AtomicU64,
    job: UnsafeCell<Option<Job>>,
}

// SAFETY: `job` is written only while no task is unfinished, and read only while one is.
unsafe impl Sync for Share {}
// SAFETY: `assign` is promised that the job's arguments may be used from any thread.
unsafe impl Send for Share {}

impl Share {
    /// # Safety
    /// The share's last tasks are finished, and nobody else assigns to it. Until these are finished too, the job's task
    /// is sound to call with their numbers, from any threads.
    pub unsafe fn assign(&self, job: Job, tasks: Range<u32>) {
        // SAFETY: the caller's promise.
        unsafe { *self.job.get() = Some(job) };
        self.failure.store(NO_FAILURE, Relaxed);
        self.unfinished.store(tasks.len() as u32, Relaxed);
        self.unclaimed.store(pack(tasks), Release);
    }

    pub fn has_unclaimed(&self) -> bool {
        !unpack(self.unclaimed.load(Relaxed)).is_empty()
    }

    /// The status of the first task that failed, once all are finished.
    pub fn outcome(&self) -> Option<Status> {
        (self.unfinished.load(Acquire) == 0).then(|| match self.failure.load(Relaxed) {
            NO_FAILURE => 0,
            failure => failure as Status,
        })
    }

    /// Runs tasks until none is unclaimed. `take` chooses the end that they come from.
    pub fn work(&self, worker: usize, take: impl Fn(&mut Range<u32>) -> Option<u32>) {
        let mut finished = 0;
        while let Some(number) = self.claim(&take) {
            // SAFETY: a claimed task is unfinished, so nobody writes the job.
            let job = unsafe { *self.job.get() }.expect("tasks belong to a job");
            if finished == 0 {
                processor::fetch_afresh();
            }
            // SAFETY: the promise made to `assign`.
            let status = unsafe { (job.task)(job.arguments, job.first + i64::from(number), worker as i64) };
            if status != 0 {
                self.failure.fetch_min(u64::from(number) << 32 | u64::from(status), Relaxed);
            }
            finished += 1;
        }
        if finished > 0 {
            self.unfinished.fetch_sub(finished, Release);
        }
    }

    fn claim(&self, take: impl Fn(&mut Range<u32>) -> Option<u32>) -> Option<u32> {
        let before = self.unclaimed.fetch_update(Acquire, Relaxed, |word| {
            let mut tasks = unpack(word);
            take(&mut tasks).map(|_| pack(tasks))
        });
        take(&mut unpack(before.ok()?))
    }
}

fn pack(tasks: Range<u32>) -> u64 {
    u64::from(tasks.start) << 32 | u64::from(tasks.end)
}

fn unpack(word: u64) -> Range<u32> {
    (word >> 32) as u32..word as u32
}
