//! All that a run changes. It is kept, so that the next run need not allocate it.

use std::sync::Mutex;

use vitric_compile::{Call, Compiler, Runner};

use super::lock::lock;

/// A scratch that this many calls have not needed is left from a burst of concurrent ones.
const MOST_CALLS_IDLE: u64 = 256;

pub(super) struct Scratch {
    pub call: Call<'static>,
    pub runner: Runner,
}

/// The scratches that no run is using.
#[derive(Default)]
pub(super) struct Idle(Mutex<Stack>);

#[derive(Default)]
struct Stack {
    /// Each with the time of its return. Boxed, so that a run moves only a pointer.
    scratches: Vec<(Box<Scratch>, u64)>,
    now: u64,
}

impl Idle {
    pub fn lend<T>(&self, compiler: &Compiler, action: impl FnOnce(&mut Scratch) -> T) -> T {
        let idle = lock(&self.0).scratches.pop();
        let mut scratch = idle.map_or_else(
            || Box::new(Scratch { call: Call::default(), runner: compiler.runner() }),
            |(scratch, _)| scratch,
        );
        let result = action(&mut scratch);
        let stale = lock(&self.0).push(scratch);
        drop(stale);
        result
    }
}

impl Stack {
    /// Gives up the oldest, if that is stale.
    fn push(&mut self, scratch: Box<Scratch>) -> Option<Box<Scratch>> {
        self.now += 1;
        self.scratches.push((scratch, self.now));
        (self.now - self.scratches[0].1 > MOST_CALLS_IDLE).then(|| self.scratches.remove(0).0)
    }
}
