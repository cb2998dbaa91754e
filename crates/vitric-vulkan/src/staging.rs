//! The memory through which one batch's transfers pass. The same requests get the same places, batch after batch.

use std::sync::Arc;

use crate::memory::ALIGNMENT;
use crate::{Device, Memory, Result};

const SMALLEST_BLOCK: usize = 1 << 20;

#[derive(Default)]
pub struct Staging {
    blocks: Vec<Memory>,
    /// The block that is being filled, and its bytes so far.
    current: usize,
    filled: usize,
    /// In all blocks.
    pub used: usize,
}

/// Where the device finds something, and where the host does.
#[derive(Clone, Copy)]
pub struct Staged {
    pub address: u64,
    pub on_host: *mut u8,
}

impl Staging {
    pub fn take(&mut self, device: &Arc<Device>, bytes: usize) -> Result<Staged> {
        let bytes = bytes.next_multiple_of(ALIGNMENT);
        let fits = |it: &Self| it.blocks.get(it.current).is_some_and(|block| it.filled + bytes <= block.bytes());
        if !fits(self) && self.filled > 0 {
            (self.current, self.filled) = (self.current + 1, 0);
        }
        if !fits(self) {
            self.blocks.truncate(self.current);
            self.blocks.push(Memory::mapped(device, crate::heap::with_headroom(device, bytes).max(SMALLEST_BLOCK))?);
        }
        let (block, start) = (&self.blocks[self.current], self.filled);
        (self.filled, self.used) = (start + bytes, self.used + bytes);
        Ok(Staged { address: block.address() + start as u64, on_host: block.on_host().wrapping_add(start) })
    }

    pub fn clear(&mut self) {
        (self.current, self.filled, self.used) = (0, 0, 0);
    }
}
