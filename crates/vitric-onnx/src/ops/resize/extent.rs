//! How far each axis is resized, given its scale or its new size.

use vitric_graph::{MapOp, Op, View};

use crate::ops::prelude::*;

const LEAST_SCALE: f32 = 1e-6;
const GREATEST_SCALE: f32 = 1e6;
/// The denominator up to which a scale is the very number that was meant. Sizes then stay exact, and easy to reason about.
const FINEST_EXACT_FRACTION: i64 = 256;

pub struct Extent {
    pub axis: usize,
    pub from: Size,
    pub to: Size,
    /// A scalar of the [`coordinate_type`].
    pub scale: Value,
    /// The scale, where it is known to be a whole number.
    pub factor: Option<i64>,
    /// At least 2 divided by the scale: the input pixels that two output pixels span.
    pub span: Size,
    /// The start and end of a crop, as fractions of the axis.
    pub region: Option<[Value; 2]>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    Stretch,
    NotLarger,
    NotSmaller,
}

impl Policy {
    pub fn of(node: &Node) -> Result<Self> {
        use Policy::*;
        node.choice(
            "keep_aspect_ratio_policy",
            &[("stretch", Stretch), ("not_larger", NotLarger), ("not_smaller", NotSmaller)],
        )
    }
}

/// The standard names none. onnxruntime and the frameworks use `F32`, whose rounding decides which pixel is nearest.
pub fn coordinate_type(b: &Builder, image: Value) -> DType {
    if b.dtype(image) == DType::F64 { DType::F64 } else { DType::F32 }
}

/// A new size is the `F32` product, rounded down, as in onnxruntime: 10 at 0.7 gives 7, but 90 at 1.3 gives 116.
pub fn scaled(b: &Builder, x: Value, axes: &[usize], scales: Value) -> Result<Vec<Extent>> {
    let count = [Size::from(axes.len() as i64)];
    let scales = b.require_shape(b.flatten(scales), &count, "there must be a scale for each axis")?;
    let known: Option<Vec<f32>> = b.known(scales).map(|all| all.elements().map(|it| it.to_f64() as f32).collect());
    let extent = |(at, &axis): (usize, &usize)| match &known {
        Some(known) => by_number(b, x, axis, known[at]),
        None if is_surely_one(b, scales, at) => by_number(b, x, axis, 1.0),
        None => by_value(b, x, axis, b.cast(b.index_axis(scales, 0, at as i64)?, DType::F32)?),
    };
    axes.iter().enumerate().map(extent).collect()
}

fn by_number(b: &Builder, x: Value, axis: usize, scale: f32) -> Result<Extent> {
    ensure!((LEAST_SCALE..=GREATEST_SCALE).contains(&scale), "a scale must be from 1e-6 to 1e6, found {scale}");
    // Exact, within the range of scales.
    let fixed_point = (f64::from(scale) * 2f64.powi(43)) as i64;
    let shift = fixed_point.trailing_zeros().min(43);
    let (from, numerator, denominator) = (b.size(x, axis), fixed_point >> shift, 1i64 << (43 - shift));
    let product = &from * numerator;
    Ok(Extent {
        axis,
        to: if denominator <= FINEST_EXACT_FRACTION { product } else { product.rounded() }.floor_div(denominator),
        from,
        scale: b.scalar(coordinate_type(b, x), scale.into()),
        factor: (denominator == 1).then_some(numerator),
        span: Size::from(2 * denominator).ceil_div(numerator),
        region: None,
    })
}

fn by_value(b: &Builder, x: Value, axis: usize, scale: Value) -> Result<Extent> {
    let [least, greatest] = [LEAST_SCALE, GREATEST_SCALE].map(f64::from);
    b.assert(b.and(b.less_equal(least, scale)?, b.less_equal(scale, greatest)?)?, "a scale must be from 1e-6 to 1e6")?;
    let from = b.size(x, axis);
    let to = b.measure(b.cast(b.mul(scale, &from)?, DType::I64)?, 0)?;
    let (scale, span) = (b.cast(scale, coordinate_type(b, x))?, span(&from, &to));
    Ok(Extent { axis, from, to, scale, factor: None, span, region: None })
}

/// Sees through the ways in which exporters leave the batch and the channels as they are: ones in front of the
/// computed scales, or a size divided by itself.
fn is_surely_one(b: &Builder, mut vector: Value, mut at: usize) -> bool {
    let producer = |value| b.graph().producer(value).cloned();
    let size_at = |floats, at: usize| {
        let cast = producer(floats).filter(|node| node.op == Op::Map(MapOp::Cast))?;
        Some(b.proved_elements(cast.operands[0])?.swap_remove(at))
    };
    while let Some(node) = producer(vector) {
        vector = match node.op {
            Op::Constant(tensor) => return tensor.elements().nth(at).is_some_and(|it| it.to_f64() == 1.0),
            Op::Map(MapOp::Div) => {
                return size_at(node.operands[0], at).is_some_and(|it| size_at(node.operands[1], at) == Some(it));
            }
            Op::Map(MapOp::Cast) | Op::View(View::Reshape) => node.operands[0],
            Op::Concat { axis: 0 } => {
                let holds_it = |&part: &Value| match b.ty(part).known_volume() {
                    Some(count) => at.checked_sub(count).map(|rest| at = rest).is_none(),
                    None => true,
                };
                let part = node.operands.iter().copied().find(holds_it);
                let Some(part) = part.filter(|&part| b.ty(part).known_volume().is_some()) else { return false };
                part
            }
            _ => return false,
        };
    }
    false
}

pub fn sized(b: &Builder, x: Value, axes: &[usize], sizes: Vec<Size>, policy: Policy) -> Result<Vec<Extent>> {
    ensure!(sizes.len() == axes.len(), "expected {} sizes, found {}", axes.len(), sizes.len());
    for (&axis, size) in axes.iter().zip(&sizes) {
        b.require_at_most(0, size, "a size must not be negative")?;
        // Exporters restate the batch and the channels, which then need no resampling.
        if axis < 2 {
            b.decide_equal(b.size(x, axis), size);
        }
    }
    let stretched = |(&axis, size): (&usize, &Size)| {
        let (from, to) = (b.size(x, axis), b.resolve(size));
        let scale = b.div(b.typed(&to, coordinate_type(b, x))?, from.maximum(1))?;
        let factor = if to == from { Some(1) } else { to.exact_div(&from).and_then(|factor| factor.known()) };
        Ok(Extent { axis, scale, factor, span: span(&from, &to), from, to, region: None })
    };
    let extents = axes.iter().zip(&sizes).map(stretched).collect::<Result<Vec<_>>>()?;
    if policy == Policy::Stretch { Ok(extents) } else { in_proportion(b, &extents, policy == Policy::NotLarger) }
}

/// Gives all axes the least or the greatest of their scales. Sizes round to nearest, and halves up.
fn in_proportion(b: &Builder, extents: &[Extent], least: bool) -> Result<Vec<Extent>> {
    let choose = |least: bool| move |a: Size, b: Size| if least { a.minimum(b) } else { a.maximum(b) };
    let scales: Vec<Value> = extents.iter().map(|it| it.scale).collect();
    let scale = b.reduce_all(if least { Combine::Min } else { Combine::Max }, b.stack(&scales, 0)?)?;
    let span = extents.iter().map(|it| it.span.clone()).reduce(choose(!least)).expect("there is a scale");
    let extent = |own: &Extent| {
        let sizes = extents.iter().map(|by| (&own.from * &by.to * 2 + &by.from).floor_div(by.from.maximum(1) * 2));
        let to = sizes.reduce(choose(least)).expect("there is a scale");
        Extent { axis: own.axis, from: own.from.clone(), to, scale, factor: None, span: span.clone(), region: None }
    };
    Ok(extents.iter().map(extent).collect())
}

/// For a scale that is, but for rounding, at least `to / from`.
fn span(from: &Size, to: &Size) -> Size {
    (from * 2).ceil_div(to.maximum(1))
}
