//! Owned storage that outlives a run: outputs and packed weights.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::memory::{CACHE_LINE, HUGE_PAGE, Memory};
use crate::{Budget, Policy, Pool, Shortage};

/// Bytes that start at a multiple of 64 and are not cleared.
#[derive(Debug)]
pub struct Block {
    /// Absent only while the block is dropped.
    memory: Option<Memory>,
    len: usize,
    home: Weak<Returns>,
    /// And the bytes that it takes of that.
    budget: Option<(Arc<Budget>, usize)>,
}

impl Block {
    /// `None` if the system has no such amount to give.
    pub fn new(bytes: usize) -> Option<Self> {
        Some(Self::lent(Memory::new(bytes)?, bytes, Weak::new()))
    }

    /// One that counts against the budget for as long as it lives.
    pub(crate) fn within(budget: &Arc<Budget>, bytes: usize) -> Result<Self, Shortage> {
        let mut block = budget.spend(bytes, || Self::new(bytes))?;
        block.budget = Some((Arc::clone(budget), bytes));
        Ok(block)
    }

    pub(crate) fn lent(memory: Memory, len: usize, home: Weak<Returns>) -> Self {
        Self { memory: Some(memory), len, home, budget: None }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Stays the same when the block is moved.
    pub fn as_ptr(&self) -> *const u8 {
        self.start()
    }

    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.start()
    }

    /// Readies the pages of a block that is being filled in order, as far as `bytes` and a little beyond, each on one
    /// thread. Threads that fault on one huge page together each clear a page for it, and all but one are thrown away.
    fn populate(&self, bytes: Range<usize>, pool: &Pool) {
        let Some(memory) = &self.memory else { return };
        let group = HUGE_PAGE * pool.threads();
        let end = bytes.end.next_multiple_of(group).min(self.len);
        let pages = bytes.start.next_multiple_of(group) / HUGE_PAGE..end.div_ceil(HUGE_PAGE);
        pool.map(pages.collect(), |page| memory.populate(page));
    }

    fn start(&self) -> *mut u8 {
        self.memory.as_ref().map_or(std::ptr::null_mut(), Memory::start)
    }

    /// Keeps the first `len` bytes, and lets safe code read them.
    ///
    /// # Safety
    /// They have all been written, and nothing else writes to them again.
    pub unsafe fn filled(mut self, len: usize) -> Filled {
        assert!(len <= self.len, "a block of {} bytes cannot hold {len}", self.len);
        self.len = len;
        Filled(self)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.budget.iter().for_each(|(budget, bytes)| budget.give_back(*bytes));
        if let (Some(home), Some(memory)) = (self.home.upgrade(), self.memory.take())
            // In a forked child, the lock may be held by a thread that is no more.
            && let Ok(mut spare) = home.0.try_lock()
            && spare.len() < spare.capacity()
        {
            spare.push(memory);
        }
    }
}

/// A block whose bytes have all been written.
#[derive(Debug)]
pub struct Filled(Block);

impl Filled {
    pub fn copied(bytes: &[u8]) -> Option<Self> {
        let block = Block::new(bytes.len())?;
        // SAFETY: the block is new, and of this length.
        unsafe { block.start().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Some(Self(block))
    }

    pub fn zeroed(len: usize) -> Option<Self> {
        let memory = if Policy::current().is_pooled() { Memory::replaceable(len) } else { Memory::new(len) }?;
        // Fresh pages take no memory until they are written.
        if !memory.is_fresh() {
            // SAFETY: the memory is new, and at least this long.
            unsafe { memory.start().write_bytes(0, len) };
        }
        Some(Self(Block::lent(memory, len, Weak::new())))
    }
}

impl AsMut<[u8]> for Filled {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: these bytes are initialised, and reached only through `self`.
        unsafe { std::slice::from_raw_parts_mut(self.0.start(), self.0.len) }
    }
}

impl AsRef<[u8]> for Filled {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: these bytes are initialised, and change only through `self`.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr(), self.0.len) }
    }
}

/// One buffer's bytes, within a block that several share so that it is worth huge pages.
#[derive(Clone, Debug)]
pub struct Slot {
    block: Arc<Block>,
    bytes: Range<usize>,
}

/// Does not keep its block alive.
pub struct WeakSlot(Weak<Block>, Range<usize>);

impl Slot {
    /// One for each size.
    pub fn allocate(budget: &Arc<Budget>, sizes: &[usize]) -> Result<Vec<Self>, Shortage> {
        let (together, alignment) = if Policy::current().is_pooled() { (usize::MAX, CACHE_LINE) } else { (1, 1) };
        let mut slots = Vec::new();
        for sizes in sizes.chunks(together) {
            let total = sizes.iter().fold(0, |sum: usize, size| sum.saturating_add(size.next_multiple_of(alignment)));
            let (block, mut start) = (Arc::new(Block::within(budget, total)?), 0);
            for size in sizes {
                slots.push(Self { block: Arc::clone(&block), bytes: start..start + size });
                start += size.next_multiple_of(alignment);
            }
        }
        Ok(slots)
    }

    pub fn copies(budget: &Arc<Budget>, sources: &[&[u8]]) -> Result<Vec<Self>, Shortage> {
        let slots = Self::allocate(budget, &Vec::from_iter(sources.iter().map(|it| it.len())))?;
        for (slot, source) in slots.iter().zip(sources) {
            // SAFETY: the slot is new, and of this length.
            unsafe { slot.as_ptr().copy_from_nonoverlapping(source.as_ptr(), source.len()) };
        }
        Ok(slots)
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.block.start().wrapping_add(self.bytes.start)
    }

    /// Readies its pages, ahead of its first write.
    pub fn populate(&self, pool: &Pool) {
        self.block.populate(self.bytes.clone(), pool);
    }

    pub fn downgrade(&self) -> WeakSlot {
        WeakSlot(Arc::downgrade(&self.block), self.bytes.clone())
    }
}

impl WeakSlot {
    pub fn upgrade(&self) -> Option<Slot> {
        Some(Slot { block: self.0.upgrade()?, bytes: self.1.clone() })
    }
}

/// Where large outputs go when their owner drops them, so that a later run need not fault fresh pages in.
/// The vector's capacity is the most that are kept.
#[derive(Debug, Default)]
pub(crate) struct Returns(Mutex<Vec<Memory>>);

impl Returns {
    pub fn lock(&self) -> MutexGuard<'_, Vec<Memory>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
