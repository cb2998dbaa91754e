//! LRN.

use super::prelude::*;

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let (x, size): (_, i64) = (node.input(0)?, node.required("size")?);
    let (alpha, beta, bias) = (node.get_or("alpha", 1e-4)?, node.get_or("beta", 0.75)?, node.get_or("bias", 1.0)?);
    ensure!((1..1 << 31).contains(&size), "size must be positive and below 2^31, found {size}");
    let last = b.axis(x, -1)?;
    let squares = b.move_axis(b.pad_axis(b.mul(x, x)?, 1, (size - 1) / 2, size / 2, 0)?, 1, last)?;
    let windows = b.move_axis(b.windows(squares, &[size.into()], &[1], &[1])?, last, 1)?;
    let energy = b.add(b.mul(b.sum(windows, &[last + 1], false)?, alpha / size as f64)?, bias)?;
    b.div(x, b.pow(energy, beta)?)
}
