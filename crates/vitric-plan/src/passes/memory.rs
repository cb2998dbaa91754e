//! The memory plan. Buffers whose sizes are known at entry share the regions of one workspace; steps allocate the rest.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use vitric_pass::{Counter, Pass};

use super::offsets;
use crate::lifetimes::{Lifetimes, Span};
use crate::{Action, BufferId, Plan, Space, Step, Storage};

const REGIONS: Counter = Counter::new("plan-memory", "regions", "Number of regions in the workspace");
const PLACED: Counter = Counter::new("plan-memory", "placed", "Number of buffers with a place in the workspace");
const ALLOCATED: Counter = Counter::new("plan-memory", "allocated", "Number of buffers that steps allocate");

/// How buffers share the workspace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    /// Steps allocate every buffer.
    None,
    /// Each lies at the start of a region.
    Regions,
    /// The same, but large ones of fixed sizes share a single region, and each lies wherever it fits.
    Offsets,
}

pub fn plan_memory(packing: Packing) -> Pass<'static, Plan> {
    Pass::new("plan-memory", move |plan: &mut Plan, counters| {
        let (lifetimes, pinned) = (Lifetimes::new(plan), plan.pinned());
        let is_written = |id: &BufferId| {
            lifetimes.of(*id).is_some()
                && plan.buffers[*id].space != Space::Workgroup
                && matches!(plan.buffers[*id].storage, Storage::Temporary | Storage::Scratch | Storage::Output)
        };
        let (allocated, placed): (Vec<_>, Vec<_>) = plan.buffers.keys().filter(is_written).partition(|&id| {
            let buffer = &plan.buffers[id];
            packing == Packing::None
                || pinned.contains(id)
                || buffer.storage == Storage::Output
                || plan.is_computed(&buffer.bytes())
        });
        counters.add(PLACED, placed.len());
        counters.add(ALLOCATED, allocated.len());
        let (mut on_host, on_device): (Vec<_>, _) =
            placed.into_iter().partition(|&id| plan.buffers[id].space == Space::Host);
        plan.offsets.clear();
        let packed = (packing == Packing::Offsets).then(|| offsets::pack(plan, &lifetimes, &mut on_host));
        let mut regions = Vec::from_iter(packed.filter(|it| !it.is_empty()));
        regions.extend([on_host, on_device].map(|buffers| share_regions(plan, &lifetimes, buffers)).concat());
        counters.add(REGIONS, regions.len());
        plan.workspace = Some(regions);
        insert_allocations(plan, &lifetimes, &allocated);
        true
    })
    .after(&["drop-unused-buffers"])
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
                // A state that grows is taken and handed back.
                taken.insert(from);
                taken.remove(to);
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
    insert_events(&mut plan.body, &mut events, &mut lifetimes.steps().iter().copied());
}

/// `spans` are those of the block's steps and of all inside them.
fn insert_events(
    block: &mut Vec<Step>,
    events: &mut FxHashMap<u32, Vec<Action>>,
    spans: &mut impl Iterator<Item = Span>,
) {
    for mut step in std::mem::take(block) {
        let (start, end) = spans.next().expect("each step has a span");
        step.blocks_mut().into_iter().for_each(|inner| insert_events(inner, events, spans));
        let origin = step.origin.clone();
        let mut due =
            |tick| events.remove(&tick).into_iter().flatten().map(|action| Step { action, origin: origin.clone() });
        block.extend(due(start).chain([step]).chain(due(end)));
    }
}
