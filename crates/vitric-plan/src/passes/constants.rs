//! Work on constants, which is done once, at compile time.

use cranelift_entity::{EntityRef, EntitySet};
use vitric_pass::{Counter, Pass};
use vitric_size::{Size, volume};

use super::{CLEAN_UP, counted};
use crate::{Action, Buffer, BufferId, Call, Layout, Plan, Stage, Step, Storage};

/// Moves the steps that depend on no input into the setup.
pub fn hoist_constants() -> Pass<'static, Plan> {
    const HOISTED: Counter = Counter::new("hoist-constants", "hoisted", "Number of steps moved to compile time");
    counted(HOISTED, hoist).undoes(CLEAN_UP)
}

/// Converts each constant that a map reads again and again with a stride, such as a depthwise filter.
pub fn arrange_constants() -> Pass<'static, Plan> {
    const ARRANGED: Counter =
        Counter::new("arrange-constants", "arranged", "Number of constants laid out for a reader");
    counted(ARRANGED, arrange).after(&["hoist-constants"]).undoes(CLEAN_UP)
}

fn hoist(plan: &mut Plan) -> usize {
    let varying = varying(plan);
    let before = plan.setup.len();
    plan.rebuild_body(|plan, step, block| {
        let written: Vec<BufferId> = step.call().into_iter().flat_map(|call| plan.writes(call)).collect();
        if written.is_empty() || written.iter().any(|&id| varying.contains(id)) {
            return block.push(step);
        }
        written.into_iter().for_each(|id| plan.buffers[id].storage = Storage::Prepared);
        plan.setup.push(step);
    });
    plan.setup.len() - before
}

/// The buffers that a run must write itself. All writers of a buffer come before any other reader, so one sweep does.
fn varying(plan: &Plan) -> EntitySet<BufferId> {
    let is_symbolic = |size: &Size| size.any_var(&mut |var| !var.is_index());
    let mut varying = plan.pinned();
    for (id, buffer) in &plan.buffers {
        if !(buffer.is_constant() || buffer.storage == Storage::Temporary) || buffer.shape.iter().any(is_symbolic) {
            varying.insert(id);
        }
    }
    for top in &plan.body {
        for call in crate::plan::walk(std::slice::from_ref(top)).filter_map(Step::call) {
            let kernel = plan.kernel(call);
            // A check inside a branch must fail only if the branch is taken.
            let stays = (kernel.can_fail() && top.call().is_none())
                || kernel.text().is_some()
                || call.buffers.iter().any(|&id| varying.contains(id))
                || kernel.stages.iter().flat_map(Stage::sizes).any(is_symbolic);
            if stays {
                varying.extend(plan.writes(call));
            }
        }
    }
    varying
}

fn arrange(plan: &mut Plan) -> usize {
    let before = plan.setup.len();
    plan.rebuild_body(|plan, mut step, block| {
        if let Action::Run(call) = &mut step.action {
            for (slot, layout) in strided_constants(plan, call) {
                let original = call.buffers[slot];
                call.buffers[slot] =
                    plan.buffers.push(Buffer { layout, storage: Storage::Prepared, ..plan.buffers[original].clone() });
                let convert = plan.copy_step(original, call.buffers[slot], step.origin.clone());
                plan.setup.push(convert);
            }
        }
        block.push(step);
    });
    plan.setup.len() - before
}

/// The slots of such constants, each with the layout that makes its reads contiguous.
fn strided_constants(plan: &Plan, call: &Call) -> Vec<(usize, Layout)> {
    let Some(stage) = plan.kernel(call).as_map() else { return Vec::new() };
    let target = plan.buffers[call.buffer(&stage.target)].offset(&stage.target.index);
    let inner = stage.axes.iter().find(|axis| target.stride(axis.name()).is_some_and(|stride| stride.is(1)));
    let Some(inner) = inner.map(|axis| axis.name()) else { return Vec::new() };
    let elements = plan.estimate(&volume(&stage.formula.extents(&stage.axes)));
    let preferred = |place: &crate::Place| {
        let buffer = &plan.buffers[call.buffer(place)];
        let axis = place.index.iter().position(|index| index.stride(inner).is_some_and(|stride| stride.is(1)))?;
        let reread = buffer.is_constant() && plan.estimate(&volume(&buffer.shape)) < elements;
        (reread && buffer.axis_order().last() != Some(&axis))
            .then(|| (place.slot.index(), Layout::with_last(place.index.len(), axis)))
    };
    let mut layouts: Vec<_> = stage.formula.loads().filter_map(preferred).collect();
    layouts.sort_by_key(|(slot, _)| *slot);
    layouts.dedup_by_key(|(slot, _)| *slot);
    layouts
}
