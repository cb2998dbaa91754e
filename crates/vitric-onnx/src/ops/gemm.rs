//! MatMul and Gemm.

use vitric_graph::Leeway;

use super::prelude::*;

pub fn matmul(b: &Builder, node: &Node) -> Result<Value> {
    let [left, right] = node.inputs()?;
    b.like(b.matmul(left, right)?, left)
}

pub fn gemm(b: &Builder, node: &Node) -> Result<Value> {
    let ([left, right], addend) = (node.inputs()?, node.optional(2)?);
    let (alpha, beta): (f64, f64) = (node.get_or("alpha", 1.0)?, node.get_or("beta", 1.0)?);
    let dtype = b.common_dtype(&[left, right, addend.unwrap_or(left)])?;
    b.dims::<2>(right)?;
    let operand = |x, transposed| match b.rank(x) {
        rank @ 2.. if transposed => b.widen(b.swap_axes(x, rank - 2, rank - 1)?),
        _ => b.widen(x),
    };
    let sides = (operand(left, node.get_or("transA", false)?)?, operand(right, node.get_or("transB", false)?)?);
    let product = b.matmul_with(sides.0, sides.1, Leeway::of(dtype))?;
    let has_fractions = dtype.is_integer() && (alpha.fract() != 0.0 || beta.fract() != 0.0);
    let summed = if has_fractions { DType::F64 } else { b.dtype(product) };
    let scaled = |x, factor| b.cast(x, summed).and_then(|x| if factor == 1.0 { Ok(x) } else { b.mul(x, factor) });
    let mut y = scaled(product, alpha)?;
    if let Some(addend) = addend.filter(|_| beta != 0.0) {
        y = b.add(y, b.broadcast_to(scaled(addend, beta)?, &b.shape(y))?)?;
    }
    b.like(y, left)
}
