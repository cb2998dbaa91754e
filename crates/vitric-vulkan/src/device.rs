//! An open device, which all sessions of a process share.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use ash::vk;

use crate::error::Attempt;
use crate::loader::Loader;
use crate::{Adapter, Error, Result, adapters};

pub struct Device {
    pub adapter: Adapter,
    pub(crate) raw: ash::Device,
    pub(crate) memory_types: Vec<vk::MemoryType>,
    pub(crate) heaps: Vec<vk::MemoryHeap>,
    /// The buffer of each block of memory, by its address.
    pub(crate) blocks: Mutex<BTreeMap<u64, vk::Buffer>>,
    /// Counts what has been destroyed. A recording from before may name it.
    pub(crate) generation: AtomicU64,
    loader: &'static Loader,
    queue: Mutex<vk::Queue>,
    is_lost: AtomicBool,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Device {
    /// The one with this number among the [`adapters`], or else the first that lacks nothing.
    pub fn open(number: Option<usize>) -> Result<Arc<Self>> {
        static OPEN: Mutex<Vec<Weak<Device>>> = Mutex::new(Vec::new());
        let (adapter, mut open) = (choose(adapters()?, number)?, lock(&OPEN));
        open.retain(|device| device.strong_count() > 0);
        let serves = |it: &Arc<Device>| it.adapter.physical == adapter.physical && !it.is_lost.load(Relaxed);
        if let Some(device) = open.iter().filter_map(Weak::upgrade).find(serves) {
            return Ok(device);
        }
        let device = Arc::new(Self::new(Loader::get()?, adapter)?);
        open.push(Arc::downgrade(&device));
        Ok(device)
    }

    fn new(loader: &'static Loader, adapter: Adapter) -> Result<Self> {
        let has_matrices = adapter.gpu.matrix.is_some();
        let features = vk::PhysicalDeviceFeatures::default().shader_int64(true).shader_float64(adapter.gpu.has_doubles);
        let mut features_11 = vk::PhysicalDeviceVulkan11Features::default().storage_buffer16_bit_access(true);
        let mut features_12 = vk::PhysicalDeviceVulkan12Features::default()
            .storage_buffer8_bit_access(true)
            .buffer_device_address(true)
            .vulkan_memory_model(true)
            .shader_float16(has_matrices);
        let mut features_13 = vk::PhysicalDeviceVulkan13Features::default().compute_full_subgroups(true);
        let mut matrices = vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default().cooperative_matrix(true);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(adapter.family).queue_priorities(&[1.0])];
        let extensions = [ash::khr::cooperative_matrix::NAME.as_ptr()];
        let mut description = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_features(&features);
        description = description.push_next(&mut features_11).push_next(&mut features_12).push_next(&mut features_13);
        if has_matrices {
            description = description.enabled_extension_names(&extensions).push_next(&mut matrices);
        }
        // SAFETY: the adapter has all that is enabled, and this queue.
        let (raw, memory, queue) = unsafe {
            let raw = loader.instance.create_device(adapter.physical, &description, None).to("open the device")?;
            let queue = raw.get_device_queue(adapter.family, 0);
            (raw, loader.instance.get_physical_device_memory_properties(adapter.physical), queue)
        };
        Ok(Self {
            adapter,
            raw,
            memory_types: memory.memory_types_as_slice().into(),
            heaps: memory.memory_heaps_as_slice().into(),
            blocks: Mutex::default(),
            generation: AtomicU64::new(0),
            loader,
            queue: Mutex::new(queue),
            is_lost: AtomicBool::new(false),
        })
    }

    /// Whether this process may still call its driver about it.
    pub(crate) fn require_usable(&self) -> Result<()> {
        self.loader.require_own()?;
        if self.is_lost.load(Relaxed) { Err(Error::lost()) } else { Ok(()) }
    }

    /// A forked process leaves all to its parent.
    pub(crate) fn destroy(&self, objects: impl FnOnce(&ash::Device)) {
        self.generation.fetch_add(1, Relaxed);
        if self.loader.require_own().is_ok() {
            objects(&self.raw);
        }
    }

    /// Submits the commands, and waits until they are done. After a failure, nobody knows what they still use, so the
    /// device counts as lost.
    ///
    /// # Safety
    /// The commands are recorded and valid, and nothing else uses them or the fence.
    pub(crate) unsafe fn execute(&self, commands: vk::CommandBuffer, fence: vk::Fence) -> Result<()> {
        let commands = [commands];
        let submission = vk::SubmitInfo::default().command_buffers(&commands);
        // SAFETY: the caller's promise; the queue is locked.
        let submit = || unsafe { self.raw.queue_submit(*lock(&self.queue), &[submission], fence) };
        // SAFETY: the fence has been submitted.
        let wait =
            |()| unsafe { self.raw.wait_for_fences(&[fence], true, u64::MAX).and(self.raw.reset_fences(&[fence])) };
        let outcome = submit().and_then(wait).and_then(|()| staged_loss());
        outcome.inspect_err(|_| self.is_lost.store(true, Relaxed)).to("run the model's steps")
    }
}

/// Lets a test lose the device.
fn staged_loss() -> Result<(), vk::Result> {
    let is_staged = cfg!(feature = "test-hooks") && std::env::var_os("VITRIC_LOSE_DEVICE").is_some();
    if is_staged { Err(vk::Result::ERROR_DEVICE_LOST) } else { Ok(()) }
}

fn choose(mut all: Vec<Adapter>, number: Option<usize>) -> Result<Adapter> {
    let number = number.or_else(|| all.iter().position(|it| it.missing.is_empty())).unwrap_or(0);
    let refusal = match all.get(number) {
        Some(adapter) if adapter.missing.is_empty() => return Ok(all.swap_remove(number)),
        Some(Adapter { name, missing, .. }) => format!("device {number}, {name:?}, lacks {}", missing.join(", ")),
        None if all.is_empty() => "there is no Vulkan device".into(),
        None => {
            let listed =
                Vec::from_iter(all.iter().enumerate().map(|(number, it)| format!("{number} is {:?}", it.name)));
            format!("there is no device {number}: {}", listed.join(", "))
        }
    };
    Err(Error::Unavailable(refusal))
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: all that is made from the device holds on to it, and so is gone.
        self.destroy(|raw| unsafe { raw.destroy_device(None) });
    }
}

#[cfg(test)]
mod tests {
    use vitric_target::Gpu;

    use super::*;

    fn adapter(name: &str, missing: &[&'static str]) -> Adapter {
        Adapter {
            name: name.into(),
            kind: "discrete",
            driver: String::new(),
            memory_bytes: 0,
            missing: missing.into(),
            gpu: Gpu::MODEST,
            physical: vk::PhysicalDevice::null(),
            family: 0,
            largest_block: 0,
            most_workgroups: 0,
            nanoseconds_per_tick: 1.0,
            timestamp_bits: 64,
        }
    }

    #[test]
    fn a_device_that_lacks_something_is_passed_over_or_refused_by_name() {
        let all = [adapter("old", &["shaderInt64", "subgroup shuffles"]), adapter("new", &[])];
        let chosen = |count, number| choose(all[..count].into(), number).map_or_else(|it| it.to_string(), |it| it.name);
        assert_eq!(chosen(2, None), "new");
        assert_eq!(chosen(2, Some(0)), r#"device 0, "old", lacks shaderInt64, subgroup shuffles"#);
        assert_eq!(chosen(1, None), chosen(2, Some(0)));
        assert_eq!(chosen(2, Some(2)), r#"there is no device 2: 0 is "old", 1 is "new""#);
        assert_eq!(chosen(0, None), "there is no Vulkan device");
    }
}
