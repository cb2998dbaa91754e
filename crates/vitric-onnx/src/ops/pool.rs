//! Pools: a border, a view of the windows, and a reduction over their taps.

use super::prelude::*;
use super::reduce::lp_norm;
use super::window::{AutoPad, Window, pad_space};

struct Pool {
    window: Window,
    space: Shape,
    /// What the windows reach, which `ceil_mode` can make more than the attributes give.
    border: (Shape, Shape),
}

impl Pool {
    fn new(b: &Builder, node: &Node, x: Value) -> Result<Self> {
        let window = Window::of_pool(node)?;
        let space = window.space(b, x)?;
        let (before, mut after) = window.border(&space);
        if node.get_or("ceil_mode", false)? && matches!(window.auto_pad, AutoPad::NotSet | AutoPad::Valid) {
            for (axis, after) in after.iter_mut().enumerate() {
                let (stride, end) = (window.strides[axis], &before[axis] + &space[axis]);
                // No window may start behind the image.
                let last =
                    (&end + &*after - window.extent(axis)).ceil_div(stride).minimum((&end - 1).floor_div(stride));
                *after = last * stride + window.extent(axis) - end;
            }
        }
        Ok(Self { window, space, border: (before, after) })
    }

    fn windows(&self, b: &Builder, x: Value, fill: Value) -> Result<Value> {
        self.windows_within(b, pad_space(b, x, &self.border, fill)?)
    }

    fn windows_within(&self, b: &Builder, padded: Value) -> Result<Value> {
        b.windows(padded, &self.window.taps, &self.window.strides, &self.window.dilations)
    }

    fn taps(&self, b: &Builder, windows: Value) -> Vec<usize> {
        (b.rank(windows) - self.space.len()..b.rank(windows)).collect()
    }

    /// How many taps of each window count toward its average.
    fn counts(&self, b: &Builder, dtype: DType, with_border: bool) -> Result<Value> {
        let (mut counted, (mut before, mut after)) = (self.space.clone(), self.border.clone());
        // What `ceil_mode` lets a window overhang is no part of the border.
        for (axis, given) in self.window.border(&self.space).1.iter().enumerate().filter(|_| with_border) {
            counted[axis] = std::mem::take(&mut before[axis]) + &counted[axis] + given;
            after[axis] = &after[axis] - given;
        }
        if before.iter().chain(&after).all(|amount| amount.at_most(0)) {
            return b.typed(volume(&self.window.taps), dtype);
        }
        let mask = pad_space(b, b.full(dtype, &counted, 1)?, &(before, after), b.typed(0, dtype)?)?;
        let windows = self.windows_within(b, mask)?;
        // A dilated window can miss the image altogether, and then gives 0.
        b.max(b.sum(windows, &self.taps(b, windows), false)?, 1)
    }
}

pub fn average(b: &Builder, node: &Node) -> Result<Value> {
    average_of(b, node, node.input(0)?)
}

pub fn average_of(b: &Builder, node: &Node, input: Value) -> Result<Value> {
    let (pool, x) = (Pool::new(b, node, input)?, b.widen(input)?);
    let windows = pool.windows(b, x, b.like(0, x)?)?;
    let counts = pool.counts(b, b.dtype(x), node.get_or("count_include_pad", false)?)?;
    b.like(b.div(b.sum(windows, &pool.taps(b, windows), false)?, counts)?, input)
}

pub fn lp(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let pool = Pool::new(b, node, x)?;
    let windows = pool.windows(b, x, b.like(0, x)?)?;
    b.like(lp_norm(b, windows, node.get_or("p", 2)?, &pool.taps(b, windows), false)?, x)
}

pub fn max(b: &Builder, node: &Node) -> Result<Vec<Value>> {
    max_of(b, node, node.input(0)?)
}

pub fn max_of(b: &Builder, node: &Node, x: Value) -> Result<Vec<Value>> {
    let column_major = node.get_or("storage_order", false)?;
    let pool = Pool::new(b, node, x)?;
    let windows = pool.windows(b, x, lowest(b, b.dtype(x))?)?;
    let taps = pool.taps(b, windows);
    let y = b.reduce(Combine::Max, windows, &taps, false)?;
    if !node.wants(1) {
        return Ok(vec![y]);
    }
    let (shape, nowhere) = (b.shape(x), b.size_value(i64::MAX));
    let positions = pool.windows(b, b.reshape(b.iota(volume(&shape))?, &shape)?, nowhere)?;
    let hit = b.or(b.equal(windows, b.unsqueeze(y, &taps)?)?, b.is_nan(windows)?)?;
    let first = b.reduce(Combine::Min, b.select(hit, positions, nowhere)?, &taps, false)?;
    if !column_major {
        return Ok(vec![y, first]);
    }
    let order: Vec<usize> = (0..2).chain((2..shape.len()).rev()).collect();
    let reversed: Shape = order.iter().map(|&axis| shape[axis].clone()).collect();
    let renumbered = b.transpose(b.reshape(b.iota(volume(&shape))?, &reversed)?, &order)?;
    Ok(vec![y, b.gather_axis(b.flatten(renumbered), 0, first)?])
}

/// A border of this never wins a maximum.
fn lowest(b: &Builder, dtype: DType) -> Result<Value> {
    match dtype {
        _ if dtype.is_float() => b.typed(f64::NEG_INFINITY, dtype),
        _ if dtype.is_signed() => b.typed(i64::MIN >> (64 - 8 * dtype.bytes()), dtype),
        _ => b.typed(0, dtype),
    }
}

pub fn global_average(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    b.mean(x, &spatial_axes(b, x)?, true)
}

pub fn global_max(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    b.reduce(Combine::Max, x, &spatial_axes(b, x)?, true)
}

pub fn global_lp(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    b.like(lp_norm(b, x, node.get_or("p", 2)?, &spatial_axes(b, x)?, true)?, x)
}

pub fn spatial_axes(b: &Builder, x: Value) -> Result<Vec<usize>> {
    ensure!(b.rank(x) >= 2, "expected axes for the batch and the channels, found {}", b.ty(x));
    Ok((2..b.rank(x)).collect())
}
