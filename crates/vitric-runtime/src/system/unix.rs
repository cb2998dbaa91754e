//! What POSIX offers.

use std::fs::OpenOptions;
use std::io;
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::{Mmap, UncheckedAdvice};

use super::Calls;
pub use super::portable::*;

pub const CALLS: Option<Calls> = if cfg!(target_arch = "x86_64") { Some(Calls::Standard) } else { None };
pub const LOADS_LIBRARIES: bool = true;

pub(super) fn page_bytes() -> usize {
    // SAFETY: it takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

pub fn make_last_page_writable(code: &mut Executable) -> io::Result<()> {
    let last = code[code.len().saturating_sub(1) / page_bytes() * page_bytes()..].as_ptr();
    // SAFETY: the page is of this mapping, which nothing else uses.
    let status = unsafe { libc::mprotect(last.cast_mut().cast(), page_bytes(), libc::PROT_READ | libc::PROT_WRITE) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// # Safety
/// Nothing touches them afterwards.
pub unsafe fn forbid(pages: &mut [u8]) -> bool {
    // SAFETY: the caller touches them no more.
    unsafe { libc::mprotect(pages.as_mut_ptr().cast(), pages.len(), libc::PROT_NONE) == 0 }
}

/// # Safety
/// The map is shared and read-only.
pub unsafe fn drop_resident_pages(file: &Mmap) {
    // SAFETY: a dropped page of such a map is read again with the same contents.
    let _ = unsafe { file.unchecked_advise(UncheckedAdvice::DontNeed) };
}

pub fn may_be_mapped(addresses: Range<usize>) -> bool {
    let start = addresses.start / page_bytes() * page_bytes();
    // SAFETY: it writes to no memory, and reports a range with holes.
    unsafe { libc::msync(start as *mut _, addresses.end - start, libc::MS_ASYNC) == 0 }
}

pub fn machine_memory() -> Option<usize> {
    // SAFETY: it takes no pointer.
    usize::try_from(unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) }).ok()?.checked_mul(page_bytes())
}

pub fn count_forks() {
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    // SAFETY: the handler touches only an atomic, which a forked child may do.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

pub fn file_identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|it| (it.dev(), it.ino()))
}

pub fn private_file() -> OpenOptions {
    OpenOptions::new().mode(0o600).clone()
}
