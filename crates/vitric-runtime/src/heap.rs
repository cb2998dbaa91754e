//! The blocks of one run, and the spare ones kept for the next.
//!
//! A request that no spare block fits replaces one. So there are never more temporary blocks than were once in use
//! together, and since they only grow, runs of bounded sizes soon stop allocating. They are given back once many runs
//! in a row have needed only a small part of them.

use std::sync::{Arc, Weak};

use vitric_abi::Purpose;

use crate::block::Returns;
use crate::memory::Memory;
use crate::{Block, Budget, Policy, Shortage};

/// Smaller outputs are left to the global allocator, which reuses them well by itself.
const LARGE_OUTPUT: usize = 16 << 10;

/// Runs that need less than a quarter of the spare blocks, after which those are given back.
const MOST_SMALL_RUNS: u32 = 32;
/// Less spare memory than this is not worth the page faults that giving it back may cost.
const LEAST_GIVEN_BACK: usize = 4 << 20;

struct Live {
    memory: Memory,
    bytes: usize,
    purpose: Purpose,
}

#[derive(Default)]
pub(crate) struct Heap {
    live: Vec<Live>,
    spare: Vec<Memory>,
    returns: Arc<Returns>,
    large_outputs: usize,
    /// The bytes of this run's blocks, those that it has handed out included: now, and at their most.
    used: usize,
    peak: usize,
    /// How many runs in a row have been small.
    small_runs: u32,
    /// Each live block takes its `bytes` of this.
    pub budget: Arc<Budget>,
    /// Why this run was refused a block.
    pub shortage: Option<Shortage>,
}

impl Heap {
    pub fn allocate(&mut self, bytes: usize, purpose: Purpose) -> Option<*mut u8> {
        self.allocate_with_room(bytes, bytes, purpose)
    }

    fn allocate_with_room(&mut self, bytes: usize, room: usize, purpose: Purpose) -> Option<*mut u8> {
        let memory = self.budget.spend(bytes, || match purpose {
            _ if !Policy::current().is_pooled() => Memory::new(bytes),
            Purpose::Temporary => reuse(&mut self.spare, room, usize::MAX),
            Purpose::Output if room < LARGE_OUTPUT => Memory::new(room),
            // The caller may keep an output for long, so it gets no block far larger than itself.
            Purpose::Output => reuse(&mut self.returns.lock(), room, room.saturating_mul(2)),
        });
        let memory = memory.map_err(|shortage| self.shortage = Some(shortage)).ok()?;
        let start = memory.start();
        self.count(0, bytes);
        self.live.push(Live { memory, bytes, purpose });
        Some(start)
    }

    /// Frees `previous` and carries its contents over, in place if there is room.
    pub fn reallocate(&mut self, previous: *mut u8, bytes: usize, purpose: Purpose) -> Option<*mut u8> {
        let index = self.position(previous);
        let old = &mut self.live[index];
        let (kept, capacity) = (old.bytes.min(bytes), old.memory.capacity());
        if bytes <= capacity && purpose == old.purpose && Policy::current().is_pooled() {
            let growth = self.budget.spend(bytes - kept, || Some(()));
            growth.map_err(|shortage| self.shortage = Some(shortage)).ok()?;
            let before = std::mem::replace(&mut old.bytes, bytes);
            self.budget.give_back(before - kept);
            self.count(before, bytes);
            return Some(previous);
        }
        let room = if bytes > capacity { bytes.max(capacity + capacity / 2) } else { bytes };
        let start = self.allocate_with_room(bytes, room, purpose)?;
        let (new, earlier) = self.live.split_last_mut().expect("a block has been added");
        new.memory.copy_from(&earlier[index].memory, kept);
        self.free(previous);
        Some(start)
    }

    pub fn free(&mut self, start: *const u8) {
        let live = self.live.swap_remove(self.position(start));
        self.reclaim(live);
    }

    pub fn take(&mut self, start: *const u8) -> Block {
        let Live { memory, bytes, .. } = self.live.swap_remove(self.position(start));
        self.budget.give_back(bytes);
        if bytes < LARGE_OUTPUT {
            return Block::lent(memory, bytes, Weak::new());
        }
        self.large_outputs += 1;
        Block::lent(memory, bytes, Arc::downgrade(&self.returns))
    }

    pub fn finish(&mut self) {
        while let Some(live) = self.live.pop() {
            self.reclaim(live);
        }
        self.shortage = None;
        let outputs = std::mem::take(&mut self.large_outputs);
        if outputs > 0 {
            let mut returned = self.returns.lock();
            let missing = outputs.saturating_sub(returned.len());
            returned.reserve_exact(missing);
        }
        self.shrink();
    }

    fn count(&mut self, freed: usize, taken: usize) {
        self.used = self.used - freed + taken;
        self.peak = self.peak.max(self.used);
    }

    fn shrink(&mut self) {
        let (needed, mut returned) = (std::mem::take(&mut self.peak), self.returns.lock());
        let spare: usize = self.spare.iter().chain(returned.iter()).map(Memory::capacity).sum();
        self.used = 0;
        self.small_runs = if spare >= LEAST_GIVEN_BACK && needed < spare / 4 { self.small_runs + 1 } else { 0 };
        if self.small_runs == MOST_SMALL_RUNS {
            self.spare.clear();
            returned.clear();
            self.small_runs = 0;
        }
    }

    fn reclaim(&mut self, live: Live) {
        self.budget.give_back(live.bytes);
        self.count(live.bytes, 0);
        if live.purpose == Purpose::Temporary && Policy::current().is_pooled() {
            self.spare.push(live.memory);
        }
    }

    fn position(&self, start: *const u8) -> usize {
        let is_it = |live: &Live| std::ptr::eq(live.memory.start(), start);
        self.live.iter().rposition(is_it).expect("a program names only blocks that it holds")
    }
}

/// The tightest spare block of `bytes..=limit` bytes, or else a new one in place of the nearest misfit.
fn reuse(spare: &mut Vec<Memory>, bytes: usize, limit: usize) -> Option<Memory> {
    let fits = |memory: &Memory| (bytes..=limit).contains(&memory.capacity());
    let nearest = (0..spare.len()).min_by_key(|&i| (!fits(&spare[i]), spare[i].capacity().abs_diff(bytes)));
    // The headroom lets sizes that creep upwards allocate only now and then.
    let headroom = nearest.map_or(0, |_| bytes / 4);
    nearest.map(|i| spare.swap_remove(i)).filter(fits).or_else(|| Memory::replaceable(bytes.checked_add(headroom)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spare_bytes(heap: &Heap) -> usize {
        heap.spare.iter().chain(heap.returns.lock().iter()).map(Memory::capacity).sum()
    }

    #[test]
    fn a_repeated_run_gets_the_same_blocks() {
        let mut heap = Heap::default();
        let mut run = || {
            let blocks = [100, 5_000_000, 0].map(|bytes| heap.allocate(bytes, Purpose::Temporary).unwrap());
            let output = heap.allocate(1 << 20, Purpose::Output).unwrap();
            let output = heap.take(output);
            heap.finish();
            (blocks, output.as_ptr())
        };
        assert_eq!(run(), run());
        assert!(spare_bytes(&heap) > 6_000_000);
    }

    #[test]
    fn growing_sizes_keep_memory_in_proportion() {
        let mut heap = Heap::default();
        for bytes in (1..2000).map(|step| step * 1000) {
            heap.allocate(bytes, Purpose::Temporary).unwrap();
            let output = heap.allocate(bytes, Purpose::Output).unwrap();
            let output = heap.take(output);
            heap.finish();
            drop(output);
            assert!(spare_bytes(&heap) <= 3 * bytes);
        }
    }

    #[test]
    fn a_huge_run_is_forgotten_after_many_small_ones_in_a_row() {
        let run = |heap: &mut Heap, bytes| {
            heap.allocate(bytes, Purpose::Temporary).unwrap();
            let output = heap.allocate(bytes, Purpose::Output).unwrap();
            let output = heap.take(output);
            heap.finish();
            drop(output);
        };
        let mut heap = Heap::default();
        for _ in 0..3 {
            run(&mut heap, 64 << 20);
            (1..MOST_SMALL_RUNS).for_each(|_| run(&mut heap, 1000));
            assert!(spare_bytes(&heap) >= 128 << 20);
        }
        (0..2).for_each(|_| run(&mut heap, 1000));
        assert!(spare_bytes(&heap) < 10_000);
    }

    #[test]
    fn only_live_bytes_count_against_the_budget() {
        let mut heap = Heap { budget: Arc::new(Budget::new(Some(1000))), ..Heap::default() };
        let _weights = Block::within(&heap.budget, 100).unwrap();
        for _ in 0..3 {
            let output = heap.allocate(400, Purpose::Output).unwrap();
            let output = heap.reallocate(output, 300, Purpose::Output).unwrap();
            heap.allocate(600, Purpose::Temporary).unwrap();
            assert_eq!(heap.reallocate(output, 301, Purpose::Output), None);
            assert!(heap.shortage.unwrap().to_string().ends_with("1001 bytes are needed, and the limit is 1000"));
            heap.take(output);
            heap.finish();
        }
    }

    #[test]
    fn a_growing_block_seldom_moves() {
        let mut heap = Heap::default();
        let mut block = heap.allocate(0, Purpose::Output).unwrap();
        let mut moves = 0;
        for bytes in 1..100_000 {
            let grown = heap.reallocate(block, bytes, Purpose::Output).unwrap();
            moves += usize::from(grown != block);
            block = grown;
        }
        assert!(moves < 20, "{moves}");
        assert_eq!(heap.take(block).len(), 99_999);
    }
}
