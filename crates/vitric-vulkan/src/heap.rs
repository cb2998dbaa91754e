//! The device's blocks of one run, and the spare ones kept for the next. The same requests get the same blocks, run
//! after run, so that their recordings fit again.

use std::sync::Arc;

use crate::{Device, Memory, Result};

/// A spare block that so many runs have not needed is given back.
const MOST_RUNS_IDLE: u32 = 32;
/// Any block up to this size will do for any request that it holds.
const SMALL_BLOCK: usize = 64 << 10;

#[derive(Default)]
pub struct Heap {
    /// Each with the bytes that were asked for.
    live: Vec<(Memory, usize)>,
    /// Each with the runs since it was used.
    spare: Vec<(Memory, u32)>,
}

/// Rounded up by an eighth at most, so that sizes which creep upwards need a new block only now and then.
pub fn with_headroom(device: &Device, bytes: usize) -> usize {
    let roomy = bytes.checked_next_multiple_of(1 << bytes.max(1 << 12).ilog2().saturating_sub(3));
    roomy.filter(|&it| it as u64 <= device.adapter.largest_block).unwrap_or(bytes)
}

impl Heap {
    pub fn allocate(&mut self, device: &Arc<Device>, bytes: usize, room: usize) -> Result<u64> {
        let fits = |&at: &usize| (room..=room.saturating_mul(2).max(SMALL_BLOCK)).contains(&self.spare[at].0.bytes());
        let tightest =
            (0..self.spare.len()).filter(fits).min_by_key(|&at| (self.spare[at].0.bytes(), self.spare[at].0.number));
        let memory = match tightest {
            Some(at) => self.spare.swap_remove(at).0,
            None => Memory::new(device, with_headroom(device, room))?,
        };
        Ok(self.live.push_mut((memory, bytes)).0.address())
    }

    /// Has a block hold so many bytes if it has the room. Otherwise gives the bytes that it holds.
    pub fn resize(&mut self, address: u64, bytes: usize) -> Option<usize> {
        let at = self.position(address);
        let (memory, held) = &mut self.live[at];
        if bytes > memory.bytes() {
            return Some(*held);
        }
        *held = bytes;
        None
    }

    pub fn take(&mut self, address: u64) -> Memory {
        self.live.swap_remove(self.position(address)).0
    }

    /// Commands that are yet to run may still use it, as later ones will wait for them.
    pub fn keep(&mut self, memory: Memory) {
        self.spare.push((memory, 0));
    }

    /// No command may be waiting to run, here and below.
    pub fn drop_spares(&mut self) {
        self.spare.clear();
    }

    pub fn finish(&mut self) {
        self.spare.iter_mut().for_each(|(_, idle)| *idle += 1);
        self.spare.retain(|&(_, idle)| idle <= MOST_RUNS_IDLE);
        self.spare.extend(self.live.drain(..).map(|(memory, _)| (memory, 0)));
    }

    fn position(&self, address: u64) -> usize {
        self.live
            .iter()
            .rposition(|(memory, _)| memory.address() == address)
            .expect("a program names only blocks that it holds")
    }
}
