//! A whole row. A short one gets a stable merge sort, from the bottom up.

use vitric_kernel::{Binary, Compare, Value, Values};

use super::{PAIR_BYTES, Row, load_pair, radix, store_pair};
use crate::index::Index;
use crate::writer::Writer;

impl Row<'_> {
    pub(super) fn sort_all(&self, w: &mut Writer<'_>, count: &Index, length: &Index) {
        w.each(&0.into(), length, |w, position| {
            let element = self.element(w, &position);
            let pair = self.pair(w, element, &position);
            store_pair(w, self.pairs, &position, pair);
        });
        let is_short = w.less(length, &radix::SHORTEST_ROW.into());
        let sorted = w.choose(is_short, |w| merge_sort(w, self.pairs, length), |w| radix::sort(w, self.pairs, length));
        w.each(&0.into(), count, |w, rank| {
            let [_, position] = load_pair(w, sorted, &rank);
            self.emit(w, rank, position);
        });
    }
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
