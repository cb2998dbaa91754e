//! Where a thread stands among the others. Positions are written so that the simplifier can bound them, which lets the
//! back end work them out in 32 bits.

use vitric_kernel::{Binary, Collective, Statement, Values};
use vitric_size::Size;

use crate::index::{Index, Variables};
use crate::writer::{Condition, Writer};

/// The workgroup's number, of which there are so many.
pub fn workgroup(w: &mut Writer<'_>, count: &Size) -> Index {
    let last = w.size(&(count - 1));
    if last.known() == Some(0) { last } else { Index::from(w.task()).min(w, &last) }
}

/// The quotient and the remainder, of numbers that are not negative.
pub fn divide(w: &mut Writer<'_>, number: &Index, divisor: &Index) -> (Index, Index) {
    let quotient = number.over(w, divisor);
    let remainder = match divisor.known().filter(|_| number.known().is_none()) {
        Some(1) => Index::default(),
        Some(power) if power.count_ones() == 1 => {
            let number = number.value(w);
            w.binary_with(Binary::And, number, power - 1).into()
        }
        Some(other) => (number - &(&quotient * other)).max(w, &0.into()).min(w, &(other - 1).into()),
        None => number - &quotient.times(w, divisor),
    };
    (quotient, remainder)
}

/// The position in `shape` that so many elements come before.
pub fn position(w: &mut Writer<'_>, number: &Index, shape: &[Index]) -> Vec<Index> {
    let (mut rest, mut position) = (number.clone(), vec![Index::default(); shape.len()]);
    let Some(outermost) = shape.iter().position(|size| size.known() != Some(1)) else { return position };
    for axis in (outermost + 1..shape.len()).rev() {
        (rest, position[axis]) = divide(w, &rest, &shape[axis]);
    }
    position[outermost] = rest;
    position
}

/// Threads take the cells of a grid in turn, row by row. Gives the row and the column of this thread's in one round.
pub fn cell(w: &mut Writer<'_>, threads: i64, round: &Index, columns: i64) -> (Index, Index) {
    let thread = Index::from(w.worker());
    if columns <= threads {
        let (row, column) = divide(w, &thread, &columns.into());
        return (&row + &(round * (threads / columns)), column);
    }
    let (row, part) = divide(w, round, &(columns / threads).into());
    (row, &thread + &(&part * threads))
}

/// Whether a grid of so many cells has one for this thread.
pub fn has_cell(w: &mut Writer<'_>, threads: i64, cells: i64) -> Condition {
    let thread = Index::from(w.worker());
    if cells < threads { w.less(&thread, &cells.into()) } else { Condition::Known(true) }
}

/// Some neighbouring threads, which share a row.
#[derive(Clone)]
pub struct Team {
    pub size: i64,
    /// Among those of its workgroup.
    pub number: Index,
    /// This thread's place in it.
    pub member: Index,
}

impl Team {
    pub fn new(w: &mut Writer<'_>, size: i64) -> Self {
        let thread = Index::from(w.worker());
        let (number, member) = divide(w, &thread, &size.into());
        Self { size, number, member }
    }

    /// Covers this thread's share of `shape`, `unroll` positions to a trip.
    pub fn share(
        &self,
        w: &mut Writer<'_>,
        (shape, unroll): (&[Index], i64),
        carried: &mut Values,
        body: &mut dyn FnMut(&mut Writer<'_>, Vec<Index>, &mut Values),
    ) {
        let count = shape.iter().fold(Index::from(1), |count, size| count.times(w, size));
        let whole = count.over(w, &self.size.into());
        let mut visit = |w: &mut Writer<'_>, round: &Index, carried: &mut Values| {
            let position = position(w, &(&(round * self.size) + &self.member), shape);
            body(w, position, carried);
        };
        w.sweep(&whole, (1, unroll), carried, &mut |w, round, carried| visit(w, &round.start, carried));
        let rest = &count - &(&whole * self.size);
        if rest.known() != Some(0) {
            let has_one = w.less(&self.member, &rest);
            w.either(has_one, carried, |w, carried| visit(w, &whole, carried), |_, _| {});
        }
    }
}

pub fn barrier(w: &mut Writer<'_>) {
    w.push(Statement::Collective(Collective::Barrier));
}
