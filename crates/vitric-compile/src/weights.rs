//! A session's packed weights and folded constants, which its programs share.

use std::cmp::Reverse;
use std::sync::Arc;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use vitric_generate::Failure;
use vitric_pass::{Counter, Counters};
use vitric_plan::{Buffer, BufferId, Call, Kernel, Kind, Plan, Space};
use vitric_runtime::{Budget, Context, Slot, WeakSlot};
use vitric_vulkan::Region;

use crate::executable::Executable;
use crate::offload::{Offload, Resident, Uploads};
use crate::setup::{Setup, Slots, bytes_of, calls, short_of_memory, source, target};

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

pub type HistoryId = usize;

/// What the session's programs have prepared. It lasts as long as one of them does.
#[derive(Default)]
pub struct Weights {
    histories: FxHashMap<History, HistoryId>,
    prepared: FxHashMap<HistoryId, WeakSlot>,
    resident: Resident,
}

/// The address of each constant or prepared buffer that a program reads, and what keeps them valid.
pub struct Constants {
    addresses: Vec<u64>,
    _sources: Vec<vitric_graph::Tensor>,
    _slots: Vec<Slot>,
    _regions: Vec<Arc<Region>>,
}

impl Constants {
    pub fn table(&self) -> u64 {
        self.addresses.as_ptr() as u64
    }
}

/// What the calls write, in the order of their last writes, but with the largest packed weights first: a source is in
/// memory beside its packed form, which costs least while little else is.
fn order(plan: &Plan, calls: &[&Call]) -> Vec<BufferId> {
    let is_first = |call: &Call| {
        let from_sources = plan.reads(call).all(|id| source(&plan.buffers[id]).is_some());
        from_sources && plan.kernel(call).kind == Kind::Pack
    };
    let (mut calls, mut seen) = (calls.to_vec(), EntitySet::new());
    calls.sort_by_cached_key(|call| Reverse(is_first(call).then(|| bytes_of(&plan.buffers[target(plan, call)]))));
    let mut order = Vec::from_iter(calls.iter().rev().map(|call| target(plan, call)).filter(|&id| seen.insert(id)));
    order.reverse();
    order
}

impl Weights {
    /// `release` drops the resident pages of the model's files, which are read once and then not needed.
    pub fn prepare(
        &mut self,
        executable: &Executable,
        context: Context,
        offload: Option<&Offload>,
        release: &dyn Fn(),
        counters: &mut Counters,
    ) -> Result<Constants, Failure> {
        let plan = &executable.interface.plan;
        let calls = calls(plan);
        let (history, mut needed, mut kept) = (self.trace(plan, &calls), order(plan, &calls), EntitySet::new());
        kept.extend(plan.steps().skip(calls.len()).flat_map(|step| step.buffers()));
        needed.retain(|&id| kept.contains(id) && plan.buffers[id].space == Space::Host);
        let (slots, mut wanted) = self.place(plan, &history, &needed, context.budget(), counters)?;
        let uploads = offload.map(|it| Uploads::new(it, plan, |id| history[id], &self.resident, counters));
        let (mut uploads, staying) = (uploads.transpose()?, wanted.len());
        // What only the device reads is made, sent and freed in turn.
        let missing = uploads.iter().flat_map(|it| it.missing.clone());
        let (shared, passing): (Vec<_>, Vec<_>) = missing.partition(|&(id, _)| kept.contains(id));
        wanted.extend(passing.iter().map(|&(id, _)| id));

        let mut setup = Setup::new(executable, context, release, &wanted, slots, kept)?;
        (0..staying).try_for_each(|_| setup.advance().map(drop))?;
        if let Some(uploads) = &mut uploads {
            shared.iter().try_for_each(|&(id, address)| uploads.send(address, setup.contents(id)))?;
            passing.iter().try_for_each(|&(_, address)| uploads.send(address, setup.advance()?))?;
            uploads.flush()?;
        }
        release();
        for &id in &needed {
            self.prepared.insert(history[id], setup.slots[id].as_ref().expect("it has been placed").downgrade());
        }
        let (mut addresses, mut regions) =
            (Vec::from_iter(plan.buffers.keys().map(|id| setup.address(id))), Vec::new());
        for (id, history, region) in uploads.into_iter().flat_map(|it| it.regions) {
            addresses[id.index()] = region.address();
            self.resident.insert(history, Arc::downgrade(regions.push_mut(region)));
        }
        Ok(Constants {
            addresses,
            _regions: regions,
            _sources: plan.buffers.values().filter_map(source).cloned().collect(),
            _slots: setup.finish(),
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
    ) -> Result<(Slots, Vec<BufferId>), Failure> {
        let earlier = |id: BufferId| Some((history[id], self.prepared.get(&history[id])?.upgrade()?));
        let mut found: FxHashMap<HistoryId, Slot> = needed.iter().filter_map(|&id| earlier(id)).collect();
        let mut seen: rustc_hash::FxHashSet<HistoryId> = found.keys().copied().collect();
        let new: Vec<BufferId> = needed.iter().copied().filter(|&id| seen.insert(history[id])).collect();
        let sizes: Vec<usize> = new.iter().map(|&id| bytes_of(&plan.buffers[id])).collect();
        found.extend(new.iter().map(|&id| history[id]).zip(Slot::allocate(budget, &sizes).map_err(short_of_memory)?));
        counters.add(PREPARED_BYTES, sizes.iter().sum());
        counters.add(SHARED, needed.len() - new.len());

        let mut slots = Slots::new();
        needed.iter().for_each(|&id| slots[id] = Some(found[&history[id]].clone()));
        Ok((slots, new))
    }
}
