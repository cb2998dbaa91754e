//! Schedules for a device: which elements each thread takes, and which sums a team of them shares.

use cranelift_entity::EntitySet;
use vitric_graph::Leeway;
use vitric_size::{Size, volume};
use vitric_target::Gpu;

use super::Chooser;
use super::reshape::as_one_axis;
use super::shared_tile::{Problem, best_tile};
use crate::{Expr, ExprId, Flat, Kind, Nest, Reduction, Schedule, Sharing, Space, Stage, Vectors, Workgroup};

const LANES: i64 = Gpu::LANES as i64;
/// In a workgroup of a nest. More would only make its barriers slower.
const THREADS: i64 = 256;
/// Those that hide a core's waits for memory.
const THREADS_PER_CORE: i64 = 1024;
/// What each thread of a team takes at least, to repay the exchanges.
const FEWEST_TERMS: i64 = 4;
/// Trips of a reduction, up to which they are written out.
const LONGEST_UNROLLED: i64 = 9;
/// Loads that a thread has in flight, where its code is this short.
const IN_FLIGHT: i64 = 4;
const SHORT_FORMULA: usize = 24;

impl Chooser<'_> {
    pub(super) fn on_device(self, gpu: Gpu) -> Schedule {
        let kernel = self.plan.kernel(self.call);
        let threads = THREADS.min(gpu.most_threads.into()).max(gpu.subgroup.into());
        let (mut nests, workgroup) = match kernel.kind {
            Kind::Product { batch, .. } => self.shared_product(gpu, &kernel.stages[0], batch),
            Kind::Serial { ordered } => {
                let (apart, in_order) = kernel.stages[0].independent_axes(ordered);
                let stage = Stage { axes: [&apart[..], &in_order].concat(), ..kernel.stages[0].clone() };
                let nest = Nest::new(Flat::new(self.flatten_panels(stage), LANES), apart.len(), Vectors::Ordered);
                (vec![nest], Workgroup { threads, team: 1, tile: None })
            }
            Kind::Nest { rows } => self.teams(gpu, threads, &kernel.stages, rows),
            Kind::Pack => self.teams(gpu, threads, &kernel.stages, 0),
            Kind::Quantize
            | Kind::Sort { .. }
            | Kind::Suppress { .. }
            | Kind::Trees(_)
            | Kind::Text(_)
            | Kind::Blocks(_)
            | Kind::Transfer => {
                unreachable!("these stay")
            }
        };
        nests.iter_mut().for_each(|nest| nest.reductions = reductions(nest, workgroup.team));
        let (units, tasks) = match workgroup.tile {
            Some(tile) => {
                let shape = nests[0].flat.formula().extents(&nests[0].flat.stage.axes);
                let (batch, [rows, columns]) = shape.split_last_chunk().expect("a product has rows and columns");
                let tiles = volume(batch) * volume(&tile.counts(rows, columns));
                (tiles.clone(), tiles)
            }
            None => {
                let units = nests.iter().map(|it| volume(&it.team_shape())).fold(Size::ZERO, |a, b| a.maximum(b));
                (units.clone(), units.ceil_div(workgroup.threads / workgroup.team))
            }
        };
        Schedule { cycles: Size::ZERO, units, tasks, sharing: Sharing::Workgroups, workgroup: Some(workgroup), nests }
    }

    /// A thread finds an element in panels as it does any other. Only codes have no offset.
    fn flatten_panels(self, mut stage: Stage) -> Stage {
        for place in stage.places_mut().filter(|place| self.buffer(place).groups().is_none()) {
            place.index = vec![self.buffer(place).offset(&place.index)];
        }
        stage
    }

    /// The stages share their first `rows` axes. With none, each element is a row.
    fn teams(self, gpu: Gpu, threads: i64, stages: &[Stage], rows: usize) -> (Vec<Nest>, Workgroup) {
        let nest_of = |stage: &Stage| {
            let mut stage = self.flatten_panels(stage.clone());
            self.simplify_axes(&mut stage, rows);
            let (rows, unroll) = (if rows == 0 { stage.axes.len() } else { rows }, in_flight(&stage));
            Nest { unroll, ..Nest::new(Flat::new(stage, LANES), rows, Vectors::OnlyThreads) }
        };
        let mut nests: Vec<Nest> = stages.iter().map(nest_of).collect();
        let (count, enough) = (self.count(&nests[0].unit_shape()), i64::from(gpu.cores) * THREADS_PER_CORE);
        let wanted =
            nests.iter().filter(|_| rows > 0 || stages.len() == 1).map(|it| self.team(gpu, it, enough / count));
        let team = wanted.max().unwrap_or(1).min(threads);
        let buffers = self.call.buffers.iter().map(|&id| &self.plan.buffers[id]);
        let scratch = buffers.filter(|it| it.space == Space::Workgroup).map(|it| self.plan.estimate(&it.bytes()));
        let team = team.max(threads / power_below(gpu.scratch_bytes() / scratch.sum::<i64>().max(1)));
        for nest in nests.iter_mut().filter(|_| team == 1 && rows == 0) {
            if self.count(&nest.unit_shape()) >= enough && has_vectors(&nest.flat) {
                nest.vectors = Vectors::InEachThread;
            }
        }
        (nests, Workgroup { threads, team, tile: None })
    }

    fn count(self, shape: &[Size]) -> i64 {
        self.plan.estimate(&volume(shape)).max(1)
    }

    /// The threads that a nest could use on each row, where so many would keep the device busy. Neighbours in memory
    /// are read fastest by the threads of one subgroup.
    fn team(self, gpu: Gpu, nest: &Nest, enough: i64) -> i64 {
        let formula = nest.flat.formula();
        let own = &nest.flat.stage.axes[nest.rows..];
        let loops = row_reductions(nest).into_iter().map(|id| formula.expr(id).own_axes()).chain([own]);
        let team_for = |axes: &[ExprId]| {
            let is_dense = |axis: &ExprId| nest.flat.stage.places().any(|it| nest.flat.is_contiguous(it, *axis));
            let wanted = if axes.last().is_some_and(is_dense) { enough.max(gpu.subgroup.into()) } else { enough };
            let terms = self.count(&formula.extents(axes));
            let is_heavy = axes == own && nest.flat.stage.formula.exprs.values().any(|it| !it.0.own_axes().is_empty());
            power_below(wanted.min(if is_heavy { terms } else { terms / FEWEST_TERMS }))
        };
        loops.map(team_for).max().unwrap_or(1)
    }

    /// The rows become one axis, and so does the depth.
    fn shared_product(self, gpu: Gpu, stage: &Stage, batch: usize) -> (Vec<Nest>, Workgroup) {
        let mut stage = self.flatten_panels(stage.clone());
        let product = stage.product().expect("a product kernel has a product");
        let (sum, column, axes) =
            (product.sum, product.column, [product.outer[batch..].to_vec(), product.depth.to_vec()]);
        let right_bytes = self.buffer(product.right).bytes_for(&1024.into());
        let [row, along] = axes.map(|axes| as_one_axis(&mut stage, &axes));
        stage.axes.splice(batch.., [row, column]);
        if let Expr::Product { depth, .. } = &mut stage.formula.exprs[sum].0 {
            *depth = vec![along];
        }

        let count = |axes: &[ExprId]| self.count(&stage.formula.extents(axes));
        let (tile, threads) = best_tile(&Problem {
            gpu,
            batch: count(&stage.axes[..batch]),
            rows: count(&[row]),
            columns: count(&[column]),
            depth: count(&[along]),
            right_bytes: self.plan.estimate(&right_bytes) as f64 / 1024.0,
            matrix: gpu.matrix.filter(|_| self.call.leeway == Leeway::Halves && stage.formula.dtype(sum).is_float()),
        });
        let (unroll, flat) = (in_flight(&stage), Flat::new(stage, LANES));
        let fills_threads = tile.rows / tile.bands * tile.columns >= LANES * threads;
        let vectors = if fills_threads && has_vectors(&flat) { Vectors::InEachThread } else { Vectors::OnlyThreads };
        (vec![Nest { unroll, ..Nest::new(flat, batch, vectors) }], Workgroup { threads, team: 1, tile: Some(tile) })
    }
}

fn power_below(number: i64) -> i64 {
    1 << number.max(1).ilog2()
}

fn in_flight(stage: &Stage) -> i64 {
    let is_flat = stage.formula.exprs.values().all(|(expr, _)| !matches!(expr, Expr::Reduce { .. }));
    if is_flat && stage.formula.exprs.len() <= SHORT_FORMULA { IN_FLIGHT } else { 1 }
}

/// The expressions that storing an element works out, as far as they can be reached through those that it `passes`.
fn reached(flat: &Flat, passes: impl Fn(&Expr) -> bool) -> EntitySet<ExprId> {
    let (mut seen, mut pending) = (EntitySet::new(), vec![flat.stage.value]);
    while let Some(id) = pending.pop() {
        if seen.insert(id) && passes(flat.formula().expr(id)) {
            pending.extend(flat.inputs(id));
        }
    }
    seen
}

/// Whether a thread can take whole vectors along the last axis, with nothing done lane by lane.
fn has_vectors(flat: &Flat) -> bool {
    let (formula, Some(&axis)) = (flat.formula(), flat.stage.axes.last()) else { return false };
    let is_vector = |id: ExprId| match formula.expr(id) {
        Expr::Axis(_) => true,
        Expr::Guard { ranges, .. } if ranges.iter().any(|(index, _)| flat.lane_stride(index, axis) != Some(0)) => false,
        _ => flat.vectorizes(id, axis) && !flat.is_wide(id),
    };
    formula.extent(axis).remainder(LANES).is(0)
        && !flat.is_wide(flat.stage.value)
        && flat.is_contiguous(&flat.stage.target, axis)
        && reached(flat, |_| true).iter().filter(|&id| flat.varies(id, axis)).all(is_vector)
}

/// Those that every row works out, once.
fn row_reductions(nest: &Nest) -> Vec<ExprId> {
    let (flat, rows) = (&nest.flat, &nest.flat.stage.axes[..nest.rows]);
    let is_of_row = |&id: &ExprId| {
        matches!(flat.formula().expr(id), Expr::Reduce { .. }) && flat.axes_of(id).iter().all(|it| rows.contains(it))
    };
    reached(flat, |expr| !matches!(expr, Expr::Guard { .. })).iter().filter(is_of_row).collect()
}

/// Each comes after those inside it.
fn reductions(nest: &Nest, team: i64) -> Vec<Reduction> {
    let (formula, shared) = (nest.flat.formula(), if team > 1 { row_reductions(nest) } else { Vec::new() });
    let reduction = |expr: ExprId, within: Option<ExprId>| {
        let axes = formula.expr(expr).own_axes();
        let is_short =
            |&first: &usize| volume(&formula.extents(&axes[first..])).known().is_some_and(|it| it <= LONGEST_UNROLLED);
        let unrolled = (0..axes.len()).rev().take_while(is_short).count();
        let accumulators = if unrolled == 0 && formula.exprs.len() <= SHORT_FORMULA { IN_FLIGHT } else { 1 };
        let is_shared = shared.contains(&expr);
        Reduction { expr, within, folded: None, accumulators, unrolled, is_double: false, is_shared }
    };
    let all = formula.exprs.keys().filter(|&id| matches!(formula.expr(id), Expr::Reduce { .. }));
    all.map(|id| reduction(id, nest.vector_axis().filter(|&axis| nest.flat.varies(id, axis)))).collect()
}
