//! Pad. A constant border is a view; the others are gathered, and joined to the middle.

use super::prelude::*;

/// From a position, which may lie outside an axis of this size, to the one inside that it repeats.
type Source = fn(&Builder, Value, &Size) -> Result<Value>;

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let (before, after) = amounts(b, node, b.rank(x))?;
    let fill = match node.opset {
        ..11 => b.like(node.get_or("value", 0.0)?, x)?,
        _ => node.optional(2)?.filter(|&fill| !b.has_volume(fill, 0)).map_or_else(|| b.like(0, x), Ok)?,
    };
    let modes: [(_, Option<Source>); 4] =
        [("constant", None), ("reflect", Some(reflect)), ("edge", Some(edge)), ("wrap", Some(wrap))];
    match node.choice("mode", &modes)? {
        None => b.pad(x, &before, &after, fill),
        Some(source) => extend(b, x, (before, after), source),
    }
}

fn amounts(b: &Builder, node: &Node, rank: usize) -> Result<(Shape, Shape)> {
    let pads = match node.opset {
        ..11 => node.required::<&[i64]>("pads")?.iter().map(|&pad| pad.into()).collect(),
        _ => b.sizes(node.input(1)?)?,
    };
    let axes = match node.optional(3)? {
        Some(axes) => axes_of(rank, &b.numbers(axes, "the axes")?)?,
        None => (0..rank).collect(),
    };
    ensure!(pads.len() == 2 * axes.len(), "expected {} pads, found {}", 2 * axes.len(), pads.len());
    let (mut before, mut after) = (vec![Size::ZERO; rank], vec![Size::ZERO; rank]);
    for (at, &axis) in axes.iter().enumerate() {
        (before[axis], after[axis]) = (pads[at].clone(), pads[axes.len() + at].clone());
    }
    Ok((before, after))
}

/// What one axis gains, once negative amounts have cropped it.
struct Extension {
    axis: usize,
    kept: Size,
    before: Size,
    after: Size,
}

fn extend(b: &Builder, mut x: Value, (before, after): (Shape, Shape), source: Source) -> Result<Value> {
    let mut extensions = Vec::new();
    for (axis, (before, after)) in before.iter().zip(&after).enumerate() {
        let (start, total) = (b.larger(0, -before), before + b.size(x, axis) + after);
        let kept = b.size(x, axis) - &start + b.smaller(0, after);
        x = b.narrow(x, axis, &start, &kept)?;
        if b.resolve(&kept) != b.resolve(&total) {
            b.require_at_most(total.minimum(1), &kept, "an empty axis has nothing to repeat")?;
            extensions.push(Extension { axis, kept, before: b.larger(0, before), after: b.larger(0, after) });
        }
    }
    let repeated = |x, it: &Extension, first: Size, count: Size| {
        b.gather_axis(x, it.axis, source(b, b.add(b.iota(count)?, first)?, &it.kept)?)
    };
    // Each border is read from `x` itself, so that the middle is a single copy.
    (0..extensions.len()).rev().try_fold(x, |middle, at| {
        let own @ Extension { axis, kept, before, after } = &extensions[at];
        let border = |first: Size, count: &Size| {
            let whole = |slab, it: &Extension| repeated(slab, it, -&it.before, &it.before + &it.kept + &it.after);
            extensions[at + 1..].iter().try_fold(repeated(x, own, first, count.clone())?, whole)
        };
        b.concat(&[border(-before, before)?, middle, border(kept.clone(), after)?], *axis)
    })
}

fn edge(b: &Builder, position: Value, size: &Size) -> Result<Value> {
    b.clamp(position, 0, size - 1)
}

fn wrap(b: &Builder, position: Value, size: &Size) -> Result<Value> {
    b.wrap_negative(b.rem(position, size.maximum(1))?, size)
}

fn reflect(b: &Builder, position: Value, size: &Size) -> Result<Value> {
    let period = (size * 2 - 2).maximum(1);
    let phase = b.rem(b.abs(position)?, &period)?;
    b.min(phase, b.sub(period, phase)?)
}
