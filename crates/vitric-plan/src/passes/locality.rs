//! What merging steps rests on: which buffers stay between them, and which axes they go through together.

use cranelift_entity::SecondaryMap;

use crate::{BufferId, Call, Plan, Stage, Step, Storage};

/// How many steps touch each buffer.
pub fn mentions(plan: &Plan) -> SecondaryMap<BufferId, usize> {
    let mut mentions = SecondaryMap::new();
    plan.steps().flat_map(Step::buffers).for_each(|id| mentions[id] += 1);
    mentions
}

/// The buffers that one stage of these calls writes and that no other step touches, each with its call's number.
pub fn locals(plan: &Plan, mentions: &SecondaryMap<BufferId, usize>, calls: &[&Call]) -> Vec<(usize, BufferId)> {
    let written = || calls.iter().enumerate().flat_map(|(number, call)| plan.writes(call).map(move |id| (number, id)));
    let is_local = |&(_, id): &(usize, BufferId)| {
        plan.buffers[id].storage == Storage::Temporary
            && written().filter(|&(_, other)| other == id).count() == 1
            && calls.iter().filter(|call| call.buffers.contains(&id)).count() == mentions[id]
    };
    written().filter(is_local).collect()
}

/// Makes a local buffer scratch for one block. Each cut is a position among its writer's axes, and the block's length
/// along it. Returns the buffer's own axis for each, where it has one.
pub fn shrink(plan: &mut Plan, writer: &Call, id: BufferId, cuts: &[(usize, i64)]) -> Vec<Option<usize>> {
    let stage =
        plan.kernel(writer).stages.iter().find(|it| writer.buffer(&it.target) == id).expect("the call writes it");
    let axes: Vec<_> = cuts.iter().map(|&(position, _)| stage.runs_along(position, &stage.target)).collect();
    let buffer = &mut plan.buffers[id];
    for (axis, &(_, length)) in axes.iter().zip(cuts) {
        axis.iter().for_each(|&axis| buffer.shape[axis] = length.into());
    }
    buffer.storage = Storage::Scratch;
    axes
}

/// Whether the reader, at any index along its axis `at`, reads only what the writer wrote at the same along `own`.
pub fn follows(plan: &Plan, writer: &Call, own: usize, reader: &Call, at: usize) -> bool {
    let (writes, reads) = (&plan.kernel(writer).stages, &plan.kernel(reader).stages);
    let keeps_pace = |written: &Stage, stage: &Stage| {
        let axis = written.runs_along(own, &written.target);
        let mut loads = stage.formula.loads().filter(|place| reader.buffer(place) == writer.buffer(&written.target));
        loads.all(|place| axis.is_some_and(|axis| place.index[axis] == stage.formula.index(stage.axes[at])))
    };
    writes[0].formula.extent(writes[0].axes[own]) == reads[0].formula.extent(reads[0].axes[at])
        && writes.iter().all(|written| reads.iter().all(|stage| keeps_pace(written, stage)))
}
