//! Det, by Gaussian elimination with partial pivoting: one trip of a loop for each column, over the whole batch.

use super::arg_extreme;
use super::prelude::*;

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let shape = b.shape(x);
    let [batch @ .., rows, columns] = &shape[..] else { bail!("expected matrices, found {}", b.ty(x)) };
    let size = b.require_equal(rows, columns, "the matrices must be square")?;
    let matrices = b.reshape(b.widen(x)?, &[volume(batch), size.clone(), size.clone()])?;
    let ones = b.full(b.dtype(matrices), &[volume(batch), Size::ONE, Size::ONE], 1)?;
    if size.is(0) {
        return b.like(b.reshape(ones, batch)?, x);
    }
    let last =
        b.repeat(Some(size), false, &[matrices, ones], |column, state| eliminate(b, state[0], state[1], &column))?;
    b.like(b.reshape(last[1], batch)?, x)
}

fn eliminate(b: &Builder, matrices: Value, product: Value, at: &Size) -> Result<Vec<Value>> {
    let shape = b.shape(matrices);
    let row = b.iota_along(&shape, 1)?;
    let candidates = b.select(b.less(row, at)?, -1, b.abs(b.narrow(matrices, 2, at, 1)?)?)?;
    let best = arg_extreme::position(b, Combine::Max, candidates, 1, false)?;
    let source = b.select(b.equal(row, at)?, best, b.select(b.equal(row, best)?, at, row)?)?;
    let swapped = b.gather_elements(matrices, 1, b.broadcast_to(source, &shape)?)?;
    let pivot_row = b.narrow(swapped, 1, at, 1)?;
    let pivot = b.narrow(pivot_row, 2, at, 1)?;
    // Below a pivot of 0 there are only zeros.
    let factors = b.div(b.narrow(swapped, 2, at, 1)?, b.select(b.equal(pivot, 0)?, 1, pivot)?)?;
    let signed = b.select(b.equal(best, at)?, pivot, b.neg(pivot)?)?;
    Ok(vec![b.sub(swapped, b.mul(factors, pivot_row)?)?, b.mul(product, signed)?])
}
