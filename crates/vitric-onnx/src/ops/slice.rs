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
    let (firsts, ends): (Shape, Shape) = (bounds("starts", 1)?, bounds("ends", 2)?);
    let axes = match has_attributes {
        true => node.get::<&[i64]>("axes")?.map(Vec::from),
        false => node.optional(3)?.map(|axes| b.numbers(axes, "the axes")).transpose()?,
    };
    let axes = axes_of(b.rank(x), &axes.unwrap_or_else(|| (0..firsts.len() as i64).collect()))?;
    let strides = if has_attributes { None } else { node.optional(4)?.map(|steps| b.sizes(steps)).transpose()? };
    let strides = strides.unwrap_or_else(|| vec![Size::ONE; firsts.len()]);
    let lengths = [firsts.len(), ends.len(), axes.len(), strides.len()];
    ensure!(lengths == [axes.len(); 4], "starts, ends, axes and steps must have one length, found {lengths:?}");

    let mut counts = b.shape(x);
    let (mut starts, mut steps) = (vec![Size::ZERO; counts.len()], vec![Size::ONE; counts.len()]);
    for (at, &axis) in axes.iter().enumerate() {
        let (size, step) = (&counts[axis], Step::new(b, &strides[at])?);
        let (least_end, most) = (&step.is_forward - 1, size + &step.is_forward - 1);
        let start = clamped(b, &firsts[at], size, &Size::ZERO, &most);
        let end = clamped(b, &ends[at], size, &least_end, &most);
        counts[axis] = b.larger((end - &start) * step.sign(), 0).ceil_div(&step.length);
        if !b.enclosing_trips().is_empty() && b.example(&counts[axis]).is_none() && node.tries(LoopRemedy::WholeSlices)
        {
            let span = ((&ends[at] - &firsts[at]) * step.sign()).known().filter(|span| (1..FAR).contains(span));
            if let Some(whole) = span.map(|span| Size::from(span).ceil_div(&step.length)) {
                b.require_equal(&counts[axis], &whole, "a slice whose length decides a rank must lie within its axis")?;
                counts[axis] = whole;
            }
        }
        (starts[axis], steps[axis]) = (start, step.sign() * step.length);
    }
    b.slice(x, &starts, &counts, &steps)
}

struct Step {
    /// 1 or 0.
    is_forward: Size,
    length: Size,
}

impl Step {
    fn new(b: &Builder, step: &Size) -> Result<Self> {
        const RULE: &str = "a step must not be 0";
        let step = step.known().map_or_else(|| step.clone(), |number| number.clamp(-FAR, FAR).into());
        let (is_forward, length) = match b.decide_at_most(0, &step) {
            Some(true) => (Size::ONE, step),
            Some(false) => (Size::ZERO, -&step),
            None => (step.maximum(0).minimum(1), step.maximum(-&step)),
        };
        b.require_at_most(1, &length, RULE).map_err(|_| invalid!("{RULE}"))?;
        Ok(Self { is_forward, length: b.resolve(length).maximum(1) })
    }

    fn sign(&self) -> Size {
        &self.is_forward * 2 - 1
    }
}

fn clamped(b: &Builder, bound: &Size, size: &Size, least: &Size, most: &Size) -> Size {
    let position = match bound.known() {
        Some(FAR..) => return most.clone(),
        Some(far) if far <= -FAR => least.clone(),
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
