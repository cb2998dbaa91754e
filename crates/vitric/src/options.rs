//! How a session compiles and runs.

use std::fmt;
use std::sync::Arc;

use vitric_compile::{Bits, Compiler, Effort, Settings};

use crate::{Error, Pass, Result, Snapshot, Statistics};

/// Settings for a [`Session`](crate::Session).
///
/// ```
/// let options = vitric::Options::new().threads(1).symbolic(true);
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Options(pub(crate) Settings);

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

/// What the float weights of matrix products are rounded to. Their activations may then be rounded to 8 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Quantization {
    /// A byte each, with a scale for up to 64. On x86-64 without VNNI, they use half of its range, in groups of 32.
    Int8,
    /// Four bits each, with a scale for up to 32.
    Int4,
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
    /// A GPU, through Vulkan 1.3. What it cannot run stays on the processor, as for [`Target::Native`].
    Vulkan,
}

impl Target {
    /// Only the native one is tuned to this machine's caches, so that a named one gives the same files on any.
    fn description(self) -> vitric_target::Target {
        use vitric_target::Target as Row;
        match self {
            Target::Native => Row::native().tuned_here(),
            Target::X86_64V3 => Row::X86_64_V3,
            Target::X86_64V3Vnni => Row::X86_64_V3_VNNI,
            Target::X86_64V4 => Row::X86_64_V4,
            Target::X86_64V4Vnni => Row::X86_64_V4_VNNI,
            Target::AArch64 => Row::AARCH64,
            Target::AArch64Baseline => Row::AARCH64_BASELINE,
            Target::Interpreter => Row::INTERPRETER,
            Target::Vulkan => Row::native().tuned_here().offloading(vitric_target::Gpu::MODEST),
        }
    }

    /// Whether a session for this target interprets: because that was asked for, or because [`Target::Native`] finds no
    /// back end for this processor and system.
    pub fn is_interpreted(self) -> bool {
        self != Target::Vulkan && !self.description().is_machine()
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
        Self(Settings { threads: Some(threads).filter(|&threads| threads > 0), ..self.0 })
    }

    /// By default [`OptLevel::O2`].
    pub fn opt_level(self, level: OptLevel) -> Self {
        let effort = match level {
            OptLevel::O0 => Effort::O0,
            OptLevel::O1 => Effort::O1,
            OptLevel::O2 => Effort::O2,
        };
        Self(Settings { effort, ..self.0 })
    }

    /// By default [`Target::Native`].
    pub fn target(self, target: Target) -> Self {
        Self(Settings { target: target.description(), ..self.0 })
    }

    /// For [`Target::Vulkan`], the device with this number among [`Device::all`](crate::Device::all). By default, the
    /// first that is usable.
    pub fn device(self, number: usize) -> Self {
        Self(Settings { device: Some(number), ..self.0 })
    }

    /// Whether the sizes that the model leaves open are symbols from the first call. By default the first call compiles
    /// for its exact sizes, and a size becomes a symbol once it has changed.
    pub fn symbolic(self, symbolic: bool) -> Self {
        Self(Settings { symbolic, ..self.0 })
    }

    /// For the random operators that have no seed of their own. Their draws go on from call to call, and a seed
    /// reproduces the whole run of calls. By default, each session has a seed of its own.
    pub fn seed(self, seed: u64) -> Self {
        Self(Settings { seed: Some(seed), ..self.0 })
    }

    /// The bytes that the session's packed weights and the tensors of all its running calls may take together. A call
    /// that needs more fails with [`ErrorKind::Memory`](crate::ErrorKind::Memory). By default, the machine's memory.
    /// What lies on a GPU does not count.
    pub fn max_memory(self, bytes: usize) -> Self {
        Self(Settings { max_memory: Some(bytes), ..self.0 })
    }

    /// Whether a convolution may use Winograd's transform, which it does by default where that is faster and its
    /// rounding is unlikely to matter. Without it, each result depends only on the pixels in its own window.
    pub fn winograd(self, allowed: bool) -> Self {
        Self(Settings { winograd: allowed, ..self.0 })
    }

    /// Trades accuracy for speed and memory, which is never done by default. A
    /// [`QuantizationLoss`](crate::QuantizationLoss) tells how much.
    pub fn quantize(self, quantization: Quantization) -> Self {
        let bits = match quantization {
            Quantization::Int8 => Bits::Eight,
            Quantization::Int4 => Bits::Four,
        };
        Self(Settings { quantize: Some(bits), ..self.0 })
    }

    /// Has [`Options::quantize`] leave alone the nodes whose names are `spared`.
    pub fn keep_float(self, spared: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self(Settings { keep_float: Some(Arc::new(spared)), ..self.0 })
    }

    /// Whether each run times its steps, for [`Outputs::profile`](crate::Outputs::profile). The steps themselves are
    /// the same either way.
    pub fn profile(mut self, enabled: bool) -> Self {
        self.0.profiling.enabled = enabled;
        self
    }

    /// Has a profile time only the steps whose operation, such as `vitric.Conv.Relu`, is `wanted`.
    pub fn profile_ops(mut self, wanted: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        self.0.profiling.operations = Some(Arc::new(wanted));
        self
    }

    /// Whether a profile also notes when each thread works, for [`Profile::trace`](crate::Profile::trace). That reads
    /// the clock in every task.
    pub fn profile_threads(mut self, workers: bool) -> Self {
        self.0.profiling.workers = workers;
        self
    }

    /// The passes of a session with these options, disabled ones included, in the order of their first runs. Then come
    /// those of layout recovery, which C source and a [`Layout`](crate::Layout) need.
    pub fn passes(&self) -> Result<Vec<Pass>> {
        let compiler = Compiler::without_model(Settings { threads: Some(1), ..self.0.clone() });
        Ok(compiler.map_err(Error::from_inner)?.passes().into_iter().map(Pass).collect())
    }

    /// Leaves a pass out. A session refuses an unknown name, and a pass that is required or that another one needs.
    pub fn disable_pass(mut self, name: impl Into<String>) -> Self {
        self.0.disabled.push(name.into());
        self
    }

    /// Stops optimising after so many steps of each compilation, to narrow a wrong result down to one of them.
    ///
    /// A step is one rewrite of the graph, or one run of another optional pass that changes something. Required passes
    /// still run. The counter `pass-manager.steps` tells how many there are, and a [remark](Options::on_remark) names
    /// the last.
    pub fn step_limit(self, steps: u64) -> Self {
        Self(Settings { step_limit: Some(steps), ..self.0 })
    }

    /// Has `listener` called with a line for people: why each compilation is needed, where it cuts the model, and
    /// where a step limit ends it. It must not run the session.
    pub fn on_remark(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Settings { listener: Some(Arc::new(move |remark| listener(&remark.to_string()))), ..self.0 })
    }

    /// Has `observer` called after each pass of each compilation, after any that were added before it. It must not run
    /// the session.
    pub fn after_each_pass(mut self, observer: impl Fn(&Snapshot<'_>) + Send + Sync + 'static) -> Self {
        self.0.watchers.push(Arc::new(move |inner, nodes| observer(&Snapshot { inner, nodes })));
        self
    }

    /// Reads a graph, a plan or kernels as a [`Snapshot`] prints them, runs `passes` in order, and prints the
    /// result. `simplify` stands for all of that level's passes, repeated until nothing changes.
    /// With no passes, the reproducer of an [internal error](crate::ErrorKind::Internal) is replayed.
    ///
    /// This is for work on the compiler. The printed forms are internal, and may change with any version.
    pub fn run_passes(&self, text: &str, passes: &[impl AsRef<str>]) -> Result<(String, Statistics)> {
        let names: Vec<&str> = passes.iter().map(AsRef::as_ref).collect();
        let (printed, counters) = vitric_tools::run_passes(&self.0, text, &names).map_err(Error::from_inner)?;
        Ok((printed, Statistics(counters)))
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("threads", &self.0.threads)
            .field("opt_level", &self.0.effort)
            .field("target", &self.0.target.gpu.map_or(self.0.target.name, |_| "vulkan"))
            .field("device", &self.0.device)
            .field("symbolic", &self.0.symbolic)
            .field("seed", &self.0.seed)
            .field("max_memory", &self.0.max_memory)
            .field("winograd", &self.0.winograd)
            .field("quantize", &self.0.quantize)
            .field("profile", &self.0.profiling.enabled)
            .field("disabled_passes", &self.0.disabled)
            .field("step_limit", &self.0.step_limit)
            .finish_non_exhaustive()
    }
}
