//! Merges neighbouring maps and reductions that work row by row, so that a row stays in the nearest cache throughout.
//! Softmax and the norms become single kernels this way.

use vitric_pass::{Counter, Origin, Pass};
use vitric_size::{Size, volume};
use vitric_target::{Gpu, Target, Tuning};

use super::locality::{follows, locals, mentions, shrink};
use super::reuse::stream;
use super::{CLEAN_UP, counted, past_probes};
use crate::{Action, Call, ExprId, Kernel, Kind, Plan, Stage, Step};

/// With fewer rows than this, threads would go idle that the separate steps could use.
const FEWEST_ROWS: i64 = 4;
/// Trips that one workgroup makes in about the time that a further dispatch would take.
const LONGEST_LONE_ROW: i64 = 1 << 13;
/// Bounds the size of a kernel.
const MOST_STAGES: usize = 12;

/// Values that only the merged kernel reads shrink to one row for each worker.
pub fn merge_rows(target: Target) -> Pass<'static, Plan> {
    const MERGED: Counter = Counter::new("merge-rows", "merged", "Number of steps merged into the one before");
    past_probes(counted(MERGED, move |plan| merge(plan, target))).undoes(CLEAN_UP)
}

fn merge(plan: &mut Plan, target: Target) -> usize {
    let mut merged = 0;
    plan.rebuild_body(|plan, step, block| {
        let pair = block.last().and_then(Step::call).zip(step.call());
        let Some(call) = pair.and_then(|(first, second)| join(plan, target, first, second)) else {
            return block.push(step);
        };
        let first = block.pop().expect("there was a step to join");
        block.push(Step { action: Action::Run(call), origin: Origin::union([&first.origin, &step.origin]) });
        merged += 1;
    });
    if merged > 0 {
        shrink_locals(plan, target.gpu);
    }
    merged
}

fn join(plan: &mut Plan, target: Target, first: &Call, second: &Call) -> Option<Call> {
    let Target { ref tuning, gpu, .. } = target;
    let (group, stage) = (plan.kernel(first), plan.kernel(second).as_map()?);
    let Kind::Nest { rows } = group.kind else { return None };
    let lead = group.stages.first().filter(|_| rows > 0 || group.stages.len() == 1)?;
    if rows == 0
        && gpu.is_none()
        && stream(lead, |place| &plan.buffers[first.buffer(place)], tuning).is_some_and(|it| it.sharing.is_some())
    {
        return None;
    }
    let candidates = if rows == 0 { lead.axes.len() } else { rows };
    plan.writes(first).find(|&id| stage.formula.loads().any(|place| second.buffer(place) == id))?;
    let counterpart = |row| (0..stage.axes.len()).find(|&at| follows(plan, first, row, second, at));
    let mut shared: Vec<(usize, ExprId)> =
        (0..candidates).filter_map(|row| Some((row, stage.axes[counterpart(row)?]))).collect();
    // An axis that leaves the rows makes further accesses long.
    while keep_vector_axes_free(plan, (first, lead), (second, stage), &mut shared) {}

    let count = volume(&stage.formula.extents(&shared.iter().map(|it| it.1).collect::<Vec<_>>()));
    let distinct = shared.iter().all(|a| shared.iter().filter(|b| a.1 == b.1).count() == 1);
    let fits = match gpu {
        Some(gpu) if !suits_workgroups(plan, gpu, [lead, stage], &count) => false,
        _ if rows > 0 => shared.len() == rows,
        Some(_) => reduces(lead) || reduces(stage),
        None => repays(plan, tuning, lead, stage, &count),
    };
    if shared.is_empty() || !distinct || !fits || group.stages.len() >= MOST_STAGES {
        return None;
    }

    let (mut stages, mut stage, mut buffers) = (group.stages.clone(), stage.clone(), first.buffers.clone());
    let leading: Vec<ExprId> = shared.iter().map(|&(row, _)| lead.axes[row]).collect();
    move_to_front(&mut stages[0], &leading);
    move_to_front(&mut stage, &shared.iter().map(|it| it.1).collect::<Vec<_>>());
    stage.places_mut().for_each(|place| place.slot = Call::slot_for(&mut buffers, second.buffer(place)));
    stages.push(stage);
    let kernel = plan.kernels.intern(Kernel { kind: Kind::Nest { rows: shared.len() }, stages });
    Some(Call::new(kernel, buffers, Origin::union([&first.checked, &second.checked])))
}

/// Takes out of the rows any axis along which a stage's long accesses are contiguous, since vectors run along it.
/// Says whether there was one.
fn keep_vector_axes_free(
    plan: &Plan,
    first: (&Call, &Stage),
    second: (&Call, &Stage),
    shared: &mut Vec<(usize, ExprId)>,
) -> bool {
    let rows: [Vec<ExprId>; 2] =
        [shared.iter().map(|it| first.1.axes[it.0]).collect(), shared.iter().map(|it| it.1).collect()];
    let offsets = |(call, stage): (&Call, &Stage)| -> Vec<Size> {
        stage.places().map(|place| plan.buffers[call.buffer(place)].offset(&place.index)).collect()
    };
    let sides = [(offsets(first), &rows[0]), (offsets(second), &rows[1])];
    let is_long = |offset: &Size, rows: &[ExprId]| {
        offset.any_var(&mut |var| ExprId::of(var).is_some_and(|it| !rows.contains(&it)))
    };
    let any_long = sides.iter().any(|(offsets, rows)| offsets.iter().any(|it| is_long(it, rows)));
    let mut position = 0..;
    shared.retain(|_| {
        let position = position.next().expect("the range is endless");
        !sides.iter().any(|(offsets, rows)| {
            let contiguous = |offset: &&Size| offset.stride(rows[position].name()).is_some_and(|stride| stride.is(1));
            offsets.iter().filter(contiguous).any(|offset| !any_long || is_long(offset, rows))
        })
    });
    shared.len() < rows[0].len()
}

fn reduces(stage: &Stage) -> bool {
    stage.formula.exprs.values().any(|(expr, _)| !expr.own_axes().is_empty())
}

/// A row gets one workgroup at most, so long ones must be enough for all cores.
fn suits_workgroups(plan: &Plan, gpu: Gpu, stages: [&Stage; 2], rows: &Size) -> bool {
    let rows = plan.estimate(rows).max(1);
    rows >= gpu.cores.into() || stages.iter().all(|stage| stage.estimated_trips(plan) / rows <= LONGEST_LONE_ROW)
}

fn repays(plan: &Plan, tuning: &Tuning, first: &Stage, second: &Stage, rows: &Size) -> bool {
    let row_length =
        |stage: &Stage| plan.estimate(&volume(&stage.formula.extents(&stage.axes))) / plan.estimate(rows).max(1);
    let worthwhile =
        reduces(first) || reduces(second) || row_length(first).min(row_length(second)) >= tuning.shortest_row;
    // A lone symbolic axis in front of long rows is a batch, which is often 1.
    let plenty = plan.estimate(rows) >= FEWEST_ROWS && (rows.known().is_some() || row_length(second) < 1 << 14);
    worthwhile && plenty
}

fn move_to_front(stage: &mut Stage, rows: &[ExprId]) {
    stage.axes.retain(|axis| !rows.contains(axis));
    stage.axes.splice(..0, rows.iter().copied());
}

/// For a GPU, only those that a workgroup's memory can hold.
fn shrink_locals(plan: &mut Plan, gpu: Option<Gpu>) {
    let mentions = mentions(plan);
    plan.rebuild_body(|plan, mut step, block| {
        if let Action::Run(call) = &mut step.action
            && let Kind::Nest { rows: rows @ 1.. } = plan.kernel(call).kind
        {
            let mut kernel = plan.kernel(call).clone();
            let cuts: Vec<_> = (0..rows).map(|row| (row, 1)).collect();
            let mut room = gpu.map(Gpu::scratch_bytes);
            for (_, id) in locals(plan, &mentions, &[call]) {
                let (whole, axes) = (plan.buffers[id].clone(), shrink(plan, call, id, &cuts));
                if let Some(room) = &mut room {
                    match plan.buffers[id].bytes().known().filter(|bytes| (1..=*room).contains(bytes)) {
                        Some(bytes) if whole.dtype.bytes() >= 4 => *room -= bytes,
                        _ => {
                            plan.buffers[id] = whole;
                            continue;
                        }
                    }
                }
                for axis in axes.into_iter().flatten() {
                    kernel.places_mut().filter(|it| call.buffer(it) == id).for_each(|it| it.index[axis] = Size::ZERO);
                }
            }
            call.kernel = plan.kernels.intern(kernel);
        }
        block.push(step);
    });
}
