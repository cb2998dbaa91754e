//! When each step of the body runs and each buffer must keep its contents, in ticks. A step starts at one tick and ends
//! at a later one, with those of the steps inside it in between.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use crate::plan::walk;
use crate::{BufferId, Call, Plan, Step};

/// The first tick and the last.
pub(crate) type Span = (u32, u32);

/// A lifetime begins and ends in one block, so that a buffer which crosses into or out of a loop spans all of it.
pub(crate) struct Lifetimes {
    steps: Vec<Span>,
    buffers: SecondaryMap<BufferId, Option<Span>>,
}

/// The steps around a step and the step itself, outermost first, each as its block's first tick and its own number.
type Path = Vec<(u32, usize)>;

#[derive(Default)]
struct Clock {
    now: u32,
    steps: Vec<Span>,
    path: Path,
    /// The first and the last.
    uses: SecondaryMap<BufferId, Option<(Path, Path)>>,
}

impl Clock {
    fn step(&mut self, block: u32, buffers: &[BufferId], inner: &[&Vec<Step>]) {
        let number = self.steps.len();
        self.steps.push((self.now, self.now));
        self.now += 1;
        self.path.push((block, number));
        for &id in buffers {
            match &mut self.uses[id] {
                Some((_, last)) => last.clone_from(&self.path),
                unused => *unused = Some((self.path.clone(), self.path.clone())),
            }
        }
        inner.iter().for_each(|block| self.block(block));
        self.path.pop();
        self.steps[number].1 = self.now;
        self.now += 1;
    }

    fn block(&mut self, block: &[Step]) {
        let first = self.now;
        block.iter().for_each(|step| self.step(first, &step.buffers(), &step.blocks()));
    }
}

impl Lifetimes {
    pub fn new(plan: &Plan) -> Self {
        let mut clock = Clock::default();
        clock.block(&plan.body);
        clock.step(0, &plan.outputs, &[]);
        let mut buffers = SecondaryMap::new();
        for (id, uses) in clock.uses.iter() {
            let Some((first, last)) = uses else { continue };
            let common = first.iter().zip(last).take_while(|(a, b)| a.0 == b.0).last();
            buffers[id] = common.map(|(first, last)| (clock.steps[first.1].0, clock.steps[last.1].1));
        }
        Self { steps: clock.steps, buffers }
    }

    /// In the order of [`walk`], and then one for the return.
    pub fn steps(&self) -> &[Span] {
        &self.steps
    }

    pub fn of(&self, id: BufferId) -> Option<Span> {
        self.buffers[id]
    }
}

impl Plan {
    /// The calls that a run may make. Launches, reports and [`Plan::live_calls`] number them in this order.
    pub fn body_calls(&self) -> impl Iterator<Item = &Call> {
        walk(&self.body).filter_map(Step::call)
    }

    /// For each buffer that the body uses, the calls during which it is live.
    pub fn live_calls(&self) -> SecondaryMap<BufferId, Option<Range<usize>>> {
        let lifetimes = Lifetimes::new(self);
        let calls = walk(&self.body).zip(&lifetimes.steps).filter(|(step, _)| step.call().is_some());
        let starts: Vec<u32> = calls.map(|(_, &(start, _))| start).collect();
        let calls =
            |(birth, death): Span| starts.partition_point(|&it| it < birth)..starts.partition_point(|&it| it <= death);
        self.buffers.keys().map(|id| (id, lifetimes.of(id).map(calls))).collect()
    }
}
