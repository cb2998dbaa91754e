//! A stable radix sort for long rows, from the lowest byte of the keys up. Bytes that all keys share take no pass.

use vitric_kernel::{Access, Binary, Compare, Type, Value, Values};

use super::{PAIR_BYTES, load_pair, store_pair};
use crate::index::Index;
use crate::writer::{Condition, Writer};

/// Below this, the buckets cost more than merging does.
pub(super) const SHORTEST_ROW: i64 = 128;
const DIGIT_BITS: i64 = 8;
const BUCKETS: i64 = 1 << DIGIT_BITS;

/// The pairs go back and forth between the two halves of the scratch. Returns the half that they end in.
pub(super) fn sort(w: &mut Writer<'_>, pairs: Value, length: &Index) -> Value {
    // Keys count from the least, so that small numbers of both signs have zeros in their high bytes.
    let least = fold_keys(w, pairs, length, i64::MAX, |w, least, key| w.binary(Binary::Min, least, key));
    let used = fold_keys(w, pairs, length, 0, |w, used, key| {
        let distance = w.binary(Binary::Sub, key, least);
        w.binary(Binary::Or, used, distance)
    });
    let buckets = w.slot(8 * BUCKETS as u32);
    let mut halves: Values = [pairs, (length * PAIR_BYTES).pointer(w, pairs)].into();
    w.repeat(&0.into(), &64.into(), DIGIT_BITS, &mut halves, |w, shift, halves| {
        let pass = Pass { buckets, least, shift: shift.value(w) };
        let (digit, zero) = (pass.digit(w, used), w.index(0));
        let differs = Condition::Computed(w.compare(Compare::NotEqual, digit, zero));
        let distribute = |w: &mut Writer<'_>, halves: &mut Values| {
            pass.distribute(w, (halves[0], halves[1]), length);
            halves.swap(0, 1);
        };
        w.either(differs, halves, distribute, |_, _| {});
    });
    halves[0]
}

fn fold_keys(
    w: &mut Writer<'_>,
    pairs: Value,
    length: &Index,
    start: i64,
    combine: impl FnOnce(&mut Writer<'_>, Value, Value) -> Value,
) -> Value {
    let mut result: Values = [w.index(start)][..].into();
    w.repeat(&0.into(), length, 1, &mut result, |w, place, result| {
        let [key, _] = load_pair(w, pairs, &place);
        result[0] = combine(w, result[0], key);
    });
    result[0]
}

struct Pass {
    /// For each digit: first its count, and then the place of its next pair.
    buckets: Value,
    least: Value,
    shift: Value,
}

impl Pass {
    fn distribute(&self, w: &mut Writer<'_>, (from, to): (Value, Value), length: &Index) {
        let zero = w.index(0);
        w.each(&0.into(), &BUCKETS.into(), |w, digit| {
            let bucket = self.bucket(w, &digit);
            w.store(zero, bucket);
        });
        w.each(&0.into(), length, |w, place| {
            let [key, _] = load_pair(w, from, &place);
            self.advance(w, key);
        });
        w.repeat(&0.into(), &BUCKETS.into(), 1, &mut [zero][..].into(), |w, digit, before| {
            let bucket = self.bucket(w, &digit);
            let count = w.load(Type::I64, bucket);
            w.store(before[0], bucket);
            before[0] = w.add(before[0], count);
        });
        w.each(&0.into(), length, |w, place| {
            let pair = load_pair(w, from, &place);
            let place = self.advance(w, pair[0]);
            store_pair(w, to, &place, pair);
        });
    }

    /// Adds one to the key's bucket, and gives what it held.
    fn advance(&self, w: &mut Writer<'_>, key: Value) -> Index {
        let distance = w.binary(Binary::Sub, key, self.least);
        let digit = self.digit(w, distance).into();
        let bucket = self.bucket(w, &digit);
        let held = w.load(Type::I64, bucket);
        let next = w.binary_with(Binary::Add, held, 1);
        w.store(next, bucket);
        held.into()
    }

    fn digit(&self, w: &mut Writer<'_>, bits: Value) -> Value {
        let shifted = w.binary(Binary::ShiftRightUnsigned, bits, self.shift);
        w.binary_with(Binary::And, shifted, BUCKETS - 1)
    }

    fn bucket(&self, w: &mut Writer<'_>, digit: &Index) -> Access {
        let (pointer, offset) = (digit * 8).address(w, self.buckets);
        Access::at(pointer, offset)
    }
}
