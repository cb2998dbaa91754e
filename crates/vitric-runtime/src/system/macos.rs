//! macOS on Apple silicon, by the rules of Apple's "Porting just-in-time compilers to Apple silicon" and mmap(2).
//!
//! Code lies in a region that is mapped with `MAP_JIT`, of which a hardened process may have only one. Each thread can
//! either write to it or run it, and switches for itself alone. So other threads go on running while one adds code.

use std::ffi::{CStr, c_void};
use std::io;
use std::ops::{Deref, Range};
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use super::ranges::FreeRanges;
pub use super::unix::*;
use super::{Calls, Resident, unix};

/// Apple's convention differs in x18, which no code of ours touches, and in arguments that ours never has: variadic
/// ones, those on the stack, and those narrower than 32 bits.
pub const CALLS: Option<Calls> = Some(Calls::Standard);
/// A library's gate reads registers that only Linux opens to programs.
pub const LOADS_LIBRARIES: bool = false;
pub use super::portable::make_last_page_writable;
pub const VULKAN_LOADER: &str = "libvulkan.dylib";

/// Until they are written, its pages cost only addresses.
const REGION_BYTES: usize = 512 << 20;
static REGION: Mutex<Option<FreeRanges>> = Mutex::new(None);

unsafe extern "C" {
    /// From `libkern/OSCacheControl.h`.
    fn sys_icache_invalidate(start: *mut c_void, bytes: usize);
}

#[derive(Debug)]
pub struct Executable {
    pages: Range<usize>,
    bytes: usize,
}

pub fn executable(code: &[u8]) -> io::Result<Executable> {
    let pages = take_pages(code.len().max(1).next_multiple_of(unix::page_bytes()))?;
    let start = pages.start as *mut u8;
    // SAFETY: the pages are ours alone, and this thread runs none of the region while it can write to it.
    unsafe {
        libc::pthread_jit_write_protect_np(0);
        start.copy_from_nonoverlapping(code.as_ptr(), code.len());
        libc::pthread_jit_write_protect_np(1);
        sys_icache_invalidate(start.cast(), code.len());
    }
    Ok(Executable { pages, bytes: code.len() })
}

fn take_pages(bytes: usize) -> io::Result<Range<usize>> {
    let mut region = REGION.lock().unwrap_or_else(PoisonError::into_inner);
    let free = match &mut *region {
        Some(free) => free,
        None => region.insert(FreeRanges::new(map_region()?)),
    };
    free.take(bytes).ok_or(io::ErrorKind::OutOfMemory.into())
}

fn map_region() -> io::Result<Range<usize>> {
    let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
    // SAFETY: it is a new mapping, wherever the system likes.
    match unsafe { libc::mmap(null_mut(), REGION_BYTES, access, libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_JIT, -1, 0) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        start => Ok(start as usize..start as usize + REGION_BYTES),
    }
}

impl Deref for Executable {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: these were written once, and the region is never unmapped.
        unsafe { std::slice::from_raw_parts(self.pages.start as *const u8, self.bytes) }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        let mut region = REGION.lock().unwrap_or_else(PoisonError::into_inner);
        region.as_mut().expect("its pages are the region's").give_back(self.pages.clone());
    }
}

pub fn resident_memory() -> Option<Resident> {
    // SAFETY: zeros are valid for these numbers, and the call fills the struct of the version that it is given.
    let (status, usage) = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage_info_v4>();
        (libc::proc_pid_rusage(libc::getpid(), libc::RUSAGE_INFO_V4, (&raw mut usage).cast()), usage)
    };
    (status == 0).then_some(Resident { now: usage.ri_phys_footprint, peak: usage.ri_lifetime_max_phys_footprint })
}

/// Those of the fastest cores, several of which share a second level.
pub fn data_cache_bytes(level: u32) -> Option<u32> {
    match level {
        1 => number(c"hw.perflevel0.l1dcachesize"),
        _ => number(c"hw.perflevel0.l2cachesize")?.checked_div(number(c"hw.perflevel0.cpusperl2")?),
    }
}

fn number(name: &CStr) -> Option<u32> {
    let (mut value, mut bytes) = (0u64, size_of::<u64>());
    // SAFETY: it writes at most `bytes`. A narrower number fills the low ones.
    let status = unsafe { libc::sysctlbyname(name.as_ptr(), (&raw mut value).cast(), &raw mut bytes, null_mut(), 0) };
    u32::try_from(value).ok().filter(|&value| status == 0 && value > 0)
}
