//! Chooses a [`Schedule`] for each call. Layouts must be settled, since it judges accesses by their strides.

mod instructions;
mod jam;
mod nest;
mod ordered;
mod packed;
mod plain;
mod reductions;
mod reshape;
mod shared_tile;
mod strided;
mod tiling;
mod trees;
mod workgroups;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use vitric_pass::{Counter, Pass};
use vitric_runtime::Pool;
use vitric_size::{Size, volume};
use vitric_target::{Style, Target};

use crate::cost::CostModel;
use crate::plan::walk_mut;
use crate::{
    Action, Blocks, Buffer, Call, Flat, Kind, Nest, Place, Placement, Plan, Schedule, ScheduleId, Sharing, Stage,
    Vectors,
};

/// With fewer, the last units would leave many threads idle.
const UNITS_PER_THREAD: i64 = 4;
/// For each vector that is rounded to bytes, with its share of its group's scale and sum.
const QUANTIZE_INSTRUCTIONS: f32 = 16.0;

/// Calls of one kernel on buffers of the same form share a schedule. Any earlier schedules are dropped.
///
/// The `threads` that will share a run decide how finely work is dealt out, but never the order of a sum.
pub fn schedule_steps(mut target: Target, threads: usize, pool: &Pool) -> Pass<'_, Plan> {
    let enough_units = if threads > 1 { UNITS_PER_THREAD * threads as i64 } else { 1 };
    target.tuning.enough_rows = target.tuning.enough_rows.max(enough_units);
    target.tuning.most_tasks = target.tuning.most_tasks.max(2 * enough_units);
    const CHOSEN: Counter = Counter::new("schedule-steps", "schedules", "Number of distinct schedules chosen");
    let choose = move |plan: &mut Plan, counters: &mut vitric_pass::Counters| {
        let (mut numbers, mut distinct) = (FxHashMap::default(), Vec::new());
        let mut number = |call| {
            *numbers.entry(plan.form(call)).or_insert_with(|| {
                distinct.push(call);
                ScheduleId::new(distinct.len() - 1)
            })
        };
        let mut ids = plan.calls().map(&mut number).collect::<Vec<_>>().into_iter();
        let schedules =
            pool.map(distinct, |call| Chooser { plan, call, model: CostModel { target }, enough_units }.schedule());
        plan.schedules = schedules.into_iter().collect();
        for block in [&mut plan.setup, &mut plan.body] {
            walk_mut(block, &mut |step| {
                if let Action::Run(call) = &mut step.action {
                    call.schedule = ids.next();
                }
            });
        }
        counters.add(CHOSEN, plan.schedules.len());
        !plan.schedules.is_empty()
    };
    Pass::new(CHOSEN.component, choose).required()
}

#[derive(Clone, Copy)]
struct Chooser<'a> {
    plan: &'a Plan,
    call: &'a Call,
    model: CostModel,
    /// For the threads at hand.
    enough_units: i64,
}

/// The loops of a kernel, or of one part of its blocks.
struct Loops {
    nests: Vec<Nest>,
    units: Size,
    cycles: Size,
}

impl<'a> Chooser<'a> {
    fn schedule(self) -> Schedule {
        let kernel = self.plan.kernel(self.call);
        if let Some(gpu) = self.model.target.gpu.filter(|_| self.call.placement == Placement::Device) {
            return self.on_device(gpu);
        }
        let Loops { mut nests, units, cycles } = self.loops(&kernel.kind, &kernel.stages, true);
        nests.iter_mut().for_each(|nest| nest.reductions = self.reductions(nest));
        let has_threads = self.model.target.has_threads;
        let tasks = match kernel.kind {
            _ if !has_threads => Size::ONE,
            // A block fills a good part of a cache, so each repays a task.
            Kind::Blocks(_) => units.minimum(self.model.target.tuning.most_tasks),
            _ => self.model.tasks(&cycles, &units),
        };
        let sharing = match kernel.kind {
            _ if !has_threads => Sharing::NoThreads,
            _ if !tasks.at_most(1) && tasks.known().is_some() => Sharing::Repaid,
            _ if !tasks.at_most(1) => Sharing::WhereRepaid,
            _ if !units.at_most(1) => Sharing::TooLittleWork,
            Kind::Serial { .. } | Kind::Sort { .. } | Kind::Suppress { .. } => Sharing::OneOrderedRow,
            _ => Sharing::OnePiece,
        };
        Schedule { cycles, units, tasks, sharing, workgroup: None, nests }
    }

    /// Unless it `is_shared` among tasks, one task runs it all.
    fn loops(self, kind: &Kind, stages: &[Stage], is_shared: bool) -> Loops {
        let is_plain = self.model.target.style == Style::PlainLoops;
        match *kind {
            Kind::Nest { rows } if is_plain => self.plain_nests(stages, rows),
            Kind::Product { batch, .. } if is_plain => self.plain_product(&stages[0], batch),
            Kind::Pack if is_plain => self.plain_pack(&stages[0]),
            Kind::Serial { ordered } if is_plain => self.in_order(&stages[0], ordered),
            Kind::Nest { rows } => self.nests(stages, rows, is_shared),
            Kind::Serial { ordered } => self.serial(&stages[0], ordered),
            Kind::Product { batch, .. } => self.product(&stages[0], batch, is_shared),
            Kind::Pack => self.pack(&stages[0]),
            Kind::Quantize => {
                let stage = self.flatten(&stages[0]);
                let nest = Nest::new(self.flat(stage), stages[0].axes.len() - 1, Vectors::WithinGroups);
                Loops::of(self.cycles(&nest.flat, QUANTIZE_INSTRUCTIONS / self.model.lanes() as f32), vec![nest])
            }
            Kind::Sort { .. } => self.sort(&stages[0], false),
            Kind::Suppress { .. } => self.suppression(stages),
            Kind::Trees(_) => self.trees(&stages[0]),
            Kind::Text(_) => {
                Loops::of(Size::ONE, vec![Nest::new(self.flat(stages[0].clone()), 0, Vectors::LeftToHost)])
            }
            Kind::Blocks(ref blocks) => self.blocks(blocks, stages),
            Kind::Transfer => Loops::of(Size::ONE, vec![Nest::new(self.flat(stages[0].clone()), 0, Vectors::Copied)]),
        }
    }

    fn blocks(self, blocks: &Blocks, mut stages: &[Stage]) -> Loops {
        let (mut nests, mut each) = (Vec::new(), Size::ZERO);
        for (kind, count) in &blocks.parts {
            let part = self.loops(kind, stages.split_off(..*count).expect("each part has its stages"), false);
            nests.extend(part.nests);
            each = each + part.cycles;
        }
        // As if the last block were as long as the others.
        let full = blocks.length.iter().fold(each, |each, (length, _)| each.with(length.name, &(&length.end - 1)));
        let full = blocks.numbers.iter().fold(full, |each, number| each.with(number.name, &Size::ZERO));
        let units = volume(&blocks.counts());
        Loops { nests, cycles: &units * full, units }
    }

    fn buffer(self, place: &Place) -> &'a Buffer {
        &self.plan.buffers[self.call.buffer(place)]
    }

    fn flat(self, stage: Stage) -> Flat {
        Flat::new(stage, self.model.lanes())
    }

    /// For all of a stage's elements. An extent that depends on a position is longest at the first.
    fn cycles(self, flat: &Flat, instructions: f32) -> Size {
        let elements = volume(&flat.formula().extents(&flat.stage.axes));
        self.model.elements(&elements.substitute(&mut |var| var.is_index().then_some(Size::ZERO)), instructions)
    }
}

impl Loops {
    /// For nests whose rows are the units.
    fn of(cycles: Size, nests: Vec<Nest>) -> Self {
        Self { units: volume(&nests[0].unit_shape()), nests, cycles }
    }
}
