//! What Python asks of the compiler.

use pyo3::prelude::*;
use regex::Regex;
use vitric::{OptLevel, Options};

use crate::errors::exception;

#[derive(FromPyObject)]
pub struct Settings {
    threads: usize,
    opt_level: u8,
    target: String,
    symbolic: bool,
    seed: Option<u64>,
    max_memory: Option<usize>,
    winograd: bool,
    quantize: Option<String>,
    keep_float: Option<String>,
    device: Option<usize>,
}

impl Settings {
    pub fn options(&self, py: Python<'_>) -> PyResult<Options> {
        let level = match self.opt_level {
            0 => OptLevel::O0,
            1 => OptLevel::O1,
            _ => OptLevel::O2,
        };
        let unknown = || exception(py, "Options", format_args!("there is no target {:?}", self.target));
        let target = vitric_cli::target(&self.target).ok_or_else(unknown)?;
        let options = Options::new().threads(self.threads).opt_level(level).target(target).symbolic(self.symbolic);
        let mut options = options.winograd(self.winograd);
        if let Some(name) = &self.quantize {
            let unknown = || exception(py, "Options", format_args!("quantize is \"int8\" or \"int4\", not {name:?}"));
            options = options.quantize(vitric_cli::quantization(name).ok_or_else(unknown)?);
        }
        if let Some(pattern) = &self.keep_float {
            let wrong = |error| exception(py, "Options", format_args!("keep_float is no regex: {error}"));
            let pattern = Regex::new(pattern).map_err(wrong)?;
            options = options.keep_float(move |name| pattern.is_match(name));
        }
        let options = self.device.into_iter().fold(options, Options::device);
        let options = self.seed.into_iter().fold(options, Options::seed);
        Ok(self.max_memory.into_iter().fold(options, Options::max_memory))
    }
}
