//! The devices that the system has, and what each offers.

use std::ffi::CStr;

use ash::vk;
use vitric_target::{Gpu, MatrixShape};

use crate::Result;
use crate::error::Attempt;
use crate::loader::{Loader, VERSION};

/// In the order in which they are preferred.
const KINDS: [(vk::PhysicalDeviceType, &str); 4] = [
    (vk::PhysicalDeviceType::DISCRETE_GPU, "discrete"),
    (vk::PhysicalDeviceType::INTEGRATED_GPU, "integrated"),
    (vk::PhysicalDeviceType::VIRTUAL_GPU, "virtual"),
    (vk::PhysicalDeviceType::CPU, "software"),
];

/// A device that has not been opened.
#[derive(Clone, Debug)]
pub struct Adapter {
    pub name: String,
    pub kind: &'static str,
    pub driver: String,
    /// Of its largest heap.
    pub memory_bytes: u64,
    /// What vitric needs and it lacks, by Vulkan's names.
    pub missing: Vec<&'static str>,
    pub gpu: Gpu,
    pub(crate) physical: vk::PhysicalDevice,
    pub(crate) family: u32,
    pub(crate) largest_block: u64,
    pub(crate) most_workgroups: u32,
    pub(crate) nanoseconds_per_tick: f32,
    pub(crate) timestamp_bits: u32,
}

/// The likeliest to be fast come first. A device's number is its place here.
pub fn adapters() -> Result<Vec<Adapter>> {
    let loader = Loader::get()?;
    // SAFETY: the instance lives for ever.
    let all = match unsafe { loader.instance.enumerate_physical_devices() } {
        // The loader's answer where there are drivers, but none finds its hardware.
        Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
        listed => listed.to("list the devices")?,
    };
    let mut adapters: Vec<Adapter> = all.into_iter().map(|physical| Report::new(loader, physical).adapter()).collect();
    adapters.sort_by_key(|adapter| KINDS.iter().position(|it| it.1 == adapter.kind).unwrap_or(KINDS.len()));
    Ok(adapters)
}

/// What the driver says of a device. All but the first part stay 0 for one that is too old.
#[derive(Default)]
struct Report {
    physical: vk::PhysicalDevice,
    properties: vk::PhysicalDeviceProperties,
    memory: vk::PhysicalDeviceMemoryProperties,
    families: Vec<vk::QueueFamilyProperties>,
    properties_11: vk::PhysicalDeviceVulkan11Properties<'static>,
    properties_12: vk::PhysicalDeviceVulkan12Properties<'static>,
    properties_13: vk::PhysicalDeviceVulkan13Properties<'static>,
    nvidia: vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV<'static>,
    amd: vk::PhysicalDeviceShaderCoreProperties2AMD<'static>,
    features: vk::PhysicalDeviceFeatures,
    features_11: vk::PhysicalDeviceVulkan11Features<'static>,
    features_12: vk::PhysicalDeviceVulkan12Features<'static>,
    features_13: vk::PhysicalDeviceVulkan13Features<'static>,
    matrices: Vec<MatrixShape>,
}

impl Report {
    fn new(Loader { entry, instance, .. }: &Loader, physical: vk::PhysicalDevice) -> Self {
        let mut it = Self { physical, ..Self::default() };
        // SAFETY: the device is the instance's, and only the structures of its own version and extensions are chained.
        unsafe {
            it.properties = instance.get_physical_device_properties(physical);
            it.memory = instance.get_physical_device_memory_properties(physical);
            it.families = instance.get_physical_device_queue_family_properties(physical);
            if it.properties.api_version < VERSION {
                return it;
            }
            let extensions = instance.enumerate_device_extension_properties(physical).unwrap_or_default();
            let has = |name: &CStr| extensions.iter().any(|it| it.extension_name_as_c_str() == Ok(name));

            let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut it.properties_11);
            properties = properties.push_next(&mut it.properties_12).push_next(&mut it.properties_13);
            if has(ash::nv::shader_sm_builtins::NAME) {
                properties = properties.push_next(&mut it.nvidia);
            }
            if has(ash::amd::shader_core_properties2::NAME) {
                properties = properties.push_next(&mut it.amd);
            }
            instance.get_physical_device_properties2(physical, &mut properties);

            let mut matrix = vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default();
            let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut it.features_11);
            features = features.push_next(&mut it.features_12).push_next(&mut it.features_13);
            if has(ash::khr::cooperative_matrix::NAME) {
                features = features.push_next(&mut matrix);
            }
            instance.get_physical_device_features2(physical, &mut features);
            it.features = features.features;
            if matrix.cooperative_matrix == vk::TRUE && it.features_12.shader_float16 == vk::TRUE {
                let extension = ash::khr::cooperative_matrix::Instance::new(entry, instance);
                let offered = extension.get_physical_device_cooperative_matrix_properties(physical);
                it.matrices = offered.unwrap_or_default().iter().filter_map(matrix_shape).collect();
            }
        }
        it
    }

    fn adapter(&self) -> Adapter {
        let text = |name: Result<&CStr, _>| name.unwrap_or_default().to_string_lossy().into_owned();
        let computes = |it: &vk::QueueFamilyProperties| {
            it.queue_flags.contains(vk::QueueFlags::COMPUTE) && it.timestamp_valid_bits > 0
        };
        let (family, limits) = (self.families.iter().position(computes), &self.properties.limits);
        let driver = [self.properties_12.driver_name_as_c_str(), self.properties_12.driver_info_as_c_str()].map(text);
        Adapter {
            name: text(self.properties.device_name_as_c_str()),
            kind: KINDS.iter().find(|it| it.0 == self.properties.device_type).map_or("other", |it| it.1),
            driver: driver.join(" ").trim().into(),
            memory_bytes: self.memory.memory_heaps_as_slice().iter().map(|heap| heap.size).max().unwrap_or(0),
            missing: self.missing(family.is_some()),
            gpu: self.gpu(),
            physical: self.physical,
            family: family.unwrap_or(0) as u32,
            largest_block: self.properties_11.max_memory_allocation_size.min(self.properties_13.max_buffer_size),
            most_workgroups: limits.max_compute_work_group_count[0],
            nanoseconds_per_tick: limits.timestamp_period,
            timestamp_bits: family.map_or(0, |family| self.families[family].timestamp_valid_bits),
        }
    }

    /// [`crate::Device`] enables these.
    fn missing(&self, has_queue: bool) -> Vec<&'static str> {
        if self.properties.api_version < VERSION {
            return vec!["Vulkan 1.3"];
        }
        let shuffles = self.properties_11.subgroup_supported_operations.contains(vk::SubgroupFeatureFlags::SHUFFLE);
        let needs = [
            ("a compute queue with timestamps", has_queue.into()),
            ("subgroup shuffles", shuffles.into()),
            ("shaderInt64", self.features.shader_int64),
            ("storageBuffer16BitAccess", self.features_11.storage_buffer16_bit_access),
            ("storageBuffer8BitAccess", self.features_12.storage_buffer8_bit_access),
            ("bufferDeviceAddress", self.features_12.buffer_device_address),
            ("vulkanMemoryModel", self.features_12.vulkan_memory_model),
            ("computeFullSubgroups", self.features_13.compute_full_subgroups),
            ("shaderSignedZeroInfNanPreserveFloat32", self.properties_12.shader_signed_zero_inf_nan_preserve_float32),
        ];
        needs.into_iter().filter(|&(_, has)| has == vk::FALSE).map(|(name, _)| name).collect()
    }

    fn gpu(&self) -> Gpu {
        let (limits, floats, kind) = (&self.properties.limits, &self.properties_12, self.properties.device_type);
        let all = |flags: &[vk::Bool32]| flags.iter().all(|&flag| flag == vk::TRUE);
        let cores = match self.nvidia.shader_sm_count.max(self.amd.active_compute_unit_count) {
            0 if kind == vk::PhysicalDeviceType::DISCRETE_GPU => 4 * Gpu::MODEST.cores,
            0 => Gpu::MODEST.cores,
            reported => reported as u16,
        };
        let threads = limits.max_compute_work_group_invocations.min(limits.max_compute_work_group_size[0]);
        Gpu {
            cores,
            subgroup: self.properties_11.subgroup_size as u16,
            most_threads: 1 << threads.clamp(1, 1024).ilog2(),
            workgroup_bytes: limits.max_compute_shared_memory_size,
            pushed_words: (limits.max_push_constants_size / 8).min(32) as u8,
            has_doubles: all(&[self.features.shader_float64, floats.shader_signed_zero_inf_nan_preserve_float64]),
            is_software: kind == vk::PhysicalDeviceType::CPU,
            keeps_subnormals: all(&[floats.shader_denorm_preserve_float32])
                && floats.denorm_behavior_independence != vk::ShaderFloatControlsIndependence::NONE,
            rounds_to_nearest: all(&[floats.shader_rounding_mode_rte_float16, floats.shader_rounding_mode_rte_float32])
                && (all(&[floats.shader_rounding_mode_rte_float64]) || self.features.shader_float64 == vk::FALSE),
            matrix: self
                .matrices
                .iter()
                .copied()
                .max_by_key(|it| [it.rows, it.columns, it.depth].map(u32::from).iter().product::<u32>()),
        }
    }
}

/// For float16 into float32, with rows of whole 16 bytes.
fn matrix_shape(offer: &vk::CooperativeMatrixPropertiesKHR<'_>) -> Option<MatrixShape> {
    let (half, single) = (vk::ComponentTypeKHR::FLOAT16, vk::ComponentTypeKHR::FLOAT32);
    let has_types = [offer.a_type, offer.b_type, offer.c_type, offer.result_type] == [half, half, single, single];
    let sizes @ [rows, columns, depth] = [offer.m_size, offer.n_size, offer.k_size];
    let has_sizes = sizes.iter().all(|size| size.is_power_of_two() && (8..=32).contains(size));
    let is_plain = offer.scope == vk::ScopeKHR::SUBGROUP && offer.saturating_accumulation == vk::FALSE;
    (has_types && has_sizes && is_plain).then_some(MatrixShape {
        rows: rows as u8,
        columns: columns as u8,
        depth: depth as u8,
    })
}
