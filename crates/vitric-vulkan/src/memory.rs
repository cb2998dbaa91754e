//! Blocks of memory that shaders reach by their addresses.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk;
use vitric_runtime::Pool;
use vk::MemoryPropertyFlags as Flags;

use crate::device::lock;
use crate::error::Attempt;
use crate::{Device, Error, Fault, Queue, Result};

/// Of every block and region.
pub(crate) const ALIGNMENT: usize = 64;
/// Regions share blocks of up to this size, as a device may allow no more than 4,096 blocks.
const LARGEST_SHARED: usize = 256 << 20;

pub struct Memory {
    device: Arc<Device>,
    buffer: vk::Buffer,
    allocation: vk::DeviceMemory,
    address: u64,
    bytes: usize,
    /// Where the host finds it, or 0.
    mapped: usize,
    /// Older blocks have lower ones.
    pub(crate) number: u64,
}

impl Memory {
    /// In the device's own memory. It starts undefined.
    pub fn new(device: &Arc<Device>, bytes: usize) -> Result<Self> {
        Self::of_kind(device, bytes, &[Flags::DEVICE_LOCAL])
    }

    /// For the host to write and read. Without its caches, reading is very slow.
    pub(crate) fn mapped(device: &Arc<Device>, bytes: usize) -> Result<Self> {
        let visible = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        let mut memory = Self::of_kind(device, bytes, &[visible | Flags::HOST_CACHED, visible])?;
        // SAFETY: the memory is visible to the host, and not yet mapped.
        let start = unsafe { device.raw.map_memory(memory.allocation, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty()) };
        memory.mapped = start.to("map its memory")?.expose_provenance();
        Ok(memory)
    }

    fn of_kind(device: &Arc<Device>, bytes: usize, preferred: &[Flags]) -> Result<Self> {
        static BLOCKS: AtomicU64 = AtomicU64::new(0);
        device.require_usable()?;
        let (raw, size) = (&device.raw, bytes.max(ALIGNMENT) as u64);
        let attempt = format!("hold {bytes} more bytes");
        if size > device.adapter.largest_block {
            return Err(Error::Memory(format!(
                "{bytes} bytes are needed, and the device gives {} at most in one piece",
                device.adapter.largest_block
            )));
        }
        let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let usage = usage | vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
        // SAFETY: the size is within the device's limits, and the memory meets the buffer's requirements. Dropping
        // `memory` destroys whatever has been made.
        unsafe {
            let buffer =
                raw.create_buffer(&vk::BufferCreateInfo::default().size(size).usage(usage), None).to(&attempt)?;
            let (device, allocation) = (Arc::clone(device), vk::DeviceMemory::null());
            let mut memory =
                Self { device, buffer, allocation, address: 0, bytes, mapped: 0, number: BLOCKS.fetch_add(1, Relaxed) };
            let needs = raw.get_buffer_memory_requirements(buffer);
            let kind = memory.kind(needs, preferred).ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY).to(&attempt)?;
            let mut addressed = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
            let description = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(kind);
            memory.allocation = raw.allocate_memory(&description.push_next(&mut addressed), None).to(&attempt)?;
            raw.bind_buffer_memory(buffer, memory.allocation, 0).to(&attempt)?;
            memory.address = raw.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer));
            lock(&memory.device.blocks).insert(memory.address, buffer);
            Ok(memory)
        }
    }

    /// The number of the best type of memory for it. Drivers list the faster first.
    fn kind(&self, needs: vk::MemoryRequirements, preferred: &[Flags]) -> Option<u32> {
        let fits = |flags: Flags, number: u32, it: &vk::MemoryType| {
            let has_room = self.device.heaps[it.heap_index as usize].size >= needs.size;
            needs.memory_type_bits >> number & 1 == 1 && it.property_flags.contains(flags) && has_room
        };
        let first = |&flags: &Flags| (0..).zip(&self.device.memory_types).find(|&(number, it)| fits(flags, number, it));
        preferred.iter().find_map(first).map(|(number, _)| number)
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// Copies out its first bytes, between runs.
    pub fn read(&self, to: &mut [u8]) -> Result<()> {
        assert!(to.len() <= self.bytes, "the block has these bytes");
        let mut queue = Queue::new(&self.device, &Arc::new(Pool::new(Some(1))), &Arc::default())?;
        // SAFETY: both have these bytes, and outlive the queue.
        unsafe { queue.download(to.as_mut_ptr(), self.address, to.len()) }
            .and_then(|()| queue.wait())
            .map_err(Fault::of_transfer)
    }

    pub(crate) fn on_host(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.mapped)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: no commands are under way between runs, and a run holds on to all that it has used.
        self.device.destroy(|raw| unsafe {
            lock(&self.device.blocks).remove(&self.address);
            raw.destroy_buffer(self.buffer, None);
            raw.free_memory(self.allocation, None);
        });
    }
}

/// A part of a block, which lasts as long as any of its parts does.
pub struct Region {
    block: Arc<Memory>,
    start: usize,
}

impl Region {
    /// One for each size.
    pub fn allocate(device: &Arc<Device>, mut sizes: &[usize]) -> Result<Vec<Arc<Self>>> {
        let mut regions = Vec::new();
        while !sizes.is_empty() {
            let mut ends = vec![0];
            while let [bytes, rest @ ..] = sizes {
                let end = ends[ends.len() - 1] + bytes.max(&1).next_multiple_of(ALIGNMENT);
                if ends.len() > 1 && end > LARGEST_SHARED {
                    break;
                }
                ends.push(end);
                sizes = rest;
            }
            let block = Arc::new(Memory::new(device, ends.pop().expect("there is an end"))?);
            regions.extend(ends.into_iter().map(|start| Arc::new(Self { block: Arc::clone(&block), start })));
        }
        Ok(regions)
    }

    pub fn address(&self) -> u64 {
        self.block.address + self.start as u64
    }
}
