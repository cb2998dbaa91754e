//! The table of targets.

use crate::Feature::{Avx2, Avx512, Avx512Vnni, AvxVnni, DotProduct, Neon};
use crate::{Architecture, Backend, Convention, Dot, Signedness, Style, Target, Tuning};

impl Target {
    /// Of the rows that one processor runs, the later are the faster.
    pub const ALL: [Target; 9] = [
        Self::C99,
        Self::WASM32,
        Self::INTERPRETER,
        Self::X86_64_V3,
        Self::X86_64_V3_VNNI,
        Self::X86_64_V4,
        Self::X86_64_V4_VNNI,
        Self::AARCH64_BASELINE,
        Self::AARCH64,
    ];

    /// Vectors are left to whatever compiles the source, and layouts suit those that it is likely to use.
    pub const C99: Target = Target {
        name: "c99",
        backend: Backend::C,
        // The room that a pointer gets in memory. A narrower one fits too.
        pointer_bytes: 8,
        style: Style::PlainLoops,
        has_threads: false,
        lanes: 1,
        layout_lanes: 8,
        ..Self::INTERPRETER
    };

    /// With 128-bit vectors. Its tiles are for the 16 registers of x86-64, of which engines keep one or two.
    pub const WASM32: Target = Target {
        name: "wasm32",
        backend: Backend::Wasm,
        convention: Convention::Portable,
        features: &[],
        vector_registers: 14,
        has_mul_add: false,
        has_prefetch: false,
        multiplies_by_lane: false,
        tuning: Tuning::WASM,
        ..Self::AARCH64_BASELINE
    };

    /// It has the shape of AVX2, so that it runs the same kernels as most machines do.
    pub const INTERPRETER: Target = Target {
        name: "interpreter",
        backend: Backend::Interpreter,
        convention: Convention::Portable,
        pointer_bytes: size_of::<usize>() as u8,
        features: &[],
        ..Self::X86_64_V3
    };

    pub const X86_64_V3: Target = Target {
        name: "x86-64-v3",
        backend: Backend::Machine(Architecture::X86_64),
        convention: Convention::SystemV,
        pointer_bytes: 8,
        features: &[Avx2],
        fallback: None,
        style: Style::Vectors,
        has_threads: true,
        lanes: 8,
        layout_lanes: 8,
        vector_registers: 16,
        has_mul_add: true,
        has_prefetch: true,
        dot: Dot::Pairs,
        sums_byte_pairs: true,
        copies_byte_signs: true,
        multiplies_by_lane: false,
        tuning: Tuning::AVX2,
        gpu: None,
    };

    pub const X86_64_V3_VNNI: Target = Target {
        name: "x86-64-v3-vnni",
        features: &[Avx2, AvxVnni],
        dot: Dot::Quads(Signedness::Unsigned),
        ..Self::X86_64_V3
    };

    pub const X86_64_V4: Target = Target {
        name: "x86-64-v4",
        features: &[Avx2, Avx512],
        lanes: 16,
        layout_lanes: 16,
        vector_registers: 32,
        copies_byte_signs: false,
        tuning: Tuning::AVX512,
        ..Self::X86_64_V3
    };

    pub const X86_64_V4_VNNI: Target = Target {
        name: "x86-64-v4-vnni",
        features: &[Avx2, Avx512, Avx512Vnni],
        dot: Dot::Quads(Signedness::Unsigned),
        ..Self::X86_64_V4
    };

    /// Armv8.0.
    pub const AARCH64_BASELINE: Target = Target {
        name: "aarch64-baseline",
        backend: Backend::Machine(Architecture::AArch64),
        convention: Convention::Aapcs64,
        pointer_bytes: 8,
        features: &[Neon],
        fallback: None,
        style: Style::Vectors,
        has_threads: true,
        lanes: 4,
        layout_lanes: 4,
        vector_registers: 32,
        has_mul_add: true,
        has_prefetch: true,
        dot: Dot::Pairs,
        sums_byte_pairs: false,
        copies_byte_signs: false,
        multiplies_by_lane: true,
        tuning: Tuning::NEON,
        gpu: None,
    };

    pub const AARCH64: Target = Target {
        name: "aarch64",
        features: &[Neon, DotProduct],
        fallback: Some(&Self::AARCH64_BASELINE),
        dot: Dot::Quads(Signedness::Signed),
        ..Self::AARCH64_BASELINE
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_has_a_name_of_its_own() {
        Target::ALL.into_iter().for_each(|target| assert_eq!(Target::named(target.name), Some(target)));
    }

    #[test]
    fn only_a_row_of_this_architecture_and_convention_runs_here() {
        assert!(Target::INTERPRETER.runs_here() && !Target::C99.runs_here());
        assert!(!(Target::X86_64_V3.runs_here() && Target::AARCH64_BASELINE.runs_here()));
        for target in Target::machines() {
            assert!(!Target { convention: Convention::Portable, ..target }.runs_here(), "{}", target.name);
            assert!(!Target { pointer_bytes: 4, ..target }.runs_here(), "{}", target.name);
        }
    }
}
