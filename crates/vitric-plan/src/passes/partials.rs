//! Splits a long reduction across rows, such as the sums of a matrix's columns. Left whole, it would walk through all the
//! rows for each vector of columns, using a part of each line. Blocks of rows stay in cache, and threads can share them.

use vitric_pass::{Counter, Load, Pass};
use vitric_size::{Size, linearize, volume};
use vitric_target::{LINE_BYTES, Target};

use super::{CLEAN_UP, counted, past_probes};
use crate::{Action, Buffer, BufferId, Call, Expr, ExprId, Kernel, Kind, Place, Plan, Stage, Step};

/// The terms of a partial result: enough to repay storing it, and few enough rows for the processor to prefetch each.
const FEWEST_TERMS: i64 = 8;
const MOST_TERMS: i64 = 256;
/// A reduction with fewer blocks than this stays whole.
const FEWEST_BLOCKS: i64 = 4;

pub fn split_reductions(target: Target) -> Pass<'static, Plan> {
    const SPLIT: Counter = Counter::new("split-reductions", "split", "Number of steps added for partial results");
    let split_all = move |plan: &mut Plan| {
        let mut added = 0;
        plan.rebuild_body(|plan, mut step, block| {
            while let Action::Run(call) = &mut step.action
                && let Some(split) = Split::find(plan, target, call)
            {
                // What is worked out for each term goes with the partial results, and the lead has a part in both steps.
                let (terms, lead) = (plan.kernel(call).stages[0].estimated_trips(plan) as f64, step.origin.lead());
                let is_inner = |load: Load| load.operations >= terms / 2.0;
                let origin = step.origin.only(|node, load| is_inner(load) || Some(node) == lead);
                step.origin = step.origin.only(|node, load| !is_inner(load) || Some(node) == lead);
                block.push(Step { action: Action::Run(split.apply(plan, call)), origin });
                added += 1;
            }
            block.push(step);
        });
        added
    };
    past_probes(counted(SPLIT, split_all)).undoes(CLEAN_UP)
}

struct Split {
    reduction: ExprId,
    /// The axes along which the partial results lie, the outermost first. `cut` stands there for its pieces.
    axes: Vec<ExprId>,
    /// The axis of the reduction that is taken in pieces, and their length.
    cut: ExprId,
    piece: i64,
    /// Its axes that each partial result takes whole.
    whole: Vec<ExprId>,
}

impl Split {
    fn find(plan: &Plan, target: Target, call: &Call) -> Option<Self> {
        let stage = plan.kernel(call).as_map()?;
        let is_plain = |id: ExprId| match stage.formula.expr(id) {
            Expr::Axis(extent) => !extent.any_var(&mut |var| var.is_index()),
            Expr::Guard { .. } | Expr::Choice { .. } => false,
            _ => !stage.formula.is_checked(id),
        };
        let exprs = || stage.formula.exprs.keys();
        let mut reductions = exprs().filter(|&id| matches!(stage.formula.expr(id), Expr::Reduce { .. }));
        let reduction = reductions.next().filter(|_| reductions.next().is_none() && exprs().all(is_plain))?;
        exprs().find_map(|load| Self::along(plan, target, call, reduction, load))
    }

    /// If the reduction reads each element of a large buffer once through `load`, with its neighbours as other results.
    fn along(plan: &Plan, target: Target, call: &Call, reduction: ExprId, load: ExprId) -> Option<Self> {
        let stage = &plan.kernel(call).stages[0];
        let (formula, place) = (&stage.formula, stage.formula.place(load)?);
        let (buffer, own) = (&plan.buffers[call.buffer(place)], formula.expr(reduction).own_axes());
        (formula.reads(reduction, load) && !formula.dtype(reduction).is_half()).then_some(())?;
        let (offset, length) = (buffer.offset(&place.index), |axis: ExprId| plan.estimate(formula.extent(axis)));
        let with_stride = |&axis: &ExprId| {
            let stride = offset.stride(axis.name()).filter(|it| !it.any_var(&mut |var| var.is_index()))?;
            Some((plan.estimate(&stride).abs() * buffer.dtype.bytes() as i64, axis))
        };
        let mut axes = stage.axes.iter().chain(own).map(with_stride).collect::<Option<Vec<_>>>()?;
        axes.sort_by_key(|&(stride, _)| std::cmp::Reverse(stride));
        let &(least, column) = axes.last()?;
        let &(row_bytes, _) = axes.iter().rfind(|it| own.contains(&it.1))?;
        let elements = axes.iter().map(|it| length(it.1)).fold(1, i64::saturating_mul);
        let is_wide = least == buffer.dtype.bytes() as i64 && !own.contains(&column) && row_bytes >= LINE_BYTES;
        let is_large = plan.estimate(&buffer.bytes()) > (target.tuning.l2_bytes / 2).into();
        (is_wide && is_large && elements <= plan.estimate(&volume(&buffer.shape))).then_some(())?;

        let mut terms = (i64::from(target.tuning.l1_bytes / 2) / row_bytes).clamp(FEWEST_TERMS, MOST_TERMS);
        (plan.estimate(&volume(&formula.extents(own))) >= FEWEST_BLOCKS * terms).then_some(())?;
        let (mut axes, mut whole) = (Vec::from_iter(axes.into_iter().map(|it| it.1)), Vec::new());
        loop {
            let at = axes.iter().rposition(|it| own.contains(it))?;
            match formula.extent(axes[at]).known().filter(|it| (1..2 * terms).contains(it)) {
                Some(extent) => terms = (terms / extent).max(1),
                None => return Some(Self { reduction, cut: axes[at], piece: terms, axes, whole }),
            }
            whole.insert(0, axes.remove(at));
        }
    }

    /// Has the call combine partial results, and gives the call that works them out.
    fn apply(&self, plan: &mut Plan, call: &mut Call) -> Call {
        let mut stage = plan.kernel(call).stages[0].clone();
        let (Expr::Reduce { combine, axes: own, body }, dtype) = stage.formula.exprs[self.reduction].clone() else {
            unreachable!("{} is a reduction", self.reduction)
        };
        let extent = stage.formula.extent(self.cut).clone();
        // The next split takes each group whole. The two steps then share their rows, and the results between them stay cached.
        let (count, group) = (extent.ceil_div(self.piece), self.piece);
        let has_groups = group > 1 && count.known().is_some_and(|it| it % group == 0 && it >= FEWEST_BLOCKS * group);
        let counts = if has_groups { vec![count.floor_div(group), group.into()] } else { vec![count] };
        let ((pieces, at), within) = (stage.formula.all_axes(&counts), stage.formula.axis(self.piece.into()));
        let axes =
            Vec::from_iter(self.axes.iter().flat_map(|&it| if it == self.cut { pieces.clone() } else { vec![it] }));
        let partials = plan.buffers.push(Buffer::temporary(dtype, stage.formula.extents(&axes)));
        let (index, mut buffers) = (axes.iter().map(|&it| stage.formula.index(it)).collect(), call.buffers.clone());
        let place = Place { slot: Call::slot_for(&mut buffers, partials), index };

        let mut first = stage.clone();
        let start = linearize(&at, &counts) * self.piece;
        first.substitute(&[(self.cut, &start + first.formula.index(within))]);
        first.formula.exprs[within].0 = Expr::Axis((extent - start).minimum(Size::from(self.piece)));
        let inner = self.whole.iter().copied();
        let inner = [within].into_iter().filter(|_| self.piece > 1).chain(inner).collect();
        first.value = first.formula.add(Expr::Reduce { combine, axes: inner, body }, dtype);
        (first.target, first.axes) = (place.clone(), axes.clone());

        let outer = axes.into_iter().filter(|it| pieces.contains(it) || own.contains(it)).collect();
        let body = stage.formula.add(Expr::Load(place), dtype);
        stage.formula.exprs[self.reduction].0 = Expr::Reduce { combine, axes: outer, body };
        *call = map_call(plan, &stage, &buffers);
        map_call(plan, &first, &buffers)
    }
}

fn map_call(plan: &mut Plan, stage: &Stage, buffers: &[BufferId]) -> Call {
    let mut kernel = Kernel::single(Kind::Nest { rows: 0 }, stage.pruned());
    let used = kernel.renumber_slots().into_iter().map(|slot| buffers[slot.as_u32() as usize]).collect();
    Call::new(plan.kernels.intern(kernel), used, Default::default())
}
