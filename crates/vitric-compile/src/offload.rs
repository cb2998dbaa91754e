//! A session's device, and the weights that it has sent there.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use vitric_generate::Failure;
use vitric_pass::{Counter, Counters, Origin};
use vitric_plan::{BufferId, Plan};
use vitric_runtime::Pool;
use vitric_vulkan::{Device, Fault, Queue, Region, Tally};

use crate::setup::bytes_of;
use crate::weights::HistoryId;

const DEVICE_BYTES: Counter = Counter::new("weights", "device_bytes", "Number of bytes uploaded once");
const SUBMISSIONS: Counter = Counter::new("device", "submissions", "Number of submissions in all runs");
const RECORDINGS: Counter = Counter::new("device", "recordings", "Number of those that had to be recorded");
const UPLOADED: Counter = Counter::new("device", "uploaded_bytes", "Number of bytes uploaded in all runs");
const DOWNLOADED: Counter = Counter::new("device", "downloaded_bytes", "Number of bytes downloaded in all runs");

/// Weights go up in pieces of this size, so that they take little of the host's memory on their way.
const PIECE_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Offload {
    pub device: Arc<Device>,
    pub pool: Arc<Pool>,
    tally: Arc<Tally>,
}

impl Offload {
    pub fn new(device: Arc<Device>, pool: &Arc<Pool>) -> Self {
        Self { device, pool: Arc::clone(pool), tally: Arc::default() }
    }

    /// For runs.
    pub(crate) fn queue(&self) -> vitric_vulkan::Result<Queue> {
        Queue::new(&self.device, &self.pool, &self.tally)
    }

    /// Adds what all runs have asked of the device.
    pub fn count(&self, counters: &mut Counters) {
        let Tally { submissions, recordings, uploaded_bytes, downloaded_bytes } = &*self.tally;
        let all = [
            (SUBMISSIONS, submissions),
            (RECORDINGS, recordings),
            (UPLOADED, uploaded_bytes),
            (DOWNLOADED, downloaded_bytes),
        ];
        all.into_iter().for_each(|(counter, count)| counters.add(counter, count.load(Relaxed) as usize));
    }
}

pub(crate) fn failure(error: vitric_vulkan::Error) -> Failure {
    Failure { origin: Origin::default(), message: error.to_string() }
}

/// The weights that lie on the device, by their histories.
pub(crate) type Resident = FxHashMap<HistoryId, Weak<Region>>;

/// One program's weights, on their way to the device.
pub(crate) struct Uploads {
    /// For each buffer on the device.
    pub regions: Vec<(BufferId, HistoryId, Arc<Region>)>,
    /// Each buffer on the host whose contents have yet to go up, and their address there.
    pub missing: Vec<(BufferId, u64)>,
    queue: Queue,
    staged_bytes: usize,
}

impl Uploads {
    pub fn new(
        Offload { device, pool, .. }: &Offload,
        plan: &Plan,
        history: impl Fn(BufferId) -> HistoryId,
        resident: &Resident,
        counters: &mut Counters,
    ) -> Result<Self, Failure> {
        let transfers = Vec::from_iter(plan.setup.iter().filter_map(|step| plan.transfer(step.call()?)));
        let earlier = |&(_, to): &(BufferId, BufferId)| Some((history(to), resident.get(&history(to))?.upgrade()?));
        let mut found: FxHashMap<HistoryId, Arc<Region>> = transfers.iter().filter_map(earlier).collect();
        let mut seen: rustc_hash::FxHashSet<HistoryId> = found.keys().copied().collect();
        let new = Vec::from_iter(transfers.iter().filter(|(_, to)| seen.insert(history(*to))));
        let sizes = Vec::from_iter(new.iter().map(|(_, to)| bytes_of(&plan.buffers[*to])));
        found.extend(new.iter().map(|(_, to)| history(*to)).zip(Region::allocate(device, &sizes).map_err(failure)?));
        counters.add(DEVICE_BYTES, sizes.iter().sum());
        Ok(Self {
            regions: transfers.iter().map(|&(_, to)| (to, history(to), Arc::clone(&found[&history(to)]))).collect(),
            missing: new.iter().map(|&&(from, to)| (from, found[&history(to)].address())).collect(),
            queue: Queue::new(device, pool, &Arc::default()).map_err(failure)?,
            staged_bytes: 0,
        })
    }

    /// `bytes` are those of the buffer that is missing at this address.
    #[allow(unsafe_code)]
    pub fn send(&mut self, address: u64, bytes: &[u8]) -> Result<(), Failure> {
        for (start, piece) in (address..).step_by(PIECE_BYTES).zip(bytes.chunks(PIECE_BYTES)) {
            if self.staged_bytes + piece.len() > PIECE_BYTES {
                self.flush()?;
            }
            self.staged_bytes += piece.len();
            // SAFETY: the region has the buffer's size, and outlives the queue's next wait.
            unsafe { self.queue.upload(start, piece) }.map_err(Fault::of_transfer).map_err(failure)?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        self.staged_bytes = 0;
        self.queue.wait().map_err(Fault::of_transfer).map_err(failure)
    }
}
