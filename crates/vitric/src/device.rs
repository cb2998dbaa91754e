//! The GPUs that Vulkan offers.

use vitric_vulkan::Adapter;

use crate::{Error, Result};

/// One that [`Target::Vulkan`](crate::Target::Vulkan) could run on. It prints as a line for people.
#[derive(Clone, Debug)]
pub struct Device(Adapter);

impl Device {
    /// The likeliest to be fast come first. [`Options::device`](crate::Options::device) takes a position in this list.
    ///
    /// Without Vulkan's loader, or any driver, the error says so.
    pub fn all() -> Result<Vec<Device>> {
        Ok(vitric_vulkan::adapters().map_err(Error::from_inner)?.into_iter().map(Device).collect())
    }

    /// As its driver gives it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether it has all that vitric needs.
    pub fn is_usable(&self) -> bool {
        self.0.missing.is_empty()
    }
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Adapter { name, kind, driver, memory_bytes, missing, gpu, .. } = &self.0;
        write!(f, "{} ({kind}, {:.1} GiB)", name.escape_debug(), *memory_bytes as f64 / f64::from(1 << 30))?;
        if !self.is_usable() {
            return write!(f, ": unusable, as it lacks {}", missing.join(", "));
        }
        write!(f, ": {}, subgroups of {}", driver.escape_debug(), gpu.subgroup)?;
        gpu.matrix.iter().try_for_each(|it| write!(f, ", float16 matrices of {}x{}x{}", it.rows, it.columns, it.depth))
    }
}
