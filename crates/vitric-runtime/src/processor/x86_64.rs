//! x86-64, whose instruction cache follows memory by itself.

use std::arch::asm;

pub type Mode = u32;
pub const STANDARD_MODE: Mode = 0x1f80;
pub const STICKY_FLAGS: Mode = 0x3f;
#[cfg(test)]
pub const FLUSH_TO_ZERO: Mode = 0x8040;

pub fn mode() -> Mode {
    let mut mode = 0;
    // SAFETY: stores four bytes into `mode`.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack, preserves_flags)) };
    mode
}

pub fn set_mode(mode: Mode) {
    // SAFETY: it is the mode that Rust assumes, or the one that this thread already had.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack)) };
}

pub fn publish_code(_: &[u8]) {}

pub fn fetch_afresh() {}
