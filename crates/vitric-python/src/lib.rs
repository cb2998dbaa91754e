//! `vitric._native`: what the Python package cannot do in Python, or not quickly enough. `python/vitric/_native.pyi`
//! describes it.
//!
//! Internal to vitric: nothing here is a stable interface.
#![cfg(feature = "extension")]

mod arrays;
mod errors;
mod feeds;
mod language;
mod maps;
mod model;
mod session;
mod settings;
mod state;
mod strings;
mod watch;

// Which sessions are busy at a fork is known only because calls begin and end under the GIL.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::language::LanguageModel;
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::session::Session;
    #[pymodule_export]
    use crate::state::State;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const VULKAN_LOADER: &str = vitric_runtime::system::VULKAN_LOADER;

    #[pyfunction]
    fn may_be_mapped(start: usize, end: usize) -> bool {
        vitric_runtime::system::may_be_mapped(start..end)
    }

    #[pyfunction]
    fn has_back_end() -> bool {
        !vitric::Target::Native.is_interpreted()
    }

    #[pyfunction]
    fn main(arguments: Vec<OsString>) -> u8 {
        /// What a Rust program ends with.
        const PANICKED: u8 = 101;
        std::panic::catch_unwind(|| vitric_cli::main(arguments)).unwrap_or(PANICKED)
    }
}
