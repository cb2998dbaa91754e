//! Sums up logs by operation, as onnx-mlir's `make-report.py` does. The logs may be vitric's or onnx-mlir's.
//!
//! ```
//! # std::env::set_current_dir("../../examples/digits")?;
//! use vitric::report::{Report, Unit};
//! use vitric::{Model, Options, Session, Tensor};
//!
//! let session = Session::new(Model::open("model.onnx")?, &Options::new().profile(true))?;
//! let inputs = [("images", Tensor::from_npy(&std::fs::read("pi.npy")?)?.into())];
//! let mut log = String::new();
//! for _ in 0..10 {
//!     log += &session.run(&inputs)?.profile().unwrap().to_string();
//! }
//! let text = Report::new().runtime_log(&log).warmup(2).unit(Unit::Microseconds).text()?;
//! assert!(text.starts_with("Statistics start all ops ordered_by time"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::fmt;

pub use vitric_report::log::Statistic;
use vitric_report::summary::{Form, Request};
pub use vitric_report::summary::{Reporting, Sort, Unit};

use crate::{Error, ErrorKind, Result};

/// Which logs to read, and what to say about them.
#[derive(Clone, Copy, Default)]
#[must_use]
pub struct Report<'a>(Request<'a>);

impl<'a> Report<'a> {
    /// It needs at least one log.
    pub fn new() -> Self {
        Self::default()
    }

    /// The text of one or more [`Profile`](crate::Profile)s.
    pub fn runtime_log(self, log: &'a str) -> Self {
        Self(Request { runtime: Some(log), ..self.0 })
    }

    /// The text of [`Session::opt_report`](crate::Session::opt_report).
    pub fn compile_log(self, log: &'a str) -> Self {
        Self(Request { compile: Some(log), ..self.0 })
    }

    /// By default [`Statistic::Simd`] where there is a compile-time log, and otherwise [`Statistic::Perf`].
    pub fn statistic(self, statistic: Statistic) -> Self {
        Self(Request { statistic: Some(statistic), ..self.0 })
    }

    /// Drops the first `runs`.
    pub fn warmup(self, runs: usize) -> Self {
        Self(Request { warmup: runs, ..self.0 })
    }

    /// By default seconds, or in a table, whichever suits each time.
    pub fn unit(self, unit: Unit) -> Self {
        Self(Request { unit: Some(unit), ..self.0 })
    }

    /// 0, the default, lists operations. 1 divides them by reason, 2 by figures too, and 3 or more by node.
    pub fn level(self, level: u8) -> Self {
        Self(Request { level, ..self.0 })
    }

    /// Counts only the operations that are `wanted`, at level 1 or more.
    pub fn focus(self, wanted: &'a (dyn Fn(&str) -> bool + Sync)) -> Self {
        Self(Request { focus: Some(wanted), ..self.0 })
    }

    /// By default [`Sort::Time`] where there is a run-time log, and otherwise [`Sort::Name`].
    pub fn sort(self, sort: Sort) -> Self {
        Self(Request { sort: Some(sort), ..self.0 })
    }

    /// By default [`Reporting::Quartile`].
    pub fn reporting(self, reporting: Reporting) -> Self {
        Self(Request { reporting, ..self.0 })
    }

    /// Reads the logs. A damaged one is refused, with the number of the line.
    pub fn text(&self) -> Result<String> {
        self.in_form(Form::Fields)
    }

    /// As [`Report::text`], but with headings and units. It is for people, and may change with any version.
    pub fn table(&self) -> Result<String> {
        self.in_form(Form::Table)
    }

    fn in_form(&self, form: Form) -> Result<String> {
        self.0.summarize(form).map_err(|refusal| Error::new(ErrorKind::Log, refusal.to_string()))
    }
}

impl fmt::Debug for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report").finish_non_exhaustive()
    }
}
