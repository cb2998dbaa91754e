//! Concat. A tensor that adds nothing along the axis need not fit the others, as when a list starts from `zeros(0, 0)`.

use super::prelude::*;

const RULE: &str = "tensors that are joined may differ only along that axis";

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let (parts, axis) = (node.inputs_from(0)?, node.required("axis")?);
    b.common_dtype(&parts)?;
    // PyTorch also skips an empty vector beside tensors of a higher rank.
    let highest = *parts.iter().rev().max_by_key(|&&part| b.rank(part)).expect("there is an input");
    let axis = b.axis(highest, axis)?;
    let adds_nothing = |part| match &b.shape(part)[..] {
        [length] => length.is(0),
        shape => shape.len() == b.rank(highest) && shape[axis].is(0),
    };
    let mut filled: Vec<Value> = parts.iter().copied().filter(|&part| !adds_nothing(part)).collect();
    if filled.is_empty() {
        filled.extend(parts.iter().find(|&&part| b.rank(part) == b.rank(highest)));
    }
    if filled.iter().any(|&part| b.rank(part) != b.rank(highest)) {
        return b.concat(&filled, axis);
    }

    // Of those that may be empty, the last is the least likely to be a placeholder.
    let certainty =
        |&part: &Value| (b.size(part, axis).at_least(1), b.shape(part).iter().filter_map(Size::known).count());
    let model = b.shape(filled.iter().copied().max_by_key(certainty).expect("one is left"));
    b.concat(&filled.into_iter().map(|part| fitted(b, part, axis, &model)).collect::<Result<Vec<_>>>()?, axis)
}

/// Gives a part that may turn out to be empty the other sizes of `model`.
fn fitted(b: &Builder, part: Value, axis: usize, model: &[Size]) -> Result<Value> {
    let (own, mut shape) = (b.shape(part), model.to_vec());
    shape[axis] = own[axis].clone();
    let in_doubt =
        |(own, wanted): &(&Size, &Size)| b.resolve(*own) != b.resolve(*wanted) && !b.expects_equal(own, wanted);
    let doubts: Vec<_> = own.iter().zip(&shape).filter(in_doubt).collect();
    if doubts.is_empty() || b.decide_at_most(1, &own[axis]) == Some(true) {
        return Ok(part);
    }
    for (size, wanted) in doubts {
        b.assert(b.or(b.equal(size, wanted)?, b.equal(&own[axis], 0)?)?, RULE)?;
    }
    b.reshape(part, &shape)
}
