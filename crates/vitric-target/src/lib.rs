//! What code can be generated for. A target is a description, and shared passes ask it for properties, never for its name.
//!
//! Internal to vitric: nothing here is a stable interface.

mod gpu;
mod host;
mod table;
mod tuning;

pub use gpu::{Gpu, MatrixShape};
pub use tuning::Tuning;

/// Of a cache line, and so of what one prefetch brings.
pub const LINE_BYTES: i64 = 64;

/// A row of [`Target::ALL`], or one with some properties changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// As on the command line and in compiled files.
    pub name: &'static str,
    pub backend: Backend,
    pub convention: Convention,
    pub pointer_bytes: u8,
    /// The instructions that the back end may use, and so a processor must have.
    pub features: &'static [Feature],
    /// What a session takes instead on a processor that lacks some of them.
    pub fallback: Option<&'static Target>,
    pub style: Style,
    /// Whether a kernel's work is split into tasks, which a host may run on several threads.
    pub has_threads: bool,
    /// The 32-bit lanes of a vector. Every vector in a kernel has this many.
    pub lanes: u8,
    /// The lanes that layouts are chosen for, whether kernels use them or leave that to a C compiler.
    pub layout_lanes: u8,
    pub vector_registers: u8,
    /// Whether kernels may count on a multiply-add that rounds once.
    pub has_mul_add: bool,
    pub has_prefetch: bool,
    pub dot: Dot,
    /// Whether one instruction sums products of bytes in pairs, into 16 bits. That saturates unless one side is small.
    pub sums_byte_pairs: bool,
    /// Whether one instruction gives bytes the signs of others, so that the product above can take signed ones.
    pub copies_byte_signs: bool,
    /// Whether a multiply-add, or a dot product of bytes, takes the splat of one lane of a vector for nothing.
    pub multiplies_by_lane: bool,
    pub tuning: Tuning,
    /// The device that steps are offloaded to. All else describes the processor that drives it.
    pub gpu: Option<Gpu>,
}

/// What takes over from kernel IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backend {
    Interpreter,
    /// Source code.
    C,
    Wasm,
    Machine(Architecture),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    X86_64,
    AArch64,
}

/// How functions take their arguments, and which registers they preserve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Convention {
    /// C's own on any platform. Another compiler writes the calls.
    Portable,
    SystemV,
    /// Microsoft's, on x86-64.
    Windows,
    /// Arm's procedure call standard.
    Aapcs64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feature {
    /// With FMA, F16C, BMI1 and BMI2.
    Avx2,
    AvxVnni,
    /// F, BW, DQ and VL.
    Avx512,
    Avx512Vnni,
    Neon,
    /// `sdot`, from Armv8.2.
    DotProduct,
}

/// The form that kernels take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Style {
    /// Whatever is fastest: vectors, tiles, blocks and transforms.
    Vectors,
    /// One loop for each axis, and calls of the math library, so that a reader can find the model's own structure.
    PlainLoops,
}

/// The quickest exact way to sum products of 8-bit numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dot {
    /// Widened to 16 bits, two at a time.
    Pairs,
    /// As they are, four at a time, with this kind of left side.
    Quads(Signedness),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    Signed,
    Unsigned,
}

impl Target {
    pub fn named(name: &str) -> Option<Target> {
        Self::ALL.into_iter().find(|target| target.name == name)
    }

    /// This processor with a GPU.
    pub fn offloading(self, gpu: Gpu) -> Target {
        Target { gpu: Some(gpu), ..self }
    }

    /// The processor alone.
    pub fn host(self) -> Target {
        Target { gpu: None, ..self }
    }

    /// With the convention of ELF files, whichever system writes them.
    pub fn for_files(self) -> Target {
        Target { convention: Self::named(self.name).map_or(self.convention, |row| row.convention), ..self }
    }

    pub fn has(self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn is_machine(self) -> bool {
        matches!(self.backend, Backend::Machine(_))
    }

    /// The rows that give machine code.
    pub fn machines() -> impl Iterator<Item = Target> {
        Self::ALL.into_iter().filter(|target| target.is_machine())
    }
}
