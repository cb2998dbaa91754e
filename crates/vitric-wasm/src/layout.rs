//! Where things lie in a module's memory, and the numbers of its functions.

/// Nothing lies below. So a pointer that is less than this far before its data has not wrapped around.
pub(crate) const FIRST_ADDRESS: u32 = 1 << 16;
/// A [`vitric_abi::Host`]. Its functions are not called through it: any but 0 says that there is one.
pub const HOST: u32 = FIRST_ADDRESS;
/// What the threads share.
pub(crate) const JOB: u32 = HOST + 128;
/// That of the calling thread. Each function's frame lies above its caller's.
pub const STACK: u32 = JOB + 256;
/// All that 32 bits reach.
pub const MOST_BYTES: u64 = 1 << 32;
/// A load of part of a vector reads all of it, so this much must follow the last buffer.
pub const SLACK: u32 = 64;

/// The imports, the pool's own functions, and then the module's.
pub(crate) const ALLOCATE: u32 = 0;
pub(crate) const FREE: u32 = 1;
pub(crate) const CLOCK: u32 = 2;
pub(crate) const PARALLEL: u32 = 3;
pub(crate) const WORK: u32 = 4;
pub(crate) const SERVE: u32 = 5;
pub(crate) const FIRST_ROUTINE: u32 = 6;

/// The first type. It takes the arguments, the task, the worker and the stack, and gives a status.
pub(crate) const TASK_TYPE: u32 = 0;
