//! ArgMax and ArgMin.

use super::prelude::*;

pub fn expand(extreme: Combine) -> impl Fn(&Builder, &Node) -> Result<Value> {
    move |b, node| {
        let x = node.input(0)?;
        let axis = b.axis(x, node.get_or("axis", 0)?)?;
        b.require_at_most(1, b.size(x, axis), "the axis must have at least one element")?;
        let found = position(b, extreme, x, axis, node.get_or("select_last_index", false)?)?;
        if node.get_or("keepdims", true)? { Ok(found) } else { b.squeeze(found, &[axis]) }
    }
}

/// Where along the axis, which stays with size 1, the first or last extreme lies. A NaN beats any number, as in NumPy.
pub fn position(b: &Builder, extreme: Combine, x: Value, axis: usize, last: bool) -> Result<Value> {
    let mut hit = b.equal(x, b.reduce(extreme, x, &[axis], true)?)?;
    if b.dtype(x).is_float() {
        hit = b.or(hit, b.is_nan(x)?)?;
    }
    let dtype = DType::counting_to(&b.size(x, axis));
    let positions = b.cast(b.iota_along(&b.shape(x), axis)?, dtype)?;
    let (combine, miss) = if last { (Combine::Max, Size::ZERO) } else { (Combine::Min, b.size(x, axis)) };
    b.cast(b.reduce(combine, b.select(hit, positions, miss)?, &[axis], true)?, DType::I64)
}
