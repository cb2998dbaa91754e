//! The instruction sets that code can be generated for.

use vitric_kernel::{Dot, Signedness, Target};

use crate::x86_64::host;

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
}

impl Isa {
    /// From the slowest to the fastest.
    pub const ALL: [Isa; 4] = [Isa::X86_64V3, Isa::X86_64V3Vnni, Isa::X86_64V4, Isa::X86_64V4Vnni];

    /// The best one that this machine runs.
    pub fn native() -> Option<Isa> {
        Self::ALL.into_iter().rfind(|isa| isa.runs_here())
    }

    pub fn runs_here(self) -> bool {
        host::runs(self)
    }

    /// As on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Isa::X86_64V3 => "x86-64-v3",
            Isa::X86_64V4 => "x86-64-v4",
            Isa::X86_64V3Vnni => "x86-64-v3-vnni",
            Isa::X86_64V4Vnni => "x86-64-v4-vnni",
        }
    }

    /// With this machine's caches if it runs here.
    pub fn target(self) -> Target {
        let usual = self.usual_target();
        let [l1, l2] = if self.runs_here() { host::data_caches() } else { [None; 2] };
        Target { l1_bytes: l1.unwrap_or(usual.l1_bytes), l2_bytes: l2.unwrap_or(usual.l2_bytes), ..usual }
    }

    /// With the caches of a common processor of its kind.
    pub fn usual_target(self) -> Target {
        let (vector_registers, l2_bytes) = if self.has_avx512() { (32, 1 << 20) } else { (16, 512 << 10) };
        let dot = if self.has_vnni() { Dot::Quads(Signedness::Unsigned) } else { Dot::Pairs };
        Target { lanes: self.lanes(), vector_registers, l1_bytes: 32 << 10, l2_bytes, dot }
    }

    pub(crate) fn lanes(self) -> u8 {
        if self.has_avx512() { 16 } else { 8 }
    }

    pub(crate) fn has_avx512(self) -> bool {
        matches!(self, Isa::X86_64V4 | Isa::X86_64V4Vnni)
    }

    pub(crate) fn has_vnni(self) -> bool {
        matches!(self, Isa::X86_64V3Vnni | Isa::X86_64V4Vnni)
    }
}
