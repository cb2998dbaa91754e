//! All that differs between operating systems. No other module of vitric asks which one it runs on.
//!
//! `portable` lists the interface, with what serves a system that offers nothing. Each system's module imports a more
//! general one's items, and hides those that it does better.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::Path;

use memmap2::Mmap;

#[allow(dead_code, reason = "a system hides some")]
mod portable;
#[cfg(any(test, all(target_os = "macos", target_arch = "aarch64")))]
mod ranges;
#[cfg(unix)]
#[allow(dead_code, reason = "a system hides some")]
mod unix;

cfg_select! {
    target_os = "linux" => {
        mod cgroup;
        mod linux;
        pub use linux::*;
    }
    all(target_os = "macos", target_arch = "aarch64") => {
        mod macos;
        pub use macos::*;
    }
    unix => {
        pub use unix::*;
    }
    windows => {
        mod windows;
        pub use windows::*;
    }
    _ => {
        pub use portable::*;
    }
}

/// How generated code must call and be called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calls {
    /// As in the architecture's ELF files.
    Standard,
    Windows,
}

/// The memory that this process occupies, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Resident {
    pub now: u64,
    pub peak: u64,
}

/// The file must stay unchanged while the map lives.
pub fn map_file(path: &Path) -> io::Result<Mmap> {
    // SAFETY: the map is read-only, and whoever opens a model is asked to leave its files unchanged.
    unsafe { Mmap::map(&File::open(path)?) }
}
