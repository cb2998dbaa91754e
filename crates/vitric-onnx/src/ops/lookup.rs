//! Looking elements up in a table that is known when compiling. Each lookup reads one place, and has no branch.

use rustc_hash::{FxBuildHasher, FxHashMap};
use vitric_graph::{Literal, Tensor};

use super::prelude::*;

/// Up to so many keys, to compare with each is quicker than to gather.
const MOST_COMPARED: usize = 4;
/// Places for each key, up to which a table has one for every number between its least key and its greatest.
const MOST_SPARSE: u64 = 8;
/// 2⁶⁴ over the golden ratio, which spreads consecutive words evenly.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
const SEEDS: u64 = 8;
const TRIES_PER_BUCKET: u64 = 1 << 12;

type Entry<'k> = (&'k [i64], Literal);

/// Keys of one or more integers, each with a value.
pub struct Table<'k> {
    entries: Vec<Entry<'k>>,
    /// For whatever is no key.
    default: Literal,
}

/// An element as an integer that is equal just where the element is. All NaNs are one, and so are the two zeros.
pub fn key_of(element: Literal) -> i64 {
    match element.to_f64() {
        _ if !element.dtype.is_float() => element.to_i64(),
        number if number.is_nan() => f64::NAN.to_bits() as i64,
        number => (number + 0.0).to_bits() as i64,
    }
}

/// The same for a tensor.
pub fn keys_of(b: &Builder, x: Value) -> Result<Value> {
    match b.dtype(x) {
        DType::Text => b.bitcast(x, DType::U32),
        dtype if dtype.is_float() => {
            let bits = b.bitcast(b.add(b.cast(x, DType::F64)?, 0.0)?, DType::I64)?;
            b.select(b.is_nan(x)?, f64::NAN.to_bits() as i64, bits)
        }
        _ => b.cast(x, DType::I64),
    }
}

impl<'k> Table<'k> {
    /// Of equal keys, the last counts.
    pub fn new(all: impl Iterator<Item = Entry<'k>>, default: Literal) -> Self {
        let mut entries = Vec::<(_, _)>::with_capacity(all.size_hint().0);
        let mut places = FxHashMap::with_capacity_and_hasher(entries.capacity(), FxBuildHasher);
        for (key, value) in all {
            let place = *places.entry(key).or_insert(entries.len());
            if place < entries.len() { entries[place].1 = value } else { entries.push((key, value)) }
        }
        Self { entries, default }
    }

    /// `words` has a tensor from [`keys_of`] for each word of a key.
    pub fn find(&self, b: &Builder, words: &[Value]) -> Result<Value> {
        let firsts = || self.entries.iter().map(|(key, _)| key[0]);
        let (least, greatest) = (firsts().min().unwrap_or(0), firsts().max().unwrap_or(0));
        match words {
            _ if self.entries.len() <= MOST_COMPARED => self.by_comparing(b, words),
            &[word] if greatest.abs_diff(least) / MOST_SPARSE < self.entries.len() as u64 => {
                self.by_position(b, word, least, greatest.abs_diff(least) as usize + 1)
            }
            _ => self.by_hash(b, words),
        }
    }

    fn by_comparing(&self, b: &Builder, words: &[Value]) -> Result<Value> {
        let default = b.broadcast_to(b.constant(Tensor::scalar(self.default)), &b.shape(words[0]))?;
        self.entries.iter().try_fold(default, |found, &(key, value)| {
            b.select(all_equal(b, words, |at| b.like(key[at], words[at]))?, b.constant(Tensor::scalar(value)), found)
        })
    }

    fn by_position(&self, b: &Builder, word: Value, least: i64, span: usize) -> Result<Value> {
        let mut values = vec![self.default; span + 1];
        self.entries.iter().for_each(|&(key, value)| values[key[0].abs_diff(least) as usize] = value);
        // What lies below the least wraps around, and so goes to the spare place too.
        let offset = b.sub(word, least)?;
        let offset = if b.dtype(word) == DType::I64 { b.bitcast(offset, DType::U64)? } else { offset };
        b.gather(vector(b, values.into_iter()), &[b.min(offset, span as i64)?])
    }

    fn by_hash(&self, b: &Builder, words: &[Value]) -> Result<Value> {
        let hash = (1..=SEEDS).find_map(|seed| PerfectHash::new(&self.entries, seed));
        let hash = hash.ok_or_else(|| invalid!("no hash function was found that tells its keys apart"))?;
        let words = words.iter().map(|&word| b.cast(word, DType::I64)).collect::<Result<Vec<_>>>()?;
        let slot = hash.slot_of(b, &words)?;
        // An empty slot repeats a key that leads elsewhere, so nothing matches there.
        let column = |part: &dyn Fn(&Entry<'_>) -> Literal| {
            let entries = hash.slots.iter().map(|entry| &self.entries[entry.unwrap_or(0) as usize]);
            b.gather(vector(b, entries.map(part)), &[slot])
        };
        let matches = all_equal(b, &words, |at| column(&|(key, _)| Literal::from_i64(DType::I64, key[at])))?;
        b.select(matches, column(&|&(_, value)| value)?, b.constant(Tensor::scalar(self.default)))
    }
}

fn vector(b: &Builder, elements: impl ExactSizeIterator<Item = Literal>) -> Value {
    let mut elements = elements.peekable();
    let dtype = elements.peek().expect("a table has places").dtype;
    b.constant(Tensor::from_literals(dtype, vec![elements.len()], elements))
}

fn all_equal(b: &Builder, words: &[Value], key: impl Fn(usize) -> Result<Value>) -> Result<Value> {
    (1..words.len()).try_fold(b.equal(words[0], key(0)?)?, |all, at| b.and(all, b.equal(words[at], key(at)?)?))
}

/// A hash picks a bucket of a few keys, and that bucket's multiplier gives each of them a slot of its own.
struct PerfectHash {
    multiplier: u64,
    /// Their number is a power of two, as is that of the slots.
    buckets: Vec<u64>,
    /// The entry in each.
    slots: Vec<Option<u32>>,
}

/// An odd number that has little in common with that of any other seed.
fn multiplier(seed: u64) -> u64 {
    let mixed = seed.wrapping_mul(GOLDEN);
    (mixed ^ mixed >> 29).wrapping_mul(GOLDEN) | 1
}

/// That which leaves a position among so many, in the top bits.
fn shift_for(count: usize) -> u32 {
    64 - count.ilog2()
}

impl PerfectHash {
    fn new(entries: &[Entry<'_>], seed: u64) -> Option<Self> {
        let (buckets, slots) =
            (vec![1; (entries.len() / 2).next_power_of_two()], (entries.len() * 3 / 2).next_power_of_two());
        let mut this = Self { multiplier: multiplier(seed), buckets, slots: vec![None; slots] };
        let hash = |key: &[i64]| key.iter().fold(0, |hash, &word| (hash ^ word as u64).wrapping_mul(this.multiplier));
        let mut hashes = Vec::from_iter(entries.iter().map(|(key, _)| hash(key)).zip(0..));
        hashes.sort_unstable();
        let shift = shift_for(this.buckets.len());
        let mut buckets = Vec::from_iter(hashes.chunk_by(|a, b| a.0 >> shift == b.0 >> shift));
        // The fullest go first, while there is most room.
        buckets.sort_by_key(|bucket| std::cmp::Reverse(bucket.len()));
        for bucket in buckets {
            let found = (SEEDS + 1..TRIES_PER_BUCKET).map(multiplier).find(|&it| this.place(bucket, it))?;
            this.buckets[(bucket[0].0 >> shift) as usize] = found;
        }
        Some(this)
    }

    /// Places all of a bucket's entries, or none.
    fn place(&mut self, bucket: &[(u64, u32)], multiplier: u64) -> bool {
        let shift = shift_for(self.slots.len());
        let slot = |hash: u64| (hash.wrapping_mul(multiplier) >> shift) as usize;
        let is_placed = |&&(hash, entry): &&(u64, u32)| *self.slots[slot(hash)].get_or_insert(entry) == entry;
        let placed = bucket.iter().take_while(is_placed).count();
        if placed < bucket.len() {
            bucket[..placed].iter().for_each(|&(hash, _)| self.slots[slot(hash)] = None);
        }
        placed == bucket.len()
    }

    fn slot_of(&self, b: &Builder, words: &[Value]) -> Result<Value> {
        let unsigned = |bits| Literal { dtype: DType::U64, bits };
        let multiplier = b.constant(Tensor::scalar(unsigned(self.multiplier)));
        let mix = |hash, &word: &Value| b.mul(b.xor(hash, b.bitcast(word, DType::U64)?)?, multiplier);
        let hash = words.iter().try_fold(b.typed(0, DType::U64)?, mix)?;
        let bucket = b.shift_right(hash, i64::from(shift_for(self.buckets.len())))?;
        let own = b.gather(vector(b, self.buckets.iter().copied().map(unsigned)), &[bucket])?;
        b.shift_right(b.mul(hash, own)?, i64::from(shift_for(self.slots.len())))
    }
}
