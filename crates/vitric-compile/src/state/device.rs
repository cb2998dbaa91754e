//! A state that a program keeps on a device. It comes back only when the host needs its elements.
//!
//! Two kinds visit the device for one run at a time: those in a caller's memory, and those that guards may read.
#![allow(unsafe_code)]

use std::sync::Arc;

use vitric_graph::DType;
use vitric_graph::limits::MOST_ELEMENTS_READ;
use vitric_vulkan::{Fault, Queue};

use super::{Cell, Memory, is_outlined, zeroed};
use crate::Result;

impl Cell<'_> {
    /// A copy on the host, if it lies on a device.
    pub fn fetched(&self) -> Result<Option<Cell<'static>>> {
        let Memory::Device(block) = &self.memory else { return Ok(None) };
        let mut memory = zeroed(self.bytes_for(&self.room))?;
        block.read(memory.as_mut())?;
        let (shape, room) = (self.shape.clone(), self.room.clone());
        Ok(Some(Cell { pair: self.pair, dtype: self.dtype, shape, room, memory: Memory::Own(memory) }))
    }

    pub(super) fn fetch(&mut self) -> Result<()> {
        if let Some(Cell { memory: Memory::Own(memory), .. }) = self.fetched()? {
            self.memory = Memory::Own(memory);
        }
        Ok(())
    }

    pub(super) fn fetch_if_small(&mut self) -> Result<()> {
        if is_outlined(&self.shape) { self.fetch() } else { Ok(()) }
    }

    /// Whether it could stay on a device, with this shape.
    pub(crate) fn may_reside(&self, shape: &[usize]) -> bool {
        !self.is_lent() && shape.iter().product::<usize>() > MOST_ELEMENTS_READ
    }

    /// As [`Cell::arrange`], on the queue's device.
    pub(crate) fn arrange_on(&mut self, queue: &mut Queue, wanted: Option<(usize, usize)>) -> Result<u64> {
        if let Memory::Device(block) = &self.memory
            && Arc::ptr_eq(block.device(), queue.device())
            && self.has_room(wanted)
        {
            return Ok(block.address());
        }
        self.arrange(wanted)?;
        let bytes = &self.bytes()[..self.bytes_for(&self.room)];
        let block = queue.allocate(0, bytes.len()).map_err(Fault::of_transfer)?;
        // SAFETY: the block has room for them, and lasts for the run at least.
        unsafe { queue.upload(block, bytes) }.map_err(Fault::of_transfer)?;
        if self.may_reside(&self.shape) {
            // A run that fails would drop the upload.
            queue.wait().map_err(Fault::of_transfer)?;
            self.memory = Memory::Device(queue.take(block));
        }
        Ok(block)
    }

    /// After a run has updated it in the block that [`Cell::arrange_on`] gave.
    ///
    /// # Safety
    /// The cell stays as it is until the queue's next wait, or the end of its run.
    pub(crate) unsafe fn write_back(&mut self, queue: &mut Queue, block: u64) -> Result<()> {
        match self.memory {
            Memory::Device(_) => self.fetch_if_small(),
            Memory::Own(_) if self.may_reside(&self.shape) => {
                self.memory = Memory::Device(queue.take(block));
                Ok(())
            }
            Memory::Own(_) | Memory::Lent(_) => {
                let bytes = self.bytes_for(&self.room);
                // SAFETY: the caller's promise; both have all of its room.
                Ok(unsafe { queue.download(self.bytes_mut().as_mut_ptr(), block, bytes) }
                    .map_err(Fault::of_transfer)?)
            }
        }
    }

    /// As [`Cell::replace`], from one of the queue's blocks. Nothing need be reserved for what may reside there.
    ///
    /// # Safety
    /// As for [`Cell::write_back`], and the block holds a tensor of this type and shape.
    pub(crate) unsafe fn replace_from(
        &mut self,
        queue: &mut Queue,
        dtype: DType,
        shape: &[usize],
        block: u64,
    ) -> Result<()> {
        self.reshape(dtype, shape);
        if let Memory::Device(own) = &mut self.memory {
            let old = std::mem::replace(own, queue.take(block));
            if Arc::ptr_eq(old.device(), queue.device()) {
                queue.recycle(old);
            }
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.write_back(queue, block) }
    }
}
