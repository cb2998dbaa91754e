//! The numbers by which passes choose among ways to do the same work.
//!
//! They were chosen on a Zen 3, with the models in `bench/`, and other values gained nothing with AVX-512 on an Ice
//! Lake. AArch64 differs only in its caches, until it is measured.

/// What the cost model knows of a core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tuning {
    /// The data caches of one core.
    pub l1_bytes: u32,
    pub l2_bytes: u32,

    /// Those on whole vectors that it starts.
    pub multiply_adds_per_cycle: i64,
    /// Of any kind, with stalls on memory taken into account.
    pub instructions_per_two_cycles: i64,
    /// For one vector, as are the next two.
    pub cache_read_cycles: i64,
    pub memory_read_cycles: i64,
    pub memory_write_cycles: i64,
    /// What a store of part of a vector counts as.
    pub masked_store_instructions: i64,
    /// To combine the lanes of a vector.
    pub fold_instructions: i64,
    /// The partial results that hide the latency of a reduction.
    pub accumulators: i64,
    /// Elements in a row, below which the loop around a plain map costs more than the cache gains.
    pub shortest_row: i64,

    /// The most rows in a register tile. Each may need a general register for its pointer.
    pub tile_rows: i64,
    /// The most panels side by side in a tile. Each is a stream, and this many keep the memory busy.
    pub tile_panels: i64,
    /// Cells of depth in each trip of a tile's innermost loop.
    pub tile_unroll: i64,
    /// Tiles that run on one panel before the next is fetched, when the right side does not stay in the cache.
    pub fewest_tiles_per_fetch: i64,
    pub most_tiles_per_fetch: i64,
    /// The fewest tiles that repay decoding their panels once, where each would otherwise decode them as it loads.
    pub tiles_per_decoding: i64,
    /// With this, a product's depth is cut into blocks of about so many terms, whose sums start from 0. That loses less
    /// to rounding than one long sum.
    pub longest_sum: Option<i64>,

    /// Walks down trees that go side by side. Each takes a general register, and hides the others' loads.
    pub tree_walks: i64,

    /// Work that repays a task of its own: about ten times what claiming one costs.
    pub cycles_per_task: i64,
    /// Enough for idle workers to even out a late finish, on many cores too.
    pub most_tasks: i64,
    /// The rows of a nest, and the blocks of a chain, that give the threads enough to share.
    pub enough_rows: i64,
    pub enough_blocks: i64,
}

/// Each is for a common processor of its kind.
impl Tuning {
    pub(crate) const AVX2: Tuning = Tuning {
        l1_bytes: 32 << 10,
        l2_bytes: 512 << 10,
        multiply_adds_per_cycle: 2,
        instructions_per_two_cycles: 3,
        cache_read_cycles: 1,
        memory_read_cycles: 5,
        memory_write_cycles: 10,
        masked_store_instructions: 12,
        fold_instructions: 12,
        accumulators: 4,
        shortest_row: 64,
        tile_rows: 6,
        tile_panels: 4,
        tile_unroll: 4,
        fewest_tiles_per_fetch: 10,
        most_tiles_per_fetch: 32,
        tiles_per_decoding: 4,
        longest_sum: None,
        tree_walks: 10,
        cycles_per_task: 4000,
        most_tasks: 128,
        enough_rows: 32,
        enough_blocks: 12,
    };
    pub(crate) const AVX512: Tuning = Tuning { l2_bytes: 1 << 20, ..Self::AVX2 };
    /// An engine may load all that a trip reads before it multiplies any of it, so a trip takes one cell. Shorter
    /// sums make up for products that are rounded.
    pub(crate) const WASM: Tuning =
        Tuning { tile_rows: 4, tile_unroll: 1, longest_sum: Some(512), tree_walks: 6, ..Self::AVX2 };
    /// A Neoverse N1 at its smallest usual size.
    pub(crate) const NEON: Tuning = Tuning { l1_bytes: 64 << 10, ..Self::AVX2 };
}
