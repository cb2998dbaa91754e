//! The functions of a compiled library's header. Inputs and outputs are each a pointer, followed by its sizes.

use crate::{Host, Status};

pub type WorkspaceGate = unsafe extern "C" fn(inputs: *const u64, host: *const Host, bytes: *mut i64) -> Status;

/// Takes the inputs, the outputs, the workspace and its bytes, the weights and the host.
pub type RunGate = unsafe extern "C" fn(*const u64, *mut u64, *mut u8, i64, *const u8, *mut Host) -> Status;

/// Also takes a seed and the number of the call.
pub type SeededRunGate =
    unsafe extern "C" fn(*const u64, *mut u64, *mut u8, i64, *const u8, *mut Host, u64, u64) -> Status;
