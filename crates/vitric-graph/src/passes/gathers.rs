//! Gathers whose indices are evenly spaced.

use vitric_size::{Name, Shape, Size, Var, linearize};

use super::driver::Site;
use crate::facts::prove_at_most;
use crate::{Graph, MapOp, Op, Tensor, Value, View};

/// How many nodes may lie behind one index.
const MOST_NODES: usize = 32;

/// Requires that each index is provably in range, and steps evenly along at most one axis of the result, which no
/// other index steps along. The result repeats along its remaining axes.
pub fn gather_as_slice(site: &Site) -> Option<Value> {
    let (x, shape) = (site.operands[0], &site.result.shape);
    let position = |(axis, size): (usize, &Size)| match size.is(1) {
        true => Size::ZERO,
        false => Var::index(axis as u32, size.clone()).into(),
    };
    let position: Shape = shape.iter().enumerate().map(position).collect();
    let (mut starts, mut steps, mut counts, mut targets) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (&index, size) in site.operands[1..].iter().zip(&site.graph.ty(x).shape) {
        let index = Reader { graph: site.graph, nodes_left: MOST_NODES }.element(index, &position)?;
        let run = Run::new(&index, shape.len()).filter(|run| run.axis.is_none_or(|it| !targets.contains(&it)))?;
        let count = run.axis.map_or(Size::ONE, |axis| shape[axis].clone());
        let last = &run.start + (&count - 1) * &run.step;
        let ends_within = || run.start.is_within(size) && last.is_within(size);
        if !(index.is_within(size) || ends_within()) {
            return None;
        }
        targets.extend(run.axis);
        starts.push(run.start);
        steps.push(run.step);
        counts.push(count);
    }
    let sliced = site.view(View::Slice { starts, steps }, x, &counts);
    let runs = site.view(View::Reshape, sliced, &Vec::from_iter(targets.iter().map(|&axis| shape[axis].clone())));
    let mut order: Vec<usize> = (0..targets.len()).collect();
    order.sort_by_key(|&run| targets[run]);
    let once = (0..shape.len()).map(|axis| if targets.contains(&axis) { shape[axis].clone() } else { Size::ONE });
    let placed = site.view(View::Reshape, site.transpose(runs, &order), &once.collect::<Shape>());
    Some(site.view(View::Broadcast, placed, shape))
}

struct Run {
    start: Size,
    step: Size,
    /// The axis of the result along which it steps.
    axis: Option<usize>,
}

impl Run {
    fn new(index: &Size, rank: usize) -> Option<Self> {
        let mut axes = (0..rank).filter(|&axis| index.mentions(Name::Index(axis as u32)));
        let Some(axis) = axes.next() else { return Some(Self { start: index.clone(), step: Size::ONE, axis: None }) };
        let name = Name::Index(axis as u32);
        let step = index.stride(name).filter(|_| axes.next().is_none())?;
        Some(Self { start: index.with(name, &Size::ZERO), step, axis: Some(axis) })
    }
}

/// Reads an `I64` tensor as a formula of the position.
struct Reader<'a> {
    graph: &'a Graph,
    nodes_left: usize,
}

impl Reader<'_> {
    fn element(&mut self, value: Value, at: &[Size]) -> Option<Size> {
        self.nodes_left = self.nodes_left.checked_sub(1)?;
        let (graph, node) = (self.graph, self.graph.producer(value)?);
        match (&node.op, &node.operands[..]) {
            (Op::Constant(tensor), _) => progression(tensor, &linearize(at, &graph.ty(value).shape)),
            (Op::Size(size), _) => Some(size.clone()),
            (Op::Iota, _) => Some(at[0].clone()),
            (Op::View(view), &[x]) => self.element(x, &view.source(&graph.ty(x).shape, &graph.ty(value).shape, at)),
            (Op::Map(MapOp::Add), &[a, b]) => Some(self.element(a, at)? + self.element(b, at)?),
            (Op::Map(MapOp::Sub), &[a, b]) => Some(self.element(a, at)? - self.element(b, at)?),
            (Op::Map(MapOp::Mul), &[a, b]) => Some(self.element(a, at)? * self.element(b, at)?),
            (Op::Map(MapOp::Select), &[condition, then, otherwise]) => {
                let chosen = if self.is_less(condition, at)? { then } else { otherwise };
                self.element(chosen, at)
            }
            _ => None,
        }
        .filter(|size| size.terms().len() <= 4)
    }

    fn is_less(&mut self, condition: Value, at: &[Size]) -> Option<bool> {
        let node = self.graph.producer(condition).filter(|node| node.op == Op::Map(MapOp::Less))?;
        let is_index = self.graph.ty(node.operands[0]).dtype == crate::DType::I64;
        let a = is_index.then(|| self.element(node.operands[0], at))??;
        prove_at_most(&(a + 1), &self.element(node.operands[1], at)?)
    }
}

/// The element at an offset, where the offset is a number or the elements are evenly spaced.
fn progression(tensor: &Tensor, offset: &Size) -> Option<Size> {
    let modest = |number: &i64| number.unsigned_abs() < Var::LIMIT as u64;
    let mut numbers = tensor.elements().map(|element| element.to_i64());
    if let Some(offset) = offset.known() {
        return numbers.nth(offset.try_into().ok()?).filter(modest).map(Size::from);
    }
    let first = numbers.next().filter(modest)?;
    let step = numbers.next().map_or(Some(0), |second| second.checked_sub(first)).filter(modest)?;
    let is_even = numbers.zip(2..).all(|(number, at)| modest(&number) && number == first + at * step);
    is_even.then(|| offset * step + first)
}
