//! Runs kernels without compiling them: on real memory, and with a real host.

#![allow(unsafe_code)]

mod frame;

use cranelift_entity::PrimaryMap;
use vitric_abi::{Host, Status};

use crate::{FunctionId, Module};
use frame::{Frame, Routine};

/// A module, ready to run.
pub struct Interpreter {
    routines: PrimaryMap<FunctionId, Routine>,
}

/// What a parallel launch hands the host in place of the kernel's own arguments.
struct Launch<'a> {
    interpreter: &'a Interpreter,
    kernel: FunctionId,
    arguments: &'a [u64],
}

impl Interpreter {
    pub fn new(module: &Module) -> Self {
        Self { routines: module.functions.values().map(Routine::new).collect() }
    }

    /// Runs `function` as task 0 on worker 0.
    ///
    /// # Safety
    ///
    /// As for the compiled function: the module passes the verifier, every access that it makes with these arguments
    /// is valid, and whatever it uses as a host is one.
    pub unsafe fn call(&self, function: FunctionId, arguments: &[u64]) -> Status {
        // SAFETY: the caller's promise is the same.
        unsafe { self.run_task(function, arguments, 0, 0) }
    }

    unsafe fn run_task(&self, function: FunctionId, arguments: &[u64], task: i64, worker: i64) -> Status {
        // SAFETY: the caller of `call` vouches for the function and for all that it launches.
        let frame = unsafe { Frame::new(self, &self.routines[function]) };
        frame.run(arguments, task, worker).err().unwrap_or(0)
    }

    unsafe fn run_parallel(&self, host: *mut Host, kernel: FunctionId, arguments: &[u64], tasks: i64) -> Status {
        unsafe extern "C" fn trampoline(launch: *const u64, task: i64, worker: i64) -> Status {
            // SAFETY: the host passes on the pointer that it was given below, and only until `parallel` returns.
            unsafe {
                let launch = &*launch.cast::<Launch>();
                launch.interpreter.run_task(launch.kernel, launch.arguments, task, worker)
            }
        }
        let launch = Launch { interpreter: self, kernel, arguments };
        // SAFETY: the caller of `call` vouches for the host, and `launch` outlives every task.
        unsafe { ((*host).parallel)(host, trampoline, (&raw const launch).cast(), tasks) }
    }
}
