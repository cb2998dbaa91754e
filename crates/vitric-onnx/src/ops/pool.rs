//! Pools: a border, a view of the windows, and a reduction over their taps.

use super::prelude::*;
use super::reduce::lp_norm;
use super::window::{AutoPad, Window, pad_space};

/// What a further pass over the image costs, in taps.
const PASS_TAPS: f64 = 6.0;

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
        let Window { taps, strides, dilations, .. } = &self.window;
        b.windows(pad_space(b, x, &self.border, fill)?, taps, strides, dilations)
    }

    /// Combines each window of `x` within a border. A wide one is taken an axis at a time, the first axis first.
    fn reduce(&self, b: &Builder, combine: Combine, x: Value, border: &(Shape, Shape), fill: Value) -> Result<Value> {
        let (Window { taps, strides, dilations, .. }, axes) = (&self.window, self.space.len());
        let along = |x: Value, chosen: &[usize]| {
            let (mut own, mut amounts) = (vec![Size::ONE; axes], (vec![Size::ZERO; axes], vec![Size::ZERO; axes]));
            let mut steps = vec![1; axes];
            for &axis in chosen {
                (own[axis], steps[axis]) = (taps[axis].clone(), strides[axis]);
                (amounts.0[axis], amounts.1[axis]) = (border.0[axis].clone(), border.1[axis].clone());
            }
            let windows = b.windows(pad_space(b, x, &amounts, fill)?, &own, &steps, dilations)?;
            b.reduce(combine, windows, &self.taps(b, windows), false)
        };
        Vec::from_iter(0..axes).chunks(if self.separates() { 1 } else { axes.max(1) }).try_fold(x, along)
    }

    /// A pass works at each position of the axes that it has yet to take.
    fn separates(&self) -> bool {
        let Window { taps, strides, .. } = &self.window;
        let Some(taps) = taps.iter().map(|it| Some(it.known()? as f64)).collect::<Option<Vec<_>>>() else {
            return false;
        };
        let apart =
            taps.iter().zip(strides).fold(0.0, |earlier, (taps, &stride)| earlier * stride as f64 + taps + PASS_TAPS);
        apart < taps.iter().product()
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
        let counts = self.reduce(b, Combine::Add, b.full(dtype, &counted, 1)?, &(before, after), b.typed(0, dtype)?)?;
        // A dilated window can miss the image altogether, and then gives 0.
        b.max(counts, 1)
    }
}

pub fn average(b: &Builder, node: &Node) -> Result<Value> {
    average_of(b, node, node.input(0)?)
}

pub fn average_of(b: &Builder, node: &Node, input: Value) -> Result<Value> {
    let (pool, x) = (Pool::new(b, node, input)?, b.widen(input)?);
    let sums = pool.reduce(b, Combine::Add, x, &pool.border, b.like(0, x)?)?;
    let counts = pool.counts(b, b.dtype(x), node.get_or("count_include_pad", false)?)?;
    b.like(b.div(sums, counts)?, input)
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
    let fill = lowest(b, b.dtype(x))?;
    let y = pool.reduce(b, Combine::Max, x, &pool.border, fill)?;
    if !node.wants(1) {
        return Ok(vec![y]);
    }
    let windows = pool.windows(b, x, fill)?;
    let taps = pool.taps(b, windows);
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
