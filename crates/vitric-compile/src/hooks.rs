//! What tests can ask of the compiler through the environment, in a build with the feature `test-hooks`.

use std::sync::LazyLock;

use vitric_target::Target;

#[derive(Default)]
pub struct Hooks {
    /// A pass that is to panic, as a stand-in for a bug.
    pub crash_in: Option<String>,
    /// Small tensors are then cut into blocks, as large ones are.
    small_caches: bool,
}

pub static HOOKS: LazyLock<Hooks> = LazyLock::new(|| {
    if !cfg!(feature = "test-hooks") {
        return Hooks::default();
    }
    let read = |name| std::env::var(name).ok().filter(|it| !it.is_empty());
    Hooks { crash_in: read("VITRIC_CRASH_IN"), small_caches: read("VITRIC_SMALL_CACHES").is_some() }
});

impl Hooks {
    /// With this processor's caches, unless a test has asked for small ones.
    pub fn tuned_here(&self, target: Target) -> Target {
        let mut target = target.tuned_here();
        if self.small_caches {
            (target.tuning.l1_bytes, target.tuning.l2_bytes) = (1 << 10, 4 << 10);
        }
        target
    }
}
