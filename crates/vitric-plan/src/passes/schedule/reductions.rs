//! How each of a nest's reductions runs: either each lane has its own, or the lanes share one.

use vitric_graph::{Combine, DType};
use vitric_size::volume;
use vitric_target::Style;

use super::Chooser;
use crate::{Expr, ExprId, Flat, Nest, Reduction};

/// Plain loops have one partial result, so a sum of floats that may be longer than this is kept as a double.
const LONGEST_SINGLE_SUM: i64 = 4096;
/// Instructions, up to which a reduction's loop is written out.
const UNROLL_BUDGET: f32 = 64.0;

impl Chooser<'_> {
    /// Each as a scalar, which is also how a lane is worked out by itself, and as a vector along each axis that the
    /// loops around it may give vectors.
    pub(super) fn reductions(self, nest: &Nest) -> Vec<Reduction> {
        let (flat, mut all) = (&nest.flat, Vec::<Reduction>::new());
        // A reduction comes after those inside it.
        for id in flat.formula().exprs.keys().rev().filter(|&id| matches!(flat.formula().expr(id), Expr::Reduce { .. }))
        {
            let around = nest.vector_axis().into_iter().chain(all.iter().filter_map(|outer| outer.folded));
            let ways: Vec<_> = around.filter(|&axis| flat.varies(id, axis)).map(Some).chain([None]).collect();
            all.extend(ways.into_iter().map(|within| self.reduction(flat, id, within)));
        }
        all
    }

    fn reduction(self, flat: &Flat, expr: ExprId, within: Option<ExprId>) -> Reduction {
        let formula = flat.formula();
        let Expr::Reduce { combine, ref axes, body } = *formula.expr(expr) else {
            unreachable!("{expr} is a reduction")
        };
        let terms = volume(&formula.extents(axes));
        if self.model.target.style == Style::PlainLoops {
            let is_sum = combine == Combine::Add && formula.dtype(expr) == DType::F32;
            let is_double = is_sum && !terms.at_most(LONGEST_SINGLE_SUM);
            return Reduction { expr, within, folded: None, accumulators: 1, unrolled: 0, is_double, is_shared: false };
        }
        let folded = if within.is_some() { None } else { self.instructions(flat).of_reduction(expr).0 };
        let each = self.instructions(flat).of(body, folded.or(within)) + 1.0;

        let (trips, several) =
            (self.plan.estimate(&terms) / folded.map_or(1, |_| flat.lanes), self.model.target.tuning.accumulators);
        let accumulators = if trips >= 2 * several && each < UNROLL_BUDGET / 2.0 { several } else { 1 };
        let loops: Vec<ExprId> = axes.iter().copied().filter(|&axis| Some(axis) != folded).chain(folded).collect();
        let is_short = |&first: &usize| {
            let trips = volume(&formula.extents(&loops[first..])).ceil_div(folded.map_or(1, |_| flat.lanes));
            trips.known().is_some_and(|all| all as f32 * each <= UNROLL_BUDGET)
        };
        let unrolled = (0..loops.len()).rev().take_while(is_short).count();
        Reduction { expr, within, folded, accumulators, unrolled, is_double: false, is_shared: false }
    }
}
