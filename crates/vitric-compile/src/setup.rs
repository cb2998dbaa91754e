//! Runs a plan's setup, which packs weights and folds large constants. It makes one constant after another, and frees
//! each buffer after its last use, so that it takes little more memory than the results that are kept.
#![allow(unsafe_code)]

use std::collections::VecDeque;

use cranelift_entity::{EntitySet, SecondaryMap};
use vitric_generate::Failure;
use vitric_graph::Tensor;
use vitric_graph::limits::MOST_ELEMENTS_FOLDED;
use vitric_pass::Origin;
use vitric_plan::{Buffer, BufferId, Call, Plan, Storage};
use vitric_runtime::{Context, Policy, Shortage, Slot};

use crate::executable::Executable;

/// Read in place, a constant as small as a bias is unaligned, and keeps far more of the file than itself in memory.
const LARGEST_COPIED: usize = 64 << 10;
/// How much of the files is read between two releases of their pages.
const BYTES_BETWEEN_RELEASES: usize = 1 << 20;
/// The turn of what no wanted constant depends on.
const NEVER: usize = usize::MAX;

pub type Slots = SecondaryMap<BufferId, Option<Slot>>;

pub struct Setup<'a> {
    executable: &'a Executable,
    context: Context,
    pub slots: Slots,
    /// The buffers that are never freed.
    kept: EntitySet<BufferId>,
    turns: VecDeque<Turn<'a>>,
    /// How many of the remaining calls and turns need each buffer.
    uses: SecondaryMap<BufferId, usize>,
    /// The constant that was given last.
    given: Option<BufferId>,
    /// Drops the resident pages of the model's files.
    release: &'a dyn Fn(),
    read_since_release: usize,
}

/// A constant, and the numbered calls that it is the first to need.
struct Turn<'a> {
    constant: BufferId,
    calls: VecDeque<(usize, &'a Call)>,
}

impl<'a> Setup<'a> {
    /// A buffer that has a slot and is not `wanted` must be written by the time that a call reads it.
    pub fn new(
        executable: &'a Executable,
        context: Context,
        release: &'a dyn Fn(),
        wanted: &[BufferId],
        mut slots: Slots,
        kept: EntitySet<BufferId>,
    ) -> Result<Self, Failure> {
        let plan = &executable.interface.plan;
        check_work(plan)?;
        let (turns, mut uses) = (turns(plan, wanted, &slots), SecondaryMap::new());
        for Turn { constant, calls } in &turns {
            calls.iter().flat_map(|(_, call)| &call.buffers).chain([constant]).for_each(|&id| uses[id] += 1);
        }
        let constants = plan.buffers.iter().filter_map(|(id, buffer)| Some((id, &source(buffer)?.data[..])));
        let is_copied = |&(id, data): &(BufferId, &[u8])| {
            (kept.contains(id) && data.len() <= LARGEST_COPIED) || !Policy::current().is_pooled()
        };
        let (copied, sources): (Vec<_>, Vec<_>) = constants.filter(is_copied).unzip();
        let copies = Slot::copies(context.budget(), &sources).map_err(short_of_memory)?;
        copied.into_iter().zip(copies).for_each(|(id, copy)| slots[id] = Some(copy));
        release();
        Ok(Self { executable, context, slots, kept, turns, uses, given: None, release, read_since_release: 0 })
    }

    fn plan(&self) -> &'a Plan {
        &self.executable.interface.plan
    }

    /// 0 for a buffer that the program finds by itself.
    pub fn address(&self, id: BufferId) -> u64 {
        let in_place = || source(&self.plan().buffers[id]).map_or(0, |tensor| tensor.data.as_ptr() as u64);
        self.slots[id].as_ref().map_or_else(in_place, |slot| slot.as_ptr() as u64)
    }

    /// The contents of the next of the wanted constants.
    pub fn advance(&mut self) -> Result<&[u8], Failure> {
        let done = self.given.take();
        self.finish_with(done.as_slice());
        let Turn { constant, calls } = self.turns.pop_front().expect("another constant is wanted");
        for (number, call) in calls {
            self.make_call(number, call)?;
            self.finish_with(&call.buffers);
        }
        self.given = Some(constant);
        Ok(self.contents(constant))
    }

    /// The memory of those that are kept.
    pub fn finish(self) -> Vec<Slot> {
        self.slots.iter().filter(|&(id, _)| self.kept.contains(id)).filter_map(|(_, slot)| slot.clone()).collect()
    }

    /// Of the constant that was given last, or of one that is kept and has been written.
    pub fn contents(&self, constant: BufferId) -> &[u8] {
        let buffer = &self.plan().buffers[constant];
        if let Some(tensor) = source(buffer) {
            return &tensor.data;
        }
        let slot = self.slots[constant].as_ref().expect("the setup writes each prepared buffer");
        // SAFETY: the setup has written all of the buffer, and only the next turn can free it.
        unsafe { std::slice::from_raw_parts(slot.as_ptr(), bytes_of(buffer)) }
    }

    fn make_call(&mut self, number: usize, call: &Call) -> Result<(), Failure> {
        let id = target(self.plan(), call);
        if self.slots[id].is_none() {
            let bytes = bytes_of(&self.plan().buffers[id]);
            self.slots[id] = Slot::allocate(self.context.budget(), &[bytes]).map_err(short_of_memory)?.pop();
        }
        self.slots[id].iter().for_each(|slot| slot.populate(self.context.pool()));
        let mut arguments = Vec::from_iter(call.buffers.iter().map(|&id| self.address(id)));
        arguments.insert(0, self.context.host() as u64);
        // SAFETY: each buffer has its full size, those that are read have been written, and no program sees the one
        // that is written yet.
        unsafe { self.executable.call(self.executable.interface.setup[number], &arguments) }
    }

    fn finish_with(&mut self, buffers: &[BufferId]) {
        for &id in buffers {
            self.uses[id] -= 1;
            if self.uses[id] == 0 && !self.kept.contains(id) {
                self.slots[id] = None;
            }
            self.read_since_release += source(&self.plan().buffers[id]).map_or(0, |tensor| tensor.data.len());
        }
        if self.read_since_release >= BYTES_BETWEEN_RELEASES {
            (self.release)();
            self.read_since_release = 0;
        }
    }
}

/// Each call comes as late as it can: before whatever uses its target, and before whatever writes to its buffers next.
fn turns<'a>(plan: &'a Plan, wanted: &[BufferId], slots: &Slots) -> VecDeque<Turn<'a>> {
    let mut turns: VecDeque<_> = wanted.iter().map(|&constant| Turn { constant, calls: VecDeque::new() }).collect();
    let (mut used, mut written) = (SecondaryMap::with_default(NEVER), SecondaryMap::with_default(NEVER));
    turns.iter().enumerate().for_each(|(at, turn)| used[turn.constant] = at);
    for (number, call) in calls(plan).into_iter().enumerate().rev() {
        let target = target(plan, call);
        if used[target] != NEVER {
            let at = call.buffers.iter().map(|&id| written[id]).fold(used[target], usize::min);
            for &id in &call.buffers {
                if slots[id].is_none() || used[id] != NEVER {
                    used[id] = at.min(used[id]);
                }
            }
            written[target] = at;
            turns[at].calls.push_front((number, call));
        }
    }
    turns
}

/// Refuses a setup that would keep the compiler busy for hours, though it needs little memory.
fn check_work(plan: &Plan) -> Result<(), Failure> {
    let is_endless =
        |call: &Call| plan.transfer(call).is_none() && plan.kernel(call).most_trips() > MOST_ELEMENTS_FOLDED;
    let Some(step) = plan.setup.iter().find(|step| step.call().is_some_and(is_endless)) else { return Ok(()) };
    let message = format!("folding its constants is too much work: the limit is {MOST_ELEMENTS_FOLDED} elements");
    Err(Failure { origin: step.origin.clone(), message })
}

pub fn source(buffer: &Buffer) -> Option<&Tensor> {
    match &buffer.storage {
        Storage::Constant(tensor) => Some(tensor),
        _ => None,
    }
}

pub fn calls(plan: &Plan) -> Vec<&Call> {
    plan.setup.iter().filter_map(|step| step.call()).collect()
}

/// The setup writes one buffer in each call.
pub fn target(plan: &Plan, call: &Call) -> BufferId {
    plan.writes(call).next().expect("a call writes")
}

pub fn bytes_of(buffer: &Buffer) -> usize {
    buffer.bytes().known().expect("a constant's size is a number") as usize
}

pub fn short_of_memory(shortage: Shortage) -> Failure {
    Failure { origin: Origin::default(), message: shortage.to_string() }
}
