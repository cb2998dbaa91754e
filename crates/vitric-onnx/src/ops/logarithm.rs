//! Log, with care for the logarithm of a sum of exponentials.

use vitric_graph::{Graph, MapOp, Op, View};

use super::prelude::*;

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let Some((exponents, axes)) = summed_exponents(&b.graph(), x) else { return b.log(x) };
    b.like(b.reshape(log_of_exponentials(b, b.widen(exponents)?, MapOp::Exp, &axes)?, &b.shape(x))?, x)
}

/// `log Σ exp x`, keeping the axes. In a softmax the largest `x` is 0, and its term of 1 would round away all that are
/// far below it; so one such term stays out of the sum, and `log1p` puts it back.
pub fn log_of_exponentials(b: &Builder, x: Value, exponential: MapOp, axes: &[usize]) -> Result<Value> {
    let is_zero = b.equal(x, 0)?;
    let others = b.sum(b.select(is_zero, 0, b.map(exponential, &[x])?)?, axes, true)?;
    let ones = b.sum(b.like(is_zero, x)?, axes, true)?;
    b.select(b.equal(ones, 0)?, b.log(others)?, b.log1p(b.add(others, b.sub(ones, 1)?)?)?)
}

/// Where `x` is the sum of an Exp: that Exp's input, and the axes. Conversions that round nothing are passed over, and
/// so are reshapes of the sum.
fn summed_exponents(graph: &Graph, x: Value) -> Option<(Value, Vec<usize>)> {
    let (mut node, mut summed) = (graph.producer(x)?, None);
    let dtype = |value: Value| graph.ty(value).dtype;
    loop {
        match &node.op {
            Op::Map(MapOp::Exp) => return Some((node.operands[0], summed?)),
            Op::Reduce { combine: Combine::Add, axes } if summed.is_none() => summed = Some(axes.clone()),
            Op::View(View::Reshape) if summed.is_none() => {}
            Op::Map(MapOp::Cast) if dtype(node.operands[0]).is_half() && dtype(node.results[0]) == DType::F32 => {}
            Op::Map(MapOp::Narrow) => {}
            _ => return None,
        }
        node = graph.producer(node.operands[0])?;
    }
}
