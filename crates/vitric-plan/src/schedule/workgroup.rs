//! How a device's threads share a call's work.

use vitric_size::Size;
use vitric_target::MatrixShape;

/// All of these numbers are powers of two.
#[derive(Clone, Copy, Debug)]
pub struct Workgroup {
    pub threads: i64,
    /// The threads that share one of a nest's rows.
    pub team: i64,
    /// For a product.
    pub tile: Option<SharedTile>,
}

/// The part of a product's result that one workgroup makes. Both sides pass through the group's memory, `depth` steps
/// at a time, and each of its owners sums a part in registers. An owner is a thread, or with a `matrix` a subgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SharedTile {
    pub rows: i64,
    pub columns: i64,
    pub depth: i64,
    pub own_rows: i64,
    pub own_columns: i64,
    /// The owners that share the depth of each sum, which gives a small result enough threads.
    pub slices: i64,
    /// The sums return to the group's memory in so many bands of rows, on their way to the epilogue.
    pub bands: i64,
    pub matrix: Option<MatrixShape>,
}

impl SharedTile {
    /// After each row in the group's memory, so that neighbouring rows fall into different banks.
    const PADDING_BYTES: i64 = 16;

    /// How many lie one above the other, and how many side by side.
    pub fn counts(&self, rows: &Size, columns: &Size) -> [Size; 2] {
        [rows.ceil_div(self.rows), columns.ceil_div(self.columns)]
    }

    /// The same for the owners of one slice.
    pub fn owners(&self) -> [i64; 2] {
        [self.rows / self.own_rows, self.columns / self.own_columns]
    }

    /// Of either side, in the group's memory.
    pub fn element_bytes(&self) -> i64 {
        if self.matrix.is_some() { 2 } else { 4 }
    }

    /// From one row of the left side to the next, in bytes.
    pub fn left_stride(&self) -> i64 {
        self.depth * self.element_bytes() + Self::PADDING_BYTES
    }

    pub fn right_stride(&self) -> i64 {
        self.columns * self.element_bytes() + Self::PADDING_BYTES
    }

    pub fn sums_stride(&self) -> i64 {
        self.columns * 4 + Self::PADDING_BYTES
    }

    /// Of both sides, for one trip. There are two such stages, so that one is filled while the other is read.
    pub fn stage_bytes(&self) -> i64 {
        self.rows * self.left_stride() + self.depth * self.right_stride()
    }

    pub fn band_bytes(&self) -> i64 {
        self.slices * (self.rows / self.bands) * self.sums_stride()
    }

    /// A band takes the place of the stages, if it has their type.
    pub fn bytes(&self) -> i64 {
        let (stages, band) = (2 * self.stage_bytes(), self.band_bytes());
        if self.matrix.is_some() { stages + band } else { stages.max(band) }
    }
}
