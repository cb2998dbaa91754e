//! The table through which a compiled program reaches everything outside itself.

use std::sync::atomic::AtomicU32;

use crate::Status;

/// The signature of every compiled function. Its parameters lie in `arguments`, eight bytes each.
pub type Task = unsafe extern "C" fn(arguments: *const u64, task: i64, worker: i64) -> Status;

/// How long an allocation must last.
#[repr(u64)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// Until it is freed, or else until the run ends.
    Temporary = 0,
    /// The caller takes it when the run succeeds.
    Output = 1,
}

/// One run's view of its host. Only the entry function calls these, on the thread that started the run.
#[repr(C)]
pub struct Host {
    /// Runs tasks `0..count`, each once, and returns the status of the lowest-numbered one that failed.
    /// Tasks that run at the same time get different values of `worker`, all below `workers`.
    pub parallel: unsafe extern "C" fn(host: *mut Host, task: Task, arguments: *const u64, count: i64) -> Status,
    /// Returns `bytes` bytes at a multiple of 64, or null where that is impossible (a negative count included).
    /// Unless `previous` is null, it is freed and its contents carry over; repeated growth takes amortised linear time.
    pub allocate: unsafe extern "C" fn(host: *mut Host, previous: *mut u8, bytes: i64, purpose: Purpose) -> *mut u8,
    /// Does nothing for null.
    pub free: unsafe extern "C" fn(host: *mut Host, block: *mut u8),
    /// Nanoseconds on a monotonic clock. A loop reads it now and then, so that a host can notice a deadline.
    pub clock: unsafe extern "C" fn(host: *mut Host) -> i64,
    pub workers: i64,
    /// The run stops at its next look once this is not 0.
    pub cancelled: AtomicU32,
}
