//! What a session can say about the programs that it holds.

use std::fmt::Write;

use vitric_generate::{Decision, Decisions, Launch};
use vitric_report::StepName;
use vitric_report::log::{Statistic, Verdict};

use super::Session;
use crate::profile::step_name;

impl Session {
    /// For each step of each program that the session holds: whether it was vectorised and threaded, and why.
    ///
    /// The text is a compile-time log in onnx-mlir's form, which a [`Report`](crate::report::Report) reads.
    pub fn opt_report(&self) -> String {
        let mut text = String::new();
        self.for_each_version(|version| {
            for launch in &version.program.interface().launches {
                let (step, Decisions { vectors, lanes, threads }) = (&self.name_of(launch), launch.decisions);
                // Tasks always share the outermost loop, level 0.
                for (statistic, decision, measure) in [(Statistic::Simd, vectors, lanes), (Statistic::Par, threads, 0)]
                {
                    let (Decision { taken, reason, trips }, measure) = (decision, measure.into());
                    _ = writeln!(text, "{}", Verdict { statistic, step, taken, reason, measure, trips });
                }
            }
        });
        text
    }

    /// The address, size and name of each function in the session's machine code. Linux's `perf` looks for this text in
    /// `/tmp/perf-PID.map`.
    pub fn perf_map(&self) -> String {
        let mut text = String::new();
        self.for_each_version(|version| {
            let interface = version.program.interface();
            let mut users = vec![Vec::new(); interface.names.len()];
            interface.launches.iter().for_each(|launch| users[launch.function.as_u32() as usize].push(launch));
            for ((code, name), users) in version.program.functions().zip(&interface.names).zip(users) {
                let user = match users[..] {
                    [] => String::new(),
                    [only] => format!(" {}", self.name_of(only).node_field()),
                    [first, ..] => format!(" {} (1 of {} steps)", self.name_of(first).node_field(), users.len()),
                };
                _ = writeln!(text, "{:x} {:x} vitric.{name}{user}", code.as_ptr() as usize, code.len());
            }
        });
        text
    }

    fn name_of(&self, launch: &Launch) -> StepName {
        step_name(self.model.onnx.nodes(), launch.label, &launch.origin)
    }
}
