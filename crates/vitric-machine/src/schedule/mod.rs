//! Reorders the instructions of innermost loops, before or after register allocation.
//!
//! A region is a run of instructions with no call, branch or use of the flags among them. It gets a new order only if
//! that is faster by the target's table, and needs no more registers than there are.

mod cost;
mod graph;
mod pick;
mod pressure;
mod tally;

use std::ops::Range;

use regalloc2::PReg;
use vitric_pass::Counters;

pub(crate) use self::cost::{Access, Area, CYCLE, Cost, Port};
use self::cost::{Stopwatch, work};
use self::graph::{Graph, NodeId};
use self::pick::Registers;
use self::pressure::{PerClass, Spans, peak};
use self::tally::Tally;
use crate::backend::{self, MachineBackend};
use crate::function::{Instruction, MachineFunction};

/// Where the scheduler spends its time, and what it keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Policy {
    Thrifty,
    /// Schedules every region and keeps every order, which tests the dependences far harder.
    #[cfg(test)]
    Eager,
}

impl Policy {
    fn is_eager(self) -> bool {
        self != Self::Thrifty
    }
}

/// The core reorders fewer instructions than this as well as we could.
const SMALLEST_REGION: usize = 8;
/// Longer runs are cut, since the work on a region grows with the square of its size.
const LARGEST_REGION: usize = 256;

/// Whether a time is worth having in place of another. The table is too rough to trust for less than a fifth.
fn is_much_less(time: u32, than: u32) -> bool {
    5 * time < 4 * than
}

/// Returns whether any instruction moved.
pub(crate) fn schedule(function: &mut MachineFunction, policy: Policy, counts: &mut Counters) -> bool {
    let mut tally = Tally::default();
    let regions = slow_regions(function, policy, &mut tally);
    let mut moved = false;
    if !regions.is_empty() {
        let mut scheduler = Scheduler::new(function, policy);
        for region in regions {
            let instructions = &mut function.blocks[region.block].instructions;
            let order = scheduler.order(&instructions[region.range.clone()], &region, &mut tally);
            tally.add_order(&order);
            if order.is_sorted() {
                continue;
            }
            let source = instructions[region.range.clone()].to_vec();
            for (place, &id) in instructions[region.range.clone()].iter_mut().zip(&order) {
                *place = source[usize::from(id)].clone();
            }
            if !function.is_allocated && !policy.is_eager() {
                function.other_orders.push((region.block, region.range.start, source));
            }
            moved = true;
        }
    }
    tally.report(if function.is_allocated { &tally::POST_RA } else { &tally::PRE_RA }, counts);
    moved
}

struct Region {
    block: usize,
    range: Range<usize>,
    /// With the function's instructions numbered throughout: where its loop starts, and where it ends itself.
    loop_start: usize,
    end: usize,
    costs: Vec<Cost>,
    /// In the source order.
    time: u32,
}

fn stopwatch(function: &MachineFunction) -> Stopwatch {
    let registers = if function.is_allocated { PReg::NUM_INDEX } else { function.virtual_registers };
    Stopwatch::new(registers, function.is_allocated)
}

/// Those that take much longer than their busiest ports need. A tile of a product is not among them.
fn slow_regions(function: &MachineFunction, policy: Policy, tally: &mut Tally) -> Vec<Region> {
    let (mut regions, mut watch) = (Vec::new(), stopwatch(function));
    let (mut position, mut loop_start) = (0, 0);
    for (number, block) in function.blocks.iter().enumerate() {
        if block.is_aligned {
            loop_start = position;
        }
        let instructions = if block.is_innermost || policy.is_eager() { &block.instructions[..] } else { &[] };
        let costs: Vec<_> =
            instructions.iter().map(|it| backend::of(function.target).cost(it, function.target)).collect();
        let runs = costs.chunk_by(|a, b| a.is_some() && b.is_some());
        let mut end = 0;
        for run in runs.flat_map(|run| run.chunks(LARGEST_REGION)) {
            end += run.len();
            if run.len() < if policy.is_eager() { 2 } else { SMALLEST_REGION } {
                continue;
            }
            let (range, costs): (_, Vec<_>) = (end - run.len()..end, run.iter().flatten().copied().collect());
            let time = watch.time(instructions[range.clone()].iter().zip(costs.iter().copied()));
            let least = work(costs.iter().copied()).into_iter().fold(run.len() as u32, u32::max);
            if is_much_less(least, time) || policy.is_eager() {
                regions.push(Region { block: number, range, loop_start, end: position + end, costs, time });
            } else {
                tally.skipped += 1;
            }
        }
        position += block.instructions.len();
    }
    regions
}

struct Scheduler {
    backend: &'static dyn MachineBackend,
    policy: Policy,
    /// Absent after allocation.
    spans: Option<Spans>,
    limits: PerClass,
    frame_escapes: bool,
    watch: Stopwatch,
}

impl Scheduler {
    fn new(function: &MachineFunction, policy: Policy) -> Self {
        let backend = backend::of(function.target);
        Self {
            backend,
            policy,
            spans: (!function.is_allocated).then(|| Spans::of(function)),
            // The allocator needs some slack, as it does not pack values perfectly.
            limits: backend.register_file(function).counts().map(|count| count as i32 * 7 / 8),
            frame_escapes: function.instructions().any(|instruction| backend.takes_frame_address(instruction)),
            watch: stopwatch(function),
        }
    }

    fn order(&mut self, instructions: &[Instruction], region: &Region, tally: &mut Tally) -> Vec<NodeId> {
        let graph = Graph::new(instructions, &region.costs, self.spans.as_ref(), self.backend, self.frame_escapes);
        let survivors = self.spans.as_ref().map(|spans| spans.survivors(&graph, region.loop_start, region.end));
        let registers = survivors.as_deref().map(|survivors| Registers { survivors, limits: self.limits });
        let order = pick::order(&graph, registers, |end, reason| tally.add_pick(end, reason));

        let source = 0..instructions.len() as NodeId;
        let fits = |Registers { survivors, limits }| {
            let (old, new) = (peak(&graph, survivors, source.clone()), peak(&graph, survivors, order.iter().copied()));
            (0..limits.len()).all(|class| new[class] <= old[class].max(limits[class]))
        };
        let time = self.watch.time(order.iter().map(|&id| (&instructions[usize::from(id)], graph.node(id).cost)));
        if is_much_less(time, region.time) && registers.is_none_or(fits) || self.policy.is_eager() {
            return order;
        }
        tally.rejected += 1;
        source.collect()
    }
}
