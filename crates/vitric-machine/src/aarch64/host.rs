//! What the processor that we run on has to offer.

pub(super) use detect::{data_caches, runs};

/// Other systems have their own rules for executable memory.
#[cfg(all(target_arch = "aarch64", target_endian = "little", target_os = "linux"))]
mod detect {
    use std::arch::is_aarch64_feature_detected as has;
    use std::sync::LazyLock;

    use crate::Isa;

    pub(crate) fn runs(isa: Isa) -> bool {
        has!("neon") && (isa != Isa::AArch64Dot || has!("dotprod"))
    }

    /// The bytes in the first two levels, where the firmware has told Linux.
    pub(crate) fn data_caches() -> [Option<u32>; 2] {
        static CACHES: LazyLock<[Option<u32>; 2]> = LazyLock::new(|| ["1", "2"].map(data_cache));
        *CACHES
    }

    fn data_cache(level: &str) -> Option<u32> {
        let read = |index: u32, name: &str| {
            let text = std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}"));
            text.map(|text| text.trim().to_owned()).unwrap_or_default()
        };
        let index = (0..4).find(|&index| read(index, "level") == level && read(index, "type") != "Instruction")?;
        read(index, "size").strip_suffix('K')?.parse::<u32>().ok()?.checked_mul(1024).filter(|&bytes| bytes > 0)
    }
}

#[cfg(not(all(target_arch = "aarch64", target_endian = "little", target_os = "linux")))]
mod detect {
    pub(crate) fn runs(_: crate::Isa) -> bool {
        false
    }

    pub(crate) fn data_caches() -> [Option<u32>; 2] {
        [None; 2]
    }
}
