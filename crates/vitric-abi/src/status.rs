//! What a compiled function returns.

/// 0 for success. Any other value is the number of the check that failed.
pub type Status = u32;

/// The statuses that mean the same for every model. They are part of the C interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommonStatus {
    Processor = 1,
    Argument = 2,
    Shape = 3,
    Value = 4,
    Workspace = 5,
    Weights = 6,
    Memory = 7,
    Cancelled = 8,
}

impl CommonStatus {
    /// The statuses from here on are the model's own checks.
    pub const FIRST_CHECK: Status = 16;

    #[rustfmt::skip]
    pub const ALL: [CommonStatus; 8] = {
        use CommonStatus::*;
        [Processor, Argument, Shape, Value, Workspace, Weights, Memory, Cancelled]
    };
}
