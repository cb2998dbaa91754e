//! Recovers types from the address arithmetic of kernel IR, as a decompiler does from a binary. It knows no tensors
//! and no plan, so it can check the plan's work. `docs/internals/layouts.md` tells how it goes.
//!
//! Internal to vitric: nothing here is a stable interface.

mod check;
mod graph;
mod promote;
mod source;
mod steps;
mod subject;
mod survey;
mod trace;
mod types;

use vitric_pass::Pipeline;

pub use check::{Doubt, Fault, Findings, Located, Tally};
pub use source::{Listing, Parameter, Place, Routine, listing};
pub use subject::{Claim, LaunchSite, Root, Subject};
pub use trace::{Form, Operator};
pub use types::{Field, Primitive, Step, Type, TypeId, Typed, Types};
pub use vitric_size::range::Range;

/// From a module, as the generator wrote it, to its types and the findings of the check.
pub fn recovery<'a>() -> Pipeline<'a, Subject, Typed> {
    Pipeline::new()
        .pass(promote::promote_slots())
        .lower(graph::trace_addresses())
        .passes(steps::all())
        .lower(types::declare_types())
}
