//! The passes that turn naive kernels into good ones. Each takes time close to linear in the size of the function.
//!
//! All but [`contract()`] keep every bit of every result, apart from the sign and payload of a NaN.

mod algebra;
mod available;
mod constants;
mod contract;
mod dead;
mod editor;
mod hoist;
mod memory;
mod polynomial;
mod ranges;
mod reassociate;
mod unreachable;

use vitric_pass::{Counter, Pass};

pub use self::ranges::Ranges;
use crate::Function;

pub const CONTRACT: &str = "kernel-contract";

/// One round. It is meant to leave little for a second, and repeated rounds reach a fixed point.
pub fn round() -> Vec<Pass<'static, Function>> {
    vec![
        fold_constants(),
        // Early, because it shrinks naive code the most, and because rules recognise equal values by name.
        share_subexpressions(),
        apply_algebra(),
        drop_unreachable(),
        reassociate(),
        // The sums that were just replaced are not worth hoisting.
        drop_dead_statements(),
        hoist_invariants(),
        // Neighbouring loops have hoisted the same things.
        share_subexpressions(),
        forward_stores(),
        drop_dead_stores(),
        drop_dead_statements(),
        // Last, because it counts uses.
        contract(),
    ]
}

/// For code that a pass has written naively, after the rounds.
pub(crate) fn tidy(function: &mut Function) {
    for run in [dead::run, constants::run, algebra::run, available::run, dead::run] {
        run(function);
    }
}

/// `run` returns the number of its changes.
fn pass(
    name: &'static str,
    counter: &'static str,
    meaning: &'static str,
    run: fn(&mut Function) -> usize,
) -> Pass<'static, Function> {
    Pass::new(name, move |function, counters| {
        let changes = run(function);
        if changes > 0 {
            counters.add(Counter::new("kernel-simplifier", counter, meaning), changes);
        }
        changes > 0
    })
}

pub fn fold_constants() -> Pass<'static, Function> {
    pass("kernel-constants", "folded", "Number of statements decided by constants", constants::run)
}

pub fn share_subexpressions() -> Pass<'static, Function> {
    pass("kernel-subexpressions", "shared", "Number of repeated expressions removed", available::run)
}

pub fn apply_algebra() -> Pass<'static, Function> {
    pass("kernel-algebra", "identities", "Number of algebraic identities applied", algebra::run)
}

pub fn drop_unreachable() -> Pass<'static, Function> {
    pass(
        "kernel-unreachable",
        "decided",
        "Number of branches, loops, checks and their values decided",
        unreachable::run,
    )
}

pub fn reassociate() -> Pass<'static, Function> {
    pass("kernel-reassociate", "regrouped", "Number of indices and addresses regrouped", reassociate::run)
}

pub fn hoist_invariants() -> Pass<'static, Function> {
    pass("kernel-hoist", "hoisted", "Number of invariants and constants moved outward", hoist::run)
}

pub fn forward_stores() -> Pass<'static, Function> {
    pass("kernel-forward-stores", "forwarded", "Number of loads replaced by the stored value", memory::forward)
}

pub fn drop_dead_stores() -> Pass<'static, Function> {
    pass("kernel-dead-stores", "dead_stores", "Number of stores removed that nothing reads", memory::drop_dead)
}

pub fn drop_dead_statements() -> Pass<'static, Function> {
    pass("kernel-dead-statements", "dead", "Number of unused statements, carried values and slots removed", dead::run)
}

pub fn contract() -> Pass<'static, Function> {
    pass(CONTRACT, "contracted", "Number of products and sums joined into multiply-adds", contract::run)
}
