//! What a session's program can ask for beyond its host's table: the work of a GPU, and work on strings. No compiled
//! library embodies these.

/// One run's view of its device, or of its strings.
#[repr(C)]
pub struct Service {
    /// Gives 0 once anything has failed. The service then knows why, and does nothing more in this run.
    pub request: unsafe extern "C" fn(service: *mut Service, request: Request, words: *const u64) -> u64,
}

/// Each is followed by its words. Transfers and dispatches take effect in order, at the latest with the next `Wait`.
#[repr(u64)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    /// A block or 0, and the bytes. Gives an address, as [`crate::Host::allocate`] does.
    Allocate,
    /// A block or 0.
    Free,
    /// The target, the source and the bytes. The source is read at once.
    Upload,
    /// The same.
    Download,
    /// The shader's number, its workgroups, what to add to its statuses, and then its arguments.
    Dispatch,
    /// A number, under which the next transfer or dispatch is timed.
    Time,
    Wait,
    /// The only one for strings: the kernel's number, then the address and the bytes of the target and of two operands.
    Text,
}
