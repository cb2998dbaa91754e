//! Skips most of the scores that a causal mask hides, by taking the queries in bands, each with only the keys up to its
//! last.

use crate::ops::prelude::*;

/// Fewer queries than this in a band do not repay its steps.
const SHORTEST_BAND: i64 = 64;
/// With these, 9/16 of all scores are worked out, where half are needed.
const MOST_BANDS: i64 = 8;

/// Some neighbouring queries, and how many keys they may see.
pub struct Band {
    pub start: Size,
    pub length: Size,
    pub keys: Size,
}

impl Band {
    pub fn whole(queries: &Size, keys: &Size) -> Self {
        Self { start: Size::ZERO, length: queries.clone(), keys: keys.clone() }
    }

    pub fn of_queries(&self, b: &Builder, x: Value, axis: usize) -> Result<Value> {
        b.narrow(x, axis, &self.start, &self.length)
    }

    /// Of keys or values.
    pub fn of_cache(&self, b: &Builder, x: Value) -> Result<Value> {
        b.narrow(x, 2, 0, &self.keys)
    }

    /// Of what broadcasts to all the scores, whose shape this is.
    pub fn of_scores(&self, b: &Builder, x: Value, scores: &[Size]) -> Result<Value> {
        let shape = [&b.shape(x)[..2], &scores[2..]].concat();
        b.narrow(self.of_queries(b, b.broadcast_to(x, &shape)?, 2)?, 3, 0, &self.keys)
    }
}

/// Joins what `attend` gives for each band, as `[batch, heads, queries, width]`. No query sees a key that lies more than
/// `ahead` past its own number, and without that any may see all.
///
/// The number of bands follows from the example's size, but is right for any other too.
pub fn in_bands(
    b: &Builder,
    [queries, keys]: [&Size; 2],
    ahead: Option<Size>,
    attend: impl Fn(&Band) -> Result<Value>,
) -> Result<Value> {
    let count = b.example(queries).map_or(1, |it| it / SHORTEST_BAND).min(MOST_BANDS);
    let Some(ahead) = ahead.filter(|_| count > 2) else { return attend(&Band::whole(queries, keys)) };
    let band = |number: i64| {
        let [start, end] = [number, number + 1].map(|it| (queries * it).floor_div(count));
        attend(&Band { length: &end - &start, start, keys: keys.minimum(&ahead + end) })
    };
    b.concat(&(0..count).map(band).collect::<Result<Vec<_>>>()?, 2)
}
