//! The plan: an ordered list of steps that read and write buffers. This crate knows no instructions.
//!
//! Internal to vitric: nothing here, the printed form included, is a stable interface.

mod buffer;
mod cost;
mod draw;
mod encoding;
mod extent;
mod formula;
mod fuse;
mod hazard;
mod kernel;
mod lifetimes;
mod parse;
pub mod passes;
mod placement;
mod plan;
mod print;
mod product;
mod schedule;
mod verify;
mod weights;
mod work;

pub use buffer::{Buffer, BufferId, Layout, Room, Space, Storage};
pub use encoding::{Encoding, Exact, Groups, Levels};
pub use extent::Extent;
pub use formula::{Expr, ExprId, Formula, Place, Slot, lane_stride};
pub use fuse::{Fusion, fuse};
pub use hazard::Hazard;
pub use kernel::{Blocks, Kernel, KernelId, Kernels, Kind, SORTED_SHARE, Stage};
pub use placement::Placement;
pub use plan::{Action, Call, Plan, Probe, Step};
pub use product::{Convolution, Product};
pub use schedule::{
    Decision, Decisions, DepthLoop, Fetch, Flat, Jam, Nest, Reduction, Schedule, ScheduleId, SharedTile, Sharing,
    Tiling, Vectors, Workgroup, depth_loops, map_needs_doubles, map_vectorizes,
};
pub use weights::{Growth, Weight};
pub use work::{Work, evaluate};
