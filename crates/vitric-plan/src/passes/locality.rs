//! What merging steps rests on: which buffers stay between them, and which axes they go through together.

use cranelift_entity::SecondaryMap;

use crate::{BufferId, Call, Plan, Stage, Step};

/// How many steps touch each buffer.
pub fn mentions(plan: &Plan) -> SecondaryMap<BufferId, usize> {
    let mut mentions = SecondaryMap::new();
    plan.steps().flat_map(Step::buffers).for_each(|id| mentions[id] += 1);
    mentions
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
