//! What the processor that we run on has to offer.

pub(crate) use detect::{data_caches, runs};

/// Windows has another calling convention.
#[cfg(all(target_arch = "x86_64", unix))]
mod detect {
    use std::arch::is_x86_feature_detected as has;
    use std::arch::x86_64::{__cpuid, __cpuid_count};
    use std::sync::LazyLock;

    use crate::Isa;

    /// Intel and AMD list their caches in the same form, under leaves of their own.
    const CACHE_LEAVES: [u32; 2] = [4, 0x8000_001d];
    const INSTRUCTION_CACHE: u32 = 2;

    pub(crate) fn runs(isa: Isa) -> bool {
        let v3 = has!("avx2") && has!("fma") && has!("f16c") && has!("bmi1") && has!("bmi2");
        let v4 = v3 && has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
        match isa {
            Isa::X86_64V3 => v3,
            Isa::X86_64V3Vnni => v3 && has!("avxvnni"),
            Isa::X86_64V4 => v4,
            Isa::X86_64V4Vnni => v4 && has!("avx512vnni"),
            _ => false,
        }
    }

    /// The bytes in the first two levels, where the processor tells.
    pub(crate) fn data_caches() -> [Option<u32>; 2] {
        // Under a hypervisor, each question takes many microseconds.
        static CACHES: LazyLock<[Option<u32>; 2]> = LazyLock::new(|| [1, 2].map(data_cache));
        *CACHES
    }

    fn data_cache(level: u32) -> Option<u32> {
        let cache = CACHE_LEAVES
            .into_iter()
            .filter(|&leaf| leaf <= __cpuid(leaf & 0x8000_0000).eax)
            .flat_map(|leaf| (0..8).map(move |n| __cpuid_count(leaf, n)).take_while(|cache| cache.eax & 0x1f != 0))
            .find(|cache| (cache.eax >> 5) & 7 == level && cache.eax & 0x1f != INSTRUCTION_CACHE)?;
        let (ways, partitions, line, sets) = (cache.ebx >> 22, (cache.ebx >> 12) & 0x3ff, cache.ebx & 0xfff, cache.ecx);
        [ways, partitions, line, sets].into_iter().try_fold(1u32, |bytes, less_one| bytes.checked_mul(less_one + 1))
    }
}

#[cfg(not(all(target_arch = "x86_64", unix)))]
mod detect {
    pub(crate) fn runs(_: crate::Isa) -> bool {
        false
    }

    pub(crate) fn data_caches() -> [Option<u32>; 2] {
        [None; 2]
    }
}
