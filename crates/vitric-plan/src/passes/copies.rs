//! Makes copies free: whatever wrote the source writes straight into the part of the target that the copy filled.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use vitric_pass::{Counter, Pass};
use vitric_size::{Atom, Name, Shape, Size};

use super::{CLEAN_UP, counted};
use crate::{Action, BufferId, Call, Kernel, Kind, Plan, Slot, Step, Storage};

/// Removes the copies of concats, of stacked loop results and of scatters' starting values, where it can.
pub fn write_in_place() -> Pass<'static, Plan> {
    const REMOVED: Counter = Counter::new("write-in-place", "copies_removed", "Number of copies made free");
    counted(REMOVED, remove_copies).undoes(CLEAN_UP)
}

/// A buffer that is now a part of another.
#[derive(Clone)]
struct Part {
    whole: BufferId,
    /// Where it starts. The whole may have further leading axes.
    corner: Shape,
    /// A later step changes it there.
    changed: bool,
}

impl Part {
    fn locate(&self, index: &[Size]) -> Shape {
        let leading = self.corner.len() - index.len();
        let inner = self.corner[leading..].iter().zip(index).map(|(start, index)| start + index);
        self.corner[..leading].iter().cloned().chain(inner).collect()
    }
}

struct Survey {
    users: SecondaryMap<BufferId, Vec<Call>>,
    /// Buffers that a procedure takes, or that a step other than a call names, so that they must stay whole.
    named: EntitySet<BufferId>,
    trip_counts: Vec<Name>,
    parts: SecondaryMap<BufferId, Option<Part>>,
}

fn remove_copies(plan: &mut Plan) -> usize {
    let mut named = EntitySet::new();
    named.extend(plan.steps().filter(|step| step.call().is_none()).flat_map(Step::buffers));
    named.extend(plan.whole_buffers());
    let trip_count = |step: &Step| match step.action {
        Action::Loop { trips, .. } => Some(Name::Symbol(trips)),
        _ => None,
    };
    let trip_counts = plan.steps().filter_map(trip_count).collect();
    let mut survey = Survey { users: plan.users(), named, trip_counts, parts: SecondaryMap::new() };

    let mut body = std::mem::take(&mut plan.body);
    let removed = survey.sweep(plan, &mut body);
    plan.body = body;
    plan.rebuild_body(|plan, mut step, block| {
        if let Action::Run(call) = &mut step.action {
            survey.redirect(plan, call);
        }
        block.push(step);
    });
    removed
}

impl Survey {
    /// Backward, so that a part of a part knows its final whole.
    fn sweep(&mut self, plan: &Plan, block: &mut Vec<Step>) -> usize {
        let mut written_here = EntitySet::new();
        written_here.extend(block.iter().filter_map(Step::call).flat_map(|call| plan.writes(call)));
        let mut removed = 0;
        let mut kept = Vec::new();
        while let Some(mut step) = block.pop() {
            removed += step.blocks_mut().into_iter().map(|inner| self.sweep(plan, inner)).sum::<usize>();
            let source = step.call().and_then(|call| plan.copied(call)).filter(|&it| written_here.contains(it));
            match source.zip(step.call()).and_then(|(source, call)| Some((source, self.part(plan, call, source)?))) {
                Some((source, part)) => {
                    self.parts[source] = Some(part);
                    removed += 1;
                }
                None => kept.push(step),
            }
        }
        block.extend(kept.into_iter().rev());
        removed
    }

    fn part(&self, plan: &Plan, copy: &Call, source: BufferId) -> Option<Part> {
        let stage = &plan.kernel(copy).stages[0];
        let (target, index) = (copy.buffer(&stage.target), &stage.formula.place(stage.value)?.index);
        let corner = stage.target.index.iter().map(|it| it.substitute(&mut |var| var.is_index().then_some(Size::ZERO)));
        let scatters = |call: &Call| {
            matches!(plan.kernel(call).kind, Kind::Serial { .. }) && plan.writes(call).any(|it| it == target)
        };
        let direct = Part { whole: target, corner: corner.collect(), changed: self.users[target].iter().any(scatters) };
        if direct.corner.len() < index.len() || direct.locate(index) != stage.target.index {
            return None;
        }
        let part = match &self.parts[target] {
            Some(outer) => Part {
                whole: outer.whole,
                corner: outer.locate(&direct.corner),
                changed: outer.changed || direct.changed,
            },
            None => direct,
        };
        let free = plan.buffers[source].storage == Storage::Temporary && self.parts[source].is_none();
        let whole = !self.named.contains(source) && !self.named.contains(part.whole);
        (free
            && whole
            && self.exists_early(plan, &part)
            && (!part.changed || self.is_read_once(plan, source))
            && self.users[source].iter().all(|user| reads_as_well(plan, user, source, &part)))
        .then_some(part)
    }

    /// The whole must have its size, and the part its place, before the part's first writer runs.
    fn exists_early(&self, plan: &Plan, part: &Part) -> bool {
        let is_trip_count = |size: &Size| size.as_var().is_some_and(|var| self.trip_counts.contains(&var.name));
        !plan.buffers[part.whole].shape.iter().any(|size| plan.is_computed(size))
            && part.corner.iter().all(|size| !plan.is_computed(size) || is_trip_count(size))
    }

    fn is_read_once(&self, plan: &Plan, source: BufferId) -> bool {
        self.users[source].iter().filter(|call| plan.writes(call).all(|it| it != source)).count() == 1
    }

    fn redirect(&self, plan: &mut Plan, call: &mut Call) {
        if call.buffers.iter().all(|&id| self.parts[id].is_none()) {
            return;
        }
        let mut kernel: Kernel = plan.kernel(call).clone();
        for place in kernel.places_mut() {
            if let Some(part) = &self.parts[call.buffer(place)] {
                place.index = part.locate(&place.index);
            }
        }
        call.kernel = plan.kernels.intern(kernel);
        call.buffers.iter_mut().for_each(|id| *id = self.parts[*id].as_ref().map_or(*id, |part| part.whole));
    }
}

/// Whether a call finds the elements in the same order within the whole, and with no new division.
fn reads_as_well(plan: &Plan, call: &Call, source: BufferId, part: &Part) -> bool {
    let (old, new) = (&plan.buffers[source], &plan.buffers[part.whole]);
    let leading = new.shape.len() - old.shape.len();
    let order = new.axis_order().into_iter().filter_map(|axis| axis.checked_sub(leading));
    let innermost_kept = old.axis_order().last().is_none_or(|last| new.axis_order().last() == Some(&(last + leading)));
    let divisions = |offset: Size| {
        let atoms = offset.terms().iter().flat_map(|term| &term.factors);
        atoms.filter(|atom| matches!(atom, Atom::Quotient(..)) && atom.any_var(&mut |var| var.is_index())).count()
    };
    let is_source = |slot: Slot| call.buffers[slot.index()] == source;
    let mut places = plan.kernel(call).places().filter(|place| is_source(place.slot));
    order.filter(|&axis| !old.shape[axis].is(1)).eq(old.axis_order())
        && innermost_kept
        && places.all(|it| divisions(new.offset(&part.locate(&it.index))) <= divisions(old.offset(&it.index)))
}
