//! The cost model: the cycles that one core spends on some work. Every pass that weighs one way against another asks it.

use vitric_graph::Facts;
use vitric_size::{Name, Size, Var};
use vitric_target::Target;

use crate::Plan;

/// What a symbol is weighed as, unless its hint is larger. A small hint says little, as sizes tend to grow from call
/// to call, and what suits many elements loses little on few.
const USUAL_SIZE: i64 = 64;

/// A number to weigh a size by, with each position at 0.
pub fn estimate(facts: &Facts, size: &Size) -> i64 {
    let weight = |var: &Var| {
        let hint = match var.name {
            Name::Index(_) => return 0,
            Name::Symbol(symbol) => facts.hint(symbol),
            Name::Block(_) => None,
        };
        hint.map_or(USUAL_SIZE, |hint| hint.max(USUAL_SIZE)).min(var.end.range().1 - 1)
    };
    size.evaluate(&|var| Some(weight(var))).expect("every variable has a value")
}

impl Plan {
    pub fn estimate(&self, size: &Size) -> i64 {
        estimate(&self.facts, size)
    }
}

#[derive(Clone, Copy)]
pub struct CostModel {
    pub target: Target,
}

/// Where data is when it is first needed.
#[derive(Clone, Copy)]
pub enum Level {
    Cache,
    Memory,
}

/// The extents of a batch of matrix products.
pub struct ProductSize {
    pub batch: Size,
    pub rows: Size,
    pub columns: Size,
    /// In cells.
    pub depth: Size,
}

impl CostModel {
    pub fn lanes(self) -> i64 {
        self.target.lanes.into()
    }

    /// What may be kept in a core's largest cache, beside all that streams through it.
    pub fn cache_budget(self) -> i64 {
        i64::from(self.target.tuning.l2_bytes) / 2
    }

    /// For elements that take so many instructions each. It is 0 only for no elements.
    pub fn elements(self, count: &Size, instructions: f32) -> Size {
        const SCALE: i64 = 16;
        let cycles = instructions / (self.target.tuning.instructions_per_two_cycles as f32 / 2.0);
        (count * ((cycles * SCALE as f32) as i64).clamp(1, 1 << 24)).ceil_div(SCALE)
    }

    /// With the right side at `level`: for few rows, reading it takes longer than multiplying. Storing a sum counts as
    /// one more step of the depth.
    pub fn product(self, size: &ProductSize, level: Level) -> Size {
        let (ProductSize { batch, rows, columns, depth }, rate) = (size, self.target.tuning.multiply_adds_per_cycle);
        let rows = rows + rows.minimum(1) * (self.read_cycles(level) * rate);
        (batch * rows * columns * (depth + 1)).ceil_div(rate * self.lanes())
    }

    pub fn read(self, bytes: i64, level: Level) -> f64 {
        self.vectors(bytes) * self.read_cycles(level) as f64
    }

    pub fn write(self, bytes: i64) -> f64 {
        self.vectors(bytes) * self.target.tuning.memory_write_cycles as f64
    }

    /// For writing to memory and reading back.
    pub fn round_trip(self, bytes: i64) -> f64 {
        self.write(bytes) + self.read(bytes, Level::Memory)
    }

    /// How many tasks repay themselves, for work that comes in so many units. Where there is no work, there are none.
    pub fn tasks(self, cycles: &Size, units: &Size) -> Size {
        let tuning = &self.target.tuning;
        cycles.floor_div(tuning.cycles_per_task).maximum(cycles.minimum(1)).minimum(tuning.most_tasks).minimum(units)
    }

    fn vectors(self, bytes: i64) -> f64 {
        bytes as f64 / (4 * self.lanes()) as f64
    }

    fn read_cycles(self, level: Level) -> i64 {
        match level {
            Level::Cache => self.target.tuning.cache_read_cycles,
            Level::Memory => self.target.tuning.memory_read_cycles,
        }
    }
}
