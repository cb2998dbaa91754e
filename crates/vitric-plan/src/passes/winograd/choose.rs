//! Which convolutions to transform, and with what tiles.

use vitric_graph::DType;
use vitric_size::Size;

use super::transform::Transform;
use crate::cost::{CostModel, Level, ProductSize};
use crate::{Call, Convolution, ExprId, Plan, Product};

/// Rounding errors grow with the points, and multiply across axes. These keep them near 1e-5 of the largest output.
const MOST_POINTS_ALONG_ONE_AXIS: i64 = 8;
const MOST_POINTS_ALONG_SEVERAL: i64 = 6;
/// To take one vector through one axis's transform.
const TRANSFORM_INSTRUCTIONS: f32 = 7.5;
/// A transformed layer costs memory and compile time, so it must be clearly faster.
const WORST_RATIO: f64 = 0.68;

/// One spatial axis of a convolution.
#[derive(Clone)]
pub struct Axis {
    pub transform: Transform,
    pub dilation: i64,
    pub places: Size,
}

impl Axis {
    /// A dilated axis is several interleaved ones, each with tiles of its own.
    pub fn tiles(&self) -> Size {
        self.places.ceil_div(self.transform.outputs * self.dilation) * self.dilation
    }

    pub fn first_place(&self, tile: &Size) -> Size {
        tile.floor_div(self.dilation) * (self.transform.outputs * self.dilation) + tile.remainder(self.dilation)
    }

    pub fn is_ragged(&self) -> bool {
        !self.places.remainder(self.transform.outputs * self.dilation).is(0)
    }

    pub fn is_transformed(&self) -> bool {
        self.transform.taps > 1
    }
}

pub fn choose(plan: &Plan, call: &Call, model: CostModel) -> Option<Vec<Axis>> {
    let convolution @ Convolution { stage, image, filter, channel, .. } = plan.kernel(call).convolution()?;
    let direct = axes_of(plan, call, convolution)?;
    let (channels, filters) = (stage.formula.extent(channel), stage.formula.extent(filter));
    // An open batch is often 1.
    let images = stage.formula.extent(image).known().unwrap_or(1);
    let transformed = direct.iter().filter(|axis| axis.is_transformed()).count();
    // A product for each point. The direct method's points are its taps, and it has no transforms.
    let cost = |axes: &[Axis], transforms: usize| {
        let rows = Size::from(images * axes.iter().map(|axis| plan.estimate(&axis.tiles())).product::<i64>());
        let batch = Size::from(axes.iter().map(|axis| axis.transform.points()).product::<i64>());
        let moved = &batch * &rows * (channels + filters) * transforms as i64;
        let products = ProductSize { batch, rows, columns: filters.clone(), depth: channels.clone() };
        let transforming = model.elements(&moved, TRANSFORM_INSTRUCTIONS / model.lanes() as f32);
        plan.estimate(&(model.product(&products, Level::Memory) + transforming)) as f64
    };
    let with_points = |points: i64| {
        let widen = |axis: &Axis| {
            let outputs = if axis.is_transformed() { points + 1 - axis.transform.taps } else { 1 };
            (outputs > 1 || !axis.is_transformed())
                .then(|| Axis { transform: Transform { outputs, ..axis.transform }, ..axis.clone() })
        };
        direct.iter().map(widen).collect::<Option<Vec<_>>>()
    };
    let most = match transformed {
        1 => MOST_POINTS_ALONG_ONE_AXIS,
        2 => MOST_POINTS_ALONG_SEVERAL,
        _ => return None,
    };
    let best = (4..=most)
        .step_by(2)
        .filter_map(with_points)
        .min_by(|a, b| cost(a, transformed).total_cmp(&cost(b, transformed)))?;
    (cost(&best, transformed) < WORST_RATIO * cost(&direct, 0)).then_some(best)
}

/// The axes as the direct method has them, for a float convolution of one group with constant weights, in which the
/// next tap reads what the same tap does for a later place.
fn axes_of(plan: &Plan, call: &Call, convolution: Convolution<'_>) -> Option<Vec<Axis>> {
    let (formula, Product { sum, left, right, .. }) = (&convolution.stage.formula, convolution.product);
    if formula.dtype(sum) != DType::F32
        || !formula.extent(convolution.group).is(1)
        || !plan.buffers[call.buffer(right)].is_constant()
    {
        return None;
    }
    let axis = |(&place, &tap): (&ExprId, &ExprId)| {
        let (taps, places) = (formula.extent(tap).known()?, formula.extent(place).clone());
        let offset = plan.buffers[call.buffer(left)].offset(&left.index);
        let dilation =
            if taps == 1 { 1 } else { offset.stride(tap.name())?.exact_div(&offset.stride(place.name())?)?.known()? };
        let moves_alike =
            |index: &Size| index.stride(place.name()).is_some_and(|it| index.stride(tap.name()) == Some(it * dilation));
        let fits = taps == 1 || (dilation > 0 && left.index.iter().all(moves_alike));
        fits.then_some(Axis { transform: Transform { outputs: 1, taps }, dilation, places })
    };
    convolution.places.iter().zip(convolution.taps).map(axis).collect()
}
