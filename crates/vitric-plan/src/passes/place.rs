//! Decides which steps run on the device, and which states stay there. Every other buffer is still the host's.

use cranelift_entity::EntitySet;
use vitric_graph::DType;
use vitric_pass::{Counter, Pass};
use vitric_size::volume;
use vitric_target::Gpu;

use super::Carry;
use crate::plan::walk_mut;
use crate::{Action, BufferId, Call, Expr, Kind, Placement, Plan, Space, Stage, Step, Storage, map_needs_doubles};

const PASS: &str = "place-steps";
const OFFLOADED: Counter = Counter::new(PASS, "offloaded", "Number of steps that run on the device");
const KEPT: Counter = Counter::new(PASS, "kept", "Number of steps that stay on the CPU");

/// Up to so many trips, the host is done sooner than the device can be asked.
const MOST_TRIPS_STEERING: i64 = 1 << 12;
/// Each element of an ordered loop costs a thread of the device a trip to memory. That is bearable for few elements, or
/// where many threads make such trips at once.
const LONGEST_ORDERED: i64 = 256;
const FEWEST_ORDERED_ROWS: i64 = 128;

pub fn place_steps(gpu: Gpu, carries: &[Carry]) -> Pass<'static, Plan> {
    let carries = carries.to_vec();
    let place = move |plan: &mut Plan, counters: &mut vitric_pass::Counters| {
        let placements = choose(plan, gpu);
        let offloaded = placements.iter().filter(|&&it| it == Placement::Device).count();
        counters.add(OFFLOADED, offloaded);
        counters.add(KEPT, placements.len() - offloaded);
        let changes = plan.body_calls().zip(&placements).any(|(call, &placement)| call.placement != placement);
        let mut placements = placements.into_iter();
        walk_mut(&mut plan.body, &mut |step| {
            if let Action::Run(call) = &mut step.action {
                call.placement = placements.next().expect("each call has one");
            }
        });
        settle_buffers(plan, &carries);
        changes
    };
    Pass::new(PASS, place).after(&["hoist-constants"]).undoes(&["place-transfers", "schedule-steps"]).required()
}

/// For each call of the body.
fn choose(plan: &Plan, gpu: Gpu) -> Vec<Placement> {
    let mut calls: Vec<_> = plan.body_calls().map(|call| (call, by_itself(plan, call, gpu))).collect();
    // What the host reads to find its way, and the panels and states that its steps touch.
    let (mut steering, mut held) = (EntitySet::new(), EntitySet::new());
    let is_control = |action: &Action| {
        matches!(action, Action::Measure { .. } | Action::Assert { .. } | Action::If { .. } | Action::Loop { .. })
    };
    steering.extend(plan.steps().filter(|step| is_control(&step.action)).flat_map(Step::buffers));
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for step in plan.steps() {
            if let Action::Move { from, to } = step.action {
                has_grown |= steering.contains(to) && steering.insert(from);
            }
        }
        for (call, placement) in calls.iter_mut().rev() {
            if *placement == Placement::Device {
                *placement = among_others(plan, call, &steering, &held);
            }
            if *placement == Placement::Steers {
                plan.reads(call).for_each(|id| has_grown |= steering.insert(id));
            }
            if *placement != Placement::Device {
                let stays = |&&id: &&BufferId| plan.buffers[id].is_packed() || is_state(plan, id);
                call.buffers.iter().filter(stays).for_each(|&id| has_grown |= held.insert(id));
            }
        }
    }
    calls.into_iter().map(|(_, placement)| placement).collect()
}

fn by_itself(plan: &Plan, call: &Call, gpu: Gpu) -> Placement {
    let kernel = plan.kernel(call);
    match kernel.kind {
        Kind::Sort { .. } | Kind::Suppress { .. } => Placement::Sorts,
        Kind::Trees(_) => Placement::WalksTrees,
        Kind::Text(_) => Placement::ReadsText,
        _ if kernel.stages.iter().any(|stage| needs_doubles(stage, gpu)) => Placement::Doubles,
        Kind::Serial { ordered } if !call.buffers.iter().any(|&id| is_state(plan, id)) => {
            let stage = &kernel.stages[0];
            let (apart, in_order) = stage.independent_axes(ordered);
            let [rows, length] = [apart, in_order].map(|axes| plan.estimate(&volume(&stage.formula.extents(&axes))));
            if length > LONGEST_ORDERED && rows < FEWEST_ORDERED_ROWS { Placement::InOrder } else { Placement::Device }
        }
        Kind::Serial { .. } | Kind::Nest { .. } | Kind::Product { .. } | Kind::Pack => Placement::Device,
        Kind::Quantize | Kind::Blocks(_) | Kind::Transfer => Placement::Host,
    }
}

/// A transfer takes no state's room along, and the device leaves the spare lanes of its panels unwritten.
fn among_others(plan: &Plan, call: &Call, steering: &EntitySet<BufferId>, held: &EntitySet<BufferId>) -> Placement {
    let is_small = |stage: &Stage| stage.estimated_trips(plan) <= MOST_TRIPS_STEERING;
    let touches_state = call.buffers.iter().any(|&id| is_state(plan, id));
    match () {
        () if call.buffers.iter().any(|&id| is_state(plan, id) && held.contains(id)) => Placement::SharesState,
        () if plan.writes(call).any(|id| held.contains(id)) => Placement::PacksForHost,
        () if touches_state || !plan.writes(call).any(|id| steering.contains(id)) => Placement::Device,
        () if plan.kernel(call).stages.iter().all(is_small) => Placement::Steers,
        () => Placement::Device,
    }
}

/// Vulkan promises doubles no more than the precision of singles. That is enough only on the way to a single.
fn needs_doubles(stage: &Stage, gpu: Gpu) -> bool {
    let formula = &stage.formula;
    formula.exprs.values().any(|(expr, dtype)| match expr {
        _ if *dtype == DType::F64 => true,
        Expr::Map(op, operands) => {
            !gpu.has_doubles && map_needs_doubles(*op, formula.dtype(operands[operands.len() - 1]), *dtype)
        }
        _ => false,
    })
}

fn is_state(plan: &Plan, id: BufferId) -> bool {
    matches!(plan.buffers[id].storage, Storage::State { .. })
}

/// Moves to the device the scratch of its steps, and what they carry from run to run. So too a stack that they fill as
/// a loop grows it: its newest row lies past its size, where no transfer would reach.
fn settle_buffers(plan: &mut Plan, carries: &[Carry]) {
    let mut stacks = EntitySet::new();
    stacks.extend(plan.steps().filter(|step| matches!(step.action, Action::Allocate(_))).flat_map(Step::buffers));
    let written_on_host =
        plan.calls().filter(|call| call.placement != Placement::Device).flat_map(|it| plan.writes(it));
    written_on_host.for_each(|id| _ = stacks.remove(id));
    let (users, pinned) = (plan.users(), plan.pinned());
    let is_offloaded = |id: BufferId| users[id].iter().any(|call| call.placement == Placement::Device);
    for (id, buffer) in plan.buffers.iter_mut().filter(|&(id, _)| is_offloaded(id)) {
        let is_carried = |carry: &Carry| {
            let is_part = plan.outputs[carry.output] == id || buffer.input() == Some(carry.input);
            is_part && is_offloaded(plan.outputs[carry.output]) && !pinned.contains(plan.outputs[carry.output])
        };
        buffer.space = match buffer.storage {
            Storage::Scratch => Space::Workgroup,
            _ if stacks.contains(id) || carries.iter().any(is_carried) => Space::Device,
            _ => buffer.space,
        };
    }
}
