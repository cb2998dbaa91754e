//! Layouts: conversions are first placed around every step that asks for one, then pushed through maps and cancelled.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use vitric_pass::{Counter, Pass};
use vitric_size::{Size, volume};

use super::{CLEAN_UP, counted};
use crate::{
    Action, Buffer, BufferId, Call, Convolution, Expr, ExprId, Kind, Layout, Place, Plan, Product, Stage, Storage,
};

/// Of each element, and of each pixel, for sampling to repay two conversions.
const FEWEST_READS: i64 = 3;
const FEWEST_CHANNELS: i64 = 8;

/// Has each convolution work on copies of its images with the channels last. A pixel's channels are then the depth of a
/// product, and its filters a vector of columns.
pub fn place_layouts() -> Pass<'static, Plan> {
    const PLACED: Counter = Counter::new("place-layouts", "placed", "Number of layout conversions placed");
    counted(PLACED, place).undoes(CLEAN_UP)
}

/// Lets buffers take the layouts of their neighbours, and removes each conversion that then has nothing to do.
pub fn cancel_layouts() -> Pass<'static, Plan> {
    const CANCELLED: Counter = Counter::new("cancel-layouts", "cancelled", "Number of layout conversions cancelled");
    Pass::new(CANCELLED.component, |plan, counters| {
        let (spread, cancelled) = (spread(plan), cancel(plan));
        counters.add(CANCELLED, cancelled);
        spread || cancelled > 0
    })
    .after(&["place-layouts"])
    .undoes(CLEAN_UP)
}

/// Whether each step along each of the axes moves an offset by the same distance, wherever it is taken.
pub(crate) fn has_fixed_strides(offset: &Size, axes: &[ExprId]) -> bool {
    axes.iter().all(|axis| offset.stride(axis.name()).is_some_and(|stride| !stride.any_var(&mut |var| var.is_index())))
}

fn place(plan: &mut Plan) -> usize {
    let mut placed = 0;
    plan.rebuild_body(|plan, mut step, block| {
        let mut after = None;
        if let Action::Run(call) = &mut step.action {
            for (slot, layout) in preferred_layouts(plan, call) {
                let original = call.buffers[slot];
                let twin = Buffer { layout, storage: Storage::Temporary, ..plan.buffers[original].clone() };
                if twin.axis_order() == plan.buffers[original].axis_order() {
                    continue;
                }
                let written = plan.writes(call).any(|it| it == original);
                call.buffers[slot] = plan.buffers.push(twin);
                match written {
                    true => after = Some(plan.copy_step(call.buffers[slot], original, step.origin.serving())),
                    false => block.push(plan.copy_step(original, call.buffers[slot], step.origin.serving())),
                }
                placed += 1;
            }
        }
        block.extend([step].into_iter().chain(after));
    });
    placed
}

/// The layouts that a convolution wants: the channel innermost on its left side, and the filter everywhere else.
fn preferred_layouts(plan: &Plan, call: &Call) -> Vec<(usize, Layout)> {
    let Some(Convolution { stage, product, filter, channel, .. }) = plan.kernel(call).convolution() else {
        return for_sampling(plan, call).unwrap_or_default();
    };
    let mut preferred: Vec<(usize, Layout)> = Vec::new();
    for place in [product.left].into_iter().chain(stage.places().filter(|&it| it != product.right)) {
        let inner = if place == product.left { channel } else { filter };
        let along = place.index.iter().position(|index| index.stride(inner.name()).is_some_and(|it| it.is(1)));
        let slot = place.slot.as_u32() as usize;
        let Some(axis) = along.filter(|_| preferred.iter().all(|(other, _)| *other != slot)) else { continue };
        let layout = Layout::with_last(place.index.len(), axis);
        if accepts(plan, call, call.buffers[slot], &layout) {
            preferred.push((slot, layout));
        }
    }
    preferred
}

/// The same for a map that blends pixels from where data says, such as a warp. A pixel is then found once, and its
/// channels are a vector.
fn for_sampling(plan: &Plan, call: &Call) -> Option<Vec<(usize, Layout)>> {
    let stage = plan.kernel(call).as_map()?;
    let formula = &stage.formula;
    let positions =
        Vec::from_iter(formula.exprs.keys().filter(|&id| matches!(formula.expr(id), Expr::Position { .. })));
    let is_sampled =
        |place: &&Place| place.index.last().is_some_and(|it| positions.iter().any(|id| it.mentions(id.name())));
    let image =
        formula.loads().filter(is_sampled).max_by_key(|it| plan.estimate(&plan.buffers[call.buffer(it)].bytes()))?;
    let reads =
        stage.estimated_trips(plan).saturating_mul(formula.loads().filter(|it| it.slot == image.slot).count() as i64);
    let [pixels, results] =
        [image, &stage.target].map(|it| plan.estimate(&volume(&plan.buffers[call.buffer(it)].shape)));
    let for_channel = |at: usize| {
        let channel = stage.axes[at];
        let is_apart = !positions.iter().any(|&id| formula.reads(id, channel));
        (is_apart && plan.estimate(formula.extent(channel)) >= FEWEST_CHANNELS).then_some(())?;
        let last = |place: &Place| {
            Some((place.slot.as_u32() as usize, Layout::with_last(place.index.len(), stage.runs_along(at, place)?)))
        };
        Some(vec![last(image)?, last(&stage.target)?])
    };
    (reads / FEWEST_READS >= pixels.max(results)).then(|| (0..stage.axes.len()).rev().find_map(for_channel))?
}

/// Whether a call could still be generated, and well, with one of its buffers laid out otherwise.
fn accepts(plan: &Plan, call: &Call, id: BufferId, layout: &Layout) -> bool {
    let Some(Product { depth, left, .. }) = plan.kernel(call).product() else { return true };
    let changed = Buffer { layout: layout.clone(), ..plan.buffers[id].clone() };
    call.buffer(left) != id || has_fixed_strides(&changed.offset(&left.index), depth)
}

/// Changes the layout of each buffer that only flexible steps touch: forward from what its writer reads, and else
/// backward from the conversion that reads it.
fn spread(plan: &mut Plan) -> bool {
    let (users, mut settled) = (plan.users(), plan.pinned());
    let calls: Vec<Call> = plan.calls().cloned().collect();
    for call in calls.iter().filter(|call| matches!(plan.kernel(call).kind, Kind::Product { .. } | Kind::Pack)) {
        settled.extend(plan.writes(call));
    }
    settled.extend(plan.whole_buffers());
    settled.extend(plan.buffers.iter().filter(|(_, it)| !it.axis_order().is_sorted()).map(|(id, _)| id));
    let mut changed = false;
    let mut adopt = |plan: &mut Plan, settled: &mut EntitySet<BufferId>, id: BufferId, layout: Layout| {
        let new = Buffer { layout, ..plan.buffers[id].clone() };
        let free = new.storage == Storage::Temporary && !settled.contains(id) && !new.axis_order().is_sorted();
        if free && users[id].iter().all(|user| accepts(plan, user, id, &new.layout)) {
            plan.buffers[id] = new;
            settled.insert(id);
            changed = true;
        }
    };
    for call in &calls {
        let Some(stage) = plan.kernel(call).as_map() else { continue };
        if let Some((target, layout)) = following(plan, call, stage).map(|it| (call.buffer(&stage.target), it)) {
            adopt(plan, &mut settled, target, layout);
        }
    }
    for (from, to) in calls.iter().filter_map(|call| plan.relayout(call)).collect::<Vec<_>>() {
        adopt(plan, &mut settled, from, plan.buffers[to].layout.clone());
    }
    changed
}

/// The layout in which a map's target is written in the order in which its largest converted operand is read.
fn following(plan: &Plan, call: &Call, stage: &Stage) -> Option<Layout> {
    let buffer = |place| &plan.buffers[call.buffer(place)];
    let converted = stage.formula.loads().filter(|&place| !buffer(place).axis_order().is_sorted());
    let leader = converted.max_by_key(|&place| plan.estimate(&volume(&buffer(place).shape)))?;
    let offset = buffer(leader).offset(&leader.index);
    let is_innermost = |axis: &&ExprId| offset.stride(axis.name()).is_some_and(|stride| stride.is(1));
    let innermost = stage.axes.iter().find(is_innermost)?;
    let axis = stage.target.index.iter().position(|index| index.mentions(innermost.name()))?;
    Some(Layout::with_last(stage.target.index.len(), axis))
}

fn cancel(plan: &mut Plan) -> usize {
    let pinned = plan.pinned();
    let mut writers: SecondaryMap<BufferId, u32> = SecondaryMap::new();
    plan.calls().flat_map(|call| plan.writes(call)).for_each(|id| writers[id] += 1);
    let mut same: SecondaryMap<BufferId, Option<BufferId>> = SecondaryMap::new();
    let mut source = same.clone();
    let mut converted: FxHashMap<(BufferId, Vec<usize>), (BufferId, usize)> = FxHashMap::default();
    let mut cancelled = 0;
    plan.rebuild_body(|plan, step, block| {
        let Some((from, to)) = step.call().and_then(|call| plan.relayout(call)) else { return block.push(step) };
        let (from, order) = (same[from].unwrap_or(from), plan.buffers[to].axis_order());
        // A state's memory is replaced on every trip, so a copy of it is not its twin.
        if plan.buffers[to].storage != Storage::Temporary
            || pinned.contains(to)
            || pinned.contains(from)
            || writers[to] > 1
        {
            return block.push(step);
        }
        let in_this_block = |&&(twin, at): &&(BufferId, usize)| {
            block.get(at).and_then(|step| step.call()).is_some_and(|call| call.buffers[0] == twin)
        };
        let earlier = converted.get(&(from, order.clone())).filter(in_this_block).map(|it| it.0);
        let earlier = earlier.or(source[from].filter(|&it| plan.buffers[it].axis_order() == order));
        same[to] = if plan.buffers[from].axis_order() == order { Some(from) } else { earlier };
        if same[to].is_some() {
            cancelled += 1;
        } else {
            converted.insert((from, order), (to, block.len()));
            source[to] = Some(from);
            block.push(step);
        }
    });
    plan.rename_buffers(|id| same[id].unwrap_or(id));
    cancelled
}
