//! How much a call computes and moves, by its formulas: the least that any code for it would.

use cranelift_entity::EntityRef;
use vitric_graph::MapOp;
use vitric_size::{Name, Size, Var, volume};

use crate::{Call, Encoding, Expr, ExprId, Kernel, Kind, Place, Plan, Stage, Storage};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    /// A multiply-add is two, in integer products as well. Any other map of floats is one, even `exp`, as is a tree's test.
    pub operations: f64,
    /// Each element that is read or written counts once, however often it is touched.
    pub bytes: f64,
    /// Of the operations, those of integer products.
    pub integer_operations: f64,
    /// For all the rest, in lanes of 32 bits. Here a function counts as the instructions that it takes.
    pub instructions: f64,
    /// Beside those, the instructions that have no vector form.
    pub scalar_instructions: f64,
    /// Of the bytes, those of weights; and those of inputs and outputs.
    pub weight_bytes: f64,
    pub port_bytes: f64,
}

impl Plan {
    /// `symbols` has the value of each.
    pub fn work(&self, call: &Call, symbols: &[i64]) -> Work {
        let (kernel, number) = (self.kernel(call), |size: &Size| evaluate(size, symbols) as f64);
        let (repeats, length) = blocks(&kernel.kind, symbols);
        let (mut work, mut touches) = (Work::default(), vec![0.0; call.buffers.len()]);
        let is_scratch = |place: &Place| self.buffers[call.buffer(place)].storage == Storage::Scratch;
        let has_byte_tiles = call.buffers.iter().any(|&id| matches!(self.buffers[id].encoding, Encoding::Bytes { .. }));
        for stage in &kernel.stages {
            let extent = |&axis: &ExprId| match stage.formula.extent(axis) {
                size if size.as_var().is_some_and(|var| matches!(var.name, Name::Block(_))) => length,
                size => number(size),
            };
            let count = |axes: &[ExprId]| axes.iter().map(extent).product::<f64>();
            let mut touch = |place: &Place, times: f64| touches[place.slot.as_u32() as usize] += times;
            touch(&stage.target, count(&stage.axes));
            for ((expr, dtype), axes) in stage.formula.exprs.values().zip(dependencies(stage, &is_scratch)) {
                let times = repeats * count(&axes) * count(expr.own_axes());
                let (operations, instructions) = match expr {
                    Expr::Load(place) => {
                        touch(place, count(&axes));
                        continue;
                    }
                    Expr::Product { .. } if !dtype.is_float() || has_byte_tiles => {
                        work.integer_operations += 2.0 * times;
                        (2.0, 0.0)
                    }
                    Expr::Product { .. } => (2.0, 1.0),
                    // A sum of products is a chain of multiply-adds.
                    Expr::Reduce { body, .. } => {
                        let is_fused = matches!(stage.formula.expr(*body), Expr::Map(MapOp::Mul, _));
                        (f64::from(dtype.is_float()), f64::from(!is_fused))
                    }
                    Expr::Map(op @ (MapOp::Cast | MapOp::Bitcast | MapOp::Select), _) => (0.0, op.cost().into()),
                    Expr::Map(op, _) => (f64::from(dtype.is_float()), op.cost().into()),
                    _ => continue,
                };
                work.operations += times * operations;
                work.instructions += times * instructions * dtype.bytes() as f64 / 4.0;
            }
        }
        if let Some((steps, values)) = self.tree_work(call) {
            let rows = number(kernel.stages[0].formula.extent(kernel.stages[0].axes[0]));
            work.operations += rows * (steps + values) as f64;
            work.scalar_instructions += rows * walk_instructions(steps, values) as f64;
        }
        for (buffer, touches) in call.buffers.iter().map(|&id| &self.buffers[id]).zip(touches) {
            let (together, bytes) = buffer.encoding.unit(buffer.dtype);
            let bytes = number(&volume(&buffer.shape)).min(repeats * touches) * bytes as f64 / together as f64;
            match buffer.storage {
                Storage::Scratch => continue,
                Storage::Temporary => {}
                Storage::Constant(_) | Storage::Prepared => work.weight_bytes += bytes,
                Storage::Input(_) | Storage::Output | Storage::State { .. } => work.port_bytes += bytes,
            }
            work.bytes += bytes;
        }
        work
    }

    /// For a call that walks trees: the steps that a row is likely to take, and the values of the leaves that it reaches.
    pub(crate) fn tree_work(&self, call: &Call) -> Option<(i64, i64)> {
        let forest = self.kernel(call).stages[0].forest()?.1.map(|slot| &self.buffers[call.buffers[slot.index()]]);
        let (depths, width) = (forest.depths, forest.leaves.shape.last()?);
        let steps = match &depths.storage {
            Storage::Constant(tensor) => tensor.elements().map(|depth| depth.to_i64()).sum(),
            _ => self.estimate(&volume(&depths.shape)),
        };
        Some((steps, self.estimate(&(volume(&depths.shape) * width))))
    }
}

/// A step is two loads, an addition from memory and a shift. A value is found, loaded, added and stored.
pub(crate) fn walk_instructions(steps: i64, values: i64) -> i64 {
    4 * (steps + values)
}

impl Kernel {
    /// How often its innermost expression is worked out, in a setup, where sizes are numbers.
    pub fn most_trips(&self) -> i64 {
        let trips = |stage: &Stage| match (&self.kind, stage.axes.split_last_chunk()) {
            (Kind::Sort { .. } | Kind::Suppress { .. }, Some((rows, &[_, along]))) => {
                Stage { axes: [rows, &[along]].concat(), ..stage.clone() }.most_trips()
            }
            _ => stage.most_trips(),
        };
        self.stages.iter().map(trips).max().unwrap_or(0)
    }
}

impl Stage {
    /// Its elements, times the terms of its longest sum.
    pub fn estimated_trips(&self, plan: &Plan) -> i64 {
        let count = |axes: &[ExprId]| plan.estimate(&volume(&self.formula.extents(axes)));
        let terms = self.formula.exprs.values().map(|(expr, _)| count(expr.own_axes())).max();
        count(&self.axes).saturating_mul(terms.unwrap_or(1))
    }

    fn most_trips(&self) -> i64 {
        let count = |axes: &[ExprId]| evaluate(&volume(&self.formula.extents(axes)), &[]);
        let outer = count(&self.axes);
        if self.formula.exprs.values().all(|(expr, _)| expr.own_axes().is_empty()) {
            return outer;
        }
        let expressions = self.formula.exprs.values().zip(dependencies(self, &|_| false));
        expressions.map(|((expr, _), axes)| count(&axes).saturating_mul(count(expr.own_axes()))).fold(outer, i64::max)
    }
}

/// Variables other than symbols count as 0.
pub fn evaluate(size: &Size, symbols: &[i64]) -> i64 {
    let value = |var: &Var| Some(if let Name::Symbol(symbol) = var.name { symbols[symbol.0 as usize] } else { 0 });
    size.evaluate(&value).expect("every variable has a value")
}

/// How often a kernel's stages run, and the mean length of a block where that varies.
fn blocks(kind: &Kind, symbols: &[i64]) -> (f64, f64) {
    let Kind::Blocks(blocks) = kind else { return (1.0, 0.0) };
    let mean = |(_, length): &(Var, Size)| match blocks.numbers.iter().find(|it| length.mentions(it.name)) {
        None => evaluate(length, symbols) as f64,
        Some(cut) => {
            let count = evaluate(&cut.end, symbols).max(1);
            (0..count).map(|at| evaluate(&length.with(cut.name, &at.into()), symbols) as f64).sum::<f64>()
                / count as f64
        }
    };
    let repeats = blocks.numbers.iter().map(|it| evaluate(&it.end, symbols) as f64).product();
    (repeats, blocks.length.as_ref().map_or(0.0, mean))
}

/// For each expression, the axes along which it changes.
fn dependencies(stage: &Stage, is_scratch: &dyn Fn(&Place) -> bool) -> Vec<Vec<ExprId>> {
    let mut all: Vec<Vec<ExprId>> = Vec::new();
    let choice = stage.formula.choice().map(|(axis, _)| axis);
    for (expr, _) in stage.formula.exprs.values() {
        let mut inputs = expr.operands();
        expr.sizes().into_iter().for_each(|size| size.each_var(&mut |var| inputs.extend(ExprId::of(var))));
        // Scratch is filled anew for each row, though its index no longer says so.
        if matches!(expr, Expr::Load(place) if is_scratch(place)) {
            inputs.extend(stage.axes.iter().copied().filter(|&axis| Some(axis) != choice));
        }
        let axes_of = |input: ExprId| match stage.formula.expr(input) {
            Expr::Axis(_) => vec![input],
            _ => all.get(input.as_u32() as usize).cloned().unwrap_or_default(),
        };
        let mut axes: Vec<_> =
            inputs.into_iter().flat_map(axes_of).filter(|it| !expr.own_axes().contains(it)).collect();
        axes.sort();
        axes.dedup();
        all.push(axes);
    }
    all
}
