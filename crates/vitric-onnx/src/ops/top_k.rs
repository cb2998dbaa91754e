//! TopK.

use super::prelude::*;

/// For so few from many short rows, as when tokens choose their experts, a pass for each beats a heap's branches.
const MOST_PASSES: i64 = 4;
const LONGEST_ROW: i64 = 256;
const FEWEST_ROWS: i64 = 64;

pub fn expand(b: &Builder, node: &Node) -> Result<[Value; 2]> {
    let x = node.input(0)?;
    let axis = b.axis(x, node.get_or("axis", -1)?)?;
    let k = if node.opset < 10 { node.required::<i64>("k")?.into() } else { b.single_size(node.input(1)?)? };
    b.require_at_most(0, &k, "k must not be negative")?;
    b.require_at_most(&k, b.size(x, axis), "k must be at most the size of the axis")?;
    // A sorted result also serves where none is asked for.
    node.get::<bool>("sorted")?;
    let positions = match node.get_or("largest", true)? {
        true => largest(b, x, axis, k)?,
        false => b.sort_first(x, axis, false, k)?,
    };
    Ok([b.gather_elements(x, axis, positions)?, positions])
}

/// The positions of the largest, the largest first.
pub fn largest(b: &Builder, x: Value, axis: usize, count: Size) -> Result<Value> {
    let (mut others, length) = (b.shape(x), b.size(x, axis));
    others.remove(axis);
    let suits = b.dtype(x) == DType::F32 && length.at_most(LONGEST_ROW) && !volume(&others).at_most(FEWEST_ROWS - 1);
    let Some(passes) = count.known().filter(|it| suits && (1..=MOST_PASSES).contains(it)) else {
        return b.sort_first(x, axis, true, count);
    };
    let positions = b.cast(b.iota_along(&b.shape(x), axis)?, DType::I32)?;
    let mut found = Vec::new();
    for _ in 0..passes {
        let unless_taken = |x: Value, instead: Value| {
            found.iter().try_fold(x, |x, &taken| b.select(b.equal(positions, taken)?, instead, x))
        };
        let best = b.reduce(Combine::Max, unless_taken(x, b.like(f64::NEG_INFINITY, x)?)?, &[axis], true)?;
        let (is_best, nowhere) = (b.or(b.equal(x, best)?, b.is_nan(x)?)?, b.like(&length, positions)?);
        let candidates = unless_taken(b.select(is_best, positions, nowhere)?, nowhere)?;
        found.push(b.reduce(Combine::Min, candidates, &[axis], true)?);
    }
    b.cast(b.concat(&found, axis)?, DType::I64)
}
