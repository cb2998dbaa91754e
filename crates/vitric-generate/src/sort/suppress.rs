//! Non-maximum suppression. Candidates wait in a heap, so only those that come up are ever put in order, and only
//! their boxes are read.

use std::cell::RefCell;

use vitric_graph::BOX_NUMBERS;
use vitric_kernel::{Access, Binary, Builder, Compare, Expr, Type, Unary, Value, Values};
use vitric_plan::{Nest, Slot};

use super::heap::Heap;
use super::{PAIR_BYTES, Row, load_pair, store_pair};
use crate::element;
use crate::index::Index;
use crate::math::Term;
use crate::writer::{Condition, Writer};

struct Class<'a> {
    scores: Row<'a>,
    /// One for each number of a box.
    numbers: Vec<Row<'a>>,
}

pub fn suppress(w: &mut Writer<'_>, nests: &[Nest], scratch: Slot) {
    w.parallel(&nests[0].unit_shape(), |w, position| {
        let mut rows = nests.iter().map(|nest| Row::new(nest, &position, false, w.pointer(scratch)));
        let mut class = Class { scores: rows.next().expect("the scores come first"), numbers: rows.collect() };
        let [most, length] = [class.scores.rank, class.scores.along].map(|axis| class.scores.scope.extent(w, axis));
        let heap = class.candidates(w, &length);
        let kept = class.pick(w, &heap, &most);
        let none = w.index(-1);
        w.each(&kept, &most, |w, rank| class.scores.emit(w, rank, none));
    });
}

impl Class<'_> {
    /// Their positions are complemented, so that the earliest of equals is the greatest.
    fn candidates(&self, w: &mut Writer<'_>, length: &Index) -> Heap {
        let (row, count) = (&self.scores, self.gather_positions(w, length));
        w.each(&0.into(), &count, |w, place| {
            let [_, position] = load_pair(w, row.pairs, &place);
            let score = row.element(w, &position.into());
            let pair = [row.pair(w, score, &position.into())[0], w.unary(Unary::Not, position)];
            store_pair(w, row.pairs, &place, pair);
        });
        let heap = Heap::new(w, row.pairs, count);
        heap.arrange(w);
        heap
    }

    /// Puts the candidates' positions into the pairs, and gives their number.
    fn gather_positions(&self, w: &mut Writer<'_>, length: &Index) -> Index {
        let row = &self.scores;
        // Each is stored, and the next overwrites it unless it counts, so no branch can be mispredicted.
        let take = |w: &mut Writer<'_>, start: &Index, end: &Index, count: &mut Values| {
            w.repeat(start, end, 1, count, |w, position, count| {
                let (pointer, offset) = (&Index::from(count[0]) * PAIR_BYTES).address(w, row.pairs);
                let (score, position) = (row.element(w, &position), position.value(w));
                w.store(position, Access::at(pointer, offset + 8));
                let (counts, next) = (w.compare(Compare::Equal, score, score), w.binary_with(Binary::Add, count[0], 1));
                count[0] = w.select(counts, next, count[0]);
            });
        };
        let mut count: Values = [w.index(0)][..].into();
        if !row.scope.nest.vectors.are_used() {
            take(w, &0.into(), length, &mut count);
            return count[0].into();
        }
        w.sweep(length, (w.lanes(), 1), &mut count, &mut |w, chunk, count| {
            let (start, end) = (chunk.start.clone(), &chunk.start + &chunk.count.map_or(w.lanes().into(), Index::from));
            let scores = row.scope.across(row.along, chunk).wide_value(w, row.scope.flat.stage.value);
            let are_candidates = w.compare(Compare::Equal, scores, scores);
            let any = w.define(Type::BOOL, Expr::Fold(Binary::Or, are_candidates));
            w.either(Condition::Computed(any), count, |w, count| take(w, &start, &end, count), |_, _| {});
        });
        count[0].into()
    }

    /// Gives the number that it kept.
    fn pick(&self, w: &mut Writer<'_>, heap: &Heap, most: &Index) -> Index {
        let initial = [w.index(0), heap.count.value(w)];
        let current = w.fresh_like(&initial);
        let kept = Index::from(current[0]);
        let open = w.open_block();
        let fewest = (most - &kept).min(w, &current[1].into()).value(w);
        let goes_on = w.compare(Compare::Less, initial[0], fewest);
        let test = w.close_block(open, &[goes_on]);

        let open = w.open_block();
        let [_, complement] = load_pair(w, self.scores.pairs, &0.into());
        let position = w.unary(Unary::Not, complement);
        heap.pop(w);
        let numbers = std::array::from_fn(|at| self.numbers[at].element(w, &position.into()));
        let is_beaten = self.is_beaten(w, numbers, &kept);
        // As above, the next overwrites a box that is beaten.
        self.scores.emit(w, kept.clone(), position);
        self.numbers.iter().zip(numbers).for_each(|(row, number)| row.emit(w, kept.clone(), number));
        let one_more = w.binary_with(Binary::Add, current[0], 1);
        let next = [w.select(is_beaten, current[0], one_more), w.binary_with(Binary::Add, current[1], -1)];
        let body = w.close_block(open, &next);
        w.repeat_while(&initial, &current, test, body)[0].into()
    }

    /// Whether any of the boxes that are kept overlaps this one too much.
    fn is_beaten(&self, w: &mut Writer<'_>, numbers: [Value; BOX_NUMBERS], kept: &Index) -> Value {
        let lanes = w.target.lanes;
        let (own, never) = (numbers.map(|it| w.splat(it, lanes)), w.integer(Type::BOOL.with_lanes(lanes), 0));
        let mut any: Values = [never][..].into();
        w.sweep(kept, (w.lanes(), 1), &mut any, &mut |w, chunk, any| {
            let others = std::array::from_fn(|at| {
                let (row, rank) = (&self.numbers[at], chunk.start.clone());
                let (pointer, offset) = row.scope.at(row.rank, rank).address(w, &row.scope.flat.stage.target);
                element::load(w, row.dtype(), lanes, pointer, offset, chunk.count)
            });
            let beats = overlaps(w, others, own);
            let beats = chunk.count.map_or(beats, |count| w.first_lanes(beats, count, never));
            any[0] = w.binary(Binary::Or, any[0], beats);
        });
        if lanes > 1 { w.define(Type::BOOL, Expr::Fold(Binary::Or, any[0])) } else { any[0] }
    }
}

/// Whether their intersection over their union exceeds the first one's threshold. A NaN makes the union one, so it never does.
fn overlaps(builder: &mut Builder, kept: [Value; BOX_NUMBERS], other: [Value; BOX_NUMBERS]) -> Value {
    let shared = RefCell::new(builder);
    let [a, b] = [kept, other].map(|numbers| numbers.map(|it| Term::new(&shared, it)));
    let [down, across] = [0, 2].map(|low| {
        let length = a[low + 1].binary(Binary::Min, b[low + 1]) - a[low].binary(Binary::Max, b[low]);
        length.at_least(0.0)
    });
    let [first, second] = [a, b].map(|[top, bottom, left, right, _]| (bottom - top) * (right - left));
    let intersection = down * across;
    (intersection.above(0.0) & (intersection / (first + second - intersection)).above(a[4])).value
}
