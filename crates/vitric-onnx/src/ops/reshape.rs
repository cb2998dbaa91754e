//! Reshape, Flatten, Squeeze and Unsqueeze.

use super::prelude::*;

/// What one entry of a Reshape's shape asks for.
enum Entry {
    Size(Size),
    Inferred,
    /// From data, and it may turn out to be 0 or -1.
    Open(Size),
}

pub fn reshape(b: &Builder, node: &Node) -> Result<Value> {
    let [x, shape] = node.inputs()?;
    let (own, given, copies) = (b.shape(x), b.sizes(shape)?, !node.get_or("allowzero", false)?);
    let entry = |(axis, size): (usize, &Size)| {
        let copied = own.get(axis).filter(|_| copies);
        if copied == Some(size) || (copied.is_none() && size.known().is_none() && size.at_least(0)) {
            return Ok(Entry::Size(size.clone()));
        }
        Ok(match b.decide_at_most(i64::from(copies), size) {
            Some(true) => Entry::Size(b.resolve(size)),
            Some(false) if b.decide_equal(size, -1) == Some(true) => Entry::Inferred,
            Some(false) => match copied {
                Some(copied) if b.decide_equal(size, 0) == Some(true) => Entry::Size(copied.clone()),
                _ => bail!("axis {axis} cannot have the size {size} in a reshape of {}", b.ty(x)),
            },
            None => Entry::Open(size.clone()),
        })
    };
    let entries = given.iter().enumerate().map(entry).collect::<Result<Vec<_>>>()?;
    let inferred = entries.iter().filter(|entry| matches!(entry, Entry::Inferred)).count();
    ensure!(inferred <= 1, "at most one size may be -1, found {given:?}");
    let total = b.resolve(volume(&own));
    let copied = if copies { &own[..] } else { &[] };
    let shape = match settled(b, &entries, &total)?.filter(|_| !may_copy(&entries, copied)) {
        Some(shape) => shape,
        None => measured(b, &entries, copied, &total)?,
    };
    b.reshape(x, &shape)
}

/// Open sizes stand as they are where that provably keeps the volume: then a 0 among them is that of an empty input.
fn settled(b: &Builder, entries: &[Entry], total: &Size) -> Result<Option<Shape>> {
    let (mut rest, mut is_open, mut infers) = (Size::ONE, false, false);
    for entry in entries {
        match entry {
            Entry::Size(size) => rest = rest * size,
            Entry::Open(size) if size.at_least(0) => (rest, is_open) = (rest * size, true),
            Entry::Open(_) => return Ok(None),
            Entry::Inferred => infers = true,
        }
    }
    let rest = b.resolve(rest);
    ensure!(!infers || !rest.is(0), "a size of -1 cannot be inferred beside a size of 0");
    let exact = total.exact_div(&rest);
    if is_open && !exact.as_ref().is_some_and(|quotient| infers || quotient.is(1)) {
        return Ok(None);
    }
    let missing = exact.unwrap_or_else(|| total.floor_div(rest.maximum(1)));
    let size = |entry: &Entry| match entry {
        Entry::Size(size) | Entry::Open(size) => size.clone(),
        Entry::Inferred => missing.clone(),
    };
    Ok(Some(entries.iter().map(size).collect()))
}

/// Whether an open size of 0 could stand for another size in a valid reshape. The input is then empty, so one more
/// entry must be able to be 0.
fn may_copy(entries: &[Entry], copied: &[Size]) -> bool {
    let may_be_zero = |entry: &&Entry| !matches!(entry, Entry::Size(size) if size.at_least(1));
    let is_open = |(entry, _): (&Entry, _)| matches!(entry, Entry::Open(_));
    entries.iter().zip(copied).any(is_open) && entries.iter().filter(may_be_zero).count() > 1
}

/// Applies the rules for 0 and -1 while the program runs.
fn measured(b: &Builder, entries: &[Entry], copied: &[Size], total: &Size) -> Result<Shape> {
    let asked = |(axis, entry): (usize, &Entry)| match (entry, copied.get(axis)) {
        (Entry::Open(size), Some(own)) => b.select(b.equal(size, 0)?, own, size),
        (Entry::Open(size) | Entry::Size(size), _) => Ok(b.size_value(size)),
        (Entry::Inferred, _) => Ok(b.size_value(-1)),
    };
    let asked = entries.iter().enumerate().map(asked).collect::<Result<Vec<_>>>()?;
    let rest = asked.iter().try_fold(b.size_value(1), |product, &size| b.mul(product, b.abs(size)?))?;
    let missing = b.div(total, b.max(rest, 1)?)?;
    let size = |(entry, &size): (&Entry, &Value)| match entry {
        Entry::Size(size) => Ok(size.clone()),
        _ => b.measure(b.select(b.equal(size, -1)?, missing, size)?, 0),
    };
    entries.iter().zip(&asked).map(size).collect()
}

pub fn flatten(b: &Builder, node: &Node) -> Result<Value> {
    let (x, axis) = (node.input(0)?, node.get_or("axis", 1)?);
    let shape = b.shape(x);
    let (outer, inner) = shape.split_at(if axis == shape.len() as i64 { shape.len() } else { b.axis(x, axis)? });
    b.reshape(x, &[volume(outer), volume(inner)])
}

pub fn squeeze(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    if let Some(axes) = given_axes(b, node)?.filter(|axes| !axes.is_empty()) {
        return b.squeeze(x, &axes.iter().map(|&axis| b.axis(x, axis)).collect::<Result<Vec<_>>>()?);
    }
    let mut axes = Vec::new();
    for (axis, size) in b.shape(x).iter().enumerate() {
        match b.decide_equal(size, 1) {
            Some(true) => axes.push(axis),
            Some(false) => {}
            None if b.can_ask_for_data() => return Err(b.lacking("its rank depends on whether a computed size is 1")),
            None => {
                let rule = "a size from data is 1, which would change the rank; give Squeeze its axes";
                b.assert(b.not_equal(size, 1)?, rule)?;
            }
        }
    }
    b.squeeze(x, &axes)
}

pub fn unsqueeze(b: &Builder, node: &Node) -> Result<Value> {
    let (x, axes) = (node.input(0)?, given_axes(b, node)?.ok_or_else(|| invalid!("the axes are missing"))?);
    b.unsqueeze(x, &axes_of(b.rank(x) + axes.len(), &axes)?)
}

fn given_axes(b: &Builder, node: &Node) -> Result<Option<Vec<i64>>> {
    match node.opset {
        ..13 => Ok(node.get::<&[i64]>("axes")?.map(Vec::from)),
        _ => node.optional(1)?.map(|axes| b.numbers(axes, "the axes")).transpose(),
    }
}
