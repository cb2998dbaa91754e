//! A loop's state that only gets longer, such as a sequence, grows where it lies. To copy it on each trip would take
//! quadratic time.

use vitric_pass::{Counter, Pass};

use super::{CLEAN_UP, counted, past_probes};
use crate::plan::walk;
use crate::{Action, BufferId, Call, Plan, Step};

pub fn grow_in_place() -> Pass<'static, Plan> {
    const GROWN: Counter = Counter::new("grow-in-place", "states", "Number of loop states that grow where they lie");
    let grow_all = |plan: &mut Plan| {
        let mut grown = 0;
        plan.rebuild_body(|plan, mut step, block| {
            if let Action::Loop { body, .. } = &mut step.action {
                while let Some((at, state, next)) = (0..body.len()).find_map(|at| find(plan, body, at)) {
                    grow(body, at, state, next);
                    grown += 1;
                }
            }
            block.push(step);
        });
        grown
    };
    past_probes(counted(GROWN, grow_all)).undoes(CLEAN_UP)
}

/// If the step at this place starts a state's next value as a copy of it: that place, the state, and its next value.
fn find(plan: &Plan, body: &[Step], at: usize) -> Option<(usize, BufferId, BufferId)> {
    let copy = body[at].call()?;
    let (state, next) = (plan.copied(copy)?, plan.writes(copy).next()?);
    let hands_over = |step: &Step| matches!(step.action, Action::Move { from, to } if (from, to) == (next, state));
    let end = at + body[at..].iter().position(hands_over)?;
    let is_untouched = |step: &Step| !step.buffers().contains(&next);
    // What is there may be read, but must stay as it is.
    let keeps = |step: &Step| match step.call() {
        Some(call) => appends(plan, call, state, next),
        None => walk(std::slice::from_ref(step)).all(|it| is_untouched(it) && !it.buffers().contains(&state)),
    };
    let stage = &plan.kernel(copy).stages[0];
    let (old, new) = (&plan.buffers[state], &plan.buffers[next]);
    let is_prefix = stage.formula.place(stage.value)?.index == stage.target.index
        && old.shape.get(1..) == new.shape.get(1..)
        && [old, new].iter().all(|it| it.axis_order().is_sorted() && !it.shape.is_empty());
    (is_prefix
        && plan.is_computed(&new.bytes())
        && walk(&body[..at]).all(is_untouched)
        && body[at + 1..end].iter().all(keeps))
    .then_some((at, state, next))
}

/// Whether all that the call writes of `next` lies past the end of `state`.
fn appends(plan: &Plan, call: &Call, state: BufferId, next: BufferId) -> bool {
    let mut targets = plan.kernel(call).stages.iter().map(|stage| &stage.target);
    targets.all(|it| call.buffer(it) != next || (&it.index[0] - &plan.buffers[state].shape[0]).at_least(0))
        && !(call.buffers.contains(&state) && call.buffers.contains(&next))
}

fn grow(body: &mut Vec<Step>, at: usize, state: BufferId, next: BufferId) {
    let until_handed_over =
        body[at + 1..].iter_mut().take_while(|step| step.call().is_some() || !step.buffers().contains(&state));
    for step in until_handed_over {
        step.buffers_mut().into_iter().filter(|id| **id == state).for_each(|id| *id = next);
    }
    let origin = body[at].origin.clone();
    let actions = [Action::Move { from: state, to: next }, Action::Allocate(next)];
    body.splice(at..=at, actions.map(|action| Step { action, origin: origin.clone() }));
}
