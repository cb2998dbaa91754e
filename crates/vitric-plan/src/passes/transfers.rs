//! Transfers: they are first placed around every step that needs the other side's memory, and then cancelled.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use vitric_pass::{Counter, Origin, Pass};

use super::{CLEAN_UP, past_probes};
use crate::plan::{rebuild, walk};
use crate::{Action, Buffer, BufferId, Call, Kernel, Kind, Plan, Space, Step, Storage};

/// Has each step on the device work on twins of its buffers, which are uploaded before it and downloaded after it.
/// Constants go up once, in the setup.
pub fn place_transfers() -> Pass<'static, Plan> {
    const PLACED: Counter = Counter::new("place-transfers", "placed", "Number of transfers placed in a run");
    let place = Pass::new(PLACED.component, |plan: &mut Plan, counters| {
        let before = (transfers(plan), plan.buffers.len());
        bridge(plan);
        counters.add(PLACED, transfers(plan) - before.0);
        plan.buffers.len() > before.1
    });
    past_probes(place).after(&["place-steps"]).undoes(CLEAN_UP).required()
}

/// Leaves on the device what only the device writes, and transfers nothing twice.
pub fn cancel_transfers() -> Pass<'static, Plan> {
    const CANCELLED: Counter = Counter::new("cancel-transfers", "cancelled", "Number of transfers cancelled");
    let cancel = Pass::new(CANCELLED.component, |plan: &mut Plan, counters| {
        let before = transfers(plan);
        let changed = leave_on_device(plan) | share_twins(plan);
        counters.add(CANCELLED, before.saturating_sub(transfers(plan)));
        changed
    });
    past_probes(cancel).after(&["place-transfers"]).undoes(CLEAN_UP)
}

fn transfers(plan: &Plan) -> usize {
    plan.body_calls().filter_map(|call| plan.transfer(call)).count()
}

fn transfer(plan: &mut Plan, from: BufferId, to: BufferId, origin: &Origin) -> Step {
    let copy = Kernel::copy(plan.buffers[to].dtype, &plan.buffers[to].shape);
    let kernel = plan.kernels.intern(Kernel { kind: Kind::Transfer, ..copy });
    Step { action: Action::Run(Call::new(kernel, vec![to, from], Origin::default())), origin: origin.clone() }
}

fn twin(plan: &mut Plan, id: BufferId, space: Space, storage: Storage) -> BufferId {
    plan.buffers.push(Buffer { space, storage, ..plan.buffers[id].clone() })
}

/// Gives each step a twin of each buffer that lies on the other side.
fn bridge(plan: &mut Plan) {
    let mut weights: SecondaryMap<BufferId, Option<BufferId>> = SecondaryMap::new();
    plan.rebuild_body(|plan, mut step, block| {
        let side = match &step.action {
            Action::Run(call) if plan.transfer(call).is_none() => call.placement.space(),
            Action::Measure { .. } | Action::Assert { .. } | Action::If { .. } => Space::Host,
            _ => return block.push(step),
        };
        let mut afterwards = Vec::new();
        let is_foreign = |plan: &Plan, id: BufferId| ![side, Space::Workgroup].contains(&plan.buffers[id].space);
        while let Some(id) = step.buffers().into_iter().find(|&id| is_foreign(plan, id)) {
            let own = match plan.buffers[id].is_constant() {
                true => *weights[id].get_or_insert_with(|| twin(plan, id, side, Storage::Prepared)),
                false => twin(plan, id, side, Storage::Temporary),
            };
            if !plan.buffers[id].is_constant() {
                let writer = step.call().filter(|call| plan.writes(call).any(|it| it == id));
                if !writer.is_some_and(|call| fills(plan, call, id)) {
                    block.push(transfer(plan, id, own, &step.origin));
                }
                afterwards.extend(writer.map(|_| transfer(plan, own, id, &step.origin)));
            }
            step.buffers_mut().into_iter().filter(|it| **it == id).for_each(|it| *it = own);
        }
        block.extend([step].into_iter().chain(afterwards));
    });
    for (id, own) in weights.iter().filter_map(|(id, &own)| Some((id, own?))) {
        let upload = transfer(plan, id, own, &Origin::default());
        plan.setup.push(upload);
    }
}

/// Whether nothing that the buffer held before the call matters.
fn fills(plan: &Plan, call: &Call, id: BufferId) -> bool {
    let kernel = plan.kernel(call);
    let mut writers = kernel.stages.iter().filter(|stage| call.buffer(&stage.target) == id);
    !matches!(kernel.kind, Kind::Serial { .. }) && writers.any(|it| it.spans(&it.target, &plan.buffers[id].shape))
}

/// A buffer that only the device writes takes the place of its twins. Whatever reads it on the host gets one instead.
fn leave_on_device(plan: &mut Plan) -> bool {
    let (users, mut written, mut held) = (plan.users(), EntitySet::new(), EntitySet::new());
    let pinned = plan.pinned();
    let is_twin = |id: BufferId| {
        let steps = users[id].iter().filter(|call| plan.transfer(call).is_none()).count();
        (plan.buffers[id].space, &plan.buffers[id].storage, steps) == (Space::Device, &Storage::Temporary, 1)
            && !pinned.contains(id)
    };
    for step in walk(&plan.body) {
        match &step.action {
            Action::Run(call) if let Some((_, to)) = plan.transfer(call).filter(|&(from, _)| is_twin(from)) => {
                written.insert(to);
            }
            Action::Run(call) => held.extend(plan.writes(call)),
            Action::Loop { condition, .. } => held.extend(*condition),
            _ => {}
        }
    }
    [&mut written, &mut held].into_iter().for_each(|buffers| follow_moves(plan, buffers));
    let moved: Vec<BufferId> = written.iter().filter(|&id| !held.contains(id)).collect();

    let mut originals: SecondaryMap<BufferId, Option<BufferId>> = SecondaryMap::new();
    let mut origins: SecondaryMap<BufferId, Origin> = SecondaryMap::new();
    moved.iter().for_each(|&id| plan.buffers[id].space = Space::Device);
    plan.rebuild_body(|plan, step, block| match step.call().and_then(|call| plan.transfer(call)) {
        Some((from, to)) if plan.buffers[from].space == plan.buffers[to].space => {
            let (original, twin) = if written.contains(to) { (to, from) } else { (from, to) };
            originals[twin] = Some(original);
            if original == to {
                origins[to] = step.origin;
            }
        }
        _ => block.push(step),
    });
    plan.rename_buffers(|id| originals[id].unwrap_or(id));
    for number in 0..plan.outputs.len() {
        let id = plan.outputs[number];
        if written.contains(id) && !held.contains(id) {
            plan.outputs[number] = twin(plan, id, Space::Host, Storage::Output);
            plan.buffers[id].storage = Storage::Temporary;
            let download = transfer(plan, id, plan.outputs[number], &origins[id]);
            plan.body.push(download);
        }
    }
    bridge(plan);
    !moved.is_empty()
}

/// Adds the buffers that hand their memory to one of these, or take it.
fn follow_moves(plan: &Plan, buffers: &mut EntitySet<BufferId>) {
    let is_move = |step: &&Step| matches!(step.action, Action::Move { .. });
    let moves: Vec<_> = walk(&plan.body).filter(is_move).map(Step::buffers).collect();
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for ends in &moves {
            if ends.iter().any(|&id| buffers.contains(id)) {
                ends.iter().for_each(|&id| has_grown |= buffers.insert(id));
            }
        }
    }
}

/// Readers of one buffer share a twin for as long as the buffer stays as it is. A loop's is made ahead of the loop.
fn share_twins(plan: &mut Plan) -> bool {
    let mut writers = SecondaryMap::new();
    plan.calls().flat_map(|call| plan.writes(call)).for_each(|id| writers[id] += 1);
    let (pinned, mut body) = (plan.pinned(), std::mem::take(&mut plan.body));
    let mut sharing = Sharing { plan, writers, pinned, same: SecondaryMap::new(), has_hoisted: false };
    sharing.block(&mut body, FxHashMap::default());
    let Sharing { same, has_hoisted, .. } = sharing;
    plan.body = body;
    plan.rename_buffers(|id| same[id].unwrap_or(id));
    has_hoisted || same.values().any(Option::is_some)
}

/// The buffers whose contents or memory the step itself changes.
fn changes(plan: &Plan, step: &Step) -> Vec<BufferId> {
    match &step.action {
        Action::Run(call) => plan.writes(call).collect(),
        Action::Move { .. } | Action::Allocate(_) | Action::Free(_) => step.buffers().to_vec(),
        _ => Vec::new(),
    }
}

struct Sharing<'a> {
    plan: &'a Plan,
    writers: SecondaryMap<BufferId, u32>,
    pinned: EntitySet<BufferId>,
    same: SecondaryMap<BufferId, Option<BufferId>>,
    has_hoisted: bool,
}

impl Sharing<'_> {
    /// The source and the twin, for a transfer whose target is afterwards only read.
    fn copy(&self, step: &Step) -> Option<(BufferId, BufferId)> {
        let is_twin = |to: BufferId| self.plan.buffers[to].storage == Storage::Temporary && !self.pinned.contains(to);
        self.plan.transfer(step.call()?).filter(|&(_, to)| is_twin(to) && self.writers[to] == 1)
    }

    /// `twins` has those that are up to date as the block starts.
    fn block(&mut self, block: &mut Vec<Step>, mut twins: FxHashMap<BufferId, BufferId>) {
        for mut step in std::mem::take(block) {
            let changed: Vec<_> = walk(std::slice::from_ref(&step)).flat_map(|it| changes(self.plan, it)).collect();
            changed.iter().for_each(|id| _ = twins.remove(id));
            if let Action::Loop { body, .. } = &mut step.action {
                rebuild(body, &mut |inner, body| match self.copy(&inner) {
                    Some((from, _)) if !changed.contains(&from) => {
                        self.has_hoisted = true;
                        self.keep(inner, block, &mut twins);
                    }
                    _ => body.push(inner),
                });
            }
            step.blocks_mut().into_iter().for_each(|inner| self.block(inner, twins.clone()));
            self.keep(step, block, &mut twins);
        }
    }

    /// Unless it makes a twin that is there already.
    fn keep(&mut self, step: Step, block: &mut Vec<Step>, twins: &mut FxHashMap<BufferId, BufferId>) {
        match self.copy(&step).map(|(from, to)| (to, *twins.entry(from).or_insert(to))) {
            Some((to, earlier)) if earlier != to => self.same[to] = Some(earlier),
            _ => block.push(step),
        }
    }
}
