//! The tests' one way into the interpreter.

#![allow(unsafe_code)]

use vitric_abi::Status;
use vitric_kernel::{FunctionId, Interpreter, Module};

/// A test that calls this must give its kernels all the memory that they touch.
pub fn interpret(module: &Module, function: FunctionId, arguments: &[u64]) -> Status {
    // SAFETY: written kernels stay inside what their tests pass, and random ones inside their case's memory.
    // Simplification adds no accesses, which is part of what is tested.
    unsafe { Interpreter::new(module).call(function, arguments) }
}
