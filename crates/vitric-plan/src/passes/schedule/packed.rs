//! Logic and sums of bytes, and copies of them, four to a lane.

use vitric_graph::{DType, MapOp};

use super::Chooser;
use crate::{Expr, ExprId, Nest, Vectors};

impl Chooser<'_> {
    /// Whether no byte of the result depends on its neighbours, and all lie side by side.
    pub(super) fn packs_bytes(self, nest: &Nest) -> bool {
        let (flat, formula) = (&nest.flat, nest.flat.formula());
        let Some(axis) = nest.vector_axis().filter(|_| nest.vectors == Vectors::CheapestAxis) else { return false };
        let is_bytewise = |id: ExprId| match formula.expr(id) {
            Expr::Axis(_) => true,
            _ if !matches!(formula.dtype(id), DType::Bool | DType::U8 | DType::I8) => false,
            _ if !flat.varies(id, axis) => true,
            Expr::Load(place) => place.index[0].stride(axis.name()).is_some_and(|it| it.is(1)),
            Expr::Map(op, _) => {
                use MapOp::*;
                matches!(op, Not | And | Or | Xor | Select | Cast | Equal | Less | LessEqual | Add | Sub | Min | Max)
            }
            _ => false,
        };
        self.plan.estimate(formula.extent(axis)) >= 8 * flat.lanes
            && flat.stage.target.index[0].stride(axis.name()).is_some_and(|it| it.is(1))
            && formula.exprs.keys().all(is_bytewise)
    }
}
