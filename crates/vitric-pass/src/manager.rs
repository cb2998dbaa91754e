//! The chores around each pass: skipping, counting, timing, verifying and showing the result.

use std::any::Any;
use std::time::Instant;

use crate::steps::Allowance;
use crate::{Counter, Counters, Ir, Limits, Listed, Lowering, Pass, STEPS, Step};

/// Rewrites that converge need a handful of rounds. More means that two of them undo each other.
const MOST_ROUNDS: usize = 32;

/// The IR as a pass has left it. It is printed only if the observer formats it.
#[derive(Clone, Copy)]
pub struct Snapshot<'a> {
    pub pass: &'static str,
    pub changed: bool,
    /// Whether the IR has only now reached its level.
    pub is_new: bool,
    pub ir: &'a dyn Ir,
}

impl<'a> Snapshot<'a> {
    /// The IR, if it is of this level.
    pub fn level<T: Ir>(&self) -> Option<&'a T> {
        (self.ir as &dyn Any).downcast_ref()
    }

    /// The same, but only before any of that level's passes has run.
    pub fn new_level<T: Ir>(&self) -> Option<&'a T> {
        self.level().filter(|_| self.is_new)
    }
}

/// Called after each pass, before the IR is verified.
pub type Observer<'a> = dyn Fn(Snapshot<'_>) + Send + Sync + 'a;

pub(crate) struct Manager<'a> {
    pub counters: &'a mut Counters,
    pub observer: Option<&'a Observer<'a>>,
    pub passes: &'a [Listed],
    pub limits: &'a Limits,
    pub steps_left: Option<u64>,
    /// In a debug build, the IR as the last pass left it. Whatever else changes the IR must clear this.
    pub seen: Option<Seen>,
}

/// Printing takes longer than most passes do, so the IR is printed once for each change where that can be told.
pub(crate) struct Seen {
    text: String,
    digest: Option<u64>,
}

impl Seen {
    fn new(ir: &impl Ir) -> Self {
        Self { text: ir.to_string(), digest: ir.digest() }
    }

    /// Holds a pass to its word.
    fn after(self, name: &str, changed: bool, ir: &impl Ir) -> Self {
        if !changed && self.digest.is_some() && self.digest == ir.digest() {
            return self;
        }
        let now = Self::new(ir);
        let (before, differs) = (&self.text, self.text != now.text);
        assert!(changed || !differs, "`{name}` changed the IR without saying so:\n{before}\nbecame\n{ir}");
        assert!(differs || !changed, "`{name}` claims a change, but the IR prints the same:\n{ir}");
        now
    }
}

impl<'a> Manager<'a> {
    pub fn new(
        counters: &'a mut Counters,
        observer: Option<&'a Observer<'a>>,
        passes: &'a [Listed],
        limits: &'a Limits,
    ) -> Self {
        Self { counters, observer, passes, limits, steps_left: limits.steps, seen: None }
    }

    pub fn rewrite<T: Ir>(&mut self, pass: &Pass<'_, T>, ir: &mut T) -> bool {
        let name = pass.name;
        if self.skips(name) {
            return false;
        }
        let before = cfg!(debug_assertions).then(|| self.seen.take().unwrap_or_else(|| Seen::new(ir)));
        let start = self.begin(name);
        let changed = (pass.run)(ir, self.counters);
        self.counters.add_run(name, start.elapsed(), changed);
        self.count_steps(name, changed, ir);
        self.inspect(Snapshot { pass: name, changed, is_new: false, ir });
        self.seen = before.map(|before| before.after(name, changed, ir));
        changed
    }

    /// Goes round until every pass has seen the IR as it is and left it alone.
    pub fn settle<T: Ir>(&mut self, passes: &[Pass<'_, T>], ir: &mut T) {
        let mut last_changes = vec![None; passes.len()];
        let mut quiet = 0;
        for round in 1..=MOST_ROUNDS {
            for (pass, last_change) in passes.iter().zip(&mut last_changes) {
                quiet += 1;
                if self.rewrite(pass, ir) {
                    (quiet, *last_change) = (0, Some(round));
                }
                if quiet == passes.len() {
                    return;
                }
            }
        }
        let restless = passes.iter().zip(last_changes).filter(|(_, round)| *round == Some(MOST_ROUNDS));
        let restless: Vec<_> = restless.map(|(pass, _)| pass.name).collect();
        debug_assert!(restless.is_empty(), "{restless:?} still change the IR after {MOST_ROUNDS} rounds:\n{ir}");
        // The IR is valid after any round, so a release build carries on with it.
        for name in restless {
            self.counters.add(Counter::new(name, "unsettled", "Number of fixed points that it did not reach"), 1);
        }
    }

    pub fn lower<A, B: Ir>(&mut self, lowering: &Lowering<'_, A, B>, ir: A) -> B {
        let name = lowering.name;
        let plain = lowering.plain.as_ref().filter(|_| self.skips(name));
        let start = self.begin(name);
        let lowered = plain.unwrap_or(&lowering.run)(ir, self.counters);
        self.counters.add_run(name, start.elapsed(), true);
        self.count_steps(name, plain.is_none(), &lowered);
        self.arrive(name, &lowered);
        lowered
    }

    pub fn arrive(&self, pass: &'static str, ir: &impl Ir) {
        self.inspect(Snapshot { pass, changed: true, is_new: true, ir });
    }

    /// For work that is no pass, but is timed as one.
    pub fn timed<T>(&mut self, name: &'static str, work: impl FnOnce(&mut Counters) -> T) -> T {
        let start = self.begin(name);
        let outcome = work(self.counters);
        self.counters.add_run(name, start.elapsed(), false);
        outcome
    }

    fn is_optional(&self, name: &str) -> bool {
        !self.passes.iter().any(|pass| pass.required && pass.name == name)
    }

    fn skips(&self, name: &str) -> bool {
        (self.steps_left == Some(0) || self.limits.disabled.iter().any(|it| it == name)) && self.is_optional(name)
    }

    fn begin(&mut self, name: &'static str) -> Instant {
        (self.counters.last_begun, self.seen) = (Some(name), None);
        assert!(self.limits.crash_in.as_deref() != Some(name), "a crash was asked for");
        let left = self.steps_left.filter(|_| self.is_optional(name));
        self.counters.allowance = Allowance { left, ..Allowance::default() };
        Instant::now()
    }

    fn count_steps(&mut self, pass: &'static str, changed: bool, ir: &impl Ir) {
        let Allowance { taken, last, .. } = std::mem::take(&mut self.counters.allowance);
        if !changed || !self.is_optional(pass) {
            return;
        }
        let taken = taken.max(1);
        self.counters.add(STEPS, taken as usize);
        self.steps_left = self.steps_left.map(|left| left - taken);
        if let (Some(0), Some(observer)) = (self.steps_left, &self.limits.on_last_step) {
            let ((rule, origin), (part, whole)) = (last.unzip(), ir.part().unzip());
            let origin = origin.or(whole.cloned()).unwrap_or_default();
            observer(&Step { pass, rule, part: part.map(String::from), origin });
        }
    }

    fn inspect(&self, snapshot @ Snapshot { pass, ir, .. }: Snapshot<'_>) {
        if let Some(observer) = self.observer {
            observer(snapshot);
        }
        if cfg!(debug_assertions)
            && let Err(fault) = ir.verify()
        {
            panic!("the IR is invalid after `{pass}`: {fault}\n{ir}");
        }
    }
}
