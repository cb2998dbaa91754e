//! A long reduction to one element, in two steps so that threads can share it: a result for each piece, then their total.
//! The pieces depend on the sizes alone, so the result does not depend on the threads.

use vitric_graph::{Combine, Graph, Node, Op};
use vitric_size::{Size, volume};

use super::stage::StageBuilder;
use super::steps::Lowerer;
use crate::cost::estimate;
use crate::{Buffer, BufferId, Expr, Kind};

/// Elements, from which a second thread repays a second step.
const SHORTEST_SHARED: i64 = 1 << 15;
/// The longest piece of a row.
const PIECE: i64 = 1 << 12;

pub fn is_split(graph: &Graph, node: &Node) -> bool {
    let Op::Reduce { .. } = node.op else { return false };
    let (operand, result) = (graph.ty(node.operands[0]), graph.ty(node.results[0]));
    // A lone open axis is more often a row to normalise than a whole tensor.
    let is_open = volume(&operand.shape).known().is_none() && operand.shape.iter().filter(|it| !it.is(1)).count() > 1;
    let is_long = estimate(&graph.facts, &volume(&operand.shape)) >= SHORTEST_SHARED || is_open;
    volume(&result.shape).is(1) && is_long
}

impl<'a> Lowerer<'a> {
    pub(super) fn total(&mut self, node: &'a Node, combine: Combine, target: BufferId) {
        let operand = self.graph.ty(node.operands[0]);
        let (row, rows) = operand.shape.split_last().expect("a long tensor has an axis");
        let pieces = [rows, &[row.ceil_div(PIECE)]].concat();
        let parts = self.plan.buffers.push(Buffer::temporary(operand.dtype, pieces.clone()));

        let mut stage = StageBuilder::new(self.graph, &self.stored, self.credits, parts);
        let (axes, at) = stage.formula.axes_over(&pieces);
        let start = &at[rows.len()] * PIECE;
        let within = stage.formula.axis(row.minimum(PIECE));
        let position = [&at[..rows.len()], &[&start + stage.formula.index(within)]].concat();
        let body = stage.element(node.operands[0], &position);
        stage.formula.exprs[within].0 = Expr::Axis((row - start).minimum(PIECE));
        let part = stage.add(Expr::Reduce { combine, axes: vec![within], body }, operand.dtype);
        self.block.push(stage.finish(&mut self.plan.kernels, Kind::Nest { rows: 0 }, axes, at, part));

        let mut stage = StageBuilder::new(self.graph, &self.stored, self.credits, target);
        let (axes, at) = stage.formula.axes_over(&pieces);
        let body = stage.load(parts, at, operand.dtype);
        let total = stage.add(Expr::Reduce { combine, axes, body }, operand.dtype);
        let only = vec![Size::ZERO; self.graph.ty(node.results[0]).shape.len()];
        self.block.push(stage.finish(&mut self.plan.kernels, Kind::Nest { rows: 0 }, Vec::new(), only, total));
    }
}
