//! How a program drives a GPU, and how a shader takes its arguments. No compiled library embodies these.

/// One run's view of its device.
#[repr(C)]
pub struct DeviceHost {
    /// Gives 0 once anything has failed. The device then knows why, and does nothing more in this run.
    pub request: unsafe extern "C" fn(device: *mut DeviceHost, request: Request, words: *const u64) -> u64,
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
}

/// What a shader does with one of its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is a size, or the address of memory that is never touched.
    Number,
    Read,
    Written,
}

/// The push constants start with the address of the run's status. The next word has what to add to a status, and above
/// that the number of the dispatch's first workgroup.
pub const HEADER_WORDS: usize = 2;

/// How many of a shader's arguments follow the header, where there is room for so many words in all. If that is not all
/// of them, one more word has the address of the rest.
pub fn pushed_arguments(arguments: usize, room: usize) -> usize {
    if HEADER_WORDS + arguments <= room { arguments } else { room - HEADER_WORDS - 1 }
}
