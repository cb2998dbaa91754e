//! Asks the system about an AArch64 processor.

use std::arch::is_aarch64_feature_detected as has;

pub use vitric_runtime::system::data_cache_bytes;

use crate::{Architecture, Feature};

pub const ARCHITECTURE: Option<Architecture> = Some(Architecture::AArch64);

pub fn has(feature: Feature) -> bool {
    match feature {
        Feature::Neon => has!("neon"),
        Feature::DotProduct => has!("dotprod"),
        _ => false,
    }
}
