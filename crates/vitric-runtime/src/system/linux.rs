//! Linux.

use std::fs::read_to_string;
use std::ops::Range;
use std::os::unix::thread::JoinHandleExt;
use std::path::Path;
use std::thread::JoinHandle;

use memmap2::{Advice, MmapMut};

pub use super::unix::*;
use super::{Calls, Resident, cgroup};

pub const CALLS: Option<Calls> = Some(Calls::Standard);

/// A kernel without huge pages refuses, and plain pages serve.
pub fn prefer_huge_pages(pages: &MmapMut, part: Range<usize>) {
    let _ = pages.advise_range(Advice::HugePage, part.start, part.len());
}

pub fn populate(pages: &MmapMut, part: Range<usize>) {
    let _ = pages.advise_range(Advice::PopulateWrite, part.start, part.len());
}

/// glibc would otherwise keep all that a compilation once used.
#[cfg(target_env = "gnu")]
pub fn return_free_memory() {
    // SAFETY: it takes no pointer, and may be called at any time.
    unsafe { libc::malloc_trim(0) };
}

/// The physical memory, or the limit of the process's control group where that is lower.
pub fn machine_memory() -> Option<usize> {
    let physical = kilobytes("/proc/meminfo", "MemTotal").and_then(|bytes| bytes.try_into().ok());
    cgroup::memory_limit(Path::new("/")).into_iter().chain(physical).min()
}

pub fn resident_memory() -> Option<Resident> {
    let [now, peak] = ["VmRSS", "VmHWM"].map(|field| kilobytes("/proc/self/status", field));
    Some(Resident { now: now?, peak: peak? })
}

/// Gives bytes.
fn kilobytes(table: &str, field: &str) -> Option<u64> {
    let table = read_to_string(table).ok()?;
    let line = table.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    line.trim().strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024)
}

/// Known where the firmware has told Linux.
pub fn data_cache_bytes(level: u32) -> Option<u32> {
    let level = level.to_string();
    let read = |index: u32, name: &str| {
        let text = read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}"));
        text.map(|text| text.trim().to_owned()).unwrap_or_default()
    };
    let index = (0..4).find(|&index| read(index, "level") == level && read(index, "type") != "Instruction")?;
    read(index, "size").strip_suffix('K')?.parse::<u32>().ok()?.checked_mul(1024).filter(|&bytes| bytes > 0)
}

/// Wakes the worker on another CPU, or moves it there if it is waiting for this one. Its affinity ends as it was.
///
/// In a virtual machine, Linux takes an idle CPU that the host has descheduled for a busy one. It then queues a new or
/// woken thread behind the one that woke it, where it stays until the load is next balanced, some milliseconds later.
pub fn wake_elsewhere(worker: &JoinHandle<()>) {
    let (thread, bytes) = (worker.as_pthread_t() as libc::pthread_t, size_of::<libc::cpu_set_t>());
    // SAFETY: the thread has not been joined, a set of zeros is valid, and the CPU's number is checked against its size.
    unsafe {
        let (mut allowed, here) = (std::mem::zeroed::<libc::cpu_set_t>(), libc::sched_getcpu() as usize);
        let is_narrowed = here < 8 * bytes && libc::pthread_getaffinity_np(thread, bytes, &mut allowed) == 0 && {
            let mut others = allowed;
            libc::CPU_CLR(here, &mut others);
            // An empty set is refused.
            libc::pthread_setaffinity_np(thread, bytes, &others) == 0
        };
        worker.thread().unpark();
        if is_narrowed {
            libc::pthread_setaffinity_np(thread, bytes, &allowed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    fn affinity() -> String {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        status.lines().find(|line| line.starts_with("Cpus_allowed:")).unwrap().into()
    }

    #[test]
    fn a_worker_wakes_and_keeps_its_affinity() {
        let ((woken, has_woken), (restored, is_restored)) = (mpsc::channel(), mpsc::channel());
        let expected = affinity();
        let worker = std::thread::spawn(move || {
            std::thread::park();
            woken.send(()).unwrap();
            is_restored.recv().unwrap();
            assert_eq!(affinity(), expected);
        });
        super::wake_elsewhere(&worker);
        has_woken.recv().unwrap();
        restored.send(()).unwrap();
        worker.join().unwrap();
    }
}
