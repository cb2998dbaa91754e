//! The compiler's passes, and how to go without some of them.

use std::fmt;
use std::sync::Arc;

use vitric_pass::{Limits, Listed, OrderError, Step};
use vitric_runtime::Pool;

use crate::remarks::{Remark, describe_step};
use crate::session::{effort, instruction_set};
use crate::{Error, ErrorKind, Model, Options, Result};
use vitric_compile::Compiler;

/// One of the compiler's passes. It prints with what needs it. The passes may change with any version.
#[derive(Clone, Debug)]
pub struct Pass(Listed);

impl Pass {
    /// Its name, as in statistics and snapshots.
    pub fn name(&self) -> &str {
        self.0.name
    }

    /// Whether a correct program needs it, so that it cannot be disabled.
    pub fn is_required(&self) -> bool {
        self.0.required
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:26} {}", self.name(), if self.is_required() { "required" } else { "optional" })?;
        if self.0.needed_by.is_empty() { Ok(()) } else { write!(f, ", needed by {}", self.0.needed_by.join(", ")) }
    }
}

impl Options {
    /// The passes of a session with these options, disabled ones included, in the order of their first runs.
    pub fn passes(&self) -> Result<Vec<Pass>> {
        Ok(self.bare_compiler()?.passes().into_iter().map(Pass).collect())
    }

    /// Leaves a pass out. A session refuses an unknown name, and a pass that is required or that another one needs.
    pub fn disable_pass(mut self, name: impl Into<String>) -> Self {
        self.disabled.push(name.into());
        self
    }

    /// Stops optimising after so many steps of each compilation, to narrow a wrong result down to one of them.
    ///
    /// A step is one rewrite of the graph, or one run of another optional pass that changes something. Required passes
    /// still run. The counter `pass-manager.steps` tells how many there are, and a [remark](Options::on_remark) names
    /// the last.
    pub fn step_limit(self, steps: u64) -> Self {
        Self { step_limit: Some(steps), ..self }
    }

    pub(crate) fn limits(&self, model: Option<&Model>) -> Limits {
        let on_last_step = self.listener.clone().zip(self.step_limit).map(|(listener, number)| {
            let model = model.cloned();
            Arc::new(move |step: &Step| {
                listener(Remark::LastStep { number, step: describe_step(step, model.as_ref()) })
            }) as _
        });
        let crash_in = std::env::var("VITRIC_CRASH_IN").ok();
        Limits { disabled: self.disabled.clone(), steps: self.step_limit, on_last_step, crash_in }
    }

    /// A compiler that has no model.
    pub(crate) fn bare_compiler(&self) -> Result<Compiler> {
        let (isa, pool) = (instruction_set(self.target)?, Arc::new(Pool::new(Some(1))));
        let probes = self.profiling.enabled.then(|| Box::new(|_: &str, _: &_| true) as _);
        Compiler::new(isa, effort(self.level), pool, Box::new(|| {}), None)
            .probed(probes)
            .limited(self.limits(None))
            .map_err(refused)
    }
}

pub(crate) fn refused(error: OrderError) -> Error {
    Error::new(ErrorKind::Options, error.to_string())
}
