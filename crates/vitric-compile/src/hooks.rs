//! What tests can ask of the compiler through the environment, in a build with the feature `test-hooks`.

use std::sync::LazyLock;

use vitric_target::{Gpu, Target};

#[derive(Default)]
pub struct Hooks {
    /// A pass that is to panic, as a stand-in for a bug.
    pub crash_in: Option<String>,
    /// Small tensors are then cut into blocks, as large ones are.
    small_caches: bool,
    /// A GPU's, in place of its own. With many, small tensors get the schedules that spread work thinly.
    gpu_cores: Option<u16>,
}

pub static HOOKS: LazyLock<Hooks> = LazyLock::new(|| {
    if !cfg!(feature = "test-hooks") {
        return Hooks::default();
    }
    let read = |name| std::env::var(name).ok().filter(|it| !it.is_empty());
    let gpu_cores = read("VITRIC_GPU_CORES").and_then(|it| it.parse().ok());
    Hooks { crash_in: read("VITRIC_CRASH_IN"), small_caches: read("VITRIC_SMALL_CACHES").is_some(), gpu_cores }
});

impl Hooks {
    pub fn gpu(&self, gpu: Gpu) -> Gpu {
        Gpu { cores: self.gpu_cores.unwrap_or(gpu.cores), ..gpu }
    }

    /// With this processor's caches, unless a test has asked for small ones.
    pub fn tuned_here(&self, target: Target) -> Target {
        let mut target = target.tuned_here();
        if self.small_caches {
            (target.tuning.l1_bytes, target.tuning.l2_bytes) = (1 << 10, 4 << 10);
        }
        target
    }
}
