//! TfIdfVectorizer, on integers: each n-gram of the input is looked up in a hash table of the pool.

use super::prelude::*;

/// 2⁶⁴ over the golden ratio, which spreads consecutive words evenly.
const MULTIPLIER: i64 = 0x9e37_79b9_7f4a_7c15_u64 as i64;

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let x = b.cast(node.input(0)?, DType::I64)?;
    let (axis, places) = (b.axis(x, -1)?, node.required::<&[i64]>("ngram_indexes")?);
    let size = places.iter().max().map_or(0, |last| last.saturating_add(1));
    ensure!(places.iter().all(|&place| place >= 0), "ngram_indexes must not be negative");
    let mut shape = b.shape(x);
    shape[axis] = size.into();
    let counts = count(b, node, x, places, b.full(DType::F32, &shape, 0)?)?;

    node.required::<&str>("mode")?;
    let (saturates, is_weighted) =
        node.choice("mode", &[("TF", (false, false)), ("IDF", (true, true)), ("TFIDF", (false, true))])?;
    let y = if saturates { b.min(counts, 1)? } else { counts };
    match node.get::<&[f32]>("weights")?.filter(|weights| is_weighted && !weights.is_empty()) {
        Some(weights) => {
            let weights: Vec<f64> = weights.iter().map(|&weight| weight.into()).collect();
            b.mul(y, b.narrow(b.vector(DType::F32, &weights), 0, 0, size)?)
        }
        None => Ok(y),
    }
}

/// Adds to `counts` how often each n-gram of the pool occurs in each row, at its place.
fn count(b: &Builder, node: &Node, x: Value, places: &[i64], mut counts: Value) -> Result<Value> {
    let (pool, starts): (&[i64], &[i64]) = (node.required("pool_int64s")?, node.required("ngram_counts")?);
    let lengths = node.required::<i64>("min_gram_length")?..=node.required("max_gram_length")?;
    let skips: i64 = node.required("max_skip_count")?;
    ensure!((0..256).contains(&skips), "max_skip_count must be from 0 to 255, found {skips}");
    let (mut places, ends) = (places, starts.iter().skip(1).copied().chain([pool.len() as i64]));
    for ((length, &start), end) in (1..).zip(starts).zip(ends) {
        let words = pool.get(start as usize..end as usize).ok_or_else(|| invalid!("ngram_counts leaves the pool"))?;
        ensure!(words.len().is_multiple_of(length), "the pool's n-grams of length {length} end in a part of one");
        let own = places.split_off(..words.len() / length).ok_or_else(|| invalid!("ngram_indexes is too short"))?;
        if lengths.contains(&(length as i64)) && !own.is_empty() {
            let table = Table::new(b, words, length, own)?;
            let mut spacings = 1..=if length == 1 { 1 } else { skips + 1 };
            counts = spacings.try_fold(counts, |counts, spacing| table.count(b, x, spacing, counts))?;
        }
    }
    ensure!(places.is_empty(), "ngram_indexes is longer than the pool");
    Ok(counts)
}

/// The n-grams of one length. Each lies within so many `probes` from the slot that its hash names.
struct Table {
    bits: u32,
    probes: i64,
    /// `[slots, length]`.
    words: Value,
    /// -1 for an empty slot.
    places: Value,
}

impl Table {
    fn new(b: &Builder, words: &[i64], length: usize, places: &[i64]) -> Result<Self> {
        let bits = (3 * places.len()).next_power_of_two().ilog2();
        let hash = |gram: &[i64]| gram.iter().fold(0, |hash: i64, &word| (hash ^ word).wrapping_mul(MULTIPLIER));
        let home = |gram| (hash(gram) as u64 >> (64 - bits)) as usize;
        let mut entries =
            Vec::from_iter(words.chunks(length).zip(places).map(|(gram, &place)| (home(gram), gram, place)));
        // In this order, each takes the first free slot, and none lies further from home than it must.
        entries.sort_by_key(|entry| entry.0);
        let (mut words, mut places, mut probes) = (Vec::new(), Vec::new(), 0);
        for (home, gram, place) in entries {
            let slot = home.max(places.len());
            words.resize(slot * length, 0);
            words.extend(gram);
            places.resize(slot, -1);
            places.push(place);
            probes = probes.max(slot - home + 1);
        }
        places.resize((1 << bits) + probes, -1);
        words.resize(places.len() * length, 0);
        let words = b.reshape(b.integers(&words), &[places.len(), length].map(|it| (it as i64).into()))?;
        Ok(Self { bits, probes: probes as i64, words, places: b.integers(&places) })
    }

    fn count(&self, b: &Builder, x: Value, spacing: i64, counts: Value) -> Result<Value> {
        let (axis, [_, length]) = (b.rank(x) - 1, b.dims(self.words)?);
        // A row that is too short for one window is lengthened until just no window fits.
        let lacking = ((&length - 1) * spacing - b.size(x, axis)).maximum(0);
        let grams = b.windows(b.pad_axis(x, axis, 0, lacking, 0)?, std::slice::from_ref(&length), &[1], &[spacing])?;
        let mix = |hash, at: i64| b.mul(b.xor(hash, b.narrow(grams, axis + 1, at, 1)?)?, MULTIPLIER);
        let hash = (0..b.pin(&length, "the length")?).try_fold(b.size_value(0), mix)?;
        let home = b.and(b.shift_right(hash, i64::from(64 - self.bits))?, (1_i64 << self.bits) - 1)?;
        let slots = b.add(home, b.iota(self.probes)?)?;
        let same = b.equal(b.gather_axis(self.words, 0, slots)?, b.unsqueeze(grams, &[axis + 1])?)?;
        let places = b.gather_axis(self.places, 0, slots)?;
        let found = b.and(b.reduce(Combine::Min, same, &[axis + 2], false)?, b.greater_equal(places, 0)?)?;
        let in_rows = |it| b.reshape_axes(it, axis..axis + 2, &[b.size(grams, axis) * self.probes]);
        let (places, found) = (in_rows(b.max(places, 0)?)?, in_rows(b.cast(found, DType::F32)?)?);
        b.scatter_elements(counts, axis, places, found, Some(Combine::Add))
    }
}
