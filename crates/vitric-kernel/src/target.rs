//! What target-independent code may know about a processor.

use crate::Signedness;

/// The resources that tiles and blocks are sized for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The 32-bit lanes of a vector. Every vector in a kernel has this many.
    pub lanes: u8,
    pub vector_registers: u8,
    /// The data caches of one core, in bytes.
    pub l1_bytes: u32,
    pub l2_bytes: u32,
    pub dot: Dot,
    /// Whether a multiply-add, or a [`crate::Expr::DotQuads`], takes the splat of one lane of a vector for nothing.
    pub multiplies_by_lane: bool,
}

/// The quickest exact way to sum products of 8-bit numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dot {
    /// Widened to 16 bits, by [`crate::Expr::DotPairs`].
    Pairs,
    /// As they are, by [`crate::Expr::DotQuads`] with this kind of left side.
    Quads(Signedness),
}

impl Target {
    /// Portable source code. It has no vectors: those are left to whatever compiles it.
    pub const SOURCE: Target = Target {
        lanes: 1,
        vector_registers: 16,
        l1_bytes: 32 << 10,
        l2_bytes: 512 << 10,
        dot: Dot::Pairs,
        multiplies_by_lane: false,
    };

    pub fn is_source(self) -> bool {
        self.lanes == 1
    }
}
