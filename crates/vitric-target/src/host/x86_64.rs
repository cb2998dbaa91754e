//! Asks an x86-64 processor.

use std::arch::is_x86_feature_detected as has;
use std::arch::x86_64::{__cpuid, __cpuid_count};

use crate::{Architecture, Feature};

pub const ARCHITECTURE: Option<Architecture> = Some(Architecture::X86_64);

/// Intel and AMD list their caches in the same form, under leaves of their own.
const CACHE_LEAVES: [u32; 2] = [4, 0x8000_001d];
const INSTRUCTION_CACHE: u32 = 2;

pub fn has(feature: Feature) -> bool {
    match feature {
        Feature::Avx2 => has!("avx2") && has!("fma") && has!("f16c") && has!("bmi1") && has!("bmi2"),
        Feature::AvxVnni => has!("avxvnni"),
        Feature::Avx512 => has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl"),
        Feature::Avx512Vnni => has!("avx512vnni"),
        _ => false,
    }
}

pub fn data_cache_bytes(level: u32) -> Option<u32> {
    let cache = CACHE_LEAVES
        .into_iter()
        .filter(|&leaf| leaf <= __cpuid(leaf & 0x8000_0000).eax)
        .flat_map(|leaf| (0..8).map(move |n| __cpuid_count(leaf, n)).take_while(|cache| cache.eax & 0x1f != 0))
        .find(|cache| (cache.eax >> 5) & 7 == level && cache.eax & 0x1f != INSTRUCTION_CACHE)?;
    let (ways, partitions, line, sets) = (cache.ebx >> 22, (cache.ebx >> 12) & 0x3ff, cache.ebx & 0xfff, cache.ecx);
    [ways, partitions, line, sets].into_iter().try_fold(1u32, |bytes, less_one| bytes.checked_mul(less_one + 1))
}
