//! Which buffers lie in the caller's workspace: all whose sizes follow from the inputs', outputs and loop states included.
//!
//! Buffers that hand memory to each other form a group. Each member starts with a block that is large enough for any of
//! them, and a move then swaps two blocks, so that nothing needs to be allocated.

use cranelift_entity::{EntitySet, SecondaryMap};
use vitric_plan::{Action, BufferId, Plan, Storage};

use super::Prepared;

#[derive(Default)]
pub struct Placement {
    /// The parts of the workspace, in order. Each is as large as the largest of its buffers.
    pub areas: Vec<Vec<BufferId>>,
    /// The buffers that stay in one area, with its number.
    pub fixed: Vec<(BufferId, usize)>,
    /// The buffers that swap their blocks, with the area of the first.
    pub swapping: Vec<(BufferId, usize)>,
    /// The buffers that the host allocates.
    pub allocated: Vec<BufferId>,
}

impl Placement {
    /// Also tells which outputs are allocated. The caller frees those, so all plans must agree on them.
    pub(super) fn agreed(plans: &[Prepared]) -> (Vec<Self>, Vec<bool>) {
        let mut outputs = vec![false; plans[0].plan.outputs.len()];
        loop {
            let placements: Vec<Self> = plans.iter().map(|it| Self::new(&it.plan, &outputs)).collect();
            let is_allocated = |number: usize| {
                plans.iter().zip(&placements).any(|(it, own)| own.allocated.contains(&it.plan.outputs[number]))
            };
            let found: Vec<bool> = (0..outputs.len()).map(is_allocated).collect();
            if found == outputs {
                return (placements, outputs);
            }
            outputs = found;
        }
    }

    fn new(plan: &Plan, allocated_outputs: &[bool]) -> Self {
        let mut placement = Self::default();
        let regions = plan.workspace.as_deref().expect("memory is planned");
        let part = |region: &Vec<BufferId>, is_scratch: bool| -> Vec<BufferId> {
            region.iter().copied().filter(|&id| (plan.buffers[id].storage == Storage::Scratch) == is_scratch).collect()
        };
        regions.iter().for_each(|region| placement.share(part(region, false)));

        let mut forced = EntitySet::new();
        forced.extend(plan.outputs.iter().zip(allocated_outputs).filter(|(_, is)| **is).map(|(&id, _)| id));
        for group in groups(plan, regions) {
            if group.iter().any(|&id| forced.contains(id) || plan.is_computed(&plan.buffers[id].bytes())) {
                placement.allocated.extend(group);
            } else if group.len() == 1 {
                placement.share(group);
            } else {
                for &id in &group {
                    placement.swapping.push((id, placement.areas.len()));
                    placement.areas.push(group.clone());
                }
            }
        }
        // Last, so that no other place depends on the number of workers.
        regions.iter().for_each(|region| placement.share(part(region, true)));
        placement
    }

    fn share(&mut self, buffers: Vec<BufferId>) {
        if !buffers.is_empty() {
            self.fixed.extend(buffers.iter().map(|&id| (id, self.areas.len())));
            self.areas.push(buffers);
        }
    }
}

/// The buffers that a run writes outside the regions, grouped by the moves between them.
fn groups(plan: &Plan, regions: &[Vec<BufferId>]) -> Vec<Vec<BufferId>> {
    let mut partners: SecondaryMap<BufferId, Vec<BufferId>> = SecondaryMap::new();
    for step in plan.steps() {
        if let Action::Move { from, to } = step.action {
            partners[from].push(to);
            partners[to].push(from);
        }
    }
    let mut seen = EntitySet::new();
    seen.extend(regions.iter().flatten().copied());
    let mut groups = Vec::new();
    for (id, buffer) in &plan.buffers {
        if buffer.is_constant() || buffer.input().is_some() || !seen.insert(id) {
            continue;
        }
        let (mut group, mut waiting) = (Vec::new(), vec![id]);
        while let Some(member) = waiting.pop() {
            group.push(member);
            waiting.extend(partners[member].iter().copied().filter(|&partner| seen.insert(partner)));
        }
        groups.push(group);
    }
    groups
}
