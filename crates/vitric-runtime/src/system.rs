//! The calls of the operating system that the standard library lacks, behind safe functions.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;

use memmap2::Mmap;

/// How many forks lie between this process and the one that called [`count_forks`].
pub(crate) static FORKS: AtomicU32 = AtomicU32::new(0);

pub(crate) fn count_forks() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Relaxed);
        }
        // SAFETY: the handler touches only an atomic, which a forked child may do.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}

/// Wakes the worker on another CPU, or moves it there if it is waiting for this one. Its affinity ends as it was.
///
/// In a virtual machine, Linux takes an idle CPU that the host has descheduled for a busy one. It then queues a new or
/// woken thread behind the one that woke it, where it stays until the load is next balanced, some milliseconds later.
#[cfg(target_os = "linux")]
pub(crate) fn wake_elsewhere(worker: &JoinHandle<()>) {
    use std::os::unix::thread::JoinHandleExt;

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

#[cfg(not(target_os = "linux"))]
pub(crate) fn wake_elsewhere(worker: &JoinHandle<()>) {
    worker.thread().unpark();
}

/// The file must stay unchanged while the map lives.
pub fn map_file(path: &Path) -> io::Result<Mmap> {
    // SAFETY: the map is read-only, and whoever opens a model is asked to leave its files unchanged.
    unsafe { Mmap::map(&File::open(path)?) }
}

/// Has the global allocator give its free pages back. glibc would otherwise keep all that a compilation once used.
pub fn return_free_memory() {
    // SAFETY: it takes no pointer, and may be called at any time.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0)
    };
}

#[cfg(all(test, target_os = "linux"))]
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
