//! The process's one instance of Vulkan. It is never destroyed, since drivers do not all survive being unloaded.

use std::sync::LazyLock;

use ash::vk;

use crate::{Error, Result};

/// It has device addresses, a memory model and full subgroups on every device.
pub const VERSION: u32 = vk::API_VERSION_1_3;

pub struct Loader {
    pub entry: ash::Entry,
    pub instance: ash::Instance,
    process: u32,
}

impl Loader {
    pub fn get() -> Result<&'static Loader> {
        static LOADER: LazyLock<Result<Loader>> = LazyLock::new(Loader::new);
        let loader = LOADER.as_ref().map_err(Error::clone)?;
        loader.require_own().map(|()| loader)
    }

    fn new() -> Result<Self> {
        // SAFETY: this is the system's loader, which is made to be opened by any program.
        let entry = unsafe { ash::Entry::load() }.map_err(|cause| {
            Error::Unavailable(format!("there is no Vulkan loader ({cause}); it comes with a GPU's driver"))
        })?;
        let application = vk::ApplicationInfo::default().engine_name(c"vitric").api_version(VERSION);
        let description = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: the description is valid, and outlives the call.
        let instance = unsafe { entry.create_instance(&description, None) }.map_err(|result| match result {
            vk::Result::ERROR_INCOMPATIBLE_DRIVER => {
                Error::Unavailable("there is no Vulkan driver, and so no device".into())
            }
            other => Error::Unavailable(format!("Vulkan does not start ({other:?})")),
        })?;
        Ok(Self { entry, instance, process: std::process::id() })
    }

    /// A driver's threads do not survive a fork, so a child would wait for them forever.
    pub fn require_own(&self) -> Result<()> {
        let message = "a process that was forked from one that uses Vulkan cannot use it; start it afresh instead";
        if self.process == std::process::id() { Ok(()) } else { Err(Error::Failed(message.into())) }
    }
}
