//! Reads a square of elements by its rows, and turns it in registers.

use vitric_kernel::{Expr as Operation, Shuffle, Values};
use vitric_plan::ExprId;

use super::Scope;
use crate::index::Index;
use crate::writer::{Chunk, Writer};

impl Scope<'_> {
    /// For a vector's length of positions `along` one axis, the scopes of a whole vector `across` another. Each has the
    /// value of the nest's transposed load. Both axes come with the position that they start from.
    pub fn square(&self, w: &mut Writer<'_>, along: (ExprId, &Index), across: (ExprId, &Index)) -> Vec<Self> {
        let load = self.nest.transposed.expect("the schedule names a load");
        let whole = |start: &Index| Chunk { start: start.clone(), count: None, copy: 0 };
        let row = |lane: i64| self.at(across.0, across.1 + lane).across(along.0, whole(along.1)).value(w, load);
        let mut vectors: Values = (0..self.flat.lanes).map(row).collect();
        let ty = w.type_of(vectors[0]);
        // A round rotates the bits of each element's place by one, so as many rounds as a lane has bits swap row and lane.
        for _ in 0..self.flat.lanes.ilog2() {
            let pairs =
                [Shuffle::Even, Shuffle::Odd].into_iter().flat_map(|how| vectors.chunks(2).map(move |it| (how, it)));
            vectors = pairs.map(|(how, it)| w.define(ty, Operation::Shuffle(how, it[0], it[1]))).collect();
        }
        let column = |(lane, vector): (i64, _)| {
            let mut scope = self.at(along.0, along.1 + lane).across(across.0, whole(across.1));
            scope.give(load, vector);
            scope
        };
        (0..).zip(vectors).map(column).collect()
    }
}
