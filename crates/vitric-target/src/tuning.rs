//! The numbers by which passes choose among ways to do the same work.

/// What tiles and blocks are sized for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tuning {
    /// The data caches of one core.
    pub l1_bytes: u32,
    pub l2_bytes: u32,
}

/// Each is for a common processor of its kind.
impl Tuning {
    pub(crate) const AVX2: Tuning = Tuning { l1_bytes: 32 << 10, l2_bytes: 512 << 10 };
    pub(crate) const AVX512: Tuning = Tuning { l2_bytes: 1 << 20, ..Self::AVX2 };
    /// A Neoverse N1 at its smallest usual size.
    pub(crate) const NEON: Tuning = Tuning { l1_bytes: 64 << 10, ..Self::AVX2 };
}
