//! The instruction sets that code can be generated for.

use std::sync::atomic::{AtomicBool, Ordering};

use vitric_kernel::Target;

use crate::aarch64::AArch64;
use crate::backend::Backend;
use crate::x86_64::X86_64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// x86-64-v3: AVX2, FMA, F16C and BMI2.
    X86_64V3,
    /// With AVX-VNNI.
    X86_64V3Vnni,
    /// x86-64-v4: AVX-512 F, BW, DQ and VL as well.
    X86_64V4,
    /// With AVX-512 VNNI.
    X86_64V4Vnni,
    /// Armv8.0 with NEON.
    AArch64,
    /// With the dot products of Armv8.2.
    AArch64Dot,
}

impl Isa {
    /// Within each architecture, from the slowest to the fastest.
    pub const ALL: [Isa; 6] =
        [Isa::X86_64V3, Isa::X86_64V3Vnni, Isa::X86_64V4, Isa::X86_64V4Vnni, Isa::AArch64, Isa::AArch64Dot];

    /// The best one that this machine runs.
    pub fn native() -> Option<Isa> {
        Self::ALL.into_iter().rfind(|isa| isa.runs_here())
    }

    pub fn runs_here(self) -> bool {
        self.backend().runs_here(self)
    }

    /// As on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Isa::X86_64V3 => "x86-64-v3",
            Isa::X86_64V4 => "x86-64-v4",
            Isa::X86_64V3Vnni => "x86-64-v3-vnni",
            Isa::X86_64V4Vnni => "x86-64-v4-vnni",
            Isa::AArch64 => "aarch64-baseline",
            Isa::AArch64Dot => "aarch64",
        }
    }

    /// With this machine's caches if it runs here.
    pub fn target(self) -> Target {
        let usual = self.usual_target();
        let [l1, l2] = if self.runs_here() { self.backend().data_caches() } else { [None; 2] };
        Target { l1_bytes: l1.unwrap_or(usual.l1_bytes), l2_bytes: l2.unwrap_or(usual.l2_bytes), ..usual }
    }

    /// With the caches of a common processor of its kind.
    pub fn usual_target(self) -> Target {
        self.backend().usual_target(self)
    }

    /// What stands in for it on this machine: itself, or the same without an extension that it takes only if it is there.
    pub fn here(self) -> Option<Isa> {
        [self].into_iter().chain((self == Isa::AArch64Dot).then_some(Isa::AArch64)).find(|isa| isa.runs_here())
    }

    /// Has the first caller in the process fill the encoder's tables, which takes a millisecond. The others go on with
    /// their work, where they would later all wait for it.
    pub fn fill_tables(self) {
        static IS_CLAIMED: AtomicBool = AtomicBool::new(false);
        if !IS_CLAIMED.swap(true, Ordering::Relaxed) {
            self.backend().fill_tables();
        }
    }

    pub(crate) fn lanes(self) -> u8 {
        self.usual_target().lanes
    }

    pub(crate) fn backend(self) -> &'static dyn Backend {
        match self {
            Isa::X86_64V3 | Isa::X86_64V3Vnni | Isa::X86_64V4 | Isa::X86_64V4Vnni => &X86_64,
            Isa::AArch64 | Isa::AArch64Dot => &AArch64,
        }
    }
}
