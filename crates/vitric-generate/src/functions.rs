//! The functions behind a plan's calls. Calls that come to the same code share one.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use vitric_kernel::{Builder, Function, FunctionId, Module};
use vitric_pass::{Counter, Origin};
use vitric_plan::{Blocks, Buffer, Call, Decisions, Kind, Nest, Plan, ScheduleId, Stage, Step};
use vitric_runtime::Pool;
use vitric_size::{Size, Var};
use vitric_target::{Gpu, Style, Target};

use crate::index::Variables;
use crate::module::{ACCESSOR_STATEMENTS, Code, EVALUATOR_STATEMENTS, KERNEL_STATEMENTS};
use crate::writer::{Writer, Written};
use crate::{nest, plain, product, shader, sort, trees};

/// How to launch a kernel's function.
#[derive(Clone)]
pub struct Launcher {
    pub code: Code,
    pub symbols: Vec<Var>,
    pub tasks: Size,
    pub decisions: Decisions,
}

pub struct Functions<'a> {
    pub plan: &'a Plan,
    module: Module,
    shaders: Module,
    /// Under which counter each function's statements belong.
    purposes: Vec<Counter>,
    launchers: FxHashMap<ScheduleId, Launcher>,
    /// The nodes that each function has been launched for.
    origins: FxHashMap<Code, Vec<&'a Origin>>,
}

impl<'a> Functions<'a> {
    /// Writes every kernel that the plan calls, on all threads.
    pub fn new(plan: &'a Plan, target: Target, pool: &Pool) -> Self {
        let mut functions = Self {
            plan,
            module: Module::default(),
            shaders: Module::default(),
            purposes: Vec::new(),
            launchers: FxHashMap::default(),
            origins: FxHashMap::default(),
        };
        // The entry's place.
        functions.add(Builder::new("entry", Origin::default()).finish(), KERNEL_STATEMENTS);

        let mut seen = FxHashSet::default();
        let calls: Vec<&Call> = plan.calls().filter(|call| seen.insert(call.schedule)).collect();
        let written = pool.map(calls.clone(), |call| {
            let has_code = !matches!(plan.kernel(call).kind, Kind::Transfer | Kind::Text(_));
            let written = has_code.then(|| write(plan, call, target));
            (FxBuildHasher.hash_one(written.as_ref().map(|it| &it.function)), written)
        });
        let mut by_hash = FxHashMap::default();
        for (call, (hash, written)) in calls.into_iter().zip(written) {
            let schedule = &plan.schedules[schedule_of(call)];
            let (code, symbols) = written.map_or((Code::Request, Vec::new()), |Written { function, symbols }| {
                (functions.adopt(call, function, by_hash.entry(hash).or_default()), symbols)
            });
            let launcher = Launcher { code, symbols, tasks: schedule.tasks.clone(), decisions: schedule.decisions() };
            functions.launchers.insert(schedule_of(call), launcher);
        }
        functions
    }

    /// Kernels that differ only in their symbols, or in axes that have been joined, turn out equal to one of `alike`.
    fn adopt(&mut self, call: &Call, function: Function, alike: &mut Vec<Code>) -> Code {
        if let Some(&equal) = alike.iter().find(|&&code| self.function(code).is_some_and(|it| *it == function)) {
            return equal;
        }
        let plan = self.plan;
        let purpose = match plan.writes(call).all(|id| plan.buffers[id].is_constant()) {
            true => EVALUATOR_STATEMENTS,
            false if plan.relayout(call).is_some() => ACCESSOR_STATEMENTS,
            false => KERNEL_STATEMENTS,
        };
        *alike.push_mut(match function.workgroup {
            Some(_) => Code::Shader(self.shaders.functions.push(function)),
            None => Code::Function(self.add(function, purpose)),
        })
    }

    fn function(&mut self, code: Code) -> Option<&mut Function> {
        match code {
            Code::Function(id) => Some(&mut self.module.functions[id]),
            Code::Shader(id) => Some(&mut self.shaders.functions[id]),
            Code::Request => None,
        }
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
        self.origins.entry(launcher.code).or_default().push(&step.origin);
        launcher.clone()
    }

    /// The host's functions, and then the shaders.
    pub fn finish(mut self, entry: Function) -> ([Module; 2], FunctionId, Vec<Counter>) {
        for (code, origins) in std::mem::take(&mut self.origins) {
            let (Code::Function(id) | Code::Shader(id)) = code else { continue };
            let function = self.function(code).expect("it is no request");
            function.name += &id.as_u32().to_string();
            function.origin = Origin::union(origins);
        }
        let first = FunctionId::from_u32(0);
        self.module.functions[first] = entry;
        ([self.module, self.shaders], first, self.purposes)
    }
}

fn schedule_of(call: &Call) -> ScheduleId {
    call.schedule.expect("steps have been scheduled")
}

fn write(plan: &Plan, call: &Call, target: Target) -> Written {
    let (kernel, schedule) = (plan.kernel(call), &plan.schedules[schedule_of(call)]);
    let buffers: Vec<&Buffer> = call.buffers.iter().map(|&id| &plan.buffers[id]).collect();
    let (name, tasks) = (plan.label(call).to_lowercase(), schedule.tasks.clone());
    if let Some(workgroup) = schedule.workgroup {
        let mut writer = Writer::new(name + "Shader", Target { lanes: Gpu::LANES, ..target }, &buffers, tasks);
        shader::shader(&mut writer, workgroup, &schedule.nests);
        return writer.finish();
    }
    let mut writer = Writer::new(name, target, &buffers, tasks);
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
        Kind::Suppress { scratch } => sort::suppress(w, nests, scratch),
        Kind::Blocks(ref blocks) => write_blocks(w, blocks, nests),
        Kind::Trees(combine) => trees::trees(w, &nests[0], combine),
        Kind::Transfer | Kind::Text(_) => unreachable!("the host does it"),
    }
}

/// Loops are named after the axes of the kernel's own `stages`.
fn write_plainly(w: &mut Writer<'_>, kind: &Kind, stages: &[Stage], nests: &[Nest]) {
    match kind {
        Kind::Nest { .. } => plain::nests(w, stages, nests),
        Kind::Product { .. } => plain::product(w, &stages[0], &nests[0]),
        Kind::Pack => plain::pack(w, &stages[0], &nests[0]),
        Kind::Serial { .. }
        | Kind::Quantize
        | Kind::Sort { .. }
        | Kind::Suppress { .. }
        | Kind::Trees(_)
        | Kind::Text(_)
        | Kind::Blocks(_)
        | Kind::Transfer => write_kernel(w, kind, nests),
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
