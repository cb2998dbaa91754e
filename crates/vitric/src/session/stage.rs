//! The programs that start at one place in the model: at its inputs, or at a cut.

use std::sync::Mutex;

use vitric_graph::Guarding;
use vitric_onnx::{Cut, Generalization};

use super::cache::Cache;
use super::call::Call;
use super::lock;

/// Programs for a first call, for changing sizes, and for a few patterns of 0 and 1, such as a decoder's step.
const MOST_SPECIALIZED: usize = 4;
/// Each of those that follow serves every size that has varied so far. After them comes one that serves all.
const MOST_HALF_SPECIALIZED: usize = 2;

pub(super) struct Stage {
    /// `None` for the model's inputs.
    pub cut: Option<Cut>,
    pub cache: Cache,
    lessons: Mutex<Lessons>,
}

/// What the calls that needed a compilation have shown.
struct Lessons {
    generalization: Generalization,
    compilations: usize,
}

impl Stage {
    pub fn new(cut: Option<Cut>, open_sizes: bool) -> Self {
        let generalization = Generalization { open_sizes, ..Generalization::default() };
        Self { cut, cache: Cache::default(), lessons: Mutex::new(Lessons { generalization, compilations: 0 }) }
    }

    /// What a program for this call, which no other serves, should leave open.
    pub fn generalization<N>(&self, call: &Call<'_, N>) -> Generalization {
        let lessons = lock(&self.lessons);
        let guarding = match lessons.compilations.checked_sub(MOST_SPECIALIZED) {
            None => Guarding::Freely,
            Some(..MOST_HALF_SPECIALIZED) => Guarding::Equalities,
            Some(_) => Guarding::Requirements,
        };
        let mut wider = Generalization { guarding, ..lessons.generalization.clone() };
        self.cache.for_each(|version| version.note_changes(call, &mut wider));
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
