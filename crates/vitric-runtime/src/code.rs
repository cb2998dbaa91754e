//! Executable memory.
#![allow(unsafe_code)]

use std::io;

use memmap2::{Mmap, MmapMut};

use vitric_abi::Task;

use crate::{Shortage, processor};

const ADVICE: &str = "Allow it for this process (under systemd, MemoryDenyWriteExecute=no; under SELinux, execmem). \
    Or link your program with a library that `vitric compile` has written elsewhere. \
    Or run the ONNX model with the target \"interpreter\", which is slow";

/// Machine code, starting on a page. Its pages are written first and become executable only when read-only.
#[derive(Debug)]
pub struct Code(Mmap);

impl Code {
    /// How the message begins where the system forbids executable memory.
    pub const FORBIDDEN: &str = "the system refuses executable memory";

    pub fn new(bytes: &[u8]) -> io::Result<Self> {
        let mut pages = MmapMut::map_anon(bytes.len()).map_err(explained)?;
        pages.copy_from_slice(bytes);
        processor::publish_code(&pages);
        Ok(Self(pages.make_exec().map_err(explained)?))
    }

    /// The page that holds the last byte is writable instead, so it must hold no code.
    #[cfg(unix)]
    pub fn with_data_page(bytes: &[u8]) -> io::Result<Self> {
        let code = Self::new(bytes)?;
        // SAFETY: the page is the last of this mapping, which nothing uses yet.
        let status = unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let last = code.0.as_ptr().add(bytes.len().saturating_sub(1) / page * page);
            libc::mprotect(last.cast_mut().cast(), page, libc::PROT_READ | libc::PROT_WRITE)
        };
        if status == 0 { Ok(code) } else { Err(explained(io::Error::last_os_error())) }
    }

    #[cfg(not(unix))]
    pub fn with_data_page(_: &[u8]) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "this system cannot load a compiled library"))
    }

    /// The function that starts at `offset`. It may be called only while `self` lives.
    pub fn function(&self, offset: usize) -> Task {
        processor::fetch_afresh();
        let start: *const u8 = self.0[offset..].as_ptr();
        // SAFETY: the pointer is not null, and a `Task` is unsafe to call: its caller vouches for what lies there.
        unsafe { std::mem::transmute::<*const u8, Task>(start) }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

fn explained(error: io::Error) -> io::Error {
    let message = match error.kind() {
        io::ErrorKind::OutOfMemory => format!("{} for machine code", Shortage::MESSAGE),
        _ => format!("{}: {error}. {ADVICE}", Code::FORBIDDEN),
    };
    io::Error::new(error.kind(), message)
}
