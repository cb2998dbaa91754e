//! Rounds a product's left side to 8 bits, where the model allows that and its weights are codes.

use rustc_hash::FxHashMap;
use vitric_graph::{DType, Leeway};
use vitric_pass::{Counter, Origin, Pass};
use vitric_target::{Dot, Target};

use super::{CLEAN_UP, counted};
use crate::formula::with_axes;
use crate::{
    Action, Buffer, BufferId, Call, Encoding, Expr, Formula, Groups, Kernel, KernelId, Kind, Levels, Place, Plan, Slot,
    Stage, Step,
};

/// As [`Leeway::Bytes`] allows.
const LONGEST_GROUP: i64 = 128;
/// It fills the widest vector.
const SHORTEST_GROUP: i64 = 16;
/// The elements in a cell.
const QUAD: i64 = 4;

pub fn quantize_activations(target: Target) -> Pass<'static, Plan> {
    const ROUNDED: Counter =
        Counter::new("quantize-activations", "products", "Number of products whose left side is rounded to 8 bits");
    let quantize = move |plan: &mut Plan| {
        let mut body = std::mem::take(&mut plan.body);
        let rounded = round_in(plan, target, &mut body);
        plan.body = body;
        rounded
    };
    super::past_probes(counted(ROUNDED, quantize)).after(&["keep-codes"]).undoes(CLEAN_UP)
}

/// The elements that share a scale, if the target multiplies such codes by bytes faster than by floats.
fn group_for(weights: Groups, target: Target) -> Option<i64> {
    let longest = match (target.dot, weights.cells_in_16_bits()) {
        _ if !matches!(weights.levels, Levels::Centred(_) | Levels::ZeroPoints) => return None,
        (Dot::Quads(_), _) => LONGEST_GROUP,
        (Dot::Pairs, _) if !target.sums_byte_pairs => return None,
        (Dot::Pairs, 0) if !target.copies_byte_signs => return None,
        // Each cell's sums are widened.
        (Dot::Pairs, 0..8) => LONGEST_GROUP,
        (Dot::Pairs, cells) => LONGEST_GROUP.min(QUAD << cells.ilog2()),
    };
    Some(weights.piece(longest)).filter(|&group| group >= SHORTEST_GROUP)
}

fn round_in(plan: &mut Plan, target: Target, block: &mut Vec<Step>) -> usize {
    // Products that share their left side share its bytes, until some step changes it.
    let mut made: FxHashMap<(KernelId, BufferId, i64), BufferId> = FxHashMap::default();
    let mut rounded = 0;
    for mut step in std::mem::take(block) {
        rounded += step.blocks_mut().into_iter().map(|inner| round_in(plan, target, inner)).sum::<usize>();
        let Action::Run(call) = &mut step.action else {
            made.clear();
            block.push(step);
            continue;
        };
        let product = plan.kernel(call).product().filter(|_| call.leeway == Leeway::Bytes);
        let weights = product.and_then(|it| plan.buffers[call.buffer(it.right)].groups());
        if let Some((product, group)) = product.zip(weights.and_then(|it| group_for(it, target))) {
            let (source, mut kernel) = (call.buffer(product.left), plan.kernel(call).clone());
            let quantizer = read_bytes(&mut kernel.stages[0], Slot::from_u32(call.buffers.len() as u32));
            let shape = quantizer.formula.extents(&quantizer.axes);
            let quantizer = plan.kernels.intern(Kernel::single(Kind::Quantize, quantizer));
            call.buffers.push(*made.entry((quantizer, source, group)).or_insert_with(|| {
                let bytes = Buffer { encoding: Encoding::Bytes { group }, ..Buffer::temporary(DType::F32, shape) };
                let bytes = plan.buffers.push(bytes);
                let action = Action::Run(Call::new(quantizer, vec![bytes, source], Origin::default()));
                block.push(Step { action, origin: step.origin.serving() });
                bytes
            }));
            call.buffers = kernel.renumber_slots().iter().map(|slot| call.buffers[slot.as_u32() as usize]).collect();
            call.kernel = plan.kernels.intern(kernel);
            rounded += 1;
        }
        plan.writes(call).for_each(|written| made.retain(|&(_, source, _), _| source != written));
        block.push(step);
    }
    rounded
}

/// Has a product read its left side as dense rows in `slot`. Returns the stage that fills slot 0 with those from slot 1.
fn read_bytes(stage: &mut Stage, slot: Slot) -> Stage {
    let product = stage.product().expect("it is a product");
    let old_axes = [product.outer, product.depth].concat();
    let mut formula = Formula::default();
    let (axes, at) = formula.all_axes(&stage.formula.extents(&old_axes));
    let renamed: Vec<_> = old_axes.iter().copied().zip(at.iter().cloned()).collect();
    let index = product.left.index.iter().map(|index| with_axes(index, &renamed)).collect();
    let value = formula.add(Expr::Load(Place { slot: Slot::from_u32(1), index }), DType::F32);

    let &Expr::Product { left, .. } = stage.formula.expr(product.sum) else { unreachable!("it is a product") };
    let index = old_axes.iter().map(|&axis| stage.formula.index(axis)).collect();
    stage.formula.exprs[left].0 = Expr::Load(Place { slot, index });
    Stage { formula, axes, target: Place { slot: Slot::from_u32(0), index: at }, value }
}
