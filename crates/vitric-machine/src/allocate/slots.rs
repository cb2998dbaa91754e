//! Gives the values that were evicted a place in the frame, and stores them there.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use regalloc2::{Allocation, PReg, SpillSlot, VReg};
use rustc_hash::FxHashMap;

use super::lifetimes::{Lifetimes, Position};
use super::moves::{Move, Place};
use super::{Assignment, Edit, RegisterFile, WORD};

/// An assignment whose slots have no offsets yet.
#[derive(Default)]
pub(super) struct Draft {
    pub registers: Vec<PReg>,
    /// Each comes before the instruction at its position.
    pub moves: Vec<(Position, Move)>,
    /// The first position at which each value could be stored, and its register there.
    pub definitions: Vec<(Position, PReg, VReg)>,
}

impl Draft {
    pub fn finish(self, file: &RegisterFile, lifetimes: &Lifetimes) -> Assignment {
        let places = self.moves.iter().flat_map(|(_, it)| [it.from, it.to]);
        let (slots, frame_bytes) = lay_out(places.filter(|it| !matches!(it, Place::Register(_))), file, lifetimes);
        let stores = self.definitions.into_iter().filter(|it| slots.contains_key(&Place::Slot(it.2)));
        let stores =
            stores.map(|(at, register, value)| (at, Move { from: Place::Register(register), to: Place::Slot(value) }));
        let allocation = |place| match place {
            Place::Register(register) => Allocation::reg(register),
            _ => Allocation::stack(SpillSlot::new(slots[&place] / WORD)),
        };
        let edit = |(position, Move { from, to })| Edit { position, from: allocation(from), to: allocation(to) };
        let mut edits: Vec<Edit> = stores.chain(self.moves).map(edit).collect();
        edits.sort_by_key(|edit| edit.position);
        Assignment { registers: self.registers, edits, frame_bytes }
    }
}

/// The offset of each place, and the size of all. Values that are never live together share one.
fn lay_out(
    places: impl Iterator<Item = Place>,
    file: &RegisterFile,
    lifetimes: &Lifetimes,
) -> (FxHashMap<Place, usize>, usize) {
    let span = |place| if let Place::Slot(value) = place { lifetimes.of(value).span.clone() } else { 0..Position::MAX };
    let mut offsets = FxHashMap::default();
    let mut places: Vec<Place> = places.filter(|&place| offsets.insert(place, 0).is_none()).collect();
    places.sort_by_key(|&place| span(place).start);

    // For each class, its slots by the position up to which they are held.
    let (mut held, mut total) = ([(); 3].map(|()| BinaryHeap::new()), 0usize);
    for place in places {
        let (class, span) = (place.class() as usize, span(place));
        let offset = match held[class].peek() {
            Some(&Reverse((end, offset))) if end < span.start => {
                held[class].pop();
                offset
            }
            _ => {
                let bytes = file.spill_bytes[class].next_multiple_of(WORD);
                total = total.next_multiple_of(bytes) + bytes;
                total - bytes
            }
        };
        held[class].push(Reverse((span.end, offset)));
        offsets.insert(place, offset);
    }
    (offsets, total)
}
