//! A binary heap of pairs, with the greatest on top.

use vitric_kernel::{Binary, Compare, Type, Unary, Value};

use super::{load_pair, store_pair};
use crate::index::Index;
use crate::writer::Writer;

/// A pair that comes before any element's.
const FIRST: [i64; 2] = [i64::MIN, -1];

pub(super) struct Heap {
    pairs: Value,
    pub count: Index,
}

impl Heap {
    /// Two more pairs must fit behind the `count`. They stand for any child that is missing.
    pub fn new(w: &mut Writer<'_>, pairs: Value, count: Index) -> Self {
        let first = FIRST.map(|it| w.index(it));
        (0..2).for_each(|child| store_pair(w, pairs, &(&count + child), first));
        Self { pairs, count }
    }

    /// Makes a heap of pairs that lie in any order, in linear time.
    pub fn arrange(&self, w: &mut Writer<'_>) {
        let parents = self.count.over(w, &2.into());
        w.each(&0.into(), &parents, |w, done| {
            let parent = &(&parents - &done) + -1;
            let pair = load_pair(w, self.pairs, &parent);
            self.sink(w, &parent, pair);
        });
    }

    /// The count stays, and the pair that fills the gap never comes up before a real one.
    pub fn pop(&self, w: &mut Writer<'_>) {
        let first = FIRST.map(|it| w.index(it));
        self.replace_top(w, first);
    }

    pub fn replace_top(&self, w: &mut Writer<'_>, pair: [Value; 2]) {
        self.sink(w, &0.into(), pair);
    }

    /// A hole sinks until the pair may fill it.
    fn sink(&self, w: &mut Writer<'_>, hole: &Index, pair: [Value; 2]) {
        let initial = [hole.value(w), w.integer(Type::BOOL, 1)];
        let current = w.fresh_like(&initial);
        let (hole, sinks) = (Index::from(current[0]), current[1]);
        let open = w.open_block();
        let test = w.close_block(open, &[sinks]);

        let open = w.open_block();
        let left = (&(&hole * 2) + 1).min(w, &self.count);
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
