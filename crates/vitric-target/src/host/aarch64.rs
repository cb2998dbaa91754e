//! Asks Linux about an AArch64 processor.

use std::arch::is_aarch64_feature_detected as has;

use crate::{Architecture, Convention, Feature};

pub const CALLS: Option<(Architecture, Convention)> = Some((Architecture::AArch64, Convention::Aapcs64));

pub fn has(feature: Feature) -> bool {
    match feature {
        Feature::Neon => has!("neon"),
        Feature::DotProduct => has!("dotprod"),
        _ => false,
    }
}

/// Known where the firmware has told Linux.
pub fn data_cache_bytes(level: u32) -> Option<u32> {
    let level = level.to_string();
    let read = |index: u32, name: &str| {
        let text = std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}"));
        text.map(|text| text.trim().to_owned()).unwrap_or_default()
    };
    let index = (0..4).find(|&index| read(index, "level") == level && read(index, "type") != "Instruction")?;
    read(index, "size").strip_suffix('K')?.parse::<u32>().ok()?.checked_mul(1024).filter(|&bytes| bytes > 0)
}
