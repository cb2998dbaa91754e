//! Slice.

use vitric_size::Var;

use super::prelude::*;
use crate::import::LoopRemedy;

/// No axis is longer, so a bound beyond this means the axis's end.
const FAR: i64 = Var::LIMIT - 1;

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    slice(b, node, node.opset < 10)
}

/// DynamicSlice, the experimental operator that Slice replaced in opset 10.
pub fn dynamic(b: &Builder, node: &Node) -> Result<Value> {
    slice(b, node, false)
}

fn slice(b: &Builder, node: &Node, has_attributes: bool) -> Result<Value> {
    let x = node.input(0)?;
    let bounds = |name, input| match has_attributes {
        true => Ok(node.required::<&[i64]>(name)?.iter().map(|&bound| bound.into()).collect()),
        false => b.sizes(node.input(input)?),
    };
    let numbers = |name, input| match has_attributes {
        true => Ok(node.get::<&[i64]>(name)?.map(Vec::from)),
        false => node.optional(input)?.map(|it| b.numbers(it, &format!("the {name}"))).transpose(),
    };
    let (firsts, ends): (Shape, Shape) = (bounds("starts", 1)?, bounds("ends", 2)?);
    let axes = axes_of(b.rank(x), &numbers("axes", 3)?.unwrap_or_else(|| (0..firsts.len() as i64).collect()))?;
    let strides = numbers("steps", 4)?.unwrap_or_else(|| vec![1; firsts.len()]);
    let lengths = [firsts.len(), ends.len(), axes.len(), strides.len()];
    ensure!(lengths == [axes.len(); 4], "starts, ends, axes and steps must have one length, found {lengths:?}");

    let mut counts = b.shape(x);
    let (mut starts, mut steps) = (vec![Size::ZERO; counts.len()], vec![Size::ONE; counts.len()]);
    for (at, &axis) in axes.iter().enumerate() {
        let (size, step) = (&counts[axis], strides[at].clamp(-FAR, FAR));
        ensure!(step != 0, "a step must not be 0");
        let (least_end, most) = if step > 0 { (0, size.clone()) } else { (-1, size - 1) };
        let (start, end) = (clamped(b, &firsts[at], size, 0, &most), clamped(b, &ends[at], size, least_end, &most));
        counts[axis] = b.larger((end - &start) * step.signum(), 0).ceil_div(step.abs());
        if node.tries(LoopRemedy::WholeSlices) && !b.enclosing_trips().is_empty() && b.example(&counts[axis]).is_none()
        {
            let span = ((&ends[at] - &firsts[at]) * step.signum()).known().filter(|span| (1..FAR).contains(span));
            if let Some(whole) = span.map(|span| Size::from(span).ceil_div(step.abs())) {
                b.require_equal(&counts[axis], &whole, "a slice whose length decides a rank must lie within its axis")?;
                counts[axis] = whole;
            }
        }
        (starts[axis], steps[axis]) = (start, step.into());
    }
    b.slice(x, &starts, &counts, &steps)
}

fn clamped(b: &Builder, bound: &Size, size: &Size, least: i64, most: &Size) -> Size {
    let position = match bound.known() {
        Some(FAR..) => return most.clone(),
        Some(far) if far <= -FAR => least.into(),
        _ => from_either_end(b, bound, size),
    };
    b.smaller(b.larger(position, least), most)
}

/// A position that counts from the end where it is negative.
pub fn from_either_end(b: &Builder, position: &Size, size: &Size) -> Size {
    match b.decide_at_most(0, position) {
        Some(true) => b.resolve(position),
        Some(false) => b.resolve(position + size),
        None => position + size * (-position).maximum(0).minimum(1),
    }
}
