//! Raw storage: from the global allocator when small, in huge pages when large.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use memmap2::MmapMut;

use crate::policy::{Policy, Side};
use crate::system;

pub(crate) const CACHE_LINE: usize = 64;
pub(crate) const HUGE_PAGE: usize = 2 << 20;
/// A TLB covers this much in plain pages. Those are likelier to be at hand: a host takes back a guest's free huge pages.
const SMALLEST_IN_HUGE_PAGES: usize = 8 << 20;
/// Below this, a system call and whole pages cost more than a hole in the allocator's heap does.
const SMALLEST_MAPPING: usize = 128 << 10;
/// A multiple of any system's page size.
const GUARD: usize = 64 << 10;

/// At least one whole cache line of uninitialised bytes.
#[derive(Debug)]
pub(crate) struct Memory {
    start: NonNull<u8>,
    capacity: usize,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Allocator { base: *mut u8, layout: Layout },
    Mapping(MmapMut),
    Guarded { _pages: MmapMut },
}

// SAFETY: a `Memory` is the only owner of its bytes, and belongs to no thread.
unsafe impl Send for Memory {}
// SAFETY: a shared `Memory` hands out only a raw pointer.
unsafe impl Sync for Memory {}

impl Memory {
    pub fn new(bytes: usize) -> Option<Self> {
        if let Policy::Guarded(side) = Policy::current() {
            return Self::guarded(bytes, side);
        }
        let capacity = bytes.max(1).checked_next_multiple_of(CACHE_LINE)?;
        if capacity < HUGE_PAGE { Self::allocated(capacity) } else { Self::mapped(capacity) }
    }

    /// For a block that a larger one may replace. The allocator would keep the hole, which no later block fits.
    pub fn replaceable(bytes: usize) -> Option<Self> {
        if !(SMALLEST_MAPPING..HUGE_PAGE).contains(&bytes) {
            return Self::new(bytes);
        }
        let capacity = bytes.next_multiple_of(CACHE_LINE);
        let mut pages = MmapMut::map_anon(capacity).ok()?;
        Some(Self { start: NonNull::new(pages.as_mut_ptr())?, capacity, source: Source::Mapping(pages) })
    }

    /// Aligns by hand, since allocators keep their fast paths for small alignments.
    fn allocated(capacity: usize) -> Option<Self> {
        let layout = Layout::array::<u8>(capacity + CACHE_LINE - 1).ok()?;
        // SAFETY: the layout is not empty.
        let base = NonNull::new(unsafe { alloc::alloc(layout) })?.as_ptr();
        let start = NonNull::new(base.wrapping_add(padding(base, CACHE_LINE)))?;
        Some(Self { start, capacity, source: Source::Allocator { base, layout } })
    }

    /// The slack around the aligned part is never touched, so it costs only addresses.
    fn mapped(capacity: usize) -> Option<Self> {
        let mut pages = MmapMut::map_anon(capacity.checked_add(HUGE_PAGE)?).ok()?;
        let offset = padding(pages.as_ptr(), HUGE_PAGE);
        if capacity >= SMALLEST_IN_HUGE_PAGES {
            system::prefer_huge_pages(&pages, offset..offset + capacity);
        }
        let start = NonNull::new(pages.as_mut_ptr().wrapping_add(offset))?;
        Some(Self { start, capacity, source: Source::Mapping(pages) })
    }

    /// Between two guards, and touching one of them.
    fn guarded(capacity: usize, side: Side) -> Option<Self> {
        let inside = capacity.checked_next_multiple_of(GUARD)?;
        let mut pages = MmapMut::map_anon(inside.checked_add(2 * GUARD)?).ok()?;
        for start in [0, GUARD + inside] {
            // SAFETY: only what lies between the guards is handed out.
            unsafe { system::forbid(&mut pages[start..start + GUARD]) }.then_some(())?;
        }
        let offset = if side == Side::After { GUARD + inside - capacity } else { GUARD };
        // Fresh pages are 0, which would hide a read of what was never written.
        pages[offset..offset + capacity].fill(0xff);
        let start = NonNull::new(pages.as_mut_ptr().wrapping_add(offset))?;
        Some(Self { start, capacity, source: Source::Guarded { _pages: pages } })
    }

    pub fn copy_from(&mut self, other: &Memory, bytes: usize) {
        assert!(bytes <= self.capacity.min(other.capacity));
        // SAFETY: each has its own bytes, and at least this many.
        unsafe { self.start().copy_from_nonoverlapping(other.start(), bytes) };
    }

    /// Whether the system gave it as zeros.
    pub fn is_fresh(&self) -> bool {
        matches!(self.source, Source::Mapping(_))
    }

    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// Has the system supply one huge page now. It is only a hint, and the contents stay as they are.
    pub fn populate(&self, page: usize) {
        if let Source::Mapping(pages) = &self.source {
            let (start, before) = (page * HUGE_PAGE, self.start().addr() - pages.as_ptr().addr());
            system::populate(pages, before + start..before + self.capacity.min(start + HUGE_PAGE));
        }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Source::Allocator { base, layout } = self.source {
            // SAFETY: `base` was allocated with this layout, and is freed only here.
            unsafe { alloc::dealloc(base, layout) };
        }
    }
}

fn padding(address: *const u8, alignment: usize) -> usize {
    address.addr().wrapping_neg() % alignment
}
