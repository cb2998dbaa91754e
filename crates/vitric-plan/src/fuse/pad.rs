//! A stored pad is a copy into the middle, which can later be made free, and a step that fills the border.

use vitric_graph::Node;
use vitric_size::{Shape, Size};

use super::stage::StageBuilder;
use super::steps::Lowerer;
use crate::{BufferId, Kernel, Kind};

impl Lowerer<'_> {
    /// Whether a pad crops nothing.
    pub(super) fn only_grows(&self, node: &Node, before: &[Size]) -> bool {
        let (inner, outer) = (&self.graph.ty(node.operands[0]).shape, &self.graph.ty(node.results[0]).shape);
        (0..inner.len()).all(|axis| before[axis].at_least(0) && outer[axis].at_least(&before[axis] + &inner[axis]))
    }

    pub(super) fn pad(&mut self, node: &Node, before: &[Size], target: BufferId) {
        let moved = |at: Shape, corner: &[Size]| -> Shape { at.iter().zip(corner).map(|(a, b)| a + b).collect() };
        self.write(node.operands[0], target, |at| moved(at, before));

        let (inner, outer) = (&self.graph.ty(node.operands[0]).shape, &self.graph.ty(node.results[0]).shape);
        let mut stage = StageBuilder::new(self.graph, &self.stored, self.credits, target);
        let mut slabs = Vec::new();
        for axis in 0..inner.len() {
            let end = &before[axis] + &inner[axis];
            for (start, length) in [(Size::ZERO, before[axis].clone()), (end.clone(), &outer[axis] - end)] {
                if length.is(0) {
                    continue;
                }
                // Along the earlier axes, their own slabs have covered the border.
                let (axes, at) = stage.formula.axes_over(&[&inner[..axis], &[length], &outer[axis + 1..]].concat());
                let corner = [&before[..axis], &[start], &vec![Size::ZERO; inner.len() - axis - 1]].concat();
                let fill = stage.element(node.operands[1], &[]);
                slabs.push(stage.next_stage(axes, moved(at, &corner), fill));
            }
        }
        if !slabs.is_empty() {
            self.block
                .push(stage.into_step(&mut self.plan.kernels, Kernel { kind: Kind::Nest { rows: 0 }, stages: slabs }));
        }
    }
}
