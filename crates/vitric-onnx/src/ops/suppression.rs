//! NonMaxSuppression.

use super::prelude::*;

/// Up to so many picks for each class, their places cost less than to count the candidates first.
const MOST_UNCOUNTED: i64 = 512;

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let [boxes, scores] = node.inputs()?;
    let [batch, _, count] = b.dims(scores)?;
    let (boxes, scores) = (b.widen(boxes)?, b.widen(scores)?);
    let boxes = b.require_shape(boxes, &[batch, count.clone(), 4.into()], "each score must have a box of 4 numbers")?;
    let scalar = |at, dtype| {
        let given = node.optional(at)?.filter(|&it| !b.has_volume(it, 0));
        given.map(|it| b.reshape(b.cast(it, dtype)?, &[])).transpose()
    };
    let threshold = scalar(4, b.dtype(scores))?;
    let candidates = match threshold {
        Some(threshold) => b.select(b.greater(scores, threshold)?, scores, f64::NAN)?,
        None => b.select(b.is_nan(scores)?, f64::INFINITY, scores)?,
    };
    let wanted = b.max(scalar(2, DType::I64)?.unwrap_or(b.size_value(0)), 0)?;
    let known = b.proved_elements(wanted).and_then(|it| it[0].known());
    let most = match (known.filter(|&it| it <= MOST_UNCOUNTED), threshold) {
        (Some(most), _) => count.minimum(most),
        (None, None) => b.measure(b.min(wanted, &count)?, 0)?,
        (None, Some(_)) => {
            let counts = b.count(b.equal(candidates, candidates)?, 2)?;
            b.measure(b.min(wanted, b.max(b.reduce_all(Combine::Max, counts)?, 0)?)?, 0)?
        }
    };
    let is_centred = node.get_or("center_point_box", false)?;
    let ([top, bottom], [left, right]) = (span(b, boxes, 0, is_centred)?, span(b, boxes, 1, is_centred)?);
    let overlap = scalar(3, b.dtype(boxes))?.map_or_else(|| b.like(0, boxes), Ok)?;
    let overlap = b.broadcast_to(overlap, &b.shape(top))?;
    rows_of(b, b.suppress(candidates, [top, bottom, left, right, overlap], most)?)
}

/// The least and greatest coordinate of each box along one axis.
fn span(b: &Builder, boxes: Value, axis: i64, is_centred: bool) -> Result<[Value; 2]> {
    let (first, second) = (b.index_axis(boxes, 2, axis)?, b.index_axis(boxes, 2, axis + 2)?);
    if is_centred {
        let half = b.mul(second, 0.5)?;
        return Ok([b.sub(first, half)?, b.add(first, half)?]);
    }
    Ok([b.min(first, second)?, b.max(first, second)?])
}

/// The batch, the class and the box of each pick.
fn rows_of(b: &Builder, picks: Value) -> Result<Value> {
    let shape = b.shape(picks);
    let made = b.positions_where(b.greater_equal(b.flatten(picks), 0)?)?;
    let column = |numbers| b.gather_axis(b.flatten(b.broadcast_to(numbers, &shape)?), 0, made);
    b.stack(&[column(b.iota_along(&shape, 0)?)?, column(b.iota_along(&shape, 1)?)?, column(picks)?], 1)
}
