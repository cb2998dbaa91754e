//! The programs that start at one place in the model: at its inputs, or at a cut.

use std::sync::{Arc, Mutex};

use vitric_compile::{Bound, Call, Program, Runner};
use vitric_graph::Guarding;
use vitric_onnx::{Cut, Generalization};

use super::lock::lock;

/// Programs for a first call, for changing sizes, and for a few patterns of 0 and 1, such as a decoder's step.
const MOST_SPECIALIZED: usize = 4;
/// Each of those that follow serves every size that has varied so far. After them comes one that serves all.
const MOST_HALF_SPECIALIZED: usize = 2;
/// Symbols keep a stage to seven, and most to three or four. More arise only where an input decides a rank or a branch.
const CAPACITY: usize = 32;

/// Where a program's outputs go, if it ends at a cut.
pub(super) type Next = Option<Arc<Stage>>;

pub(super) struct Stage {
    /// `None` for the model's inputs.
    pub cut: Option<Cut>,
    cache: Mutex<Cache>,
    lessons: Mutex<Lessons>,
}

#[derive(Default)]
struct Cache {
    /// Oldest first, so that a program for exact sizes wins over a later, more general one.
    entries: Vec<Entry>,
    now: u64,
}

struct Entry {
    program: Arc<Program>,
    next: Next,
    last_use: u64,
}

/// What the calls that needed a compilation have shown.
struct Lessons {
    generalization: Generalization,
    compilations: usize,
}

impl Stage {
    pub fn new(cut: Option<Cut>, open_sizes: bool) -> Self {
        let generalization = Generalization { open_sizes, ..Generalization::default() };
        Self { cut, cache: Mutex::default(), lessons: Mutex::new(Lessons { generalization, compilations: 0 }) }
    }

    /// The first program whose guards hold.
    pub fn find<'a>(&self, call: &'a Call<'a>, runner: &mut Runner) -> Option<(Bound<'a>, Next)> {
        let Cache { entries, now } = &mut *lock(&self.cache);
        let (bound, entry) = entries.iter_mut().find_map(|entry| Some((entry.program.bind(call, runner)?, entry)))?;
        *now += 1;
        entry.last_use = *now;
        Some((bound, entry.next.clone()))
    }

    pub fn programs(&self) -> Vec<Arc<Program>> {
        lock(&self.cache).entries.iter().map(|entry| Arc::clone(&entry.program)).collect()
    }

    /// Returns whether the least recently used program had to go.
    pub fn insert(&self, program: Arc<Program>, next: Next) -> bool {
        let Cache { entries, now } = &mut *lock(&self.cache);
        let stalest = (0..entries.len()).min_by_key(|&index| entries[index].last_use);
        let evicted = stalest.filter(|_| entries.len() == CAPACITY).map(|index| entries.remove(index));
        *now += 1;
        entries.push(Entry { program, next, last_use: *now });
        evicted.is_some()
    }

    /// What a program for this call, which no other serves, should leave open.
    pub fn generalization(&self, call: &Call<'_>) -> Generalization {
        let lessons = lock(&self.lessons);
        let guarding = match lessons.compilations.checked_sub(MOST_SPECIALIZED) {
            None => Guarding::Freely,
            Some(..MOST_HALF_SPECIALIZED) => Guarding::Equalities,
            Some(_) => Guarding::Requirements,
        };
        let mut wider = Generalization { guarding, ..lessons.generalization.clone() };
        self.programs().iter().for_each(|program| program.note_changes(call, &mut wider));
        wider
    }

    /// Only once it has succeeded: a call that is refused must not make later programs more general.
    pub fn note_compilation(&self, generalization: Generalization) {
        let lessons = &mut *lock(&self.lessons);
        *lessons = Lessons { generalization, compilations: lessons.compilations + 1 };
    }

    pub fn expect_to_vary(&self, varying: &Generalization) {
        lock(&self.lessons).generalization.include(varying);
    }
}
