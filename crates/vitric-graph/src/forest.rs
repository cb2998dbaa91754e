//! Decision trees, packed so that each step down is the same few instructions, with no branch.
//!
//! Every test asks whether a key, an unsigned integer, is above a threshold. A node's link holds the number of its first
//! child in the high word, and the threshold's complement in the low word. To add the key carries just if it is above,
//! and the second child lies behind the first. So the next node is `(links[node] + keys[columns[node]]) >> 32`.
//!
//! A leaf links to itself and reads column 0, whose keys are 0, so its low word is free to hold its row of `leaves`.

/// The tables of [`Op::Walk`](crate::Op::Walk). No walk checks them: whoever packs them vouches that each number is in
/// range, and that each path ends.
#[derive(Clone, Copy, Debug)]
pub struct Forest<T> {
    /// `U32[groups, trees]`. Node 0 is a leaf that changes no result, and fills up a group.
    pub roots: T,
    /// `U32[groups, trees]`: the steps to take before asking whether a walk has ended. Any number will do.
    pub depths: T,
    /// `U64[nodes]`.
    pub links: T,
    /// `[nodes]`, of any unsigned type up to `U32`.
    pub columns: T,
    /// `[rows, width]`, of `F32` or `F64`.
    pub leaves: T,
}

impl<T> Forest<T> {
    /// In the order of the operands that follow the keys.
    pub fn tables(self) -> [T; 5] {
        [self.roots, self.depths, self.links, self.columns, self.leaves]
    }

    pub fn from_tables([roots, depths, links, columns, leaves]: [T; 5]) -> Self {
        Self { roots, depths, links, columns, leaves }
    }

    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Forest<U> {
        Forest::from_tables(self.tables().map(change))
    }
}
