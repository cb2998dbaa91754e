//! All that an interpreted kernel reaches through a pointer: memory, the host, and the tasks that the host runs.

#![allow(unsafe_code)]

use vitric_abi::{Host, Purpose, Status};
use vitric_abi::{Request, Service};

use super::Interpreter;
use super::frame::Frame;
use crate::{FunctionId, Scalar, Width};

/// It exists only within [`Interpreter::call`], whose caller vouches for every address that the kernels compute.
#[derive(Clone, Copy)]
pub(super) struct Outside<'a>(&'a Interpreter);

/// What a parallel launch hands the host in place of the kernel's own arguments.
struct Launch<'a> {
    outside: Outside<'a>,
    kernel: FunctionId,
    arguments: &'a [u64],
}

impl Interpreter {
    /// Runs `function` as task 0 on worker 0.
    ///
    /// # Safety
    ///
    /// As for the compiled function: the module passes the verifier, every access that it makes with these arguments
    /// is valid, and whatever it uses as a host is one.
    pub unsafe fn call(&self, function: FunctionId, arguments: &[u64]) -> Status {
        Outside(self).run_task(function, arguments, 0, 0)
    }
}

impl Outside<'_> {
    pub fn run_task(self, function: FunctionId, arguments: &[u64], task: i64, worker: i64) -> Status {
        Frame::new(self, &self.0.routines[function]).run(arguments, task, worker).err().unwrap_or(0)
    }

    pub fn run_parallel(self, host: u64, kernel: FunctionId, arguments: &[u64], tasks: i64) -> Status {
        unsafe extern "C" fn trampoline(launch: *const u64, task: i64, worker: i64) -> Status {
            // SAFETY: the host passes on the pointer that it was given below, and only until `parallel` returns.
            let launch = unsafe { &*launch.cast::<Launch>() };
            launch.outside.run_task(launch.kernel, launch.arguments, task, worker)
        }
        let (host, launch) = (host as *mut Host, Launch { outside: self, kernel, arguments });
        // SAFETY: the host is vouched for, and `launch` outlives every task.
        unsafe { ((*host).parallel)(host, trampoline, (&raw const launch).cast(), tasks) }
    }

    pub fn allocate(self, host: u64, previous: u64, bytes: i64, purpose: Purpose) -> u64 {
        let host = host as *mut Host;
        // SAFETY: the host and the block are vouched for.
        unsafe { ((*host).allocate)(host, previous as *mut u8, bytes, purpose) as u64 }
    }

    pub fn free(self, host: u64, block: u64) {
        let host = host as *mut Host;
        // SAFETY: the host and the block are vouched for.
        unsafe { ((*host).free)(host, block as *mut u8) }
    }

    pub fn clock(self, host: u64) -> i64 {
        let host = host as *mut Host;
        // SAFETY: the host is vouched for.
        unsafe { ((*host).clock)(host) }
    }

    pub fn request(self, service: u64, request: Request, words: u64) -> u64 {
        let service = service as *mut Service;
        // SAFETY: the service and the words are vouched for.
        unsafe { ((*service).request)(service, request, words as *const u64) }
    }

    #[inline]
    pub fn read(self, address: *const u8, lane: usize, width: Width, scalar: Scalar) -> u64 {
        // SAFETY: every lane below an access's count is vouched for.
        let word = unsafe {
            match width {
                Width::Full if scalar.bits() == 64 => return address.cast::<u64>().add(lane).read_unaligned(),
                Width::Full => address.cast::<i32>().add(lane).read_unaligned(),
                Width::I8 => address.cast::<i8>().add(lane).read().into(),
                Width::U8 => address.add(lane).read().into(),
                Width::I16 => address.cast::<i16>().add(lane).read_unaligned().into(),
                Width::U16 => address.cast::<u16>().add(lane).read_unaligned().into(),
            }
        };
        u64::from(word as u32)
    }

    #[inline]
    pub fn write(self, address: *mut u8, lane: usize, bytes: usize, bits: u64) {
        // SAFETY: every lane below an access's count is vouched for.
        unsafe {
            match bytes {
                1 => address.add(lane).write(bits as u8),
                2 => address.cast::<u16>().add(lane).write_unaligned(bits as u16),
                4 => address.cast::<u32>().add(lane).write_unaligned(bits as u32),
                _ => address.cast::<u64>().add(lane).write_unaligned(bits),
            }
        }
    }
}
