//! Matrix products and convolutions are one thing: a sum of products whose left side is read through a view.

use vitric_graph::{Graph, Node, Op, Value, View};
use vitric_size::{Shape, Size};

use super::views;

/// The extents of a product. `result[batch, rows, column]` is the sum over `depth` of
/// `left[batch, rows, depth] * right[batch, depth, column]`.
pub struct Extents {
    pub batch: Shape,
    pub rows: Shape,
    pub depth: Shape,
    pub columns: Size,
}

/// Translates those positions into the node's own.
pub struct Geometry<'a> {
    pub node: &'a Node,
    pub extents: Extents,
    /// For a matrix product, which of its leading axes the right side varies along. The others count as rows.
    batched: Vec<bool>,
}

impl<'a> Geometry<'a> {
    pub fn new(graph: &Graph, node: &'a Node) -> Self {
        let (right, result) = (&graph.ty(right_side(graph, node)).shape, &graph.ty(node.results[0]).shape);
        let (extents, batched) = match &node.op {
            Op::Conv(conv) => {
                let (rows, depth) = ([&result[..1], &result[2..]].concat(), [&right[2..], &right[1..2]].concat());
                let columns = right[0].floor_div(conv.groups);
                (Extents { batch: vec![conv.groups.into()], rows, depth, columns }, Vec::new())
            }
            _ => {
                let last = result.len() - 1;
                let batched: Vec<bool> = (0..last).map(|axis| axis + 1 < last && !right[axis].is(1)).collect();
                let (batch, rows) = (select(&result[..last], &batched, true), select(&result[..last], &batched, false));
                (Extents { batch, rows, depth: vec![right[last - 1].clone()], columns: result[last].clone() }, batched)
            }
        };
        Self { node, extents, batched }
    }

    /// A matrix product's leading axes and row, from its batch and rows.
    fn interleave(&self, batch: &[Size], rows: &[Size]) -> Shape {
        let (mut batch, mut rows) = (batch.iter(), rows.iter());
        self.batched.iter().filter_map(|&it| if it { batch.next() } else { rows.next() }).cloned().collect()
    }

    pub fn result(&self, batch: &[Size], rows: &[Size], column: &Size) -> Shape {
        match self.node.op {
            Op::Conv(_) => [&rows[..1], &[&batch[0] * &self.extents.columns + column], &rows[1..]].concat(),
            _ => [self.interleave(batch, rows), vec![column.clone()]].concat(),
        }
    }

    /// The inverse of [`Geometry::result`].
    pub fn split(&self, at: &[Size]) -> (Shape, Shape, Size) {
        match self.node.op {
            Op::Conv(_) => {
                let group = at[1].floor_div(&self.extents.columns);
                (vec![group], [&at[..1], &at[2..]].concat(), at[1].remainder(&self.extents.columns))
            }
            _ => (select(at, &self.batched, true), select(at, &self.batched, false), at[at.len() - 1].clone()),
        }
    }

    pub fn left(&self, batch: &[Size], rows: &[Size], depth: &[Size]) -> Shape {
        let Op::Conv(conv) = &self.node.op else { return [&self.interleave(batch, rows), depth].concat() };
        let taps = depth.len() - 1;
        let channel = &batch[0] * &self.extents.depth[taps] + &depth[taps];
        let space = (0..taps).map(|axis| &rows[1 + axis] * conv.strides[axis] + &depth[axis] * conv.dilations[axis]);
        [rows[0].clone(), channel].into_iter().chain(space).collect()
    }

    pub fn right(&self, batch: &[Size], depth: &[Size], column: &Size) -> Shape {
        if let Op::Conv(_) = self.node.op {
            let (channel, taps) = depth.split_last().expect("a convolution has channels");
            return [&[&batch[0] * &self.extents.columns + column, channel.clone()], taps].concat();
        }
        let mut at = self.interleave(batch, &vec![Size::ZERO; self.extents.rows.len()]);
        at.pop();
        [&at, depth, std::slice::from_ref(column)].concat()
    }
}

fn select(sizes: &[Size], marks: &[bool], wanted: bool) -> Shape {
    sizes.iter().zip(marks).filter(|(_, mark)| **mark == wanted).map(|(size, _)| size.clone()).collect()
}

/// The right operand, without a broadcast that only repeats it along a matrix product's batch.
pub fn right_side(graph: &Graph, node: &Node) -> Value {
    let right = node.operands[1];
    let matrix = |value: Value| graph.ty(value).shape.last_chunk::<2>();
    match views::plain_view_of(graph, right) {
        Some((View::Broadcast, view))
            if matches!(node.op, Op::MatMul(_)) && matrix(view.operands[0]) == matrix(right) =>
        {
            view.operands[0]
        }
        _ => right,
    }
}
