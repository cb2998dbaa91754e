//! A session's packed weights and folded constants, which its programs share.

use std::cmp::Reverse;
use std::sync::{Arc, Weak};

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use vitric_pass::{Counter, Counters};
use vitric_plan::{Buffer, BufferId, Call, Kernel, Kind, Plan};
use vitric_runtime::{Block, Budget};

use super::executable::Executable;
use super::setup::{Setup, Share, Shares, allocate, bytes_of, calls, check_work, source, target};
use super::{Compiler, Failure};

const PREPARED_BYTES: Counter = Counter::new("weights", "prepared_bytes", "Number of bytes packed or folded");
const SHARED: Counter = Counter::new("weights", "shared", "Number of packed weights that were already there");

/// How a buffer's contents came about. Buffers with the same history hold the same bytes.
#[derive(PartialEq, Eq, Hash)]
enum History {
    /// A constant, or a prepared buffer before its first write.
    Start(Buffer),
    /// After a kernel has run on buffers with these histories.
    After(Arc<Kernel>, Vec<HistoryId>),
}

type HistoryId = usize;

/// What the session's programs have prepared. It lasts as long as one of them does.
#[derive(Default)]
pub struct Weights {
    histories: FxHashMap<History, HistoryId>,
    prepared: FxHashMap<HistoryId, (Weak<Block>, u64)>,
}

/// The address of each constant or prepared buffer that a program reads, and what keeps them valid.
pub struct Constants {
    addresses: Vec<u64>,
    _sources: Vec<vitric_graph::Tensor>,
    _blocks: Vec<Arc<Block>>,
}

impl Constants {
    pub fn table(&self) -> u64 {
        self.addresses.as_ptr() as u64
    }
}

/// The calls' numbers, with the largest weights first: a source is in memory beside its packed form, which costs least
/// while little else is.
fn order(plan: &Plan, calls: &[&Call]) -> Vec<usize> {
    let is_first = |call: &Call| {
        let from_sources = plan.reads(call).all(|id| source(&plan.buffers[id]).is_some());
        from_sources && plan.kernel(call).kind == Kind::Pack
    };
    let mut order: Vec<usize> = (0..calls.len()).collect();
    order.sort_by_cached_key(|&it| {
        Reverse(is_first(calls[it]).then(|| bytes_of(&plan.buffers[target(plan, calls[it])])))
    });
    order
}

impl Weights {
    /// `release` drops the resident pages of the model's files, which are read once and then not needed.
    pub fn prepare(
        &mut self,
        executable: &Executable,
        compiler: &Compiler,
        release: &dyn Fn(),
        counters: &mut Counters,
    ) -> Result<Constants, Failure> {
        let plan = &executable.interface.plan;
        let calls = calls(plan);
        let (history, order) = (self.trace(plan, &calls), order(plan, &calls));
        let mut kept = EntitySet::new();
        kept.extend(plan.steps().skip(calls.len()).flat_map(|step| step.buffers()));
        let targets = order.iter().map(|&number| target(plan, calls[number]));
        let needed: Vec<BufferId> = targets.filter(|&id| kept.contains(id)).collect();
        let (shares, wanted) = self.place(plan, &history, &needed, &compiler.budget, counters)?;
        check_work(plan)?;

        let mut setup = Setup { executable, compiler, shares, kept };
        setup.copy_small_constants()?;
        release();
        setup.run(order.into_iter().map(|number| (number, calls[number])), wanted, release)?;
        release();
        for &id in &needed {
            let share = setup.shares[id].as_ref().expect("it has been placed");
            self.prepared.insert(history[id], (Arc::downgrade(&share.block), share.address));
        }
        Ok(Constants {
            addresses: plan.buffers.keys().map(|id| setup.address(id)).collect(),
            _sources: plan.buffers.values().filter_map(source).cloned().collect(),
            _blocks: setup.shares.values().flatten().map(|share| Arc::clone(&share.block)).collect(),
        })
    }

    /// Each of these constants with its history, which is the same in any plan that makes it in the same way.
    pub fn histories(&mut self, plan: &Plan, ids: impl Iterator<Item = BufferId>) -> Vec<(BufferId, HistoryId)> {
        let calls = calls(plan);
        let (history, mut written) = (self.trace(plan, &calls), EntitySet::new());
        written.extend(calls.iter().map(|call| target(plan, call)));
        let mut of =
            |id| if written.contains(id) { history[id] } else { self.name(History::Start(plan.buffers[id].clone())) };
        ids.map(|id| (id, of(id))).collect()
    }

    /// The history that each buffer has at the end of the setup.
    fn trace(&mut self, plan: &Plan, calls: &[&Call]) -> SecondaryMap<BufferId, HistoryId> {
        let mut known: SecondaryMap<BufferId, Option<HistoryId>> = SecondaryMap::new();
        let mut history = SecondaryMap::new();
        for call in calls {
            let mut so_far =
                |&id: &BufferId| *known[id].get_or_insert_with(|| self.name(History::Start(plan.buffers[id].clone())));
            let before = call.buffers.iter().map(&mut so_far).collect();
            let (written, after) =
                (target(plan, call), self.name(History::After(Arc::clone(&plan.kernels[call.kernel]), before)));
            (known[written], history[written]) = (Some(after), after);
        }
        history
    }

    fn name(&mut self, history: History) -> HistoryId {
        let next = self.histories.len();
        *self.histories.entry(history).or_insert(next)
    }

    /// Memory for each prepared buffer that the program reads, and which of them have still to be written.
    fn place(
        &self,
        plan: &Plan,
        history: &SecondaryMap<BufferId, HistoryId>,
        needed: &[BufferId],
        budget: &Arc<Budget>,
        counters: &mut Counters,
    ) -> Result<(Shares, EntitySet<BufferId>), Failure> {
        let earlier = |id: BufferId| {
            let (block, address) = self.prepared.get(&history[id])?;
            Some((history[id], Share { block: block.upgrade()?, address: *address }))
        };
        let mut found: FxHashMap<HistoryId, Share> = needed.iter().filter_map(|&id| earlier(id)).collect();
        let mut seen: rustc_hash::FxHashSet<HistoryId> = found.keys().copied().collect();
        let new: Vec<BufferId> = needed.iter().copied().filter(|&id| seen.insert(history[id])).collect();
        let sizes: Vec<usize> = new.iter().map(|&id| bytes_of(&plan.buffers[id])).collect();
        found.extend(new.iter().map(|&id| history[id]).zip(allocate(&sizes, budget)?));
        counters.add(PREPARED_BYTES, sizes.iter().sum());
        counters.add(SHARED, needed.len() - new.len());

        let (mut shares, mut wanted) = (SecondaryMap::new(), EntitySet::new());
        needed.iter().for_each(|&id| shares[id] = Some(found[&history[id]].clone()));
        wanted.extend(new);
        Ok((shares, wanted))
    }
}
