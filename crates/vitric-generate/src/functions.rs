//! The functions behind a plan's calls. Calls that come to the same code share one.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use vitric_graph::DType;
use vitric_kernel::{Builder, Function, FunctionId, Module, Target};
use vitric_pass::{Counter, Origin};
use vitric_plan::{Blocks, Buffer, Call, KernelId, Kind, Layout, Plan, Stage, Step, Storage};
use vitric_runtime::Pool;
use vitric_size::{Shape, Size, Var, volume};

use crate::decisions::Decisions;
use crate::index::Variables;
use crate::module::{ACCESSOR_STATEMENTS, EVALUATOR_STATEMENTS, KERNEL_STATEMENTS};
use crate::writer::{CYCLES_PER_TASK, Writer, Written};
use crate::{nest, plain, product, sort};

/// How to launch a kernel's function.
#[derive(Clone)]
pub struct Launcher {
    pub function: FunctionId,
    pub symbols: Vec<Var>,
    pub tasks: Size,
    pub decisions: Decisions,
}

/// All that a call's function depends on: the kernel, and its buffers but not where they lie.
#[derive(PartialEq, Eq, Hash)]
struct Key(KernelId, Vec<BufferKey>);

#[derive(PartialEq, Eq, Hash)]
struct BufferKey {
    shape: Shape,
    layout: Layout,
    dtype: DType,
    is_constant: bool,
    is_scratch: bool,
}

impl Key {
    fn new(plan: &Plan, call: &Call) -> Self {
        let describe = |buffer: &Buffer| BufferKey {
            shape: buffer.shape.clone(),
            layout: buffer.layout.clone(),
            dtype: buffer.dtype,
            is_constant: buffer.is_constant(),
            is_scratch: buffer.storage == Storage::Scratch,
        };
        Self(call.kernel, call.buffers.iter().map(|&id| describe(&plan.buffers[id])).collect())
    }
}

pub struct Functions<'a> {
    pub plan: &'a Plan,
    module: Module,
    /// Under which counter each function's statements belong.
    purposes: Vec<Counter>,
    launchers: FxHashMap<Key, Launcher>,
    /// The nodes that each function has been launched for.
    origins: FxHashMap<FunctionId, Vec<&'a Origin>>,
}

impl<'a> Functions<'a> {
    /// Writes every kernel that the plan calls, on all threads.
    pub fn new(plan: &'a Plan, target: Target, pool: &Pool) -> Self {
        let (module, purposes, launchers, origins) = Default::default();
        let mut functions = Self { plan, module, purposes, launchers, origins };
        // The entry's place. It is often the longest function, so the threads that compile them should start with it.
        functions.add(Builder::new("entry", Origin::default()).finish(), KERNEL_STATEMENTS);

        let (mut numbers, mut calls) = (FxHashMap::default(), Vec::new());
        for call in plan.calls() {
            numbers.entry(Key::new(plan, call)).or_insert_with(|| {
                calls.push(call);
                calls.len() - 1
            });
        }
        let written = pool.map(calls.clone(), |call| {
            let written = write(plan, call, target);
            (FxBuildHasher.hash_one(&written.function), written)
        });
        let mut by_hash = FxHashMap::default();
        let mut adopt = |(call, (hash, written))| functions.adopt(call, written, by_hash.entry(hash).or_default());
        let launchers: Vec<Launcher> = calls.into_iter().zip(written).map(&mut adopt).collect();
        functions.launchers = numbers.into_iter().map(|(key, number)| (key, launchers[number].clone())).collect();
        functions
    }

    /// Kernels that differ only in their symbols, or in axes that have been joined, turn out equal to one of `alike`.
    fn adopt(&mut self, call: &Call, written: Written, alike: &mut Vec<FunctionId>) -> Launcher {
        let (plan, Written { function, symbols, tasks, loops }) = (self.plan, written);
        let decisions = Decisions::new(plan.kernel(call), &function, &loops, &tasks);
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
        Launcher { function, symbols, tasks, decisions }
    }

    fn add(&mut self, function: Function, purpose: Counter) -> FunctionId {
        self.purposes.push(purpose);
        self.module.functions.push(function)
    }

    pub fn add_setup(&mut self, function: Function) -> FunctionId {
        self.add(function, EVALUATOR_STATEMENTS)
    }

    pub fn launcher(&mut self, step: &'a Step, call: &Call) -> Launcher {
        let launcher = &self.launchers[&Key::new(self.plan, call)];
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

fn write(plan: &Plan, call: &Call, target: Target) -> Written {
    let buffers: Vec<&Buffer> = call.buffers.iter().map(|&id| &plan.buffers[id]).collect();
    let mut writer = Writer::new(plan.label(call).to_lowercase(), Origin::default(), target, &buffers);
    write_kernel(&mut writer, &plan.kernel(call).kind, &plan.kernel(call).stages);
    writer.finish()
}

fn write_kernel(w: &mut Writer<'_>, kind: &Kind, stages: &[Stage]) {
    let is_plain = w.target.is_source();
    match *kind {
        Kind::Nest { rows } if is_plain => plain::nest(w, stages, rows),
        Kind::Product { batch, .. } if is_plain => plain::product(w, &stages[0], batch),
        Kind::Pack if is_plain => plain::pack(w, &stages[0]),
        Kind::Nest { rows } => nest::parallel(w, stages, rows),
        Kind::Serial { ordered } => nest::serial(w, &stages[0], ordered),
        Kind::Product { batch, .. } => product::product(w, &stages[0], batch),
        Kind::Pack => product::pack(w, &stages[0]),
        Kind::Sort { descending, scratch } => sort::sort(w, &stages[0], descending, scratch),
        Kind::Blocks(ref blocks) => write_blocks(w, blocks, stages),
    }
}

fn write_blocks(w: &mut Writer<'_>, blocks: &Blocks, mut stages: &[Stage]) {
    let counts: Shape = blocks.numbers.iter().map(|number| number.end.clone()).collect();
    w.parallel(&counts, &(volume(&counts) * CYCLES_PER_TASK), |w, position| {
        blocks.numbers.iter().zip(position).for_each(|(number, index)| w.bind(number, index));
        if let Some((length, size)) = &blocks.length {
            let value = w.size_value(size);
            w.bind(length, value.into());
        }
        for (kind, count) in &blocks.parts {
            write_kernel(w, kind, stages.split_off(..*count).expect("each part has its stages"));
        }
    });
}
