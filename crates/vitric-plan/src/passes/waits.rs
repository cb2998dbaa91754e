//! The host waits for the device as late as it can: once it needs what it has asked to be downloaded, and at the end.
//! All that lies between two waits is submitted whole.

use vitric_pass::{Counter, Origin, Pass};

use super::counted;
use crate::plan::walk;
use crate::{Action, BufferId, Placement, Plan, Probe, Space, Step};

pub fn place_waits() -> Pass<'static, Plan> {
    const PLACED: Counter =
        Counter::new("place-waits", "placed", "Number of places where the CPU waits for the device");
    counted(PLACED, place).after(&["place-transfers", "plan-memory"]).required()
}

fn place(plan: &mut Plan) -> usize {
    let mut body = std::mem::take(&mut plan.body);
    insert(plan, &mut body, plan.uses_device());
    plan.body = body;
    walk(&plan.body).filter(|step| matches!(step.action, Action::Wait)).count()
}

/// No download is under way as a block starts or ends.
fn insert(plan: &Plan, block: &mut Vec<Step>, ends_run: bool) {
    let (wait, mut awaited) = (Step { action: Action::Wait, origin: Origin::default() }, Vec::new());
    for mut step in std::mem::take(block) {
        if !awaited.is_empty() && needs(plan, &step, &awaited) {
            // The step's probes are not to time the device.
            let opening = block.iter().rposition(Step::is_probe);
            let opening = opening.filter(|&at| matches!(block[at].action, Action::Probe(Probe::Before(_))));
            block.insert(opening.unwrap_or(block.len()), wait.clone());
            awaited.clear();
        }
        let target = step.call().and_then(|call| plan.transfer(call)).map(|(_, to)| to);
        awaited.extend(target.filter(|&to| plan.buffers[to].space == Space::Host));
        step.blocks_mut().into_iter().for_each(|inner| insert(plan, inner, false));
        block.push(step);
    }
    block.extend((ends_run || !awaited.is_empty()).then_some(wait));
}

fn needs(plan: &Plan, step: &Step, awaited: &[BufferId]) -> bool {
    match &step.action {
        Action::Run(call) if let Some((from, _)) = plan.transfer(call) => awaited.contains(&from),
        Action::Run(call) => call.placement != Placement::Device,
        Action::If { .. } | Action::Loop { .. } => true,
        _ => step.buffers().iter().any(|id| awaited.contains(id)),
    }
}
