//! The thread pool. A job gives each worker a share of its tasks, and is over when every share is finished.
#![allow(unsafe_code)]

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use vitric_abi::{Status, Task};

use crate::FloatMode;
use crate::fork::Process;
use crate::share::{Job, Share};
use crate::system::wake_elsewhere;

/// Waking costs tens of microseconds, so a worker stays awake across serial steps and between runs.
const SLEEP_AFTER: Duration = Duration::from_millis(2);
/// From here on a waiting thread offers its core to others, in case there are more threads than cores.
const YIELD_AFTER: Duration = Duration::from_micros(100);
const SPINS_BETWEEN_CLOCK_READS: usize = 128;
const MOST_TASKS_AT_ONCE: i64 = 1 << 30;
/// As much as a main thread usually has, since the caller and the workers run the same tasks.
const STACK_BYTES: usize = 8 << 20;

pub(crate) type Body<'a> = dyn Fn(i64, i64) -> Status + Sync + 'a;

/// The alignment keeps neighbours off each other's pair of cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Seat {
    share: Share,
    asleep: AtomicBool,
}

struct Shared {
    seats: Box<[Seat]>,
    closing: AtomicBool,
}

/// The workers of one process.
struct Crew {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
    process: Process,
}

/// Threads that run numbered tasks. The caller is worker 0. A forked child starts workers of its own when it needs them.
pub struct Pool {
    /// Locked for the length of a job, and never waited for.
    crew: Mutex<Crew>,
    threads: usize,
}

impl Pool {
    /// `None` means as many threads as the process's affinity mask and CPU quota allow.
    pub fn new(threads: Option<usize>) -> Self {
        let threads = threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from)).max(1);
        let crew = Crew::new(threads);
        Self { threads: crew.seats().len(), crew: Mutex::new(crew) }
    }

    /// The caller included.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Runs tasks `0..count` and returns the status of the first that failed.
    /// A caller that finds the pool busy runs them all by itself.
    ///
    /// # Safety
    /// `task` must be sound to call with `arguments` and each of those numbers, from several threads at once.
    pub unsafe fn run(&self, task: Task, arguments: *const u64, count: i64) -> Status {
        let Some(Ok(mut crew)) = (count > 1 && self.threads > 1).then(|| self.crew.try_lock()) else {
            // SAFETY: the caller's promise.
            return (0..count).map(|number| unsafe { task(arguments, number, 0) }).fold(0, first_failure);
        };
        if !crew.process.is_current() {
            *crew = Crew::new(self.threads);
        }
        let batch = |first: i64| {
            let count = (count - first).min(MOST_TASKS_AT_ONCE) as u32;
            // SAFETY: the caller's promise, and the join follows.
            unsafe { crew.fork(Job { task, arguments, first }, count) };
            crew.shared.work(0);
            crew.join()
        };
        (0..count).step_by(MOST_TASKS_AT_ONCE as usize).map(batch).fold(0, first_failure)
    }

    /// Applies `f` to every item, in parallel. The results keep their order, and the first item's panic is passed on.
    pub fn map<T: Send, R: Send>(&self, items: Vec<T>, f: impl Fn(T) -> R + Sync) -> Vec<R> {
        const UNPOISONED: &str = "panics are caught before they reach a lock";
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        let _mode = FloatMode::standard();
        self.for_each(slots.len() as i64, &|number, _| {
            let (item, result) = &mut *slots[number as usize].lock().expect(UNPOISONED);
            *result = item.take().map(|item| panic::catch_unwind(AssertUnwindSafe(|| f(item))));
            0
        });
        let results = slots.into_iter().filter_map(|slot| slot.into_inner().expect(UNPOISONED).1);
        results.map(|result| result.unwrap_or_else(|payload| panic::resume_unwind(payload))).collect()
    }

    /// As [`Pool::run`], where a task is a call of `body` with its number and its worker's.
    pub(crate) fn for_each(&self, count: i64, body: &Body<'_>) -> Status {
        unsafe extern "C" fn call(body: *const u64, number: i64, worker: i64) -> Status {
            // SAFETY: `for_each` passes the address of such a reference, which outlives the job.
            unsafe { (*body.cast::<&Body<'_>>())(number, worker) }
        }
        // SAFETY: `call` expects this argument, and `body` is `Sync`.
        unsafe { self.run(call, (&raw const body).cast(), count) }
    }
}

impl Crew {
    fn new(threads: usize) -> Self {
        let shared = Arc::new(Shared {
            seats: (0..threads).map(|_| Seat::default()).collect(),
            closing: AtomicBool::new(false),
        });
        let spawn = |worker| {
            let shared = Arc::clone(&shared);
            let builder = thread::Builder::new().name(format!("vitric-{worker}")).stack_size(STACK_BYTES);
            builder.spawn(move || shared.serve(worker)).ok().inspect(wake_elsewhere)
        };
        // Where the system refuses a thread, the crew is smaller.
        let (process, workers) = (Process::current(), (1..threads).map_while(spawn).collect());
        Self { shared, workers, process }
    }

    fn seats(&self) -> &[Seat] {
        &self.shared.seats[..=self.workers.len()]
    }

    /// # Safety
    /// As for [`Pool::run`]. The caller joins before it lets go of the crew.
    unsafe fn fork(&mut self, job: Job, count: u32) {
        let seats = self.seats();
        let boundary = |worker: usize| (u64::from(count) * worker as u64).div_ceil(seats.len() as u64) as u32;
        for (worker, seat) in seats.iter().enumerate() {
            // SAFETY: the caller's promise; the last job has been joined.
            unsafe { seat.share.assign(job, boundary(worker)..boundary(worker + 1)) };
        }
        // Pairs with the fence in `serve`: either the worker sees its share, or we see that it sleeps.
        fence(SeqCst);
        for (seat, worker) in seats[1..].iter().zip(&self.workers) {
            if seat.asleep.load(Relaxed) && seat.share.has_unclaimed() && seat.asleep.swap(false, Relaxed) {
                wake_elsewhere(worker);
            }
        }
    }

    fn join(&self) -> Status {
        let outcome = |seat: &Seat| spin_for(Duration::MAX, || seat.share.outcome()).expect("the wait has no limit");
        self.seats().iter().map(outcome).fold(0, first_failure)
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        if !self.process.is_current() {
            // The handles name the parent's threads, which can be neither joined nor detached here.
            return std::mem::forget(std::mem::take(&mut self.workers));
        }
        self.shared.closing.store(true, Relaxed);
        self.workers.iter().for_each(|worker| worker.thread().unpark());
        for worker in self.workers.drain(..) {
            // A worker cannot unwind: its tasks are `extern "C"`.
            let _ = worker.join();
        }
    }
}

impl Shared {
    /// A worker's whole life.
    fn serve(&self, worker: usize) {
        let _mode = FloatMode::standard();
        let seat = &self.seats[worker];
        let is_wanted = || seat.share.has_unclaimed() || self.closing.load(Relaxed);
        while !self.closing.load(Relaxed) {
            if spin_for(SLEEP_AFTER, || is_wanted().then_some(())).is_some() {
                self.work(worker);
                continue;
            }
            seat.asleep.store(true, Relaxed);
            fence(SeqCst);
            if !is_wanted() {
                thread::park();
            }
            seat.asleep.store(false, Relaxed);
        }
    }

    /// Runs the worker's own share from the front, then the others' from the back, which they would reach last.
    fn work(&self, worker: usize) {
        self.seats[worker].share.work(worker, Range::next);
        for seat in self.seats[worker + 1..].iter().chain(&self.seats[..worker]) {
            seat.share.work(worker, Range::next_back);
        }
    }
}

fn first_failure(first: Status, next: Status) -> Status {
    if first == 0 { next } else { first }
}

/// Polls until there is an answer, or the time is up. A short wait never reads the clock.
fn spin_for<T>(limit: Duration, poll: impl Fn() -> Option<T>) -> Option<T> {
    let mut start = None;
    loop {
        for _ in 0..SPINS_BETWEEN_CLOCK_READS {
            if let Some(answer) = poll() {
                return Some(answer);
            }
            std::hint::spin_loop();
        }
        let waited = start.get_or_insert_with(Instant::now).elapsed();
        if waited > limit {
            return None;
        }
        if waited > YIELD_AFTER {
            thread::yield_now();
        }
    }
}
