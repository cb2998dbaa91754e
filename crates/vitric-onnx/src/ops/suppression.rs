//! NonMaxSuppression. Candidates lie along the last axis of `[batch, classes, candidates]`, best first, and each trip of
//! a loop picks the first that is still alive in every class at once.

use super::prelude::*;

/// The least and greatest coordinate of each box along one axis.
type Span = [Value; 2];

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let [boxes, scores] = node.inputs()?;
    let [batch, _, count] = b.dims(scores)?;
    let boxes =
        b.require_shape(b.widen(boxes)?, &[batch, count, 4.into()], "each score must have a box of 4 numbers")?;
    let scalar = |at, dtype| {
        let given = node.optional(at)?.filter(|&it| !b.has_volume(it, 0));
        given.map(|it| b.reshape(b.cast(it, dtype)?, &[])).transpose()
    };
    let (order, alive) = candidates(b, scores, scalar(4, b.dtype(scores))?)?;
    let shape = b.shape(order);
    let spans = spans(b, boxes, order, node.get_or("center_point_box", false)?)?;
    let overlap = scalar(3, b.dtype(boxes))?.map_or_else(|| b.like(0, boxes), Ok)?;
    let most = b.measure(b.clamp(scalar(2, DType::I64)?.unwrap_or(b.size_value(0)), 0, &shape[2])?, 0)?;
    let ranks = DType::counting_to(&b.size(scores, 2));
    let results = b.repeat(Some(most), true, &[b.reduce_all(Combine::Max, alive)?, alive], |_, state| {
        let (alive, rank) = (state[1], b.cast(b.iota_along(&shape, 2)?, ranks)?);
        let first = b.reduce(Combine::Min, b.select(alive, rank, &shape[2] - 1)?, &[2], true)?;
        let pick = b.select(b.gather_elements(alive, 2, first)?, b.gather_elements(order, 2, first)?, -1)?;
        let beaten = b.or(b.equal(rank, first)?, overlaps(b, spans, first, overlap)?)?;
        let alive = b.and(alive, b.not(beaten)?)?;
        Ok::<_, vitric_graph::Error>(vec![b.reduce_all(Combine::Max, alive)?, alive, b.squeeze(pick, &[2])?])
    })?;
    let picks = b.move_axis(results[2], 0, 2)?;
    let shape = b.shape(picks);
    let rows = b.stack(&b.broadcast_all(&[b.iota_along(&shape, 0)?, b.iota_along(&shape, 1)?, picks])?, 3)?;
    let made = b.positions_where(b.greater_equal(b.flatten(picks), 0)?)?;
    b.gather_axis(b.reshape(rows, &[volume(&shape), 3.into()])?, 0, made)
}

/// The boxes of each class in order, as far as any class has candidates; and which of those are candidates.
fn candidates(b: &Builder, scores: Value, threshold: Option<Value>) -> Result<(Value, Value)> {
    let Some(threshold) = threshold else {
        return Ok((b.sort(scores, 2, true)?, b.full(DType::Bool, &b.shape(scores), 1)?));
    };
    let passes = b.greater(scores, threshold)?;
    let counts = b.count(passes, 2)?;
    let most = b.measure(b.max(b.reduce_all(Combine::Max, counts)?, 0)?, 0)?;
    // What lies below the threshold ties, and so costs the sort next to nothing. A NaN goes there too.
    let order = b.sort_first(b.select(b.less_equal(threshold, scores)?, scores, f64::NEG_INFINITY)?, 2, true, most)?;
    Ok((order, b.less(b.iota_along(&b.shape(order), 2)?, counts)?))
}

fn spans(b: &Builder, boxes: Value, order: Value, centred: bool) -> Result<[Span; 2]> {
    let number = |at: i64| b.gather(boxes, &[b.iota_along(&b.shape(order), 0)?, order, b.size_value(at)]);
    let span = |axis: i64| {
        let (first, second) = (number(axis)?, number(axis + 2)?);
        let half = b.mul(second, 0.5)?;
        Ok(if centred {
            [b.sub(first, half)?, b.add(first, half)?]
        } else {
            [b.min(first, second)?, b.max(first, second)?]
        })
    };
    Ok([span(0)?, span(1)?])
}

/// Whether each box's intersection with the chosen one, over their union, exceeds the threshold.
fn overlaps(b: &Builder, spans: [Span; 2], chosen: Value, threshold: Value) -> Result<Value> {
    let lengths = |[low, high]: Span| {
        let (chosen_low, chosen_high) = (b.gather_elements(low, 2, chosen)?, b.gather_elements(high, 2, chosen)?);
        let shared = b.max(b.sub(b.min(high, chosen_high)?, b.max(low, chosen_low)?)?, 0)?;
        Ok::<_, vitric_graph::Error>([b.sub(high, low)?, b.sub(chosen_high, chosen_low)?, shared])
    };
    let (down, across) = (lengths(spans[0])?, lengths(spans[1])?);
    let area = |of: usize| b.mul(down[of], across[of]);
    let shared = area(2)?;
    let union = b.sub(b.add(area(0)?, area(1)?)?, shared)?;
    b.and(b.greater(shared, 0)?, b.greater(b.div(shared, union)?, threshold)?)
}
