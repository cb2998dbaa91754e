//! The least time that a step could take on this machine, and what sets it.

use vitric_plan::Work;
use vitric_report::page::{Json, json};

use super::peaks::Peaks;

/// Reading that is at most this much faster than from memory counts as from there.
const NEAR_MEMORY: f64 = 1.25;

pub struct Limits {
    pub lanes: u8,
    pub threads: usize,
    /// For one thread, and for all.
    pub peaks: [Peaks; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Arithmetic,
    Cache,
    Memory,
}

#[derive(Clone, Copy)]
pub struct Limit {
    pub resource: Resource,
    pub seconds: f64,
}

impl Resource {
    pub fn name(self) -> &'static str {
        match self {
            Resource::Arithmetic => "arithmetic",
            Resource::Cache => "cache",
            Resource::Memory => "memory",
        }
    }
}

impl Limits {
    /// For one trip of a step on so many threads. What it reads from other steps is as near as its own size allows.
    /// Weights, inputs and outputs are met again only after `cycle` bytes, the whole of a run's or of a loop's.
    pub fn of(&self, work: &Work, threads: usize, cycle: f64) -> Limit {
        let [one, all] = &self.peaks;
        let shared = |rate: fn(&Peaks) -> f64| rate(all).min(rate(one) * threads as f64);
        // A core starts about twice as many scalar instructions in a cycle as multiply-adds.
        let instructions = work.instructions + work.scalar_instructions * f64::from(self.lanes) / 2.0;
        let arithmetic = 2.0 * instructions / shared(|it| it.operations)
            + work.integer_operations / shared(|it| it.integer_operations);
        let reading = |amount: f64| {
            let alone = one.bytes_per_second(amount);
            let together = all.bytes_per_second(amount).max(alone);
            if threads == self.threads { together } else { together.min(alone * threads as f64) }
        };
        let far = work.weight_bytes + work.port_bytes;
        let data = (work.bytes - far) / reading(work.bytes) + far / reading(cycle.max(work.bytes));
        let resource = match () {
            () if arithmetic > data => Resource::Arithmetic,
            () if data * NEAR_MEMORY * reading(f64::INFINITY) > work.bytes => Resource::Memory,
            () => Resource::Cache,
        };
        Limit { resource, seconds: arithmetic.max(data) }
    }

    pub fn to_json(&self) -> Json {
        let all = &self.peaks[1];
        let [cache, memory] = [0.0, f64::INFINITY].map(|amount| all.bytes_per_second(amount));
        json!({ "lanes": self.lanes, "operations": all.operations, "cache": cache, "memory": memory })
    }
}
