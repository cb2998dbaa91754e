//! Sorting rows: a stable merge sort, from the bottom up, on pairs of an integer key and a position.

use vitric_graph::{DType, MapOp};
use vitric_kernel::{Access, Binary, Compare, Convert, Scalar, Type, Unary, Value, Values};
use vitric_plan::{Nest, Slot};

use crate::element;
use crate::index::Index;
use crate::stage::Scope;
use crate::writer::Writer;

const PAIR_BYTES: i64 = 16;

pub fn sort(w: &mut Writer<'_>, nest: &Nest, descending: bool, scratch: Slot) {
    let stage = &nest.flat.stage;
    let (&along, rows) = stage.axes.split_last().expect("a sort has an axis");
    w.parallel(&nest.unit_shape(), |w, row| {
        let mut scope = Scope::new(nest).at_all(rows, row);
        let (length, pairs) = (scope.extent(w, along), w.pointer(scratch));
        w.each(&0.into(), &length, |w, position| {
            let element = scope.at(along, position.clone()).value(w, stage.value);
            let key = key(w, element, stage.formula.dtype(stage.value));
            let key = if descending { w.unary(Unary::Not, key) } else { key };
            let value = position.value(w);
            store_pair(w, pairs, &position, [key, value]);
        });
        let sorted = merge_sort(w, pairs, &length);
        w.each(&0.into(), &length, |w, position| {
            let [_, source] = load_pair(w, sorted, &position);
            let (pointer, offset) = scope.at(along, position).address(w, &stage.target);
            w.store(source, Access::at(pointer, offset));
        });
    });
}

/// A signed integer that orders as the element does, with NaN last and the two zeros equal.
fn key(w: &mut Writer<'_>, element: Value, dtype: DType) -> Value {
    if dtype == DType::U64 {
        return w.binary_with(Binary::Xor, element, i64::MIN);
    }
    if !dtype.is_float() {
        return element::apply(w, MapOp::Cast, &[element], dtype, DType::I64);
    }
    let wide = element::apply(w, MapOp::Cast, &[element], dtype, DType::F64);
    let bits = w.convert(Convert::Bits, wide, Scalar::I64);
    let magnitude = w.binary_with(Binary::And, bits, i64::MAX);
    let (zero, last, negated) = (w.index(0), w.index(i64::MAX), w.unary(Unary::Neg, magnitude));
    let (negative, is_nan) = (w.compare(Compare::Less, bits, zero), w.compare(Compare::NotEqual, wide, wide));
    let ordered = w.select(negative, negated, magnitude);
    w.select(is_nan, last, ordered)
}

/// The pairs go back and forth between the two halves of the scratch. Returns the half that they end in.
fn merge_sort(w: &mut Writer<'_>, pairs: Value, length: &Index) -> Value {
    let initial = [w.index(1), pairs, (length * PAIR_BYTES).pointer(w, pairs)];
    let current = w.fresh_like(&initial);
    let (width, from, to) = (Index::from(current[0]), current[1], current[2]);

    let open = w.open_block();
    let end = length.value(w);
    let unsorted = w.compare(Compare::Less, current[0], end);
    let test = w.close_block(open, &[unsorted]);

    let open = w.open_block();
    let doubled = &width * 2;
    let merges = (&(length + &doubled) + -1).over(w, &doubled);
    w.each(&0.into(), &merges, |w, number| {
        let start = number.times(w, &doubled);
        let (middle, end) = ((&start + &width).min(w, length), (&start + &doubled).min(w, length));
        merge(w, (from, to), [start, middle, end]);
    });
    let doubled = doubled.value(w);
    let body = w.close_block(open, &[doubled, to, from]);
    w.repeat_while(&initial, &current, test, body)[1]
}

fn merge(w: &mut Writer<'_>, (from, to): (Value, Value), [start, middle, end]: [Index; 3]) {
    let mut heads: Values = [start.value(w), middle.value(w)].into();
    let limits = [middle.value(w), end.value(w)];
    w.repeat(&start, &end, 1, &mut heads, |w, position, heads| {
        let [left, right] = [0, 1].map(|side| {
            let inside = Index::from(heads[side]).min(w, &(&end + -1));
            load_pair(w, from, &inside)
        });
        let has_left = w.compare(Compare::Less, heads[0], limits[0]);
        let right_spent = w.compare(Compare::LessEqual, limits[1], heads[1]);
        let left_first = w.compare(Compare::LessEqual, left[0], right[0]);
        let prefer_left = w.binary(Binary::Or, right_spent, left_first);
        let take_left = w.binary(Binary::And, has_left, prefer_left);
        let taken = [0, 1].map(|part| w.select(take_left, left[part], right[part]));
        store_pair(w, to, &position, taken);
        let advanced = [0, 1].map(|side| w.binary_with(Binary::Add, heads[side], 1));
        heads[0] = w.select(take_left, advanced[0], heads[0]);
        heads[1] = w.select(take_left, heads[1], advanced[1]);
    });
}

fn load_pair(w: &mut Writer<'_>, pairs: Value, position: &Index) -> [Value; 2] {
    let (pointer, offset) = (position * PAIR_BYTES).address(w, pairs);
    [0, 8].map(|part| w.load(Type::I64, Access::at(pointer, offset + part)))
}

fn store_pair(w: &mut Writer<'_>, pairs: Value, position: &Index, pair: [Value; 2]) {
    let (pointer, offset) = (position * PAIR_BYTES).address(w, pairs);
    w.store(pair[0], Access::at(pointer, offset));
    w.store(pair[1], Access::at(pointer, offset + 8));
}
