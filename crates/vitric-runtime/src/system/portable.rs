//! What any system can do.

use std::fs::OpenOptions;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::thread::JoinHandle;

use memmap2::{Mmap, MmapMut};

use super::{Calls, Resident};
use crate::processor;

/// `None` where this system's rules for generated code are unknown on this architecture.
pub const CALLS: Option<Calls> = None;
/// Whether [`make_last_page_writable`] works, and the gates of a compiled library do.
pub const LOADS_LIBRARIES: bool = false;
pub const VULKAN_LOADER: &str = "libvulkan.so.1";

/// Code that every thread can run, from the start of a page on.
pub type Executable = Mmap;

/// Its pages become executable only when they are read-only.
pub fn executable(code: &[u8]) -> io::Result<Executable> {
    let mut pages = MmapMut::map_anon(code.len())?;
    pages.copy_from_slice(code);
    processor::publish_code(&pages);
    pages.make_exec()
}

/// It is then no longer executable.
pub fn make_last_page_writable<T>(_executable: &mut T) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Has any access to these whole pages fault. Gives whether it could.
///
/// # Safety
/// Nothing touches them afterwards.
pub unsafe fn forbid(_: &mut [u8]) -> bool {
    false
}

/// This and the next three are hints. They change no contents.
pub fn prefer_huge_pages(_: &MmapMut, _: Range<usize>) {}

/// Has the system supply the pages now.
pub fn populate(_: &MmapMut, _: Range<usize>) {}

/// They come back when next read.
///
/// # Safety
/// The map is shared and read-only.
pub unsafe fn drop_resident_pages(_: &Mmap) {}

/// Has the global allocator give its free pages back.
pub fn return_free_memory() {}

/// `false` if some of these addresses are known to have no memory.
pub fn may_be_mapped(_: Range<usize>) -> bool {
    true
}

/// The most that this process can have.
pub fn machine_memory() -> Option<usize> {
    None
}

pub fn resident_memory() -> Option<Resident> {
    None
}

/// One core's share, for processors that do not tell by themselves.
pub fn data_cache_bytes(_level: u32) -> Option<u32> {
    None
}

/// How many forks lie between this process and the one that called [`count_forks`].
pub static FORKS: AtomicU32 = AtomicU32::new(0);

pub fn count_forks() {}

pub fn wake_elsewhere(worker: &JoinHandle<()>) {
    worker.thread().unpark();
}

/// The same for all of a file's names.
pub fn file_identity(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok()
}

/// For a file in the folder of temporary files, which no other user may read.
pub fn private_file() -> OpenOptions {
    OpenOptions::new()
}
