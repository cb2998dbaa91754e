//! The functions behind a plan's calls. Calls that come to the same code share one.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use vitric_kernel::{Builder, Function, FunctionId, Module};
use vitric_pass::{Counter, Origin};
use vitric_plan::{Blocks, Buffer, Call, Decisions, Kind, Nest, Plan, ScheduleId, Stage, Step};
use vitric_runtime::Pool;
use vitric_size::{Size, Var};
use vitric_target::{Style, Target};

use crate::index::Variables;
use crate::module::{ACCESSOR_STATEMENTS, EVALUATOR_STATEMENTS, KERNEL_STATEMENTS};
use crate::writer::{Writer, Written};
use crate::{nest, plain, product, sort};

/// How to launch a kernel's function.
#[derive(Clone)]
pub struct Launcher {
    pub function: FunctionId,
    pub symbols: Vec<Var>,
    pub tasks: Size,
    pub decisions: Decisions,
}

pub struct Functions<'a> {
    pub plan: &'a Plan,
    module: Module,
    /// Under which counter each function's statements belong.
    purposes: Vec<Counter>,
    launchers: FxHashMap<ScheduleId, Launcher>,
    /// The nodes that each function has been launched for.
    origins: FxHashMap<FunctionId, Vec<&'a Origin>>,
}

impl<'a> Functions<'a> {
    /// Writes every kernel that the plan calls, on all threads.
    pub fn new(plan: &'a Plan, target: Target, pool: &Pool) -> Self {
        let mut functions = Self {
            plan,
            module: Module::default(),
            purposes: Vec::new(),
            launchers: FxHashMap::default(),
            origins: FxHashMap::default(),
        };
        // The entry's place. It is often the longest function, so the threads that compile them should start with it.
        functions.add(Builder::new("entry", Origin::default()).finish(), KERNEL_STATEMENTS);

        let mut seen = FxHashSet::default();
        let calls: Vec<&Call> = plan.calls().filter(|call| seen.insert(call.schedule)).collect();
        let written = pool.map(calls.clone(), |call| {
            let written = write(plan, call, target);
            (FxBuildHasher.hash_one(&written.function), written)
        });
        let mut by_hash = FxHashMap::default();
        for (call, (hash, written)) in calls.into_iter().zip(written) {
            let launcher = functions.adopt(call, written, by_hash.entry(hash).or_default());
            functions.launchers.insert(schedule_of(call), launcher);
        }
        functions
    }

    /// Kernels that differ only in their symbols, or in axes that have been joined, turn out equal to one of `alike`.
    fn adopt(&mut self, call: &Call, written: Written, alike: &mut Vec<FunctionId>) -> Launcher {
        let (plan, Written { function, symbols }) = (self.plan, written);
        let schedule = &plan.schedules[schedule_of(call)];
        let purpose = match plan.writes(call).all(|id| plan.buffers[id].is_constant()) {
            true => EVALUATOR_STATEMENTS,
            false if plan.relayout(call).is_some() => ACCESSOR_STATEMENTS,
            false => KERNEL_STATEMENTS,
        };
        let equal = alike.iter().copied().find(|&id| self.module.functions[id] == function);
        let function = equal.unwrap_or_else(|| {
            alike.push(self.add(function, purpose));
            alike[alike.len() - 1]
        });
        Launcher { function, symbols, tasks: schedule.tasks.clone(), decisions: schedule.decisions() }
    }

    fn add(&mut self, function: Function, purpose: Counter) -> FunctionId {
        self.purposes.push(purpose);
        self.module.functions.push(function)
    }

    pub fn add_setup(&mut self, function: Function) -> FunctionId {
        self.add(function, EVALUATOR_STATEMENTS)
    }

    pub fn launcher(&mut self, step: &'a Step, call: &Call) -> Launcher {
        let launcher = &self.launchers[&schedule_of(call)];
        self.origins.entry(launcher.function).or_default().push(&step.origin);
        launcher.clone()
    }

    pub fn finish(mut self, entry: Function) -> (Module, FunctionId, Vec<Counter>) {
        for (id, origins) in self.origins {
            let function = &mut self.module.functions[id];
            function.name += &id.as_u32().to_string();
            function.origin = Origin::union(origins);
        }
        let first = FunctionId::from_u32(0);
        self.module.functions[first] = entry;
        (self.module, first, self.purposes)
    }
}

fn schedule_of(call: &Call) -> ScheduleId {
    call.schedule.expect("steps have been scheduled")
}

fn write(plan: &Plan, call: &Call, target: Target) -> Written {
    let (kernel, schedule) = (plan.kernel(call), &plan.schedules[schedule_of(call)]);
    let buffers: Vec<&Buffer> = call.buffers.iter().map(|&id| &plan.buffers[id]).collect();
    let mut writer = Writer::new(plan.label(call).to_lowercase(), target, &buffers, schedule.tasks.clone());
    match target.style {
        Style::Vectors => write_kernel(&mut writer, &kernel.kind, &schedule.nests),
        Style::PlainLoops => write_plainly(&mut writer, &kernel.kind, &kernel.stages, &schedule.nests),
    }
    writer.finish()
}

fn write_kernel(w: &mut Writer<'_>, kind: &Kind, nests: &[Nest]) {
    match *kind {
        Kind::Nest { .. } | Kind::Serial { .. } => nest::nests(w, nests),
        Kind::Product { .. } => product::product(w, &nests[0]),
        Kind::Pack => product::pack(w, &nests[0]),
        Kind::Quantize => product::quantize(w, &nests[0]),
        Kind::Sort { descending, scratch } => sort::sort(w, &nests[0], descending, scratch),
        Kind::Blocks(ref blocks) => write_blocks(w, blocks, nests),
    }
}

/// Loops are named after the axes of the kernel's own `stages`.
fn write_plainly(w: &mut Writer<'_>, kind: &Kind, stages: &[Stage], nests: &[Nest]) {
    match kind {
        Kind::Nest { .. } => plain::nests(w, stages, nests),
        Kind::Product { .. } => plain::product(w, &stages[0], &nests[0]),
        Kind::Pack => plain::pack(w, &stages[0], &nests[0]),
        Kind::Serial { .. } | Kind::Quantize | Kind::Sort { .. } | Kind::Blocks(_) => write_kernel(w, kind, nests),
    }
}

fn write_blocks(w: &mut Writer<'_>, blocks: &Blocks, mut nests: &[Nest]) {
    w.parallel(&blocks.counts(), |w, position| {
        blocks.numbers.iter().zip(position).for_each(|(number, index)| w.bind(number, index));
        if let Some((length, size)) = &blocks.length {
            let value = w.size_value(size);
            w.bind(length, value.into());
        }
        for (kind, count) in &blocks.parts {
            write_kernel(w, kind, nests.split_off(..*count).expect("each part has its nests"));
        }
    });
}
