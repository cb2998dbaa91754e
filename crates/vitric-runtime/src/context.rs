//! All that one run changes, behind the host table.
#![allow(unsafe_code)]

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use vitric_abi::{Host, Purpose, Status, Task};

use crate::heap::Heap;
use crate::timeline::{Shift, Timeline};
use crate::watch::{Stop, Watch};
use crate::{Block, Budget, Filled, FloatMode, Policy, Pool, Shortage};

/// Serves one run at a time, and keeps its temporary memory for the next.
#[repr(C)]
pub struct Context {
    /// First, so that the table's address is the context's.
    host: Host,
    pool: Arc<Pool>,
    heap: Heap,
    epoch: Instant,
    timeline: Option<Timeline>,
    /// Null, or else on the stack of [`Context::watched`].
    watch: *mut Watch<'static>,
    /// Of the inputs, where the policy does not let them be read in place.
    copies: Vec<Filled>,
}

// SAFETY: `watch` is null between runs, and a run uses the table only on the thread that started it.
unsafe impl Send for Context {}

impl Context {
    pub fn new(pool: Arc<Pool>) -> Self {
        let workers = pool.threads() as i64;
        let host = Host { parallel, allocate, free, clock, workers, cancelled: AtomicU32::new(0) };
        let (heap, epoch) = (Heap::default(), Instant::now());
        Self { host, pool, heap, epoch, timeline: None, watch: std::ptr::null_mut(), copies: Vec::new() }
    }

    /// Call this before the first run.
    pub fn within(mut self, budget: &Arc<Budget>) -> Self {
        self.heap.budget = Arc::clone(budget);
        self
    }

    /// Why this run was refused memory, if it was.
    pub fn shortage(&self) -> Option<Shortage> {
        self.heap.shortage
    }

    /// From now on, notes when each worker is busy.
    pub fn watch_workers(&mut self) {
        self.timeline = Some(Timeline::new(self.pool.threads(), self.epoch));
    }

    /// During `run`, a long program asks `stop` about once a millisecond whether to set [`Host::cancelled`]. Also tells
    /// whether the answer was yes.
    pub fn watched<T>(&mut self, stop: Option<Stop<'_>>, run: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let Some(mut watch) = stop.map(Watch::new) else { return (run(self), false) };
        self.watch = (&raw mut watch).cast();
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(self)));
        self.watch = std::ptr::null_mut();
        (outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)), watch.finish())
    }

    /// Where this run is to read an input.
    pub fn input(&mut self, bytes: &[u8]) -> *const u8 {
        if !Policy::current().is_pooled()
            && let Some(copy) = Filled::copied(bytes)
        {
            return self.copies.push_mut(copy).as_ref().as_ptr();
        }
        bytes.as_ptr()
    }

    /// As [`Host::allocate`], for a new block.
    pub fn allocate(&mut self, bytes: usize, purpose: Purpose) -> Option<*mut u8> {
        self.heap.allocate(bytes, purpose)
    }

    /// Those of this run, if workers are watched.
    pub fn shifts(&self) -> &[Shift] {
        self.timeline.as_ref().map_or(&[], |timeline| &timeline.shifts)
    }

    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    pub fn budget(&self) -> &Arc<Budget> {
        &self.heap.budget
    }

    /// When the host's clock read 0.
    pub fn epoch(&self) -> Instant {
        self.epoch
    }

    /// Valid until the context is next moved or borrowed.
    pub fn host(&mut self) -> *mut Host {
        std::ptr::from_mut(self).cast()
    }

    /// Calls a program's entry function in the standard floating-point mode.
    ///
    /// # Safety
    /// `entry` must be sound to call with these arguments.
    pub unsafe fn enter(entry: Task, arguments: *const u64) -> Status {
        let _mode = FloatMode::standard();
        // SAFETY: the caller's promise.
        unsafe { entry(arguments, 0, 0) }
    }

    /// Takes a block that this run has allocated and not freed. Its length is the one last asked for.
    pub fn take(&mut self, block: *const u8) -> Block {
        self.heap.take(block)
    }

    /// Ends a run, failed or not: reclaims every block that was neither freed nor taken.
    pub fn finish(&mut self) {
        self.heap.finish();
        self.copies.clear();
        self.timeline.iter_mut().for_each(|timeline| timeline.shifts.clear());
        *self.host.cancelled.get_mut() = 0;
    }
}

/// # Safety
/// `host` comes from `Context::host`, and only the thread that started the run uses it.
unsafe fn heap<'a>(host: *mut Host) -> &'a mut Heap {
    // SAFETY: the caller's promise; the table is the first field of its context.
    unsafe { &mut (*host.cast::<Context>()).heap }
}

/// # Safety
/// As for [`heap`].
unsafe fn keep_watch(host: *mut Host, now: impl FnOnce() -> Instant) {
    // SAFETY: the caller's promise; the table is the first field of its context, whose watch lives while it is set.
    unsafe {
        if (*host.cast::<Context>()).watch.as_mut().is_some_and(|watch| watch.stops(now())) {
            (*host).cancelled.store(1, Relaxed);
        }
    }
}

unsafe extern "C" fn parallel(host: *mut Host, task: Task, arguments: *const u64, count: i64) -> Status {
    // SAFETY: the table is the first field of its context, and the program vouches for its own task.
    unsafe {
        if count > 1 {
            keep_watch(host, Instant::now);
        }
        let context = host.cast::<Context>();
        match &mut (*context).timeline {
            None => (*context).pool.run(task, arguments, count),
            Some(timeline) => {
                let arguments = arguments.expose_provenance();
                let task = |number, worker| task(std::ptr::with_exposed_provenance(arguments), number, worker);
                timeline.run(&(*context).pool, count, &task)
            }
        }
    }
}

unsafe extern "C" fn allocate(host: *mut Host, previous: *mut u8, bytes: i64, purpose: Purpose) -> *mut u8 {
    // SAFETY: the table's contract.
    let heap = unsafe { heap(host) };
    let block = usize::try_from(bytes).ok().and_then(|bytes| {
        if previous.is_null() { heap.allocate(bytes, purpose) } else { heap.reallocate(previous, bytes, purpose) }
    });
    block.unwrap_or(std::ptr::null_mut())
}

unsafe extern "C" fn free(host: *mut Host, block: *mut u8) {
    if !block.is_null() {
        // SAFETY: the table's contract.
        unsafe { heap(host) }.free(block);
    }
}

unsafe extern "C" fn clock(host: *mut Host) -> i64 {
    let now = Instant::now();
    // SAFETY: the table's contract; it is the first field of its context.
    unsafe {
        keep_watch(host, || now);
        (now - (*host.cast::<Context>()).epoch).as_nanos() as i64
    }
}
