//! How a call's work is done: its loops, vectors, tiles and tasks. A pass chooses all of it, and generators only follow.

mod decisions;
mod flat;
mod print;
mod tiling;
mod workgroup;

use cranelift_entity::entity_impl;
use vitric_size::Size;

pub use self::decisions::{Decision, Decisions};
pub use self::flat::{Flat, map_needs_doubles, map_vectorizes};
pub use self::tiling::{DepthLoop, Tiling, depth_loops};
pub use self::workgroup::{SharedTile, Workgroup};
use crate::ExprId;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScheduleId(u32);
entity_impl!(ScheduleId, "schedule");

/// For one kernel, on buffers of given shapes and layouts.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// What the cost model expects of one core.
    pub cycles: Size,
    /// The pieces of work that can run in any order.
    pub units: Size,
    /// Each takes a run of the units. Their number is 0 where there is no work.
    pub tasks: Size,
    pub sharing: Sharing,
    /// On a device, where each task is one.
    pub workgroup: Option<Workgroup>,
    /// One for each of the kernel's stages.
    pub nests: Vec<Nest>,
}

/// Why there are several tasks, or only one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    Repaid,
    WhereRepaid,
    TooLittleWork,
    OnePiece,
    OneOrderedRow,
    NoThreads,
    Workgroups,
}

/// The loops of one stage.
#[derive(Clone, Debug)]
pub struct Nest {
    /// The stage with its axes split, joined and ordered as its loops are, the outermost first.
    pub flat: Flat,
    /// How many of the leading axes make up the units, or a row that the kernel's stages share.
    pub rows: usize,
    pub vectors: Vectors,
    /// Copies of the body in a trip of the innermost loop. For trees, the walks that go side by side.
    pub unroll: i64,
    pub jam: Option<Jam>,
    pub fetch: Option<Fetch>,
    /// A load that is contiguous along the axis before the vectors'. It is read a square at a time, and turned in registers.
    pub transposed: Option<ExprId>,
    /// For a product.
    pub tiling: Option<Tiling>,
    pub reductions: Vec<Reduction>,
}

/// That vectors run along a stage's last axis, or why they do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vectors {
    CheapestAxis,
    PackedBytes,
    TileColumns,
    PanelColumns,
    WithinGroups,
    ScalarsCheaper,
    OneElement,
    Ordered,
    Sorted,
    Screening,
    Interleaved,
    LeftToHost,
    LeftToCompiler,
    InEachThread,
    OnlyThreads,
    Copied,
}

/// Unroll-and-jam: a reduction is worked out at several neighbouring positions at once, so that they share their loads.
#[derive(Clone, Copy, Debug)]
pub struct Jam {
    pub reduction: ExprId,
    /// Runs over one group of neighbours. It is not among the stage's axes.
    pub axis: ExprId,
    pub width: i64,
    /// Whether the reduction's innermost loop is written out.
    pub is_unrolled: bool,
}

/// A load that runs on through memory from one sum to the next, and is fetched ahead before each.
#[derive(Clone, Copy, Debug)]
pub struct Fetch {
    pub load: ExprId,
    /// The axis of the sum.
    pub summed: ExprId,
}

/// How a reduction runs where it gives a scalar, or a vector along one axis.
#[derive(Clone, Copy, Debug)]
pub struct Reduction {
    pub expr: ExprId,
    /// The axis along which its result is a vector.
    pub within: Option<ExprId>,
    /// The axis of its own that vectors run along, whose lanes are combined at the end. Its loop is the innermost.
    pub folded: Option<ExprId>,
    /// Partial results in flight.
    pub accumulators: i64,
    /// How many of its innermost loops are written out.
    pub unrolled: usize,
    /// Whether a sum of floats is kept as a double.
    pub is_double: bool,
    /// Whether the threads of a team share its terms.
    pub is_shared: bool,
}

impl Vectors {
    pub fn are_used(self) -> bool {
        use Vectors::*;
        matches!(
            self,
            CheapestAxis | PackedBytes | TileColumns | PanelColumns | WithinGroups | Screening | InEachThread
        )
    }
}

impl Nest {
    /// One loop for each axis, and nothing more.
    pub fn new(flat: Flat, rows: usize, vectors: Vectors) -> Self {
        Self {
            flat,
            rows,
            vectors,
            unroll: 1,
            jam: None,
            fetch: None,
            transposed: None,
            tiling: None,
            reductions: Vec::new(),
        }
    }

    pub fn vector_axis(&self) -> Option<ExprId> {
        self.flat.stage.axes.last().copied().filter(|_| self.vectors.are_used())
    }

    /// The extents of the axes that make up its units of work.
    pub fn unit_shape(&self) -> Vec<Size> {
        self.flat.formula().extents(&self.flat.stage.axes[..self.rows])
    }

    /// The same on a device, where a unit is a team's, and may be a vector.
    pub fn team_shape(&self) -> Vec<Size> {
        let mut shape = self.unit_shape();
        if let Some(last) = shape.last_mut().filter(|_| self.vectors.are_used()) {
            *last = last.floor_div(self.flat.lanes);
        }
        shape
    }

    pub fn reduction(&self, expr: ExprId, within: Option<ExprId>) -> Reduction {
        let found = self.reductions.iter().find(|it| (it.expr, it.within) == (expr, within));
        *found.expect("the schedule has each way in which a reduction can run")
    }
}
