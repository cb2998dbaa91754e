//! Resize and Upsample, one axis at a time.

mod extent;

use self::extent::Extent;
use super::prelude::*;
use super::sampling::{Filter, blendable, is_between, nearest_index, total, unblend};

/// Where an output pixel lies in the input.
#[derive(Clone, Copy, PartialEq)]
enum Mapping {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    TensorflowHalfPixel,
    Crop,
}

#[derive(Clone, Copy, PartialEq)]
enum Rounding {
    HalfDown,
    HalfUp,
    Floor,
    Ceil,
    /// Before opset 11: down when enlarging, and up when shrinking.
    Legacy,
}

struct Method {
    /// `None` takes the nearest pixel.
    filter: Option<Filter>,
    mapping: Mapping,
    rounding: Rounding,
    antialias: bool,
    exclude_outside: bool,
    extrapolation: f64,
}

pub fn resize(b: &Builder, node: &Node) -> Result<Value> {
    if node.opset < 11 {
        return upsample(b, node);
    }
    let (x, method) = (node.input(0)?, Method::of(node)?);
    let axes = node.get("axes")?.map_or_else(|| Ok((0..b.rank(x)).collect()), |axes| axes_of(b.rank(x), axes))?;
    let given = |at| Ok::<_, vitric_graph::Error>(node.optional(at)?.filter(|&it| !volume(&b.shape(it)).is(0)));
    let (region, policy) = (given(1)?, extent::Policy::of(node)?);
    let mut extents = match (given(2)?, given(3)?) {
        (Some(scales), None) => extent::scaled(b, x, &axes, &known_scales(b, scales)?)?,
        // The axis that limits the others is chosen when compiling.
        (None, Some(sizes)) if policy != extent::Policy::Stretch && axes.len() > 1 && b.elements(sizes).is_none() => {
            let sizes = b.numbers(sizes, "sizes that keep the aspect ratio")?;
            extent::sized(b, x, &axes, sizes.into_iter().map(Size::from).collect(), policy)?
        }
        (None, Some(sizes)) => extent::sized(b, x, &axes, b.sizes(sizes)?, policy)?,
        _ => bail!("it needs either scales or sizes"),
    };
    if method.mapping == Mapping::Crop {
        let region = region.ok_or_else(|| invalid!("tf_crop_and_resize needs a region"))?;
        let ends = b.reshape(b.cast(region, DType::F64)?, &[2.into(), (axes.len() as i64).into()])?;
        for (at, extent) in extents.iter_mut().enumerate() {
            let pair = b.index_axis(ends, 1, at as i64)?;
            extent.region = Some([b.index_axis(pair, 0, 0)?, b.index_axis(pair, 0, 1)?]);
        }
    }
    method.apply(b, x, &extents)
}

pub fn upsample(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let scales = match node.opset {
        ..9 => node.required::<&[f32]>("scales")?.to_vec(),
        _ => known_scales(b, node.input(1)?)?,
    };
    let linear = Some(Filter::Linear);
    let filter = node.choice("mode", &[("nearest", None), ("linear", linear), ("bilinear", linear)])?;
    let (mapping, rounding) = (Mapping::Asymmetric, Rounding::Legacy);
    let method = Method { filter, mapping, rounding, antialias: false, exclude_outside: false, extrapolation: 0.0 };
    method.apply(b, x, &extent::scaled(b, x, &Vec::from_iter(0..b.rank(x)), &scales)?)
}

fn known_scales(b: &Builder, scales: Value) -> Result<Vec<f32>> {
    Ok(b.require_known(scales, "the scales")?.elements().map(|scale| scale.to_f64() as f32).collect())
}

impl Method {
    fn of(node: &Node) -> Result<Self> {
        use {Mapping::*, Rounding::*};
        let cubic = Filter::Cubic(node.get_or("cubic_coeff_a", -0.75)?);
        let filters = [("nearest", None), ("linear", Some(Filter::Linear)), ("cubic", Some(cubic))];
        let mappings = [
            ("half_pixel", HalfPixel),
            ("half_pixel_symmetric", HalfPixelSymmetric),
            ("pytorch_half_pixel", PytorchHalfPixel),
            ("align_corners", AlignCorners),
            ("asymmetric", Asymmetric),
            ("tf_half_pixel_for_nn", TensorflowHalfPixel),
            ("tf_crop_and_resize", Crop),
        ];
        let roundings =
            [("round_prefer_floor", HalfDown), ("round_prefer_ceil", HalfUp), ("floor", Floor), ("ceil", Ceil)];
        Ok(Self {
            filter: node.choice("mode", &filters)?,
            mapping: node.choice("coordinate_transformation_mode", &mappings)?,
            rounding: node.choice("nearest_mode", &roundings)?,
            antialias: node.get_or("antialias", false)?,
            exclude_outside: node.get_or("exclude_outside", false)?,
            extrapolation: node.get_or("extrapolation_value", 0.0)?,
        })
    }

    fn apply(&self, b: &Builder, x: Value, extents: &[Extent]) -> Result<Value> {
        let mut y = if self.filter.is_some() { blendable(b, x)? } else { x };
        // The last axis goes first: it is the dearest to gather along, and an image that grows is then smallest.
        for extent in extents.iter().rev().filter(|extent| extent.region.is_some() || extent.factor() != Some(1)) {
            let at = self.coordinates(b, extent)?;
            y = match self.filter {
                Some(filter) if self.antialias => self.blend_wide(b, y, extent, at, filter)?,
                Some(filter) => self.blend(b, y, extent, at, filter)?,
                None => self.nearest(b, y, extent, at)?,
            };
            if extent.region.is_some() {
                let inside = b.along(is_between(b, at, 0, &extent.from - 1)?, extent.axis, b.rank(y))?;
                y = b.select(inside, y, self.extrapolation)?;
            }
        }
        if self.filter.is_some() { unblend(b, y, b.dtype(x)) } else { Ok(y) }
    }

    /// An `F64` vector. There is one division, so that a coordinate on or halfway between pixels is exact.
    fn coordinates(&self, b: &Builder, extent: &Extent) -> Result<Value> {
        let Extent { from, to, numerator, denominator, .. } = extent;
        let position = b.cast(b.iota(to)?, DType::F64)?;
        let unscaled = |position| b.div(b.mul(position, denominator)?, numerator);
        let half_pixel = || b.sub(unscaled(b.add(position, 0.5)?)?, 0.5);
        let by_corners = || b.div(b.mul(position, from - 1)?, (to - 1).maximum(1));
        match self.mapping {
            Mapping::HalfPixel => half_pixel(),
            Mapping::HalfPixelSymmetric => {
                let from_centre = b.mul(b.sub(b.mul(position, 2.0)?, to - 1)?, denominator)?;
                b.div(b.add(from_centre, (from - 1) * numerator)?, numerator * 2)
            }
            Mapping::PytorchHalfPixel => b.select(b.equal(to, 1)?, 0.0, half_pixel()?),
            Mapping::AlignCorners => by_corners(),
            Mapping::Asymmetric => unscaled(position),
            Mapping::TensorflowHalfPixel => unscaled(b.add(position, 0.5)?),
            Mapping::Crop => {
                let [start, end] = extent.region.expect("a crop has a region");
                let whole = b.select(b.equal(to, 1)?, b.mul(b.typed(from - 1, DType::F64)?, 0.5)?, by_corners()?)?;
                b.add(b.mul(whole, b.sub(end, start)?)?, b.mul(start, from - 1)?)
            }
        }
    }

    fn nearest(&self, b: &Builder, x: Value, extent: &Extent, at: Value) -> Result<Value> {
        use {Mapping::*, Rounding::*};
        let repeats = matches!(
            (self.mapping, self.rounding),
            (Asymmetric | TensorflowHalfPixel, Floor | Legacy)
                | (HalfPixel | HalfPixelSymmetric | PytorchHalfPixel, HalfDown | HalfUp)
        );
        let axis = extent.axis;
        if let Some(factor) = extent.factor().filter(|_| repeats) {
            let mut shape = b.shape(x);
            shape.insert(axis + 1, factor.into());
            let repeated = b.broadcast_to(b.unsqueeze(x, &[axis + 1])?, &shape)?;
            return b.reshape_axes(repeated, axis..axis + 2, std::slice::from_ref(&extent.to));
        }
        let position = match self.rounding {
            HalfDown => b.ceil(b.sub(at, 0.5)?)?,
            HalfUp => b.floor(b.add(at, 0.5)?)?,
            Legacy if extent.denominator.at_most(&extent.numerator) => b.floor(at)?,
            Floor => b.floor(at)?,
            Ceil | Legacy => b.ceil(at)?,
        };
        b.gather_axis(x, axis, nearest_index(b, position, &extent.from)?)
    }

    fn blend(&self, b: &Builder, x: Value, extent: &Extent, at: Value, filter: Filter) -> Result<Value> {
        let (positions, mut weights): (Vec<_>, Vec<_>) = filter.neighbours(b, at)?.into_iter().unzip();
        if self.exclude_outside {
            for (weight, &position) in weights.iter_mut().zip(&positions) {
                *weight = b.select(is_between(b, position, 0, &extent.from - 1)?, *weight, 0)?;
            }
            let sum = total(b, &weights)?;
            weights = weights.iter().map(|&weight| share(b, weight, sum)).collect::<Result<_>>()?;
        }
        let term = |(position, weight)| {
            let pixels = b.gather_axis(x, extent.axis, nearest_index(b, position, &extent.from)?)?;
            b.mul(pixels, b.along(b.like(weight, x)?, extent.axis, b.rank(x))?)
        };
        total(b, &positions.into_iter().zip(weights).map(term).collect::<Result<Vec<_>>>()?)
    }

    /// Stretches the filter by as much as the axis shrinks.
    fn blend_wide(&self, b: &Builder, x: Value, extent: &Extent, at: Value, filter: Filter) -> Result<Value> {
        let (axis, at) = (extent.axis, b.unsqueeze(at, &[1])?);
        let radius =
            (&extent.denominator * filter.radius()).ceil_div(extent.numerator.maximum(1)).maximum(filter.radius());
        let positions = b.add(b.floor(at)?, b.cast(b.sub(b.iota(&radius * 2)?, radius - 1)?, DType::F64)?)?;
        let scale = b.min(b.div(b.typed(&extent.numerator, DType::F64)?, &extent.denominator)?, 1.0)?;
        let mut weights = filter.weight(b, b.mul(b.sub(positions, at)?, scale)?)?;
        if self.exclude_outside {
            weights = b.select(is_between(b, positions, 0, &extent.from - 1)?, weights, 0)?;
        }
        let weights = b.like(share(b, weights, b.sum(weights, &[1], true)?)?, x)?;
        let pixels = b.gather_axis(x, axis, nearest_index(b, positions, &extent.from)?)?;
        b.sum(b.mul(pixels, b.unsqueeze(weights, &Vec::from_iter(2..b.rank(pixels) - axis))?)?, &[axis + 1], false)
    }
}

fn share(b: &Builder, weight: Value, sum: Value) -> Result<Value> {
    b.div(weight, b.select(b.equal(sum, 0)?, 1, sum)?)
}
