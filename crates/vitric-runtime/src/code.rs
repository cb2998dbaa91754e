//! Executable memory.
#![allow(unsafe_code)]

use std::io;

use vitric_abi::Task;

use crate::{Shortage, processor, system};

const ADVICE: &str = "Allow it for this process (under systemd, MemoryDenyWriteExecute=no; under SELinux, execmem; \
    under macOS's hardened runtime, the entitlement com.apple.security.cs.allow-jit). \
    Or link your program with a library that `vitric compile` has written elsewhere. \
    Or run the ONNX model with the target \"interpreter\", which is slow";

/// Machine code, starting on a page. No thread can write to it.
#[derive(Debug)]
pub struct Code(system::Executable);

impl Code {
    /// How the message begins where the system forbids executable memory.
    pub const FORBIDDEN: &str = "the system refuses executable memory";

    pub fn new(bytes: &[u8]) -> io::Result<Self> {
        system::executable(bytes).map(Self).map_err(explained)
    }

    /// The page that holds the last byte is writable instead, so it must hold no code.
    pub fn with_data_page(bytes: &[u8]) -> io::Result<Self> {
        if !system::LOADS_LIBRARIES {
            let message =
                "a compiled library is for Linux, and this system cannot run one; open the ONNX model instead";
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        let mut code = Self::new(bytes)?;
        system::make_last_page_writable(&mut code.0).map_err(explained)?;
        Ok(code)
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
