//! Named counts of what the compiler did.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::Origin;
use crate::steps::Allowance;

/// Something worth counting. Its key in reports is `component.name`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Counter {
    pub component: &'static str,
    pub name: &'static str,
    pub meaning: &'static str,
}

impl Counter {
    pub const fn new(component: &'static str, name: &'static str, meaning: &'static str) -> Self {
        Self { component, name, meaning }
    }
}

/// The counts so far, ordered by key, and the time spent in each pass.
#[derive(Clone, Debug, Default)]
pub struct Counters {
    counts: BTreeMap<Counter, u64>,
    times: BTreeMap<&'static str, Duration>,
    pub(crate) allowance: Allowance,
    pub(crate) last_begun: Option<&'static str>,
}

impl Counters {
    pub fn add(&mut self, counter: Counter, amount: usize) {
        *self.counts.entry(counter).or_default() += amount as u64;
    }

    /// Counts one rewrite as a step of its own. If the step limit is reached it returns false, and the pass must not
    /// make the rewrite.
    #[must_use]
    pub fn step(&mut self, rule: Counter, origin: &Origin) -> bool {
        let allowed = self.allowance.take(rule.name, origin);
        self.add(rule, allowed.into());
        allowed
    }

    pub fn merge(&mut self, other: &Counters) {
        for (counter, count) in other.iter() {
            *self.counts.entry(counter).or_default() += count;
        }
        for (pass, time) in other.times() {
            self.add_time(pass, time);
        }
    }

    /// After a panic, the pass that was running.
    pub fn last_begun(&self) -> Option<&'static str> {
        self.last_begun
    }

    pub fn get(&self, counter: Counter) -> u64 {
        self.counts.get(&counter).copied().unwrap_or(0)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Counter, u64)> + '_ {
        self.counts.iter().map(|(counter, count)| (*counter, *count))
    }

    /// Counts a run of a pass, or of other work that is reported as one.
    pub fn add_run(&mut self, pass: &'static str, time: Duration, changed: bool) {
        self.add_time(pass, time);
        self.add(Counter::new(pass, "runs", "Number of times the pass ran"), 1);
        self.add(Counter::new(pass, "changes", "Number of runs that changed the IR"), changed.into());
    }

    pub fn add_time(&mut self, pass: &'static str, time: Duration) {
        *self.times.entry(pass).or_default() += time;
    }

    /// Passes that ran on several threads have their times summed.
    pub fn times(&self) -> impl Iterator<Item = (&'static str, Duration)> + '_ {
        self.times.iter().map(|(pass, time)| (*pass, *time))
    }
}
