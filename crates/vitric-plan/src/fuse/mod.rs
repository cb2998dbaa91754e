//! From graph to plan.
//!
//! [`analysis`] decides which values are stored. Each of those becomes a step, whose formula takes in everything
//! between it and the stored values before it.

mod affine;
mod analysis;
mod control;
mod credit;
mod geometry;
mod pad;
mod product;
mod stage;
mod steps;
mod total;
mod views;

use vitric_graph::{DType, Graph};
use vitric_pass::{Counter, Lowering};

use crate::Plan;

const STEPS: Counter = Counter::new("fuse", "steps", "Number of steps that the graph became");
const FUSED: Counter = Counter::new("fuse", "fused_nodes", "Number of nodes computed inside another's step");

#[derive(Clone, Copy, Debug)]
pub struct Fusion {
    /// Otherwise every computed value is stored, and only views are free.
    pub enabled: bool,
    /// The 32-bit lanes of the target's vectors.
    pub lanes: u8,
    /// Whether convolutions are marked with their hazards, which only `use-winograd` reads.
    pub finds_hazards: bool,
    /// Whether products of `F64` get register tiles too.
    pub tiles_doubles: bool,
}

impl Fusion {
    /// Two registers are a cache line or more, and every tile is a whole number of such panels wide.
    fn panel_width(self, dtype: DType) -> i64 {
        i64::from(self.lanes) * if dtype == DType::F64 { 1 } else { 2 }
    }
}

pub fn fuse(options: Fusion) -> Lowering<'static, Graph, Plan> {
    Lowering::new("fuse", move |graph: Graph, counters| {
        let order = vitric_graph::Order::new(&graph);
        let analysis = analysis::Analysis::new(&graph, &order, options);
        counters.add(FUSED, analysis.fused);
        let credits = credit::credits(&graph, &order);
        let mut plan = steps::Lowerer::new(&graph, &order, &analysis, &credits, options).finish();
        credit::adopt_orphans(&mut plan);
        counters.add(STEPS, plan.steps().count());
        plan
    })
}
