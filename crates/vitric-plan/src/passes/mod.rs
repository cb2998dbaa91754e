//! The passes over a plan.

mod activations;
mod blocks;
mod constants;
mod copies;
mod dead;
mod encode;
mod groups;
mod growth;
mod layouts;
mod locality;
mod memory;
mod offsets;
mod partials;
mod place;
mod probes;
mod reuse;
mod rows;
mod schedule;
mod state;
mod transfers;
mod unpacked;
mod waits;
mod whole;
mod winograd;

pub use activations::quantize_activations;
pub use blocks::merge_blocks;
pub use constants::{arrange_constants, hoist_constants};
pub use copies::write_in_place;
pub use dead::{drop_dead_steps, drop_unused_buffers, drop_unused_kernels};
pub use encode::{Scanner, encode_weights};
pub use groups::keep_codes;
pub use growth::grow_in_place;
pub(crate) use layouts::has_fixed_strides;
pub use layouts::{cancel_layouts, place_layouts};
pub use memory::{Packing, plan_memory};
pub use partials::split_reductions;
pub use place::place_steps;
use probes::past_probes;
pub use probes::{ProbeFilter, clean_up_probes, insert_probes, name_probes};
pub use rows::merge_rows;
pub use schedule::schedule_steps;
pub use state::{Carry, update_state};
pub use transfers::{cancel_transfers, place_transfers};
pub use unpacked::skip_packing;
pub use waits::place_waits;
pub use winograd::use_winograd;

use vitric_pass::{Counter, Pass};

use crate::Plan;

/// A pass whose transformation returns how many times it applied.
fn counted(counter: Counter, transform: impl Fn(&mut Plan) -> usize + Sync + 'static) -> Pass<'static, Plan> {
    Pass::new(counter.component, move |plan, counters| {
        let count = transform(plan);
        counters.add(counter, count);
        count > 0
    })
}

/// The passes that must run again once steps have been added, removed or rewritten.
const CLEAN_UP: &[&str] =
    &["drop-dead-steps", "drop-unused-kernels", "drop-unused-buffers", "plan-memory", "schedule-steps"];
