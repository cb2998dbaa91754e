//! AArch64, where instructions are fetched without a look at the data cache.

use std::arch::asm;

pub type Mode = u64;
pub const STANDARD_MODE: Mode = 0;
/// They have a register of their own.
pub const STICKY_FLAGS: Mode = 0;
#[cfg(test)]
pub const FLUSH_TO_ZERO: Mode = 1 << 24;

pub fn mode() -> Mode {
    let mode;
    // SAFETY: only reads a register.
    unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nomem, nostack, preserves_flags)) };
    mode
}

pub fn set_mode(mode: Mode) {
    // SAFETY: it is the mode that Rust assumes, or the one that this thread already had.
    unsafe { asm!("msr fpcr, {}", in(reg) mode, options(nostack)) };
}

/// Cleans the data cache and then invalidates the instruction cache of every core. `code` starts on a page.
pub fn publish_code(code: &[u8]) {
    let caches: u64;
    // SAFETY: only reads a register, which is open to programs on the systems that call this.
    unsafe { asm!("mrs {}, ctr_el0", out(reg) caches, options(nomem, nostack, preserves_flags)) };
    // Each of the two fields holds the logarithm of the words in the shortest line.
    let lines = |field: u32| code.chunks(4 << (caches >> field & 0xf)).map(<[u8]>::as_ptr);
    // SAFETY: these change no memory, and each address is one of ours.
    unsafe {
        lines(16).for_each(|line| asm!("dc cvau, {}", in(reg) line, options(nostack, preserves_flags)));
        asm!("dsb ish", options(nostack, preserves_flags));
        lines(0).for_each(|line| asm!("ic ivau, {}", in(reg) line, options(nostack, preserves_flags)));
        asm!("dsb ish", options(nostack, preserves_flags));
    }
}

/// Drops whatever this core has fetched ahead.
pub fn fetch_afresh() {
    // SAFETY: only a barrier.
    unsafe { asm!("isb", options(nostack, preserves_flags)) };
}
