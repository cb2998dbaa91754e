//! What the processor that we run on has to offer.

use std::sync::LazyLock;

use crate::{Backend, Target};

impl Target {
    /// The fastest that runs here: the interpreter, if there is no back end for this processor and system.
    pub fn native() -> Target {
        Self::ALL.into_iter().rfind(|target| target.runs_here()).expect("the interpreter runs anywhere")
    }

    /// The machine target with the fewest features that runs here, or else the interpreter.
    pub fn baseline() -> Target {
        Self::machines().find(|target| target.runs_here()).unwrap_or(Self::INTERPRETER)
    }

    /// Whether this process can call its code.
    pub fn runs_here(self) -> bool {
        match self.backend {
            Backend::Interpreter => true,
            Backend::C | Backend::Wasm => false,
            Backend::Machine(architecture) => {
                system::CALLS == Some((architecture, self.convention))
                    && usize::from(self.pointer_bytes) == size_of::<usize>()
                    && self.features.iter().all(|&feature| system::has(feature))
            }
        }
    }

    /// Itself or its fallback, whichever runs here.
    pub fn here(self) -> Option<Target> {
        if self.runs_here() { Some(self) } else { self.fallback?.here() }
    }

    /// With this processor's caches, if it is machine code that runs here.
    pub fn tuned_here(mut self) -> Target {
        // Under a hypervisor, each question takes many microseconds.
        static CACHES: LazyLock<[Option<u32>; 2]> = LazyLock::new(|| [1, 2].map(system::data_cache_bytes));
        if self.is_machine() && self.runs_here() {
            let [l1, l2] = *CACHES;
            self.tuning.l1_bytes = l1.unwrap_or(self.tuning.l1_bytes);
            self.tuning.l2_bytes = l2.unwrap_or(self.tuning.l2_bytes);
        }
        self
    }
}

cfg_select! {
    // Windows has another calling convention.
    all(target_arch = "x86_64", unix) => {
        mod x86_64;
        use x86_64 as system;
    }
    // Other systems have their own rules for executable memory.
    all(target_arch = "aarch64", target_endian = "little", target_os = "linux") => {
        mod aarch64;
        use aarch64 as system;
    }
    _ => {
        mod other;
        use other as system;
    }
}
