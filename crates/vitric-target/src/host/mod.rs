//! What the processor that we run on has to offer.

use std::sync::LazyLock;

use vitric_runtime::system::{CALLS, Calls};

use crate::{Architecture, Backend, Convention, Target};

impl Target {
    /// The fastest that runs here: the interpreter, if there is no back end for this processor and system.
    pub fn native() -> Target {
        Self::ALL
            .into_iter()
            .map(Self::called_here)
            .rfind(|target| target.runs_here())
            .expect("the interpreter runs anywhere")
    }

    /// The machine target with the fewest features that runs here, or else the interpreter.
    pub fn baseline() -> Target {
        Self::machines().map(Self::called_here).find(|target| target.runs_here()).unwrap_or(Self::INTERPRETER)
    }

    /// Whether this process can call its code.
    pub fn runs_here(self) -> bool {
        match self.backend {
            Backend::Interpreter => true,
            Backend::C | Backend::Wasm => false,
            Backend::Machine(architecture) => {
                convention(architecture) == Some(self.convention)
                    && usize::from(self.pointer_bytes) == size_of::<usize>()
                    && self.features.iter().all(|&feature| processor::has(feature))
            }
        }
    }

    /// With this system's convention, if it is for this architecture.
    pub fn called_here(self) -> Target {
        let Backend::Machine(architecture) = self.backend else { return self };
        Target { convention: convention(architecture).unwrap_or(self.convention), ..self }
    }

    /// Itself or its fallback, whichever runs here once it has this system's convention.
    pub fn here(self) -> Option<Target> {
        Some(self.called_here()).filter(|it| it.runs_here()).or_else(|| self.fallback?.here())
    }

    /// With this processor's caches, if it is machine code that runs here.
    pub fn tuned_here(mut self) -> Target {
        // Under a hypervisor, each question takes many microseconds.
        static CACHES: LazyLock<[Option<u32>; 2]> = LazyLock::new(|| [1, 2].map(processor::data_cache_bytes));
        if self.is_machine() && self.runs_here() {
            let [l1, l2] = *CACHES;
            self.tuning.l1_bytes = l1.unwrap_or(self.tuning.l1_bytes);
            self.tuning.l2_bytes = l2.unwrap_or(self.tuning.l2_bytes);
        }
        self
    }
}

/// That of this process, if generated code can run in it.
fn convention(architecture: Architecture) -> Option<Convention> {
    CALLS.filter(|_| processor::ARCHITECTURE == Some(architecture)).map(|calls| match (calls, architecture) {
        (Calls::Windows, _) => Convention::Windows,
        (Calls::Standard, Architecture::X86_64) => Convention::SystemV,
        (Calls::Standard, Architecture::AArch64) => Convention::Aapcs64,
    })
}

cfg_select! {
    target_arch = "x86_64" => {
        mod x86_64;
        use x86_64 as processor;
    }
    all(target_arch = "aarch64", target_endian = "little") => {
        mod aarch64;
        use aarch64 as processor;
    }
    _ => {
        mod other;
        use other as processor;
    }
}
