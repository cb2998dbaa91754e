//! Updates a state, such as a key-value cache, where it lies.
//!
//! An output that starts as a copy of its input takes that input's memory, and the copy goes. What is left are the
//! steps that write the new part.

use rustc_hash::FxHashMap;
use vitric_graph::Source;
use vitric_pass::{Counter, Origin, Pass};
use vitric_size::{Size, volume};

use super::{CLEAN_UP, counted};
use crate::plan::walk;
use crate::{Action, BufferId, Kind, Plan, Room, Step, Storage};

/// An input whose memory a run may change, and the output that is to take its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Carry {
    pub input: usize,
    pub output: usize,
}

/// Unless states `may_grow`, the run fails where an output is larger than its input.
pub fn update_state(carries: &[Carry], may_grow: bool) -> Pass<'static, Plan> {
    const UPDATED: Counter = Counter::new("update-state", "in_place", "Number of states that are updated in place");
    let carries = carries.to_vec();
    let update = move |plan: &mut Plan| {
        let mut rooms = may_grow.then(FxHashMap::default);
        let mut renamed = FxHashMap::default();
        for &carry in &carries {
            renamed.extend(in_place(plan, carry, rooms.as_mut()));
        }
        plan.rename_buffers(|id| renamed.get(&id).copied().unwrap_or(id));
        renamed.len()
    };
    counted(UPDATED, update).undoes(CLEAN_UP)
}

/// States that need the same room get the same symbol for it, so that like layers still share their kernels.
fn in_place(plan: &mut Plan, carry: Carry, rooms: Option<&mut FxHashMap<Size, Size>>) -> Option<(BufferId, BufferId)> {
    let (from, _) = plan.buffers.iter().find(|(_, buffer)| buffer.storage == Storage::Input(carry.input))?;
    let to = *plan.outputs.get(carry.output)?;
    let (old, new) = (&plan.buffers[from], &plan.buffers[to]);
    let changed: Vec<usize> = (0..new.shape.len()).filter(|&axis| old.shape.get(axis) != new.shape.get(axis)).collect();
    let is_alike = old.dtype == new.dtype && old.shape.len() == new.shape.len() && changed.len() <= 1;
    if !is_alike || new.storage != Storage::Output || plan.is_computed(&new.bytes()) || plan.pinned().contains(to) {
        return None;
    }
    let copy = plan.body.iter().position(|step| fills_corner(plan, step, from, to));
    if !(copy.is_some() || volume(&old.shape).is(0)) || is_read_once_changed(plan, from, to) {
        return None;
    }

    let sizes = changed.first().map(|&axis| (axis, old.shape[axis].clone(), new.shape[axis].clone()));
    copy.into_iter().for_each(|at| drop(plan.body.remove(at)));
    let room = match (sizes, rooms) {
        (None, _) => None,
        (Some((axis, _, needed)), Some(rooms)) => {
            let size = rooms.entry(needed).or_insert_with(|| {
                let symbol = plan.facts.declare(Source::Room, 0, None);
                plan.facts.size(symbol)
            });
            Some(Room { axis, size: size.clone() })
        }
        (Some((_, before, after)), None) => {
            let action = Action::Require { zero: after - before, message: "a state has no room left".into() };
            let first = usize::from(plan.body.first().is_some_and(Step::is_probe));
            plan.body.insert(first, Step { action, origin: Origin::default() });
            None
        }
    };
    plan.buffers[to].storage = Storage::State { input: carry.input, room };
    Some((from, to))
}

/// Whether a step copies each element of one buffer to the same position in the other.
fn fills_corner(plan: &Plan, step: &Step, from: BufferId, to: BufferId) -> bool {
    step.call().filter(|call| call.buffers.contains(&to) && plan.copied(call) == Some(from)).is_some_and(|call| {
        let stage = &plan.kernel(call).stages[0];
        let is_aligned = stage.formula.place(stage.value).is_some_and(|it| it.index == stage.target.index);
        is_aligned && call.buffer(&stage.target) == to
    })
}

/// Only a scatter writes over what another step has written.
fn is_read_once_changed(plan: &Plan, from: BufferId, to: BufferId) -> bool {
    let scatters = |step: &Step| {
        let call = step.call().filter(|call| matches!(plan.kernel(call).kind, Kind::Serial { .. }));
        call.is_some_and(|call| plan.writes(call).any(|id| id == to))
    };
    let has = |top: &Step, test: &dyn Fn(&Step) -> bool| walk(std::slice::from_ref(top)).any(test);
    let mut from_then_on = plan.body.iter().skip_while(|top| !has(top, &scatters));
    from_then_on.any(|top| has(top, &|step| step.buffers().contains(&from)))
}
