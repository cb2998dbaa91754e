//! GroupQueryAttention's cache of a fixed capacity, which drops its oldest tokens and keeps the rest from row 0 on.
//!
//! One that is given shorter than the window grows to that first, so that a caller can start with an empty one.

use crate::ops::prelude::*;

/// Each value is `[batch, 1]`.
pub struct Sliding {
    capacity: Size,
    /// The tokens before this call, dropped or not.
    earlier: Value,
    dropped_before: Value,
    dropped_after: Value,
    /// The first of several queries may need what is dropped after the last.
    pub dropped_for_queries: Value,
}

pub struct Advanced {
    pub present: Value,
    /// It starts behind [`Sliding::dropped_for_queries`].
    pub attended: Value,
}

impl Sliding {
    /// `None` where the call is sure to drop nothing, so that the cache is like any other.
    pub fn of(b: &Builder, node: &Node, total: &Size, [ends, positions]: [Value; 2]) -> Result<Option<Self>> {
        if !node.get_or("sliding_window_cache", false)? {
            return Ok(None);
        }
        let window = node.get_or("local_window_size", -1_i64)?;
        ensure!(window > 0, "sliding_window_cache needs a local_window_size");
        let [_, _, room, _] = b.dims(node.input(3)?)?;
        let capacity = room.maximum(window);
        if b.decide_at_most(total, &capacity) == Some(true) {
            return Ok(None);
        }
        let parts = b.once("sliding cache", &[ends, positions], &[room.clone(), window.into()], || {
            // All that it has beyond the window goes at once.
            let step = &capacity - window + 1;
            let dropped = |tokens| b.mul(b.div(b.max(b.sub(tokens, window)?, 0)?, &step)?, &step);
            let earlier = b.narrow(positions, 1, 0, 1)?;
            let before = dropped(earlier)?;
            let all_there = b.reduce_all(Combine::Min, b.less_equal(b.sub(earlier, before)?, &room)?)?;
            b.assert(all_there, "a sliding cache is shorter than its window, and lacks earlier tokens")?;
            Ok(vec![earlier, before, dropped(ends)?])
        })?;
        let (earlier, dropped_before, dropped_after) = (parts[0], parts[1], parts[2]);
        let dropped_for_queries = if b.size(positions, 1).is(1) { dropped_after } else { dropped_before };
        Ok(Some(Self { capacity, earlier, dropped_before, dropped_after, dropped_for_queries }))
    }

    pub fn advance(&self, b: &Builder, past: Value, new: Value) -> Result<Advanced> {
        let ([batch, heads, count, width], room) = (b.dims(new)?, b.size(past, 2));
        let shape = |length: &Size| [batch.clone(), heads.clone(), length.clone(), width.clone()];
        let past = b.require_shape(past, &shape(&room), "the cache must fit the heads")?;
        let past = b.pad_axis(past, 2, 0, b.larger(&room, &self.capacity) - &room, 0)?;
        let of_rows = |x| b.unsqueeze(x, &[1, 2]);
        let rows = |dropped: Value, length: &Size| {
            let along = |axis| b.iota_along(&shape(length), axis);
            let tokens = b.add(of_rows(dropped)?, along(2)?)?;
            let read = |source: Value, first: Value| {
                let row = b.clamp(b.sub(tokens, of_rows(first)?)?, 0, &(b.size(source, 2) - 1))?;
                b.gather(source, &[along(0)?, along(1)?, row, along(3)?])
            };
            let is_earlier = b.less(tokens, of_rows(self.earlier)?)?;
            b.select(is_earlier, read(past, self.dropped_before)?, read(new, self.earlier)?)
        };
        let present = rows(self.dropped_after, &self.capacity)?;
        let attended = if count.is(1) { present } else { rows(self.dropped_before, &(&self.capacity + &count))? };
        Ok(Advanced { present, attended })
    }
}
