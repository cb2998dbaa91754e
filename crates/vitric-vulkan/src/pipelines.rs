//! A program's shaders, once the driver has compiled them.

use std::sync::Arc;

use ash::vk;
use vitric_abi::device::Role;
use vitric_runtime::Pool;

use crate::error::Attempt;
use crate::{Device, Result};

pub struct Pipelines {
    device: Arc<Device>,
    /// The same for all: push constants, and nothing else.
    pub(crate) layout: vk::PipelineLayout,
    pub(crate) all: Vec<(vk::Pipeline, Vec<Role>)>,
}

impl Pipelines {
    /// Each shader comes as its SPIR-V, and the roles of its arguments.
    ///
    /// # Safety
    /// The SPIR-V is valid for this device.
    pub unsafe fn new(device: &Arc<Device>, shaders: Vec<(&[u32], &[Role])>, pool: &Pool) -> Result<Self> {
        device.require_usable()?;
        let bytes = 8 * u32::from(device.adapter.gpu.pushed_words);
        let pushed = [vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::COMPUTE).size(bytes)];
        let description = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&pushed);
        // SAFETY: the range is within the device's limit.
        let layout =
            unsafe { device.raw.create_pipeline_layout(&description, None) }.to("lay out a shader's arguments")?;
        let mut pipelines = Self { device: Arc::clone(device), layout, all: Vec::new() };
        // SAFETY: the caller's promise.
        let compiled = pool.map(shaders, |(words, roles)| Ok((unsafe { pipelines.compile(words) }?, roles.to_vec())));
        // Those that were made are destroyed with the rest, if another fails.
        pipelines.all = compiled.iter().flatten().cloned().collect();
        compiled.into_iter().try_for_each(|outcome: Result<_>| outcome.map(drop)).map(|()| pipelines)
    }

    /// # Safety
    /// As for [`Pipelines::new`].
    unsafe fn compile(&self, words: &[u32]) -> Result<vk::Pipeline> {
        let raw = &self.device.raw;
        // SAFETY: the caller's promise. A pipeline does not need its module once it has been made.
        unsafe {
            let module = raw
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None)
                .to("read a shader")?;
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS)
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(module)
                .name(c"main");
            let description = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout);
            let made = raw.create_compute_pipelines(vk::PipelineCache::null(), &[description], None);
            raw.destroy_shader_module(module, None);
            made.map(|pipelines| pipelines[0]).map_err(|(_, result)| result).to("compile a shader")
        }
    }
}

impl Drop for Pipelines {
    fn drop(&mut self) {
        // SAFETY: a run holds on to its pipelines until its commands are done.
        self.device.destroy(|raw| unsafe {
            self.all.iter().for_each(|&(pipeline, _)| raw.destroy_pipeline(pipeline, None));
            raw.destroy_pipeline_layout(self.layout, None);
        });
    }
}
