//! OneHot.

use vitric_graph::Tensor;

use super::prelude::*;

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let [indices, depth, values] = node.inputs()?;
    let (depth, rank) = (b.single_size(b.cast(depth, DType::I64)?)?, b.rank(indices) + 1);
    let axis = axes_of(rank, &[node.get_or("axis", -1)?])?[0];
    let values = b.require_shape(values, &[2.into()], "values must hold the off and the on value")?;
    let indices = b.cast(indices, DType::I64)?;
    // Before opset 11 a negative index is just out of range.
    let indices = if node.opset < 11 { indices } else { b.wrap_negative(indices, &depth)? };
    let hot = b.equal(b.unsqueeze(indices, &[axis])?, b.along(b.iota(depth)?, axis, rank)?)?;
    // As numbers, they let a product by the result become a gather.
    let known = b.graph().constant(values).map(|it| Vec::from_iter(it.elements()));
    let value = |at: usize| match &known {
        Some(known) => Ok(b.constant(Tensor::from_literals(b.dtype(values), Vec::new(), [known[at]]))),
        None => b.index_axis(values, 0, at as i64),
    };
    b.select(hot, value(1)?, value(0)?)
}
