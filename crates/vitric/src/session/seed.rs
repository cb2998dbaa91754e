//! What decides the numbers that one call's random operators draw.

use std::hash::{BuildHasher, RandomState};

#[derive(Clone, Copy)]
pub(super) enum Seed {
    Given(u64),
    /// Each process mixes its own id in, so that workers which are forked from one session draw differently.
    Drawn(u64),
}

impl Seed {
    pub fn new(given: Option<u64>) -> Self {
        given.map_or_else(|| Seed::Drawn(RandomState::new().hash_one(())), Seed::Given)
    }

    pub fn value(self) -> u64 {
        match self {
            Seed::Given(seed) => seed,
            Seed::Drawn(seed) => seed ^ u64::from(std::process::id()),
        }
    }
}
