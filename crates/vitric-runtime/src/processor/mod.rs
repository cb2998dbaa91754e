//! The little that the runtime must do in its own way on each architecture.
//!
//! Each module has the register of the floating-point mode, and the two halves of making new code visible:
//! `publish_code` on the thread that wrote it, and `fetch_afresh` on each thread that is about to run it.
#![allow(unsafe_code)]

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), path = "other.rs")]
mod this;

pub(crate) use this::*;
