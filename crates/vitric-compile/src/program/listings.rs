//! What a program can say about its steps and its code. A library says nothing.

use std::fmt::Write;

use vitric_generate::{Code, Launch};
use vitric_plan::{Decision, Decisions, Placement};
use vitric_report::StepName;
use vitric_report::log::{Statistic, Verdict};

use super::Program;
use crate::step_name;

impl Program {
    /// For each step: whether it was vectorised, threaded and offloaded, and why.
    pub fn opt_report(&self, thread_count: usize) -> String {
        let mut text = String::new();
        for launch in self.executable().iter().flat_map(|it| &it.interface.launches) {
            let step = &self.name_of(launch);
            let Decisions { vectors, lanes, threads, workgroup } = launch.decisions.on_threads(thread_count);
            let offloaded = |reason| Decision { taken: launch.placement == Placement::Device, reason, ..threads };
            let placed = launch.placement.reason().map(|reason| (Statistic::Device, offloaded(reason), workgroup));
            // Tasks always share the outermost loop, level 0.
            let verdicts = [(Statistic::Simd, vectors, lanes.into()), (Statistic::Par, threads, 0)];
            for (statistic, Decision { taken, reason, trips }, measure) in verdicts.into_iter().chain(placed) {
                _ = writeln!(text, "{}", Verdict { statistic, step, taken, reason, measure, trips });
            }
        }
        text
    }

    /// The address, size and name of each function in its machine code.
    pub fn perf_map(&self) -> String {
        let mut text = String::new();
        let Some(executable) = self.executable() else { return text };
        let interface = &executable.interface;
        let mut users = vec![Vec::new(); interface.names.len()];
        for launch in &interface.launches {
            if let Code::Function(function) = launch.code {
                users[function.as_u32() as usize].push(launch);
            }
        }
        for ((code, name), users) in executable.functions().into_iter().zip(&interface.names).zip(users) {
            let user = match users[..] {
                [] => String::new(),
                [only] => format!(" {}", self.name_of(only).node_field()),
                [first, ..] => format!(" {} (1 of {} steps)", self.name_of(first).node_field(), users.len()),
            };
            _ = writeln!(text, "{:x} {:x} vitric.{name}{user}", code.as_ptr() as usize, code.len());
        }
        text
    }

    fn name_of(&self, launch: &Launch) -> StepName {
        step_name(self.model.nodes(), &self.result_names, launch.label, &launch.origin)
    }
}
