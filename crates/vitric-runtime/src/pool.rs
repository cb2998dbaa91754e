//! The thread pool. A job gives each worker a share of its tasks, and is over when every share is finished.
#![allow(unsafe_code)]

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::sync::{Arc, Mutex, MutexGuard};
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
/// A woken worker wakes so many more. With system calls for each, one caller would take long over 63.
const WOKEN_BY_EACH: usize = 4;
const MOST_TASKS_AT_ONCE: i64 = 1 << 30;
/// As much as a main thread usually has, since the caller and the workers run the same tasks.
const STACK_BYTES: usize = 8 << 20;

pub(crate) type Body<'a> = dyn Fn(i64, i64) -> Status + Sync + 'a;

/// The alignment keeps neighbours off each other's pair of cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Seat {
    share: Share,
}

/// Apart from the seat, since it changes seldom, and so stays in the caches of those that ask.
#[derive(Default)]
struct Bed {
    is_taken: AtomicBool,
    sleeper: Mutex<Option<JoinHandle<()>>>,
}

struct Shared {
    seats: Box<[Seat]>,
    beds: Box<[Bed]>,
    closing: AtomicBool,
}

/// The workers of one process.
struct Crew {
    shared: Arc<Shared>,
    /// The caller included.
    threads: usize,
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
        Self { threads: crew.threads, crew: Mutex::new(crew) }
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
            let seats = unsafe { crew.fork(Job { task, arguments, first }, count) };
            // The caller looks at every share, so each is finished even if no worker comes.
            crew.shared.work(0, 1..seats.len());
            join(seats)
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

    /// As [`Pool::map`], for items of unlike sizes. The largest start first, so that none is left over at the end.
    pub fn map_largest_first<T: Send, R: Send>(
        &self,
        items: Vec<T>,
        size: impl Fn(&T) -> usize,
        f: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        let mut numbered = Vec::from_iter(items.into_iter().enumerate());
        numbered.sort_by_key(|(_, item)| size(item));
        let (turns, waiting) = (vec![(); numbered.len()], Mutex::new(numbered));
        let next = || waiting.lock().expect("it is held only to pop").pop().expect("there is an item for each turn");
        let mut results = self.map(turns, |()| {
            let (number, item) = next();
            (number, f(item))
        });
        results.sort_by_key(|&(number, _)| number);
        results.into_iter().map(|(_, result)| result).collect()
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
            beds: (0..threads).map(|_| Bed::default()).collect(),
            closing: AtomicBool::new(false),
        });
        let spawn = |worker| {
            let own = Arc::clone(&shared);
            let builder = thread::Builder::new().name(format!("vitric-{worker}")).stack_size(STACK_BYTES);
            let handle = builder.spawn(move || own.serve(worker)).ok().inspect(wake_elsewhere)?;
            *shared.beds[worker].sleeper() = Some(handle);
            Some(())
        };
        // Where the system refuses a thread, the crew is smaller.
        let (process, workers) = (Process::current(), (1..threads).map_while(spawn).count());
        Self { shared, threads: workers + 1, process }
    }

    /// Gives the seats that got a share. A small job leaves the others' cache lines alone.
    ///
    /// # Safety
    /// As for [`Pool::run`]. The caller joins before it lets go of the crew.
    unsafe fn fork(&self, job: Job, count: u32) -> &[Seat] {
        let seats = &self.shared.seats[..self.threads.min(count as usize)];
        let boundary = |worker: usize| (u64::from(count) * worker as u64).div_ceil(seats.len() as u64) as u32;
        // Backward, so that a worker that sees its share finds those of the ones that it wakes.
        for (worker, seat) in seats.iter().enumerate().rev() {
            // SAFETY: the caller's promise; the last job has been joined.
            unsafe { seat.share.assign(job, boundary(worker)..boundary(worker + 1)) };
        }
        self.shared.wake_after(0);
        seats
    }
}

fn join(seats: &[Seat]) -> Status {
    let outcome = |seat: &Seat| spin_for(Duration::MAX, || seat.share.outcome()).expect("the wait has no limit");
    seats.iter().map(outcome).fold(0, first_failure)
}

impl Bed {
    fn sleeper(&self) -> MutexGuard<'_, Option<JoinHandle<()>>> {
        self.sleeper.lock().expect("nothing that holds it can panic")
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        if !self.process.is_current() {
            // The handles name the parent's threads, which can be neither joined nor detached here.
            return std::mem::forget(Arc::clone(&self.shared));
        }
        self.shared.closing.store(true, Relaxed);
        let workers: Vec<_> = self.shared.beds.iter().filter_map(|bed| bed.sleeper().take()).collect();
        workers.iter().for_each(|worker| worker.thread().unpark());
        for worker in workers {
            // A worker cannot unwind: its tasks are `extern "C"`.
            let _ = worker.join();
        }
    }
}

impl Shared {
    /// A worker's whole life.
    fn serve(&self, worker: usize) {
        let _mode = FloatMode::standard();
        let (seat, bed, count) = (&self.seats[worker], &self.beds[worker], self.seats.len());
        // If each looked at all the others, their cache lines would cross between all pairs of cores in every job.
        let others = (0..count.next_power_of_two().ilog2()).map(|power| (worker + (1 << power)) % count);
        let is_wanted = || seat.share.has_unclaimed() || self.closing.load(Relaxed);
        while !self.closing.load(Relaxed) {
            if spin_for(SLEEP_AFTER, || is_wanted().then_some(())).is_some() {
                self.wake_after(worker);
                self.work(worker, others.clone());
                continue;
            }
            bed.is_taken.store(true, Relaxed);
            fence(SeqCst);
            if !is_wanted() {
                thread::park();
            }
            bed.is_taken.store(false, Relaxed);
        }
    }

    /// Wakes the worker's children in a tree, if they have work.
    fn wake_after(&self, worker: usize) {
        // Pairs with the fence in `serve`: either the child sees its share, or we see that it sleeps.
        fence(SeqCst);
        for (seat, bed) in self.seats.iter().zip(&self.beds).skip(WOKEN_BY_EACH * worker + 1).take(WOKEN_BY_EACH) {
            if bed.is_taken.load(Relaxed) && seat.share.has_unclaimed() && bed.is_taken.swap(false, Relaxed) {
                bed.sleeper().iter().for_each(wake_elsewhere);
            }
        }
    }

    /// Runs the worker's own share from the front, then the others' from the back, which they would reach last.
    fn work(&self, worker: usize, others: impl Iterator<Item = usize>) {
        self.seats[worker].share.work(worker, Range::next);
        others.for_each(|other| self.seats[other].share.work(worker, Range::next_back));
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
