//! The first few of a row. A heap holds the best so far, with the worst of them on top, and most elements are only
//! compared with that one.

use vitric_graph::{DType, MapOp};
use vitric_kernel::{Binary, Compare, Expr, Type, Value, Values};

use super::heap::Heap;
use super::{Row, load_pair, store_pair};
use crate::element;
use crate::index::Index;
use crate::writer::{Condition, Writer};

/// A pair that comes after any element's.
const LAST: [i64; 2] = [i64::MAX; 2];

impl Row<'_> {
    /// `count` is not 0.
    pub(super) fn select(&self, w: &mut Writer<'_>, count: &Index, length: &Index) {
        let last = LAST.map(|it| w.index(it));
        w.each(&0.into(), count, |w, place| store_pair(w, self.pairs, &place, last));
        let heap = &Heap::new(w, self.pairs, count.clone());
        w.each(&0.into(), count, |w, position| {
            let element = self.element(w, &position);
            let pair = self.pair(w, element, &position);
            heap.replace_top(w, pair);
        });
        self.screen(w, heap, length);
        w.each(&0.into(), count, |w, taken| {
            let [_, position] = load_pair(w, self.pairs, &0.into());
            self.emit(w, &(count - &taken) + -1, position);
            heap.pop(w);
        });
    }

    /// Offers the elements that the heap did not start with.
    fn screen(&self, w: &mut Writer<'_>, heap: &Heap, length: &Index) {
        let offer_all = |w: &mut Writer<'_>, start: &Index, end: &Index, worst: &mut Values| {
            w.repeat(start, end, 1, worst, |w, position, worst| self.offer(w, heap, &position, worst));
        };
        let mut worst: Values = [self.worst(w)][..].into();
        if !self.scope.nest.vectors.are_used() {
            return offer_all(w, &heap.count, length, &mut worst);
        }
        w.sweep(length, (w.lanes(), 1), &mut worst, &mut |w, chunk, worst| {
            let (start, lanes) = (chunk.start.max(w, &heap.count), chunk.count.map_or(w.lanes().into(), Index::from));
            let end = &chunk.start + &lanes;
            let elements = self.scope.across(self.along, chunk).wide_value(w, self.scope.flat.stage.value);
            let width = w.target.lanes;
            let bar = w.splat(worst[0], width);
            let losing = self.loses(w, elements, bar);
            let all_lose = w.define(Type::BOOL, Expr::Fold(Binary::And, losing));
            w.either(Condition::Computed(all_lose), worst, |_, _| {}, |w, worst| offer_all(w, &start, &end, worst));
        });
    }

    fn offer(&self, w: &mut Writer<'_>, heap: &Heap, position: &Index, worst: &mut Values) {
        let element = self.element(w, position);
        let loses = Condition::Computed(self.loses(w, element, worst[0]));
        let contend = |w: &mut Writer<'_>, worst: &mut Values| {
            let (pair, top) = (self.pair(w, element, position), load_pair(w, self.pairs, &0.into()));
            let wins = Condition::Computed(w.compare(Compare::Less, pair[0], top[0]));
            w.when(wins, |w| heap.replace_top(w, pair), |_| {});
            worst[0] = self.worst(w);
        };
        w.either(loses, worst, |_, _| {}, contend);
    }

    /// The element on top.
    fn worst(&self, w: &mut Writer<'_>) -> Value {
        let [_, position] = load_pair(w, self.pairs, &0.into());
        self.element(w, &position.into())
    }

    /// Whether a later element surely stays out. With a NaN on either side, the keys must tell.
    fn loses(&self, w: &mut Writer<'_>, element: Value, worst: Value) -> Value {
        let sides = if self.descending { [element, worst] } else { [worst, element] };
        element::apply(w, MapOp::LessEqual, &sides, self.dtype(), DType::Bool)
    }
}
