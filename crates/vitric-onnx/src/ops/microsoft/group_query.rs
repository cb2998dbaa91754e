//! GroupQueryAttention: a decoder's attention, which writes its keys and values into a cache that may have room to spare.

use super::rotary::turned_features;
use super::sliding::Sliding;
use super::{positive, require_absent, require_off};
use crate::ops::attention::causal::{Band, in_bands};
use crate::ops::attention::rotary::turn;
use crate::ops::attention::{as_heads, grouped_product, join_heads, scaled_scores};
use crate::ops::prelude::*;
use crate::ops::softmax::softmax;

/// Where a call's tokens lie in each row of the batch.
struct Span {
    /// What the caller gives as the most tokens that any row has after this call. The cache grows to hold them.
    total: Size,
    /// The most that any row really has.
    filled: Size,
    /// `[batch, 1]`: how many tokens each row has after it.
    ends: Value,
    /// `[batch, queries]`. Those of a row's padding lie behind its end.
    positions: Value,
    /// `[batch, 1]`: the oldest tokens, which a sliding cache has dropped. The three fields above do not count them.
    dropped: Option<Value>,
}

pub fn expand(b: &Builder, node: &Node) -> Result<[Value; 3]> {
    require_off(node, "qk_output")?;
    require_absent(node, 12..14, "a quantised cache")?;
    require_absent(node, 14..16, "a norm of the queries and keys")?;
    node.choice("k_quant_type", &[("NONE", ())])?;
    node.choice("v_quant_type", &[("NONE", ())])?;

    let [mut queries, mut keys, values] = heads(b, node)?;
    let mut span = Span::new(b, node, queries)?;
    let interleaved = node.get_or("rotary_interleaved", false)?;
    let (caches, given_positions) = ([node.optional(7)?, node.optional(8)?], node.optional(9)?);
    if node.get_or("do_rotary", false)? {
        let [Some(cosines), Some(sines)] = caches else { bail!("do_rotary needs cos_cache and sin_cache") };
        let positions = given_positions.map_or(Ok(span.positions), |it| span.given(b, it))?;
        let turned =
            |x| turn(b, b.widen(x)?, [cosines, sines], Some(positions), turned_features(b, cosines)?, interleaved);
        (queries, keys) = (turned(queries)?, b.like(turned(keys)?, values)?);
    }
    let (past_keys, past_values) = (node.optional(3)?, node.optional(4)?);
    ensure!(past_keys.is_some() == past_values.is_some(), "past_key and past_value must be given together");
    let count = b.size(queries, 2);
    let [presents, [keys, values]] = match Sliding::of(b, node, &span.total, [span.ends, span.positions])? {
        None => [[span.append(b, past_keys, keys)?, span.append(b, past_values, values)?]; 2],
        Some(sliding) => {
            let (keys, values) =
                (sliding.advance(b, node.input(3)?, keys)?, sliding.advance(b, node.input(4)?, values)?);
            span = span.less(b, sliding.dropped_for_queries, &b.size(keys.attended, 2))?;
            [[keys.present, values.present], [keys.attended, values.attended]]
        }
    };

    let is_causal = node.get_or("causal", true)? && node.optional(16)?.is_none();
    let ahead = is_causal.then(|| &span.filled - span.filled.minimum(&count));
    let y = in_bands(b, [&count, &span.filled], ahead, |band| {
        let seen = |cache| b.widen(band.of_cache(b, cache)?);
        let weights = weights(b, node, &span, band, b.widen(queries)?, seen(keys)?)?;
        grouped_product(b, weights, span.without_padding(b, seen(values)?)?)
    })?;
    Ok([b.like(join_heads(b, y)?, node.input(0)?)?, presents[0], presents[1]])
}

/// The queries, keys and values, from three inputs or from one that has their heads side by side.
fn heads(b: &Builder, node: &Node) -> Result<[Value; 3]> {
    let (query, heads, groups) = (node.input(0)?, positive(node, "num_heads")?, positive(node, "kv_num_heads")?);
    b.dims::<3>(query)?;
    match (node.optional(1)?, node.optional(2)?) {
        (Some(key), Some(value)) => {
            b.common_dtype(&[query, key, value])?;
            Ok([as_heads(b, query, Some(heads))?, as_heads(b, key, Some(groups))?, as_heads(b, value, Some(groups))?])
        }
        (None, None) => {
            let all = as_heads(b, query, Some(heads + 2 * groups))?;
            Ok([
                b.narrow(all, 1, 0, heads)?,
                b.narrow(all, 1, heads, groups)?,
                b.narrow(all, 1, heads + groups, groups)?,
            ])
        }
        _ => bail!("key and value must be given together"),
    }
}

impl Span {
    fn new(b: &Builder, node: &Node, queries: Value) -> Result<Self> {
        let ([batch, _, count, _], total) = (b.dims(queries)?, b.single_size(node.input(6)?)?);
        b.require_at_most(&count, &total, "total_sequence_length must count the new tokens")?;
        let given = Vec::from_iter([node.input(5)?].into_iter().chain(node.optional(16)?));
        let sizes = [batch, count, total.clone()];
        let parts = b.once("span", &given, &sizes, || Self::parts(b, &given, &sizes))?;
        Ok(Self { total, filled: b.single_size(parts[0])?, ends: parts[1], positions: parts[2], dropped: None })
    }

    /// Counted from the first token of a cache with this much room.
    fn less(self, b: &Builder, dropped: Value, room: &Size) -> Result<Self> {
        let parts = b.once(
            "span of a sliding cache",
            &[self.ends, self.positions, dropped],
            std::slice::from_ref(room),
            || {
                let ends = b.sub(self.ends, dropped)?;
                let filled = b.measure(b.clamp(b.reduce_all(Combine::Max, ends)?, 1, room)?, 1)?;
                Ok(vec![b.size_value(filled), ends, b.sub(self.positions, dropped)?])
            },
        )?;
        let filled = b.single_size(parts[0])?;
        Ok(Self { filled, ends: parts[1], positions: parts[2], dropped: Some(dropped), ..self })
    }

    /// `filled`, `ends` and `positions`. Each row is given the position of its last token, and perhaps how many are new.
    fn parts(b: &Builder, given: &[Value], [batch, count, total]: &[Size; 3]) -> Result<Vec<Value>> {
        let by_row = |lengths| {
            let lengths =
                b.require_shape(b.flatten(lengths), std::slice::from_ref(batch), "each row needs a length")?;
            b.unsqueeze(b.cast(lengths, DType::I64)?, &[1])
        };
        let ends = b.add(by_row(given[0])?, 1)?;
        let new = given.get(1).copied().map_or_else(|| b.min(ends, count), by_row)?;
        let ends_inside = b.and(b.greater(ends, 0)?, b.less_equal(ends, total)?)?;
        let new_inside = b.and(b.greater_equal(new, 0)?, b.less_equal(new, b.min(ends, count)?)?)?;
        let all_inside = b.reduce_all(Combine::Min, b.and(ends_inside, new_inside)?)?;
        b.assert(all_inside, "a length in seqlens_k or query_seqlens is out of range")?;
        if !batch.is(1) || given.len() > 1 {
            let filled = b.measure(b.clamp(b.reduce_all(Combine::Max, ends)?, 0, total)?, 0)?;
            return Ok(vec![b.size_value(filled), ends, b.add(b.sub(ends, new)?, b.iota(count)?)?]);
        }
        // One row's length is a size, so its positions and its mask need no data.
        let filled = b.measure(b.clamp(ends, 1, total.maximum(1))?, 1)?;
        let of_row = |size: &Size| b.unsqueeze(b.size_value(size), &[0, 1]);
        let positions = b.add(of_row(&(&filled - filled.minimum(count)))?, b.iota(count)?)?;
        Ok(vec![b.size_value(&filled), of_row(&filled)?, positions])
    }

    /// Behind a shorter row's end the cache may hold anything, and a weight of 0 does not cancel a NaN.
    fn without_padding(&self, b: &Builder, values: Value) -> Result<Value> {
        if b.size(values, 0).is(1) {
            return Ok(values);
        }
        b.select(b.less(b.iota_along(&b.shape(values), 2)?, b.unsqueeze(self.ends, &[1, 2])?)?, values, 0)
    }

    /// The positions that the caller gives. Those of a first prompt count on from the first, whatever the others say.
    fn given(&self, b: &Builder, positions: Value) -> Result<Value> {
        let (positions, count) = (b.cast(positions, DType::I64)?, b.size(self.positions, 1));
        let [_, length] = b.dims(positions)?;
        let counted = b.add(b.index_axis(b.flatten(positions), 0, 0)?, b.iota(&count)?)?;
        let each = b.pad_axis(positions, 1, 0, &count - length, -1)?;
        b.select(b.equal(b.size_value(count), &self.total)?, counted, each)
    }

    /// The cache, grown if it must be, with the new tokens at their positions.
    fn append(&self, b: &Builder, past: Option<Value>, new: Value) -> Result<Value> {
        let [batch, heads, count, width] = b.dims(new)?;
        b.require_equal(&count, b.size(self.positions, 1), "there must be as many keys and values as queries")?;
        let cache = match past {
            None => b.full(b.dtype(new), &[batch, heads, self.total.clone(), width], 0)?,
            Some(past) => {
                let [_, _, room, _] = b.dims(past)?;
                let shape = |length: Size| [batch.clone(), heads.clone(), length, width.clone()];
                let past = b.require_shape(past, &shape(room.clone()), "the cache must fit the heads")?;
                b.concat(&[past, b.full(b.dtype(past), &shape(b.larger(&self.total, &room) - room), 0)?], 2)?
            }
        };
        let along = |axis| b.iota_along(&b.shape(new), axis);
        b.scatter(cache, new, &[along(0)?, along(1)?, b.unsqueeze(self.positions, &[1, 3])?, along(3)?], None)
    }

    /// Broadcasts to the scores. Padding looks from the row's last token, so that every query sees some key.
    fn visible(&self, b: &Builder, node: &Node, band: &Band, scores: &[Size]) -> Result<Value> {
        let (last, window) = (b.sub(self.ends, 1)?, node.get_or("local_window_size", -1_i64)?);
        let newest =
            if node.get_or("causal", true)? { b.min(band.of_queries(b, self.positions, 1)?, last)? } else { last };
        let age = b.sub(b.unsqueeze(newest, &[1, 3])?, b.iota_along(scores, 3)?)?;
        let is_behind = b.greater_equal(age, 0)?;
        if window > 0 { b.and(is_behind, b.less(age, window)?) } else { Ok(is_behind) }
    }
}

/// `[batch, heads, queries, keys]`, for one band of the queries.
fn weights(b: &Builder, node: &Node, span: &Span, band: &Band, queries: Value, keys: Value) -> Result<Value> {
    let mut scores =
        scaled_scores(b, band.of_queries(b, queries, 2)?, keys, node.get::<f64>("scale")?.filter(|&it| it != 0.0))?;
    let (shape, cap) = (b.shape(scores), node.get_or("softcap", 0.0)?);
    if cap > 0.0 {
        scores = b.mul(b.tanh(b.div(scores, cap)?)?, cap)?;
    }
    if let Some(mut bias) = node.optional(10)? {
        let [.., covered] = b.dims::<4>(bias)?;
        b.require_at_most(&span.total, &covered, "the bias must cover every key")?;
        let mut whole = [&shape[..2], &[b.size(queries, 2), covered.clone()]].concat();
        if let Some(dropped) = span.dropped {
            bias = b.broadcast_to(bias, &whole)?;
            whole[3] = span.filled.clone();
            let columns = b.add(b.unsqueeze(dropped, &[1, 2])?, b.iota_along(&whole, 3)?)?;
            bias = b.gather_elements(bias, 3, b.broadcast_to(b.min(columns, &(covered - 1))?, &whole)?)?;
        }
        let bias = band.of_scores(b, bias, &whole)?;
        scores = b.add(scores, b.broadcast_to(b.like(bias, scores)?, &shape)?)?;
    }
    let scores = b.select(span.visible(b, node, band, &shape)?, scores, f64::NEG_INFINITY)?;
    // A sink is the score of a key that has no value.
    let is_smooth = node.get_or("smooth_softmax", 0)? == 1;
    let sink = match node.optional(11)? {
        Some(sinks) => b.along(b.require_shape(sinks, &shape[1..2], "each head must have one sink")?, 1, 4)?,
        None if is_smooth => b.like(0, scores)?,
        None => return softmax(b, scores, 3),
    };
    let sink = b.like(sink, scores)?;
    let largest = b.max(b.reduce(Combine::Max, scores, &[3], true)?, sink)?;
    let weights = b.decay(b.sub(scores, largest)?)?;
    b.mul(weights, b.div(1.0, b.add(b.sum(weights, &[3], true)?, b.decay(b.sub(sink, largest)?)?)?)?)
}
