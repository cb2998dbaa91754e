//! Runs a plan's setup for one constant after another, so that only one of them need be in memory.
#![allow(unsafe_code)]

use std::collections::VecDeque;

use cranelift_entity::{EntitySet, SecondaryMap};
use vitric_plan::{BufferId, Call, Plan};
use vitric_runtime::Context;

use super::executable::Executable;
use super::setup::{Resident, Setup, Shares, bytes_of, calls, check_work, source, target};
use super::{Compiler, Failure};

/// The turn of what no wanted constant depends on.
const NEVER: usize = usize::MAX;

pub struct Stream<'a> {
    setup: Setup<'a>,
    context: Context,
    resident: Resident<'a>,
    turns: VecDeque<Turn<'a>>,
    /// How many of the remaining calls and turns need each buffer.
    uses: SecondaryMap<BufferId, usize>,
    /// The constant that was given last.
    given: Option<BufferId>,
}

/// A constant, and the numbered calls that it is the first to need.
struct Turn<'a> {
    constant: BufferId,
    calls: VecDeque<(usize, &'a Call)>,
}

impl<'a> Stream<'a> {
    pub fn new(
        executable: &'a Executable,
        compiler: &'a Compiler,
        wanted: impl Iterator<Item = BufferId>,
    ) -> Result<Self, Failure> {
        let plan = &executable.interface.plan;
        check_work(plan)?;
        let (turns, mut uses) = (turns(plan, wanted), SecondaryMap::new());
        for Turn { constant, calls } in &turns {
            calls.iter().flat_map(|(_, call)| &call.buffers).chain([constant]).for_each(|&id| uses[id] += 1);
        }
        let mut setup = Setup { executable, compiler, shares: Shares::new(), kept: EntitySet::new() };
        setup.copy_small_constants()?;
        let (context, resident) = (compiler.context(), Resident::new(&compiler.release));
        Ok(Self { setup, context, resident, turns, uses, given: None })
    }

    /// The contents of the next of the wanted constants.
    pub fn advance(&mut self) -> Result<&[u8], Failure> {
        let done = self.given.take();
        self.finish_with(done.as_slice());
        let Turn { constant, calls } = self.turns.pop_front().expect("another constant is wanted");
        for (number, call) in calls {
            self.setup.make_call(number, call, &mut self.context)?;
            self.finish_with(&call.buffers);
        }
        self.given = Some(constant);
        let buffer = &self.setup.plan().buffers[constant];
        if let Some(tensor) = source(buffer) {
            return Ok(&tensor.data);
        }
        let share = self.setup.shares[constant].as_ref().expect("the setup writes each prepared buffer");
        // SAFETY: the setup has written all of the buffer, and only the next turn can free it.
        Ok(unsafe { std::slice::from_raw_parts(share.address as *const u8, bytes_of(buffer)) })
    }

    fn finish_with(&mut self, buffers: &[BufferId]) {
        for &id in buffers {
            self.uses[id] -= 1;
            if self.uses[id] == 0 {
                self.setup.shares[id] = None;
            }
        }
        self.resident.add(self.setup.plan(), buffers);
    }
}

/// Each call comes as late as it can: before whatever uses its target, and before whatever writes to its buffers next.
fn turns(plan: &Plan, wanted: impl Iterator<Item = BufferId>) -> VecDeque<Turn<'_>> {
    let mut turns: VecDeque<_> = wanted.map(|constant| Turn { constant, calls: VecDeque::new() }).collect();
    let (mut used, mut written) = (SecondaryMap::with_default(NEVER), SecondaryMap::with_default(NEVER));
    turns.iter().enumerate().for_each(|(at, turn)| used[turn.constant] = at);
    for (number, call) in calls(plan).into_iter().enumerate().rev() {
        let target = target(plan, call);
        if used[target] != NEVER {
            let at = call.buffers.iter().map(|&id| written[id]).fold(used[target], usize::min);
            call.buffers.iter().for_each(|&id| used[id] = at.min(used[id]));
            written[target] = at;
            turns[at].calls.push_front((number, call));
        }
    }
    turns
}
