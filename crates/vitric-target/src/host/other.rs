//! A processor or a system for which there is no back end.

use crate::{Architecture, Convention, Feature};

pub const CALLS: Option<(Architecture, Convention)> = None;

pub fn has(_: Feature) -> bool {
    false
}

pub fn data_cache_bytes(_: u32) -> Option<u32> {
    None
}
