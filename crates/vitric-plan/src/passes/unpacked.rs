//! Has a product of few rows read its right side where it lies, when that is computed in the run: to pack it would
//! take as long as the product does. This is how a decoder's step reads the values in its cache.

use vitric_graph::DType;
use vitric_pass::{Counter, Pass};
use vitric_size::{Var, volume};
use vitric_target::Target;

use super::{CLEAN_UP, counted};
use crate::formula::with_axes;
use crate::{Action, Call, Expr, ExprId, Kind, Place, Plan, Stage, Storage};

/// From here on, a panel that lies together is read often enough to repay its packing.
const MOST_TILES: i64 = 2;

pub fn skip_packing(target: Target) -> Pass<'static, Plan> {
    const SKIPPED: Counter = Counter::new("skip-packing", "skipped", "Number of right sides that are read in place");
    let skip = move |plan: &mut Plan| {
        let mut skipped = 0;
        plan.rebuild_body(|plan, mut step, block| {
            let pack = block.iter().rev().find(|it| !it.is_probe()).and_then(|it| it.call());
            if let (Some(pack), Action::Run(call)) = (pack, &mut step.action) {
                skipped += usize::from(read_in_place(plan, target, pack, call).is_some());
            }
            block.push(step);
        });
        skipped
    };
    counted(SKIPPED, skip).after(&["hoist-constants"]).undoes(CLEAN_UP)
}

fn read_in_place(plan: &mut Plan, target: Target, pack: &Call, call: &mut Call) -> Option<()> {
    let (packer, kernel) = (plan.kernel(pack), plan.kernel(call));
    let Kind::Product { batch, convolution: false } = kernel.kind else { return None };
    let (packing, stage, product) = (&packer.stages[0], &kernel.stages[0], kernel.product()?);
    let (source, panels) = (packing.formula.place(packing.value)?, call.buffer(product.right));
    let is_packed_here = packer.kind == Kind::Pack && pack.buffer(&packing.target) == panels;
    let is_few = volume(&stage.formula.extents(&product.outer[batch..])).at_most(MOST_TILES * target.tuning.tile_rows);
    let is_float = (plan.buffers[panels].dtype, &plan.buffers[panels].storage) == (DType::F32, &Storage::Temporary);
    let is_direct = !source.index.iter().any(|it| it.any_var(&mut |var| is_from_data(packing, var)));
    (is_packed_here && is_few && is_float && is_direct).then_some(())?;

    let renamed: Vec<_> = packing.axes.iter().copied().zip(product.right.index.iter().cloned()).collect();
    let index: Vec<_> = source.index.iter().map(|index| with_axes(index, &renamed)).collect();
    let (offset, lanes) = (plan.buffers[pack.buffer(source)].offset(&index), i64::from(target.lanes));
    let has_rows = offset.stride(product.depth[0].name())?.known().is_some_and(|it| (0..1 << 20).contains(&it));
    let fills_vectors = stage.formula.extent(product.column).known()? % lanes == 0;
    (has_rows && fills_vectors && offset.stride(product.column.name())?.is(1)).then_some(())?;

    let &Expr::Product { right, .. } = stage.formula.expr(product.sum) else { unreachable!("it is a product") };
    let (slot, mut kernel) = (product.right.slot, kernel.clone());
    kernel.stages[0].formula.exprs[right].0 = Expr::Load(Place { slot, index });
    call.buffers[slot.as_u32() as usize] = pack.buffer(source);
    call.kernel = plan.kernels.intern(kernel);
    Some(())
}

fn is_from_data(stage: &Stage, var: &Var) -> bool {
    ExprId::of(var).is_some_and(|id| !stage.axes.contains(&id))
}
