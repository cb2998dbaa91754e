//! Windows. The portable way to executable memory is `VirtualProtect` here, and each user has a folder of temporary files.

use std::fs::File;
use std::mem::zeroed;
use std::ops::Range;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use memmap2::Mmap;
use windows_sys::Win32::Storage::FileSystem::{BY_HANDLE_FILE_INFORMATION, GetFileInformationByHandle};
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEMORY_BASIC_INFORMATION, PAGE_NOACCESS, VirtualProtect, VirtualQuery, VirtualUnlock,
};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

pub use super::portable::*;
use super::{Calls, Resident};

pub const CALLS: Option<Calls> = if cfg!(target_arch = "x86_64") { Some(Calls::Windows) } else { None };
pub const VULKAN_LOADER: &str = "vulkan-1.dll";

/// # Safety
/// Nothing touches them afterwards.
pub unsafe fn forbid(pages: &mut [u8]) -> bool {
    // SAFETY: the caller touches them no more.
    unsafe { VirtualProtect(pages.as_ptr().cast(), pages.len(), PAGE_NOACCESS, &mut 0) != 0 }
}

/// # Safety
/// The map is shared and read-only.
pub unsafe fn drop_resident_pages(file: &Mmap) {
    // SAFETY: to unlock pages that are not locked only takes them out of the working set.
    unsafe { VirtualUnlock(file.as_ptr().cast(), file.len()) };
}

pub fn may_be_mapped(mut addresses: Range<usize>) -> bool {
    while !addresses.is_empty() {
        // SAFETY: zeros are valid for it, and the call reads nothing at the address.
        let (filled, run) = unsafe {
            let mut run = zeroed::<MEMORY_BASIC_INFORMATION>();
            (VirtualQuery(addresses.start as *const _, &raw mut run, size_of_val(&run)), run)
        };
        if filled == 0 || run.State != MEM_COMMIT {
            return false;
        }
        addresses.start = run.BaseAddress as usize + run.RegionSize;
    }
    true
}

pub fn machine_memory() -> Option<usize> {
    // SAFETY: zeros are valid for it, and it states its own size.
    unsafe {
        let mut memory = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..zeroed() };
        (GlobalMemoryStatusEx(&raw mut memory) != 0).then_some(memory.ullTotalPhys as usize)
    }
}

pub fn resident_memory() -> Option<Resident> {
    // SAFETY: zeros are valid for it, and the call is told its size.
    unsafe {
        let mut counts = zeroed::<PROCESS_MEMORY_COUNTERS>();
        let is_known = K32GetProcessMemoryInfo(GetCurrentProcess(), &raw mut counts, size_of_val(&counts) as u32) != 0;
        is_known.then_some(Resident { now: counts.WorkingSetSize as u64, peak: counts.PeakWorkingSetSize as u64 })
    }
}

/// It asks for no access, so it works on a file that another program holds open.
pub fn file_identity(path: &Path) -> Option<[u32; 3]> {
    let file = File::options().access_mode(0).open(path).ok()?;
    // SAFETY: zeros are valid for it, and the handle is open.
    unsafe {
        let mut facts = zeroed::<BY_HANDLE_FILE_INFORMATION>();
        let is_known = GetFileInformationByHandle(file.as_raw_handle(), &raw mut facts) != 0;
        is_known.then_some([facts.dwVolumeSerialNumber, facts.nFileIndexHigh, facts.nFileIndexLow])
    }
}
