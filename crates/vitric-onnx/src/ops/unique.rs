//! Unique: sorts the slices, and keeps the first of each run. All NaNs count as one value.

use vitric_text::TextOp;

use super::prelude::*;

pub fn expand(b: &Builder, node: &Node) -> Result<[Value; 4]> {
    let x = node.input(0)?;
    let (x, axis) = match node.get("axis")? {
        Some(axis) => (x, b.axis(x, axis)?),
        None => (b.flatten(x), 0),
    };
    let keys = if b.dtype(x) == DType::Text { b.text(TextOp::Rank, &[x])? } else { b.widen(x)? };
    let (slices, count) = (b.move_axis(keys, axis, 0)?, b.size(x, axis));
    let rows = b.reshape(slices, &[count.clone(), volume(&b.shape(slices)[1..])])?;
    let order = lexical_order(b, rows)?;
    let begins = run_beginnings(b, b.gather_axis(rows, 0, order)?)?;
    let starts = b.positions_where(begins)?;
    let ends = b.pad_axis(starts, 0, -1, 1, count)?;
    let (mut firsts, mut counts) = (b.gather(order, &[starts])?, b.sub(ends, starts)?);
    let mut inverse = placed(b, b.sub(b.scan(Combine::Add, b.cast(begins, DType::I64)?, 0)?, 1)?, order)?;
    if !node.get_or("sorted", true)? {
        let by_appearance = b.sort(firsts, 0, false)?;
        (firsts, counts) = (b.gather(firsts, &[by_appearance])?, b.gather(counts, &[by_appearance])?);
        inverse = b.gather(placed(b, b.iota(b.size(firsts, 0))?, by_appearance)?, &[inverse])?;
    }
    Ok([b.gather_axis(x, axis, firsts)?, firsts, inverse, counts])
}

/// Stable sorts by each column, from the last to the first.
fn lexical_order(b: &Builder, rows: Value) -> Result<Value> {
    let [count, width] = b.dims(rows)?;
    if width.is(1) {
        return b.sort(b.flatten(rows), 0, false);
    }
    let refine = |trip: Size, order: &[Value]| {
        let keys = b.gather(rows, &[order[0], b.size_value(&width - 1 - trip)])?;
        Ok::<_, vitric_graph::Error>(vec![b.gather(order[0], &[b.sort(keys, 0, false)?])?])
    };
    Ok(b.repeat(Some(width.clone()), false, &[b.iota(count)?], refine)?[0])
}

fn run_beginnings(b: &Builder, sorted: Value) -> Result<Value> {
    let before = b.pad_axis(sorted, 0, 1, -1, 0)?;
    let same = b.or(b.equal(sorted, before)?, b.and(b.is_nan(sorted)?, b.is_nan(before)?)?)?;
    b.or(b.not(b.reduce(Combine::Min, same, &[1], false)?)?, b.equal(b.iota(b.size(sorted, 0))?, 0)?)
}

/// Each element at its place in a permutation.
fn placed(b: &Builder, elements: Value, places: Value) -> Result<Value> {
    b.scatter(b.full(DType::I64, &b.shape(elements), 0)?, elements, &[places], None)
}
