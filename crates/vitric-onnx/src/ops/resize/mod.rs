//! Resize and Upsample, one axis at a time.

mod extent;

use self::extent::{Extent, coordinate_type};
use super::prelude::*;
use super::sampling::{Filter, blendable, is_between, nearest_index, total, unblend};

/// A coordinate this close to halfway between two pixels counts as a tie, as in onnxruntime.
const TIE_TOLERANCE: f64 = 1e-6;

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
    let given = |at| node.optional(at).map(|list| list.filter(|&it| !b.has_volume(it, 0)));
    let (region, policy) = (node.optional(1)?, extent::Policy::of(node)?);
    let mut extents = match (given(2)?, given(3)?) {
        (Some(scales), None) => extent::scaled(b, x, &axes, scales)?,
        (None, Some(sizes)) => extent::sized(b, x, &axes, b.sizes(sizes)?, policy)?,
        _ => bail!("it needs either scales or sizes"),
    };
    if method.mapping == Mapping::Crop {
        let region = region.ok_or_else(|| invalid!("tf_crop_and_resize needs a region"))?;
        let ends = b.reshape(b.cast(region, coordinate_type(b, x))?, &[2.into(), (axes.len() as i64).into()])?;
        for (at, extent) in extents.iter_mut().enumerate() {
            let pair = b.index_axis(ends, 1, at as i64)?;
            extent.region = Some([b.index_axis(pair, 0, 0)?, b.index_axis(pair, 0, 1)?]);
        }
    }
    method.apply(b, x, extents)
}

pub fn upsample(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let scales = match node.opset {
        ..9 => b.vector(DType::F32, &Vec::from_iter(node.required::<&[f32]>("scales")?.iter().map(|&it| it.into()))),
        _ => node.input(1)?,
    };
    let linear = Some(Filter::Linear);
    let filter = node.choice("mode", &[("nearest", None), ("linear", linear), ("bilinear", linear)])?;
    let (mapping, rounding) = (Mapping::Asymmetric, Rounding::Legacy);
    let method = Method { filter, mapping, rounding, antialias: false, exclude_outside: false, extrapolation: 0.0 };
    method.apply(b, x, extent::scaled(b, x, &Vec::from_iter(0..b.rank(x)), scales)?)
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

    fn apply(&self, b: &Builder, x: Value, mut extents: Vec<Extent>) -> Result<Value> {
        if self.mapping == Mapping::Crop {
            return self.resample(b, x, &extents);
        }
        extents.retain(|extent| extent.factor != Some(1));
        // onnxruntime and PyTorch copy an image that keeps its size, whatever the scales; with antialiasing, an axis.
        let keeps = extents.iter().map(|it| b.equal(&it.to, &it.from)).collect::<Result<Vec<_>>>()?;
        let all_keep = all(b, &keeps)?;
        if b.proved_elements(all_keep) == Some(vec![Size::ONE]) {
            return Ok(x);
        }
        for (extent, &keeps) in extents.iter_mut().zip(&keeps) {
            extent.scale = b.select(if self.antialias { keeps } else { all_keep }, 1.0, extent.scale)?;
        }

        // Scales that come at run time nearly always leave the batch and the channels as they are.
        let is_doubtful = |it: &&Extent| it.axis < 2 && b.rank(x) > 2 && b.example(&it.to).is_none();
        let leading = extents.iter().take_while(is_doubtful).count();
        if leading == 0 {
            return self.resample(b, x, &extents);
        }
        let are_ones = extents[..leading].iter().map(|it| b.equal(it.scale, 1)).collect::<Result<Vec<_>>>()?;
        let resample = |extents| self.resample(b, x, extents).map(|y| vec![y]);
        let is_spatial = b.and(all(b, &are_ones)?, all(b, &keeps[..leading])?)?;
        Ok(b.if_else(is_spatial, || resample(&extents[leading..]), || resample(&extents))?[0])
    }

    fn resample(&self, b: &Builder, x: Value, extents: &[Extent]) -> Result<Value> {
        let mut y = if self.filter.is_some() { blendable(b, x)? } else { x };
        // The last axis is the dearest to gather along, so it goes when the image is smallest.
        let mut extents = Vec::from_iter(extents.iter().rev());
        let is_order_free = !(self.antialias && b.dtype(x).is_integer()) && self.mapping != Mapping::Crop;
        extents.sort_by_key(|it| !(is_order_free && it.axis + 1 < b.rank(x) && it.to.at_most(&it.from)));
        for extent in extents {
            let at = self.coordinates(b, extent)?;
            y = match self.filter {
                // Pillow, PyTorch and onnxruntime round an image of integers after each axis, with halves up.
                Some(filter) if self.antialias && b.dtype(x).is_integer() => {
                    let whole = b.floor(b.add(self.blend_wide(b, y, extent, at, filter)?, 0.5)?)?;
                    blendable(b, unblend(b, whole, b.dtype(x))?)?
                }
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

    /// A vector. Each formula rounds where onnxruntime's does.
    fn coordinates(&self, b: &Builder, extent: &Extent) -> Result<Value> {
        let (Extent { from, to, .. }, scale) = (extent, extent.scale);
        let position = b.like(b.iota(to)?, scale)?;
        let centre = b.div(b.add(position, 0.5)?, scale)?;
        let by_corners = |position| b.div(b.mul(position, from - 1)?, (to - 1).maximum(1));
        match self.mapping {
            Mapping::HalfPixel => b.sub(centre, 0.5),
            Mapping::HalfPixelSymmetric => {
                let lost = b.sub(1.0, b.div(to, b.mul(scale, from)?)?)?;
                let wide = |x| b.cast(x, DType::F64);
                let offset = wide(b.mul(b.mul(b.like(from, scale)?, 0.5)?, lost)?)?;
                b.like(b.sub(b.add(offset, b.div(b.add(wide(position)?, 0.5)?, wide(scale)?)?)?, 0.5)?, scale)
            }
            Mapping::PytorchHalfPixel => b.select(b.equal(to, 1)?, 0.0, b.sub(centre, 0.5)?),
            Mapping::AlignCorners => by_corners(position),
            Mapping::Asymmetric => b.div(position, scale),
            Mapping::TensorflowHalfPixel => b.select(b.equal(scale, 1)?, position, centre),
            Mapping::Crop => {
                let [start, end] = extent.region.expect("a crop has a region");
                let (first, last) = (b.mul(start, from - 1)?, b.mul(end, from - 1)?);
                let spread = b.add(first, by_corners(b.mul(position, b.sub(end, start)?)?)?)?;
                let at = b.select(b.equal(to, 1)?, b.mul(b.mul(b.add(start, end)?, 0.5)?, from - 1)?, spread)?;
                // Rounding must not push the last pixel off an image on whose edge the region ends.
                b.clamp(at, b.min(first, last)?, b.max(first, last)?)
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
        if let Some(factor) = extent.factor.filter(|_| repeats) {
            let mut shape = b.shape(x);
            shape.insert(axis + 1, factor.into());
            let repeated = b.broadcast_to(b.unsqueeze(x, &[axis + 1])?, &shape)?;
            return b.reshape_axes(repeated, axis..axis + 2, std::slice::from_ref(&extent.to));
        }
        let below = b.floor(at)?;
        let past_halfway = b.sub(b.sub(at, below)?, 0.5)?;
        let position = match self.rounding {
            HalfDown => b.select(b.greater(past_halfway, TIE_TOLERANCE)?, b.ceil(at)?, below)?,
            HalfUp => b.select(b.less(past_halfway, -TIE_TOLERANCE)?, below, b.ceil(at)?)?,
            Floor => below,
            Ceil => b.ceil(at)?,
            Legacy => b.select(b.less(extent.scale, 1)?, b.ceil(at)?, below)?,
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
        let radius = (&extent.span * filter.radius()).ceil_div(2).maximum(filter.radius());
        let positions = b.add(b.floor(at)?, b.like(b.sub(b.iota(&radius * 2)?, radius - 1)?, at)?)?;
        let scale = b.min(extent.scale, 1.0)?;
        let mut weights = filter.weight(b, b.mul(b.sub(positions, at)?, scale)?)?;
        if self.exclude_outside {
            weights = b.select(is_between(b, positions, 0, &extent.from - 1)?, weights, 0)?;
        }
        let weights = b.like(share(b, weights, b.sum(weights, &[1], true)?)?, x)?;
        let pixels = b.gather_axis(x, axis, nearest_index(b, positions, &extent.from)?)?;
        b.sum(b.mul(pixels, b.unsqueeze(weights, &Vec::from_iter(2..b.rank(pixels) - axis))?)?, &[axis + 1], false)
    }
}

fn all(b: &Builder, conditions: &[Value]) -> Result<Value> {
    conditions.iter().try_fold(b.scalar(DType::Bool, 1.0), |all, &next| b.and(all, next))
}

fn share(b: &Builder, weight: Value, sum: Value) -> Result<Value> {
    b.div(weight, b.select(b.equal(sum, 0)?, 1, sum)?)
}
