//! Follows positions through the nodes that are views.

use vitric_graph::{Graph, Node, Op, Value, View};
use vitric_size::{Shape, Size};

/// The view that produces a value, and its node, unless that is a pad.
pub fn plain_view_of(graph: &Graph, value: Value) -> Option<(&View, &Node)> {
    let node = graph.producer(value)?;
    match &node.op {
        Op::View(View::Pad { .. }) => None,
        Op::View(view) => Some((view, node)),
        _ => None,
    }
}

/// [`View::source`] for a node's own shapes.
pub fn source(graph: &Graph, view: &View, node: &Node, at: &[Size]) -> Shape {
    view.source(&graph.ty(node.operands[0]).shape, &graph.ty(node.results[0]).shape, at)
}

/// [`View::destination`], for a node that is a view.
pub fn destination(graph: &Graph, node: &Node, at: &[Size]) -> Option<Shape> {
    let Op::View(view) = &node.op else { return None };
    view.destination(&graph.ty(node.operands[0]).shape, &graph.ty(node.results[0]).shape, at)
}
