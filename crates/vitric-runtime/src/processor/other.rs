//! Processors without a back end. They run no generated code, and are left in the mode that they have.

pub type Mode = u32;
pub const STANDARD_MODE: Mode = 0;
pub const STICKY_FLAGS: Mode = 0;
#[cfg(test)]
pub const FLUSH_TO_ZERO: Mode = 0;

pub fn mode() -> Mode {
    STANDARD_MODE
}

pub fn set_mode(_: Mode) {}

pub fn publish_code(_: &[u8]) {}

pub fn fetch_afresh() {}
