//! Puts moves that are meant to happen at once in an order in which none spoils another's source.

use regalloc2::{PReg, PRegSet, RegClass, VReg};
use rustc_hash::FxHashMap;

use super::RegisterFile;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Register(PReg),
    /// The value's own place in the frame.
    Slot(VReg),
    /// A place in the frame that breaks a cycle of moves.
    Aside(RegClass),
    /// One that keeps a register's value while a move between two slots borrows it.
    Lent(RegClass),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Move {
    pub from: Place,
    pub to: Place,
}

impl Place {
    pub fn class(self) -> RegClass {
        match self {
            Self::Register(register) => register.class(),
            Self::Slot(value) => value.class(),
            Self::Aside(class) | Self::Lent(class) => class,
        }
    }

    fn register(self) -> Option<PReg> {
        if let Self::Register(register) = self { Some(register) } else { None }
    }
}

/// A register that must keep its value is named by a move to itself. No move of the result is from memory to memory.
pub(super) fn in_sequence(mut pending: Vec<Move>, file: &RegisterFile) -> Vec<Move> {
    let mut named: PRegSet = pending.iter().flat_map(|it| [it.from, it.to]).filter_map(Place::register).collect();
    pending.retain(|it| it.from != it.to);
    let mut readers: FxHashMap<Place, usize> = FxHashMap::default();
    pending.iter().for_each(|it| *readers.entry(it.from).or_default() += 1);
    let unnamed = |named: PRegSet, class: RegClass| (file.all(class as usize) & named.invert()).into_iter().next();

    let mut ordered = Vec::with_capacity(pending.len());
    while !pending.is_empty() {
        let count = ordered.len();
        pending.retain(|&it| {
            let is_awaited = readers.get(&it.to).is_some_and(|&count| count > 0);
            if !is_awaited {
                readers.entry(it.from).and_modify(|count| *count -= 1);
                ordered.push(it);
            }
            is_awaited
        });
        if ordered.len() == count {
            // Only cycles are left, so each source has one reader.
            let from = pending[0].from;
            let to = unnamed(named, from.class()).map_or(Place::Aside(from.class()), Place::Register);
            ordered.push(Move { from, to });
            to.register().inspect(|&register| named.add(register));
            readers.remove(&from);
            readers.insert(to, 1);
            pending[0].from = to;
        }
    }

    let mut moves = Vec::with_capacity(ordered.len());
    for Move { from, to } in ordered {
        let class = from.class();
        let by = |register| [Move { from, to: register }, Move { from: register, to }];
        if from.register().or(to.register()).is_some() {
            moves.push(Move { from, to });
        } else if let Some(free) = unnamed(named, class) {
            moves.extend(by(Place::Register(free)));
        } else {
            let borrowed = Place::Register(unnamed(PRegSet::empty(), class).expect("the class has registers"));
            let ([load, store], lent) = (by(borrowed), Place::Lent(class));
            moves.extend([Move { from: borrowed, to: lent }, load, store, Move { from: lent, to: borrowed }]);
        }
    }
    moves
}
