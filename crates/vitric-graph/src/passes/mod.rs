//! Rewrites of the graph. None adds a guard, and none makes a run fail that would have succeeded.

mod algebra;
mod bytes;
mod coarsen;
mod control;
mod driver;
mod fold;
mod gathers;
mod halves;
mod lookups;
mod measures;
mod pairs;
mod quantized;
mod share;
mod sizes;
mod views;

use vitric_pass::Pass;

pub use algebra::simplify_algebra;
pub use bytes::{ByteProducts, use_byte_products};
pub use coarsen::{Grid, Spares, quantize_weights};
pub use control::settle_control;
pub use fold::fold_constants;
pub use halves::widen_halves;
pub use measures::drop_measures;
pub use quantized::use_integer_products;
pub use share::share_subexpressions;
pub use sizes::follow_sizes;
pub use views::simplify_views;

use crate::{Evaluator, Graph};

/// One round of simplification. Repeating it reaches a fixed point.
pub fn round(evaluator: &dyn Evaluator) -> Vec<Pass<'_, Graph>> {
    vec![
        // Ahead of folding, which would turn a small quantised weight into floats.
        use_integer_products(),
        // Ahead of folding too: it settles most integer constants without running a kernel.
        follow_sizes(),
        fold_constants(evaluator),
        settle_control(),
        simplify_algebra(),
        // After the algebra, which leaves views behind.
        simplify_views(),
        share_subexpressions(),
        drop_measures(),
    ]
}
