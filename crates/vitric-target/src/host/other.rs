//! A processor for which there is no back end.

use crate::{Architecture, Feature};

pub const ARCHITECTURE: Option<Architecture> = None;

pub fn has(_: Feature) -> bool {
    false
}

pub fn data_cache_bytes(_: u32) -> Option<u32> {
    None
}
