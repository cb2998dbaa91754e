//! Guard pages, for tests: with `VITRIC_GUARD_PAGES=after` or `before`, each buffer touches a page that faults.
#![allow(unsafe_code)]

use std::sync::LazyLock;

use memmap2::MmapMut;

/// A multiple of any system's page size.
const GUARD: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Before,
    After,
}

static SIDE: LazyLock<Option<Side>> = LazyLock::new(|| match std::env::var("VITRIC_GUARD_PAGES").as_deref() {
    Ok("before") if cfg!(unix) => Some(Side::Before),
    Ok("after") if cfg!(unix) => Some(Side::After),
    _ => None,
});

/// Whether each buffer must have a block of its own, of its exact size. Blocks are then not aligned to lines.
pub fn has_guard_pages() -> bool {
    SIDE.is_some()
}

/// A mapping between two guards, and where in it `bytes` start that touch the chosen one.
pub(crate) fn map(bytes: usize) -> Option<(MmapMut, usize)> {
    let inside = bytes.checked_next_multiple_of(GUARD)?;
    let mut pages = MmapMut::map_anon(inside.checked_add(2 * GUARD)?).ok()?;
    #[cfg(unix)]
    for start in [0, GUARD + inside] {
        // SAFETY: these are whole pages of a mapping that nothing else has seen yet.
        (unsafe { libc::mprotect(pages[start..].as_mut_ptr().cast(), GUARD, libc::PROT_NONE) } == 0).then_some(())?;
    }
    let start = if *SIDE == Some(Side::After) { GUARD + inside - bytes } else { GUARD };
    // Fresh pages are 0, which would hide a read of what was never written.
    pages[start..start + bytes].fill(0xff);
    Some((pages, start))
}
