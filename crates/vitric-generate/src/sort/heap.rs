//! The first few of a row. A heap holds the best so far, with the worst of them on top, and most elements are only
//! compared with that one.

use vitric_graph::{DType, MapOp};
use vitric_kernel::{Binary, Compare, Expr, Type, Unary, Value, Values};

use super::{Row, load_pair, store_pair};
use crate::element;
use crate::index::Index;
use crate::writer::{Condition, Writer};

/// Pairs that come before and after any element's.
const FIRST: [i64; 2] = [i64::MIN, -1];
const LAST: [i64; 2] = [i64::MAX; 2];

impl Row<'_> {
    /// `count` is not 0.
    pub(super) fn select(&self, w: &mut Writer<'_>, count: &Index, length: &Index) {
        let [first, last] = [FIRST, LAST].map(|pair| pair.map(|it| w.index(it)));
        w.each(&0.into(), count, |w, place| store_pair(w, self.pairs, &place, last));
        // These stand for any child that is missing.
        (0..2).for_each(|child| store_pair(w, self.pairs, &(count + child), first));
        w.each(&0.into(), count, |w, position| {
            let element = self.element(w, &position);
            let pair = self.pair(w, element, &position);
            self.replace_top(w, count, pair);
        });
        self.screen(w, count, length);
        w.each(&0.into(), count, |w, taken| {
            let [_, position] = load_pair(w, self.pairs, &0.into());
            self.emit(w, &(count - &taken) + -1, position);
            self.replace_top(w, count, first);
        });
    }

    /// Offers the elements from `count` on.
    fn screen(&self, w: &mut Writer<'_>, count: &Index, length: &Index) {
        let offer_all = |w: &mut Writer<'_>, start: &Index, end: &Index, worst: &mut Values| {
            w.repeat(start, end, 1, worst, |w, position, worst| self.offer(w, count, &position, worst));
        };
        let mut worst: Values = [self.worst(w)][..].into();
        if !self.scope.nest.vectors.are_used() {
            return offer_all(w, count, length, &mut worst);
        }
        w.sweep(length, (w.lanes(), 1), &mut worst, &mut |w, chunk, worst| {
            let (start, lanes) = (chunk.start.max(w, count), chunk.count.map_or(w.lanes().into(), Index::from));
            let end = &chunk.start + &lanes;
            let elements = self.scope.across(self.along, chunk).wide_value(w, self.scope.flat.stage.value);
            let width = w.target.lanes;
            let bar = w.splat(worst[0], width);
            let losing = self.loses(w, elements, bar);
            let all_lose = w.define(Type::BOOL, Expr::Fold(Binary::And, losing));
            w.either(Condition::Computed(all_lose), worst, |_, _| {}, |w, worst| offer_all(w, &start, &end, worst));
        });
    }

    fn offer(&self, w: &mut Writer<'_>, count: &Index, position: &Index, worst: &mut Values) {
        let element = self.element(w, position);
        let loses = Condition::Computed(self.loses(w, element, worst[0]));
        let contend = |w: &mut Writer<'_>, worst: &mut Values| {
            let (pair, top) = (self.pair(w, element, position), load_pair(w, self.pairs, &0.into()));
            let wins = Condition::Computed(w.compare(Compare::Less, pair[0], top[0]));
            w.when(wins, |w| self.replace_top(w, count, pair), |_| {});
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

    /// The hole on top sinks until the pair may fill it.
    fn replace_top(&self, w: &mut Writer<'_>, count: &Index, pair: [Value; 2]) {
        let initial = [w.index(0), w.integer(Type::BOOL, 1)];
        let current = w.fresh_like(&initial);
        let (hole, sinks) = (Index::from(current[0]), current[1]);
        let open = w.open_block();
        let test = w.close_block(open, &[sinks]);

        let open = w.open_block();
        let left = (&(&hole * 2) + 1).min(w, count);
        let children = [left.clone(), &left + 1];
        let [one, other] = children.each_ref().map(|child| load_pair(w, self.pairs, child));
        let (takes_other, [one_place, other_place]) = (precedes(w, one, other), children.map(|it| it.value(w)));
        let child = [0, 1].map(|part| w.select(takes_other, other[part], one[part]));
        let rises = precedes(w, pair, child);
        let filling = [0, 1].map(|part| w.select(rises, child[part], pair[part]));
        store_pair(w, self.pairs, &hole, filling);
        let next = w.select(takes_other, other_place, one_place);
        let body = w.close_block(open, &[next, rises]);
        w.repeat_while(&initial, &current, test, body);
    }
}

fn precedes(w: &mut Writer<'_>, a: [Value; 2], b: [Value; 2]) -> Value {
    let (is_less, is_greater) = (w.compare(Compare::Less, a[0], b[0]), w.compare(Compare::Less, b[0], a[0]));
    let (is_earlier, is_at_most) = (w.compare(Compare::Less, a[1], b[1]), w.unary(Unary::Not, is_greater));
    let wins_tie = w.binary(Binary::And, is_at_most, is_earlier);
    w.binary(Binary::Or, is_less, wins_tie)
}
