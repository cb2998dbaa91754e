//! Loop nests: maps, reductions, scans and scatters.

use vitric_kernel::Values;
use vitric_plan::{ExprId, Stage};
use vitric_size::{Size, volume};

use crate::stage::{Abreast, Costs, Flat, Scope, cut_axis, flatten, simplify_axes};
use crate::writer::Writer;

/// Rows that give the tasks enough to share. With fewer, the next axis is dealt out too.
const ENOUGH_ROWS: i64 = 32;
/// Instructions in one piece of a long vector axis that is dealt out.
const INSTRUCTIONS_PER_PIECE: f32 = 2048.0;
/// What a cycle gets done, taking stalls on memory into account.
const INSTRUCTIONS_PER_CYCLE: f32 = 1.5;

/// A stage whose loops have been chosen. The vector axis, if there is one, is the last.
struct Nest {
    flat: Flat,
    vectorized: bool,
    abreast: Option<Abreast>,
    /// For each element.
    instructions: f32,
    cycles: Size,
}

impl Nest {
    fn new(flat: Flat, vectorized: bool, instructions: f32) -> Self {
        // An extent that depends on a position is longest at the first.
        let elements = volume(&flat.formula().extents(&flat.stage.axes));
        let cycles = cycles(&elements.substitute(&mut |var| var.is_index().then_some(Size::ZERO)), instructions);
        Self { flat, vectorized, abreast: None, instructions, cycles }
    }

    /// With the axes after the first `rows` in their best form.
    fn arranged(w: &Writer<'_>, stage: &Stage, rows: usize) -> Self {
        let mut stage = flatten(stage, w);
        let unrolled = stage.formula.choice().map(|(axis, _)| axis);
        stage.axes.retain(|&axis| Some(axis) != unrolled);
        simplify_axes(&mut stage, rows);
        let mut flat = Flat::new(stage, w.lanes());
        let (vector, instructions) = Costs(&flat).of_stage(&flat.stage.axes[rows..]);
        flat.stage.axes.sort_by_key(|&axis| Some(axis) == vector);
        let has_neighbours = vector.is_some() && flat.stage.axes.len() >= rows + 2;
        let nest = Self::new(flat, vector.is_some(), instructions);
        match has_neighbours.then(|| Abreast::arrange(&nest.flat)).flatten() {
            Some((stage, abreast)) => Self { flat: Flat::new(stage, w.lanes()), abreast: Some(abreast), ..nest },
            None => nest,
        }
    }

    /// Chooses the leading axes that tasks share, cutting the last axis into pieces if they are too few.
    fn with_rows(self, lanes: i64) -> (Self, usize) {
        let extents = self.flat.formula().extents(&self.flat.stage.axes);
        let Some(last) = extents.len().checked_sub(1) else { return (self, 0) };
        let is_enough = |rows: usize| volume(&extents[..rows]).known().is_some_and(|it| it >= ENOUGH_ROWS);
        let rows = (0..=last).find(|&rows| is_enough(rows)).unwrap_or(last);
        let piece = ((INSTRUCTIONS_PER_PIECE / self.instructions) as u64).next_power_of_two() as i64;
        let piece = if self.vectorized { piece.max(2 * lanes) } else { piece };
        if is_enough(rows) || extents[last].at_most(piece) {
            return (self, rows);
        }
        let mut stage = self.flat.stage;
        cut_axis(&mut stage, last, piece);
        (Self { flat: Flat::new(stage, lanes), ..self }, rows + 1)
    }

    /// Stores the element, or each option of a choice.
    fn store(&self, w: &mut Writer<'_>, mut scope: Scope<'_>) {
        if let Some(abreast) = self.abreast {
            return abreast.store(w, scope);
        }
        let Some((axis, options)) = self.flat.formula().choice() else { return scope.store(w) };
        scope.hoist(w, self.flat.stage.value);
        let extent = scope.extent(w, axis);
        for option in 0..options as i64 {
            let exists = w.less(&option.into(), &extent);
            w.when(exists, |w| scope.at(axis, option.into()).store(w), |_| {});
        }
    }

    fn loops(&self, w: &mut Writer<'_>, mut scope: Scope<'_>, axes: &[ExprId]) {
        let Some((&axis, inner)) = axes.split_first() else { return self.store(w, scope) };
        let extent = scope.extent(w, axis);
        if extent.known() == Some(0) {
            return;
        }
        scope.hoist(w, self.flat.stage.value);
        if inner.is_empty() && self.vectorized {
            w.sweep(&extent, (w.lanes(), 1), &mut Values::new(), &mut |w, chunk, _| {
                self.store(w, scope.across(axis, chunk))
            });
        } else {
            let short = extent.known().filter(|&it| inner.is_empty() && it <= 4 && self.instructions < 8.0);
            w.sweep(&extent, (1, short.unwrap_or(1)), &mut Values::new(), &mut |w, chunk, _| {
                self.loops(w, scope.at(axis, chunk.start), inner);
            });
        }
    }
}

/// An estimate that is 0 only for no elements.
pub fn cycles(elements: &Size, instructions: f32) -> Size {
    const SCALE: i64 = 16;
    (elements * ((instructions / INSTRUCTIONS_PER_CYCLE * SCALE as f32) as i64).clamp(1, 1 << 24)).ceil_div(SCALE)
}

fn run(w: &mut Writer<'_>, nests: &[Nest], rows: usize) {
    let lead = &nests[0].flat.stage;
    let shape = lead.formula.extents(&lead.axes[..rows]);
    let cycles: Size = nests.iter().map(|nest| &nest.cycles).sum();
    w.parallel(&shape, &cycles, |w, row| {
        for nest in nests.iter().filter(|nest| !nest.cycles.is(0)) {
            let (shared, own) = nest.flat.stage.axes.split_at(rows);
            nest.loops(w, Scope::new(&nest.flat).at_all(shared, row.iter().cloned()), own);
        }
    });
}

pub fn parallel(w: &mut Writer<'_>, stages: &[Stage], rows: usize) {
    let mut nests: Vec<Nest> = stages.iter().map(|stage| Nest::arranged(w, stage, rows)).collect();
    if rows > 0 || nests.len() > 1 || w.is_within_task() {
        return run(w, &nests, rows);
    }
    let (nest, rows) = nests.remove(0).with_rows(w.lanes());
    run(w, &[nest], rows);
}

pub fn serial(w: &mut Writer<'_>, stage: &Stage, ordered: usize) {
    let flat = Flat::new(flatten(stage, w), w.lanes());
    let instructions = Costs(&flat).of_stage(&[]).1;
    run(w, &[Nest::new(flat, false, instructions)], stage.axes.len() - ordered);
}
