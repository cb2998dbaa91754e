//! The memory plan. Buffers whose sizes are known at entry share the regions of one workspace; steps allocate the rest.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use vitric_pass::{Counter, Pass};

use crate::{Action, BufferId, Plan, Step, Storage};

const REGIONS: Counter = Counter::new("plan-memory", "regions", "Number of regions in the workspace");
const PLACED: Counter = Counter::new("plan-memory", "placed", "Number of buffers with a place in the workspace");
const ALLOCATED: Counter = Counter::new("plan-memory", "allocated", "Number of buffers that steps allocate");

/// Without `has_workspace`, steps allocate every buffer.
pub fn plan_memory(has_workspace: bool) -> Pass<'static, Plan> {
    Pass::new("plan-memory", move |plan: &mut Plan, counters| {
        let (lifetimes, pinned) = (Lifetimes::new(plan), plan.pinned());
        let is_written = |id: &BufferId| {
            lifetimes.of(*id).is_some()
                && matches!(plan.buffers[*id].storage, Storage::Temporary | Storage::Scratch | Storage::Output)
        };
        let (allocated, placed): (Vec<_>, Vec<_>) = plan.buffers.keys().filter(is_written).partition(|&id| {
            let buffer = &plan.buffers[id];
            !has_workspace
                || pinned.contains(id)
                || buffer.storage == Storage::Output
                || plan.is_computed(&buffer.bytes())
        });
        counters.add(PLACED, placed.len());
        counters.add(ALLOCATED, allocated.len());
        let regions = share_regions(plan, &lifetimes, placed);
        counters.add(REGIONS, regions.len());
        plan.workspace = Some(regions);
        insert_allocations(plan, &lifetimes, &allocated);
        true
    })
    .after(&["drop-unused-buffers"])
}

/// When each buffer must keep its contents, in ticks: a step starts at one tick and ends at a later one.
///
/// A lifetime begins and ends in one block, so that a buffer which crosses into or out of a loop spans all of it.
pub(crate) struct Lifetimes(SecondaryMap<BufferId, Option<(u32, u32)>>);

/// The steps around a step and the step itself, outermost first, each as its block's number and its first tick.
type Path = Vec<(u32, u32)>;

#[derive(Default)]
struct Clock {
    now: u32,
    path: Path,
    uses: SecondaryMap<BufferId, Option<(Path, Path)>>,
    ends: FxHashMap<u32, u32>,
}

impl Clock {
    fn touch(&mut self, id: BufferId) {
        match &mut self.uses[id] {
            Some((_, last)) => last.clone_from(&self.path),
            unused => *unused = Some((self.path.clone(), self.path.clone())),
        }
    }

    fn visit(&mut self, block: &[Step]) {
        let number = self.now;
        for step in block {
            let start = self.now;
            self.now += 1;
            self.path.push((number, start));
            step.buffers().into_iter().for_each(|id| self.touch(id));
            step.blocks().into_iter().for_each(|inner| self.visit(inner));
            self.path.pop();
            self.ends.insert(start, self.now);
            self.now += 1;
        }
    }
}

impl Lifetimes {
    pub fn new(plan: &Plan) -> Self {
        let mut clock = Clock::default();
        clock.visit(&plan.body);
        clock.path.push((0, clock.now));
        clock.ends.insert(clock.now, clock.now);
        plan.outputs.iter().for_each(|&id| clock.touch(id));
        let mut spans = SecondaryMap::new();
        for (id, uses) in clock.uses.iter() {
            let Some((first, last)) = uses else { continue };
            let common = first.iter().zip(last).take_while(|(a, b)| a.0 == b.0).last();
            spans[id] = common.map(|(first, last)| (first.1, clock.ends[&last.1]));
        }
        Self(spans)
    }

    /// The first tick and the last.
    pub fn of(&self, id: BufferId) -> Option<(u32, u32)> {
        self.0[id]
    }
}

impl Plan {
    /// For each call of the body, the total `weight` of the buffers that are live while it runs.
    pub fn live_at_calls(&self, weight: impl Fn(BufferId) -> i64) -> Vec<i64> {
        fn call_ticks(block: &[Step], now: &mut usize, ticks: &mut Vec<usize>) {
            for step in block {
                ticks.extend(step.call().map(|_| *now));
                *now += 1;
                step.blocks().into_iter().for_each(|inner| call_ticks(inner, now, ticks));
                *now += 1;
            }
        }
        let (lifetimes, mut end, mut ticks) = (Lifetimes::new(self), 0, Vec::new());
        call_ticks(&self.body, &mut end, &mut ticks);
        let mut live = vec![0; end + 2];
        for (id, (birth, death)) in self.buffers.keys().filter_map(|id| Some((id, lifetimes.of(id)?))) {
            live[birth as usize] += weight(id);
            live[death as usize + 1] -= weight(id);
        }
        (1..live.len()).for_each(|tick| live[tick] += live[tick - 1]);
        ticks.into_iter().map(|tick| live[tick]).collect()
    }
}

/// In order of birth, each buffer takes the free region that is nearest its size; among equals, the one freed last,
/// which is the likeliest to be in cache.
fn share_regions(plan: &Plan, lifetimes: &Lifetimes, mut buffers: Vec<BufferId>) -> Vec<Vec<BufferId>> {
    buffers.sort_by_key(|&id| lifetimes.of(id));
    let mut regions: Vec<(Vec<BufferId>, i64)> = Vec::new();
    let (mut busy, mut free) = (BinaryHeap::new(), Vec::<usize>::new());
    for id in buffers {
        let (birth, death) = lifetimes.of(id).expect("the buffer is used");
        while let Some(&Reverse((_, region))) = busy.peek().filter(|Reverse((until, _))| *until < birth) {
            busy.pop();
            free.push(region);
        }
        let bytes = plan.estimate(&plan.buffers[id].bytes()).max(1);
        let mismatch = |&at: &usize| {
            let size = regions[free[at]].1;
            // A small buffer must not hold on to a large region that the next large one wants.
            (size / 16 <= bytes).then(|| (size < bytes, size.abs_diff(bytes)))
        };
        let best = (0..free.len()).rev().filter(|at| mismatch(at).is_some()).min_by_key(mismatch);
        let region = best.map_or(regions.len(), |at| free.remove(at));
        regions.resize(regions.len().max(region + 1), Default::default());
        regions[region].0.push(id);
        regions[region].1 = regions[region].1.max(bytes);
        busy.push(Reverse((death, region)));
    }
    regions.into_iter().map(|(members, _)| members).collect()
}

fn insert_allocations(plan: &mut Plan, lifetimes: &Lifetimes, buffers: &[BufferId]) {
    let (mut supplied, mut taken) = (EntitySet::new(), EntitySet::new());
    for step in plan.steps() {
        match step.action {
            Action::Allocate(id) => supplied.extend([id]),
            Action::Move { from, to } => {
                taken.insert(from);
                supplied.insert(to);
            }
            _ => {}
        }
    }
    let mut events: FxHashMap<u32, Vec<Action>> = FxHashMap::default();
    for &id in buffers {
        let (birth, death) = lifetimes.of(id).expect("the buffer is used");
        if !supplied.contains(id) {
            events.entry(birth).or_default().push(Action::Allocate(id));
        }
        if !taken.contains(id) && plan.buffers[id].storage != Storage::Output {
            events.entry(death).or_default().push(Action::Free(id));
        }
    }
    insert_events(&mut plan.body, &mut events, &mut 0);
}

fn insert_events(block: &mut Vec<Step>, events: &mut FxHashMap<u32, Vec<Action>>, now: &mut u32) {
    for mut step in std::mem::take(block) {
        let origin = step.origin.clone();
        let tick = |events: &mut FxHashMap<u32, Vec<Action>>, now: &mut u32| {
            *now += 1;
            let due = events.remove(&(*now - 1)).unwrap_or_default();
            due.into_iter().map(|action| Step { action, origin: origin.clone() }).collect::<Vec<_>>()
        };
        block.extend(tick(events, now));
        step.blocks_mut().into_iter().for_each(|inner| insert_events(inner, events, now));
        block.push(step);
        block.extend(tick(events, now));
    }
}
