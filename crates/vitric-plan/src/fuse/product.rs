//! The steps of a matrix product or a convolution.

use cranelift_entity::EntitySet;
use vitric_graph::{Combine, DType, Graph, MapOp, Node, NodeId, Op, Value};
use vitric_pass::Origin;
use vitric_size::{Shape, Size, linearize, volume};

use super::analysis::Anchor;
use super::geometry::{Extents, Geometry, right_side};
use super::stage::StageBuilder;
use super::steps::Lowerer;
use super::{Fusion, credit, views};
use crate::{Action, Buffer, BufferId, Expr, ExprId, Formula, Kind, Layout, lane_stride};

/// Up to here, a dot product for each element is quicker than to transpose the right side into panels.
const MOST_ROWS_OF_DOTS: i64 = 8;

/// The columns from which one row does better to run along each line, than down a panel's width of each.
const LONG_LINE: i64 = 512;
/// Of a left side that lies across its rows. From here on, each step of the depth would miss the cache.
const FEWEST_TRANSPOSED: i64 = 1 << 16;
/// A copy of such a side is repaid only if its steps lie this far apart, and the product is this tall and wide.
const LEAST_STRIDE_ACROSS: i64 = 64;
const FEWEST_TRANSPOSED_ROWS: i64 = 64;
const FEWEST_COLUMNS_TO_REPAY: i64 = 128;

/// The axis of a right side along which whole vectors lie in memory.
enum Along {
    Columns,
    Depth,
}

/// For a matrix product of floats whose right side is a view of what is stored in any case, such as a cache.
fn lies_along(graph: &Graph, node: &Node, options: Fusion) -> Option<Along> {
    let (geometry, mut value, mut formula) = (Geometry::new(graph, node), right_side(graph, node), Formula::default());
    let Extents { batch, depth, columns, .. } = &geometry.extents;
    (matches!(node.op, Op::MatMul(_)) && graph.ty(value).dtype == DType::F32 && options.enabled).then_some(())?;
    let (_, batch) = formula.axes_over(batch);
    let (axes, at) = formula.all_axes(&[depth[0].clone(), columns.clone()]);
    let mut at = geometry.right(&batch, &at[..1], &at[1]);
    while let Some((view, node)) = views::plain_view_of(graph, value) {
        (value, at) = (node.operands[0], views::source(graph, view, node, &at));
    }
    graph.producer(value).is_none_or(|it| matches!(it.op, Op::Concat { .. } | Op::Scatter(_))).then_some(())?;
    let offset = linearize(&at, &graph.ty(value).shape);
    let has_vectors = |axis: ExprId| {
        let is_whole = formula.extent(axis).known().is_some_and(|it| it % i64::from(options.lanes) == 0);
        is_whole && offset.stride(axis.name()).is_some_and(|stride| stride.is(1))
    };
    [(axes[0], Along::Depth), (axes[1], Along::Columns)].into_iter().find(|it| has_vectors(it.0)).map(|it| it.1)
}

/// Whether register tiles over a packed right side beat a plain reduction.
pub fn is_tiled(graph: &Graph, node: &Node, constant: &EntitySet<Value>, options: Fusion) -> bool {
    let Extents { rows, depth, columns, .. } = Geometry::new(graph, node).extents;
    let types = (graph.ty(node.operands[0]).dtype, graph.ty(node.results[0]).dtype);
    let depthwise = matches!(node.op, Op::Conv(_)) && depth[depth.len() - 1].is(1);
    let narrow = columns.at_most(if depthwise { i64::from(options.lanes) / 2 } else { 1 });
    let packing_repaid = constant.contains(right_side(graph, node))
        || match lies_along(graph, node, options) {
            Some(Along::Columns) => !(volume(&rows).is(1) && columns.at_least(LONG_LINE)),
            Some(Along::Depth) => !volume(&rows).at_most(MOST_ROWS_OF_DOTS),
            // Packing at run time costs as much as one row does.
            None => !rows.iter().all(|size| size.is(1)),
        };
    let fills_cells = match types {
        (DType::F32, DType::F32) | (DType::I16, DType::I32) => true,
        (DType::F64, DType::F64) => options.tiles_doubles,
        (DType::I8 | DType::U8, DType::I32) => depth[depth.len() - 1].remainder(4).is(0),
        _ => false,
    };
    fills_cells && !narrow && packing_repaid && !depth.iter().any(|size| size.is(0))
}

/// Whether several rows take dot products with the same columns. In a step of their own, they can do so together.
pub fn shares_dots(graph: &Graph, node: &Node, options: Fusion) -> bool {
    matches!(lies_along(graph, node, options), Some(Along::Depth))
        && !volume(&Geometry::new(graph, node).extents.rows).is(1)
}

/// The value to store so that the left side is a plain load, with fixed strides along the depth.
pub fn left_to_store(graph: &Graph, node: &Node) -> Value {
    let geometry = Geometry::new(graph, node);
    let mut formula = Formula::default();
    let (_, batch) = formula.axes_over(&geometry.extents.batch);
    let (_, rows) = formula.axes_over(&geometry.extents.rows);
    let (depth_axes, depth) = formula.axes_over(&geometry.extents.depth);
    let (mut value, mut at) = (node.operands[0], geometry.left(&batch, &rows, &depth));
    while let Some((view, node)) = views::plain_view_of(graph, value) {
        (value, at) = (node.operands[0], views::source(graph, view, node, &at));
    }
    let offset = linearize(&at, &graph.ty(value).shape);
    let is_across =
        |axis: &ExprId| offset.stride(axis.name()).is_some_and(|stride| stride.at_least(LEAST_STRIDE_ACROSS));
    let is_transposed = matches!(node.op, Op::MatMul(_))
        && depth_axes.last().is_some_and(is_across)
        && volume(&geometry.extents.rows).at_least(FEWEST_TRANSPOSED_ROWS)
        && geometry.extents.columns.at_least(FEWEST_COLUMNS_TO_REPAY)
        && (volume(&geometry.extents.rows) * &geometry.extents.depth[0]).at_least(FEWEST_TRANSPOSED);
    if crate::passes::has_fixed_strides(&offset, &depth_axes) && !is_transposed { value } else { node.operands[0] }
}

/// Whether a vector of neighbouring columns is still one after the views between a product and its epilogue's target.
pub fn keeps_columns(graph: &Graph, node: &Node, views: &[NodeId], home: NodeId, options: Fusion) -> bool {
    if views.is_empty() || !matches!(node.op, Op::MatMul(_)) {
        return views.is_empty();
    }
    let (axes, at) = Formula::default().axes_over(&graph.ty(node.results[0]).shape);
    let Some(at) = forward(graph, views, at) else { return false };
    let offset = linearize(&at, &graph.ty(graph.nodes[home].results[0]).shape);
    lane_stride(&offset, axes[axes.len() - 1].name(), options.lanes.into()).is_some_and(|stride| stride.is(1))
}

fn forward(graph: &Graph, through: &[NodeId], at: Shape) -> Option<Shape> {
    through.iter().try_fold(at, |at, &view| views::destination(graph, &graph.nodes[view], &at))
}

/// One element of a product that is not worth tiling.
pub fn as_reduction<'a>(stage: &mut StageBuilder<'a>, node: &'a Node, at: &[Size]) -> ExprId {
    let graph = stage.graph;
    let geometry = Geometry::new(graph, node);
    let dtype = graph.ty(node.results[0]).dtype;
    let (batch, rows, column) = geometry.split(at);
    let (axes, depth) = stage.formula.axes_over(&geometry.extents.depth);
    let sides = [
        stage.element(node.operands[0], &geometry.left(&batch, &rows, &depth)),
        stage.element(right_side(graph, node), &geometry.right(&batch, &depth, &column)),
    ];
    let sides =
        sides.map(|it| if stage.formula.dtype(it) == dtype { it } else { stage.map(MapOp::Cast, &[it], dtype) });
    let body = stage.map(MapOp::Mul, &sides, dtype);
    stage.add(Expr::Reduce { combine: Combine::Add, axes, body }, dtype)
}

impl Lowerer<'_> {
    /// The steps that pack a product's right side, and then compute `value` with the product inside.
    pub(super) fn tiled_product(&mut self, anchor: &Anchor, value: Value, target: BufferId) {
        let graph = self.graph;
        let node = &graph.nodes[anchor.product];
        let geometry = Geometry::new(graph, node);
        let panels = self.pack(&geometry);
        let extents = &geometry.extents;

        let mut stage = StageBuilder::new(graph, &self.stored, self.credits, target);
        stage.credit(node);
        let (batch_axes, batch) = stage.formula.all_axes(&extents.batch);
        let (row_axes, rows) = stage.formula.all_axes(&extents.rows);
        let (column_axis, column) = stage.formula.all_axes(std::slice::from_ref(&extents.columns));
        let (depth_axes, depth) = stage.formula.all_axes(&extents.depth);
        let left = stage.element_within(anchor.left, node.operands[0], &geometry.left(&batch, &rows, &depth));
        let right = stage.load(panels, [&batch[..], &depth, &column].concat(), self.plan.buffers[panels].dtype);
        let sum = stage.add(Expr::Product { depth: depth_axes, left, right }, graph.ty(node.results[0]).dtype);
        stage.given = Some((node.results[0], sum));

        let at = forward(graph, &anchor.views, geometry.result(&batch, &rows, &column[0]))
            .expect("the views are one to one");
        let element = stage.element(value, &at);
        let kind = Kind::Product { batch: batch.len(), convolution: matches!(node.op, Op::Conv(_)) };
        let axes = [batch_axes, row_axes, column_axis].concat();
        let mut step = stage.finish(&mut self.plan.kernels, kind, axes, at, element);
        if let Action::Run(call) = &mut step.action {
            call.hazard = self.hazards[anchor.product];
            call.leeway = node.op.leeway();
        }
        self.block.push(step);
    }

    /// Packing evaluates the right side's formula, so a weight is transposed, scaled or widened as it is first read.
    fn pack(&mut self, geometry: &Geometry<'_>) -> BufferId {
        let Extents { batch, depth, columns, .. } = &geometry.extents;
        let right = right_side(self.graph, geometry.node);
        let shape = [&batch[..], depth, std::slice::from_ref(columns)].concat();
        let layout = Layout::Panels { batch: batch.len(), width: self.options.panel_width(self.graph.ty(right).dtype) };
        let panels =
            self.plan.buffers.push(Buffer { layout, ..Buffer::temporary(self.graph.ty(right).dtype, shape.clone()) });

        let mut stage = StageBuilder::new(self.graph, &self.stored, self.credits, panels);
        let (axes, at) = stage.formula.all_axes(&shape);
        let last = at.len() - 1;
        let element = stage.element(right, &geometry.right(&at[..batch.len()], &at[batch.len()..last], &at[last]));
        let mut step = stage.finish(&mut self.plan.kernels, Kind::Pack, axes, at, element);
        step.origin =
            Origin::union([&step.origin, &credit::packing(geometry.node, self.plan.estimate(&volume(&shape)))]);
        self.block.push(step);
        panels
    }
}
