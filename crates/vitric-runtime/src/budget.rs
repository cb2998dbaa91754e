//! The limit on a session's memory, which its weights and all its runs share.

use std::fmt;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Any machine has this much, so most sessions never ask what theirs has.
const SURELY_THERE: usize = 64 << 20;

/// Counts the bytes that are asked for, not the headroom or the spare blocks that a heap keeps.
#[derive(Debug, Default)]
pub struct Budget {
    /// `None` is the machine's memory. The system would promise more, and kill the process when it is used.
    limit: Option<usize>,
    used: AtomicUsize,
}

/// A request that was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortage {
    /// With all that was in use.
    needed: usize,
    /// `None` where the system refused.
    limit: Option<usize>,
}

impl Budget {
    pub fn new(limit: Option<usize>) -> Self {
        Self { limit, used: AtomicUsize::new(0) }
    }

    /// Calls `allocate` if there is room for `bytes`, which are then in use until they are given back.
    pub(crate) fn spend<T>(&self, bytes: usize, allocate: impl FnOnce() -> Option<T>) -> Result<T, Shortage> {
        static MACHINE: LazyLock<usize> = LazyLock::new(|| crate::system::machine_memory().unwrap_or(usize::MAX));
        let limit = |needed| self.limit.unwrap_or_else(|| if needed > SURELY_THERE { *MACHINE } else { SURELY_THERE });
        let within = |used: usize| used.checked_add(bytes).filter(|&needed| needed <= limit(needed));
        let before = self.used.fetch_update(Relaxed, Relaxed, within).map_err(|used| {
            let needed = used.saturating_add(bytes);
            Shortage { needed, limit: Some(limit(needed)) }
        })?;
        allocate().ok_or_else(|| {
            self.give_back(bytes);
            Shortage { needed: before + bytes, limit: None }
        })
    }

    pub(crate) fn give_back(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }
}

impl Shortage {
    /// How the message begins.
    pub const MESSAGE: &str = "there is not enough memory";
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: at least {} bytes are needed, ", Self::MESSAGE, self.needed)?;
        match self.limit {
            Some(limit) => write!(f, "and the limit is {limit}"),
            None => f.write_str("which the system refuses"),
        }
    }
}
