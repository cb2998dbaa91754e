//! TfIdfVectorizer: each n-gram of the input is looked up in the pool.

use vitric_graph::Literal;

use super::lookup::{Table, keys_of};
use super::ml::floats;
use super::prelude::*;

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    ensure!(!b.dtype(x).is_float(), "it takes integers or strings, not {}", b.dtype(x));
    let (axis, places) = (b.axis(x, -1)?, node.required::<&[i64]>("ngram_indexes")?);
    let size = places.iter().max().map_or(0, |last| last.saturating_add(1));
    ensure!(places.iter().all(|&place| place >= 0), "ngram_indexes must not be negative");
    let mut shape = b.shape(x);
    // One more place counts what is not in the pool.
    shape[axis] = size.saturating_add(1).into();
    let counts = b.narrow(count(b, node, x, places, b.full(DType::F32, &shape, 0)?, size)?, axis, 0, size)?;

    node.required::<&str>("mode")?;
    let (saturates, is_weighted) =
        node.choice("mode", &[("TF", (false, false)), ("IDF", (true, true)), ("TFIDF", (false, true))])?;
    let y = if saturates { b.min(counts, 1)? } else { counts };
    match node.get::<&[f32]>("weights")?.filter(|weights| is_weighted && !weights.is_empty()) {
        Some(weights) => b.mul(y, b.narrow(b.constant(floats(weights)), 0, 0, size)?),
        None => Ok(y),
    }
}

/// Adds to `counts` how often each n-gram of the pool occurs in each row, at its place.
fn count(b: &Builder, node: &Node, x: Value, places: &[i64], mut counts: Value, nowhere: i64) -> Result<Value> {
    let pool: Vec<i64> = match b.dtype(x) {
        DType::Text => node.required::<&[String]>("pool_strings")?.iter().map(|it| node.text(it).to_i64()).collect(),
        _ => node.required::<&[i64]>("pool_int64s")?.to_vec(),
    };
    let (x, starts): (_, &[i64]) = (keys_of(b, x)?, node.required("ngram_counts")?);
    let ones = b.full(DType::F32, &b.shape(x), 1)?;
    let place = |&place: &i64| Literal::from_i64(DType::I64, place);
    let lengths = node.required::<i64>("min_gram_length")?..=node.required("max_gram_length")?;
    let skips: i64 = node.required("max_skip_count")?;
    ensure!((0..256).contains(&skips), "max_skip_count must be from 0 to 255, found {skips}");
    let (mut places, ends) = (places, starts.iter().skip(1).copied().chain([pool.len() as i64]));
    for ((length, &start), end) in (1..).zip(starts).zip(ends) {
        let words = pool.get(start as usize..end as usize).ok_or_else(|| invalid!("ngram_counts leaves the pool"))?;
        ensure!(words.len().is_multiple_of(length), "the pool's n-grams of length {length} end in a part of one");
        let own = places.split_off(..words.len() / length).ok_or_else(|| invalid!("ngram_indexes is too short"))?;
        if lengths.contains(&(length as i64)) && !own.is_empty() {
            let table = Table::new(words.chunks(length).zip(own.iter().map(place)), place(&nowhere));
            for spacing in 1..=if length == 1 { 1 } else { skips + 1 } {
                let found = places_of(b, &table, x, [length as i64, spacing], nowhere)?;
                counts = b.scatter_elements(counts, b.rank(x) - 1, found, ones, Some(Combine::Add))?;
            }
        }
    }
    ensure!(places.is_empty(), "ngram_indexes is longer than the pool");
    Ok(counts)
}

/// The place of the n-gram that starts at each word, if the row has room for one.
fn places_of(b: &Builder, table: &Table, x: Value, [length, spacing]: [i64; 2], nowhere: i64) -> Result<Value> {
    if length == 1 {
        return table.find(b, &[x]);
    }
    let axis = b.rank(x) - 1;
    let (count, reach) = (b.size(x, axis), (length - 1) * spacing);
    let start = b.iota(&count)?;
    let later = (1..length).map(|word| b.gather_axis(x, axis, b.min(b.add(start, word * spacing)?, &count - 1)?));
    let found = table.find(b, &[Ok(x)].into_iter().chain(later).collect::<Result<Vec<_>>>()?)?;
    b.select(b.less(start, &count - reach)?, found, nowhere)
}
