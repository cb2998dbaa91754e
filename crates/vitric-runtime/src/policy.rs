//! How buffers get their memory.

use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Buffers start on a cache line and share blocks, blocks are reused, and inputs are read where they lie.
    Pooled,
    /// For tests: every buffer has a fresh block of its exact size, which touches a page that faults.
    Guarded(Side),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

impl Policy {
    /// With the feature `test-hooks`, `VITRIC_GUARD_PAGES=after` or `before` asks for guard pages.
    #[inline]
    pub fn current() -> Self {
        static ASKED: LazyLock<Policy> = LazyLock::new(|| match std::env::var("VITRIC_GUARD_PAGES").as_deref() {
            Ok("before") => Policy::Guarded(Side::Before),
            Ok("after") => Policy::Guarded(Side::After),
            _ => Policy::Pooled,
        });
        if cfg!(feature = "test-hooks") { *ASKED } else { Policy::Pooled }
    }

    pub fn is_pooled(self) -> bool {
        self == Policy::Pooled
    }
}
