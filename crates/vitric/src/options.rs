//! How a session compiles and runs.

use std::fmt;
use std::sync::Arc;

use vitric_machine::Isa;

use crate::remarks::{Listener, Watcher};

/// Settings for a [`Session`](crate::Session).
///
/// ```
/// let options = vitric::Options::new().threads(1).symbolic(true);
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) threads: Option<usize>,
    pub(crate) level: OptLevel,
    pub(crate) target: Target,
    pub(crate) symbolic: bool,
    pub(crate) seed: Option<u64>,
    pub(crate) max_memory: Option<usize>,
    pub(crate) profiling: crate::profile::Settings,
    pub(crate) disabled: Vec<String>,
    pub(crate) step_limit: Option<u64>,
    pub(crate) watchers: Vec<Arc<Watcher>>,
    pub(crate) listener: Option<Arc<Listener>>,
}

/// How hard the compiler works.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OptLevel {
    /// Only what correctness needs. The result is still vector code.
    O0,
    /// Every optimisation, with one round of simplification.
    O1,
    /// Every optimisation, simplifying until nothing changes.
    #[default]
    O2,
}

/// The instructions that the compiler may use. A session refuses a target that this processor cannot run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// The best that this processor has, or the interpreter if there is no back end for it.
    #[default]
    Native,
    /// AVX2 and FMA.
    X86_64V3,
    /// AVX2 and FMA, with AVX-VNNI for 8-bit products.
    X86_64V3Vnni,
    /// AVX-512.
    X86_64V4,
    /// AVX-512, with its VNNI for 8-bit products.
    X86_64V4Vnni,
    /// 64-bit Arm with NEON, and `sdot` for 8-bit products. A session does without `sdot` if this processor lacks it.
    AArch64,
    /// The same without `sdot`, so for any processor from Armv8.0 on.
    AArch64Baseline,
    /// No machine code: kernels are interpreted, slowly, on any processor.
    Interpreter,
}

impl Target {
    /// `None` is the interpreter.
    pub(crate) fn isa(self) -> Option<Isa> {
        match self {
            Target::Native => Isa::native(),
            Target::Interpreter => None,
            Target::X86_64V3 => Some(Isa::X86_64V3),
            Target::X86_64V4 => Some(Isa::X86_64V4),
            Target::X86_64V3Vnni => Some(Isa::X86_64V3Vnni),
            Target::X86_64V4Vnni => Some(Isa::X86_64V4Vnni),
            Target::AArch64 => Some(Isa::AArch64Dot),
            Target::AArch64Baseline => Some(Isa::AArch64),
        }
    }

    /// Whether a session for this target interprets: because that was asked for, or because [`Target::Native`] finds no
    /// back end for this processor and system.
    pub fn is_interpreted(self) -> bool {
        self.isa().is_none()
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The threads that share one run, the caller's included. The default, 0, means one for each CPU that the process
    /// may use.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads).filter(|&threads| threads > 0), ..self }
    }

    /// By default [`OptLevel::O2`].
    pub fn opt_level(self, level: OptLevel) -> Self {
        Self { level, ..self }
    }

    /// By default [`Target::Native`].
    pub fn target(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// Whether the sizes that the model leaves open are symbols from the first call. By default the first call compiles
    /// for its exact sizes, and a size becomes a symbol once it has changed.
    pub fn symbolic(self, symbolic: bool) -> Self {
        Self { symbolic, ..self }
    }

    /// For the random operators that have no seed of their own. Their draws go on from call to call, and a seed
    /// reproduces the whole run of calls. By default, each session has a seed of its own.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// The bytes that the session's packed weights and the tensors of all its running calls may take together. A call
    /// that needs more fails with [`ErrorKind::Memory`](crate::ErrorKind::Memory). By default, the machine's memory.
    pub fn max_memory(self, bytes: usize) -> Self {
        Self { max_memory: Some(bytes), ..self }
    }

    /// Whether a convolution may use Winograd's transform, which it does by default where that is faster and its
    /// rounding is unlikely to matter. Without it, each result depends only on the pixels in its own window.
    pub fn winograd(mut self, allowed: bool) -> Self {
        const PASS: &str = "use-winograd";
        self.disabled.retain(|name| name != PASS);
        if allowed { self } else { self.disable_pass(PASS) }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("threads", &self.threads)
            .field("opt_level", &self.level)
            .field("target", &self.target)
            .field("symbolic", &self.symbolic)
            .field("seed", &self.seed)
            .field("max_memory", &self.max_memory)
            .field("profile", &self.profiling.enabled)
            .field("disabled_passes", &self.disabled)
            .field("step_limit", &self.step_limit)
            .finish_non_exhaustive()
    }
}
