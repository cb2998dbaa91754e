//! The programs of a stage, oldest first, so that one for exact sizes wins over a later, more general one.

use std::sync::{Arc, Mutex};

use super::call::Call;
use super::lock;
use super::version::Version;

/// Symbols keep a stage to seven, and most to three or four. More arise only where an input decides a rank or a branch.
const CAPACITY: usize = 32;

#[derive(Default)]
pub(super) struct Cache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    /// Each with the time of its last use.
    versions: Vec<(Arc<Version>, u64)>,
    now: u64,
}

impl Cache {
    /// The first program whose guards hold, with its symbols bound.
    pub fn find<N>(&self, call: &Call<'_, N>, symbols: &mut Vec<i64>) -> Option<Arc<Version>> {
        let Entries { versions, now } = &mut *lock(&self.0);
        let (version, last_use) = versions.iter_mut().find(|(version, _)| version.bind(call, symbols))?;
        *now += 1;
        *last_use = *now;
        Some(Arc::clone(version))
    }

    pub fn for_each(&self, mut visit: impl FnMut(&Version)) {
        lock(&self.0).versions.iter().for_each(|(version, _)| visit(version));
    }

    /// Returns whether the least recently used program had to go.
    pub fn insert(&self, version: Arc<Version>) -> bool {
        let Entries { versions, now } = &mut *lock(&self.0);
        let stalest = (0..versions.len()).min_by_key(|&index| versions[index].1);
        let evicted = stalest.filter(|_| versions.len() == CAPACITY).map(|index| versions.remove(index));
        *now += 1;
        versions.push((version, *now));
        evicted.is_some()
    }
}
