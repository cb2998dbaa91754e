//! ConvTranspose, without multiplying by inserted zeros.
//!
//! Input `i` and tap `t` meet at output `i * stride + t * dilation`. The outputs of one phase (their position modulo the
//! stride) are an ordinary convolution with some of the taps. Phases that read the input alike share one convolution,
//! as further filters, and the results are interleaved.

use vitric_graph::Conv;
use vitric_graph::limits::MOST_LISTED;

use super::conv::add_bias;
use super::prelude::*;
use super::window::{AutoPad, Window, pad_space};

/// Each takes a node for every band of phases.
const MOST_CONVOLUTIONS: usize = 1024;

/// Neighbouring phases along one axis, whose taps are neighbours too.
#[derive(Clone, Copy)]
struct Band {
    first_phase: i64,
    phases: i64,
    first_tap: i64,
    /// Of each phase.
    taps: i64,
    /// How many inputs the first tap lags behind.
    lag: i64,
}

struct Axis {
    stride: i64,
    bands: Vec<Band>,
    /// Between the taps of a phase.
    tap_step: i64,
    /// Between the inputs that they read.
    input_step: i64,
    /// The outputs that are kept.
    start: Size,
    count: Size,
}

pub fn expand(b: &Builder, node: &Node) -> Result<Value> {
    let [x, weights] = node.inputs()?;
    let (dtype, groups) = (b.common_dtype(&[x, weights])?, node.get_or("group", 1i64)?);
    ensure!(groups >= 1, "the number of groups must be positive, found {groups}");
    let axes = axes(b, node, x, weights)?;
    let count = axes.iter().map(|axis| axis.bands.len()).fold(1, usize::saturating_mul);
    ensure!(count <= MOST_CONVOLUTIONS, "these strides and dilations need more than {MOST_CONVOLUTIONS} convolutions");
    let channels = b.require_equal(b.size(x, 1), b.size(weights, 0), "the weights must have a row for each channel")?;
    let grouped = b.reshape_axes(b.widen(weights)?, 0..1, &[groups.into(), channels.floor_div(groups)])?;
    let phases = Phases { b, x: b.widen(x)?, weights: grouped, groups, axes: &axes }.join(&[])?;
    b.cast(add_bias(b, interleave(b, phases, &axes)?, node.optional(2)?)?, dtype)
}

fn axes(b: &Builder, node: &Node, x: Value, weights: Value) -> Result<Vec<Axis>> {
    let window = Window::of_weights(b, node, weights)?;
    let space = window.space(b, x)?;
    let extra = super::window::numbers(node, "output_padding", space.len(), 0)?;
    let stated = node.get::<&[i64]>("output_shape")?.filter(|shape| !shape.is_empty());
    let fits = |shape: &[i64]| {
        [space.len(), space.len() + 2].contains(&shape.len()) && shape.iter().all(|size| (0..1 << 31).contains(size))
    };
    ensure!(stated.is_none_or(fits), "output_shape must have {} sizes below 2^31, found {stated:?}", space.len());
    let along = |at: usize| {
        let stride = window.strides[at];
        let full = (&space[at] - 1) * stride + window.extent(at) + extra[at];
        let is_same = matches!(window.auto_pad, AutoPad::SameUpper | AutoPad::SameLower);
        let wanted = stated.map(|shape| Size::from(shape[shape.len() - space.len() + at]));
        let (start, count) = match wanted.or_else(|| is_same.then(|| &space[at] * stride)) {
            None => (window.before[at].clone(), full - &window.before[at] - &window.after[at]),
            Some(count) => {
                let spare = (full - &count).maximum(0);
                (if window.auto_pad == AutoPad::SameUpper { spare.floor_div(2) } else { spare.ceil_div(2) }, count)
            }
        };
        b.require_at_most(0, &count, "the pads must not exceed the output")?;
        let taps = b.pin(&window.taps[at], "the kernel's size")?;
        ensure!(
            taps <= MOST_LISTED as i64,
            "a kernel of {taps} taps along one axis is over the limit of {MOST_LISTED}"
        );
        Ok(Axis::new(taps, stride, window.dilations[at], start, count))
    };
    ensure!(!window.taps.iter().any(|taps| taps.is(0)), "the kernel is empty: {}", b.ty(weights));
    (0..space.len()).map(along).collect()
}

impl Axis {
    fn new(taps: i64, stride: i64, dilation: i64, start: Size, count: Size) -> Self {
        let (mut common, mut rest) = (stride, dilation);
        while rest != 0 {
            (common, rest) = (rest, common % rest);
        }
        let tap_step = stride / common;
        let band = |tap: i64| Band {
            first_phase: tap * dilation % stride,
            phases: 1,
            first_tap: tap,
            taps: (taps - tap - 1) / tap_step + 1,
            lag: tap * dilation / stride,
        };
        let mut bands: Vec<Band> = (0..taps.min(tap_step)).map(band).collect();
        bands.sort_by_key(|band| band.first_phase);
        bands.dedup_by(|next, band| {
            let expected = (band.first_phase + band.phases, band.first_tap + band.phases, band.taps, band.lag);
            let joins = (next.first_phase, next.first_tap, next.taps, next.lag) == expected;
            band.phases += i64::from(joins);
            joins
        });
        Self { stride, bands, tap_step, input_step: dilation / common, start, count }
    }

    /// The first output of each phase that is computed, and how many are.
    fn places(&self) -> (Size, Size) {
        let first = self.start.floor_div(self.stride);
        (first.clone(), (&self.start + &self.count).ceil_div(self.stride) - first)
    }
}

struct Phases<'a> {
    b: &'a Builder<'a>,
    x: Value,
    /// `[groups, channels, filters, taps..]`, with the channels and filters of one group.
    weights: Value,
    groups: i64,
    axes: &'a [Axis],
}

impl Phases<'_> {
    /// `[batch, groups, phases.., filters, places..]`, with one band of each leading axis and all phases of the others.
    fn join(&self, chosen: &[Band]) -> Result<Value> {
        let Some(axis) = self.axes.get(chosen.len()) else { return self.convolve(chosen) };
        let ends = axis.bands.iter().skip(1).map(|band| band.first_phase).chain([axis.stride]);
        let part = |(band, end): (&Band, i64)| {
            let unreached = end - band.first_phase - band.phases;
            self.b.pad_axis(self.join(&[chosen, &[*band]].concat())?, 2 + chosen.len(), 0, unreached, 0)
        };
        self.b.concat(&axis.bands.iter().zip(ends).map(part).collect::<Result<Vec<_>>>()?, 2 + chosen.len())
    }

    fn convolve(&self, bands: &[Band]) -> Result<Value> {
        let b = self.b;
        let border = |(at, (axis, band)): (usize, (&Axis, &Band))| {
            let (first, count) = axis.places();
            let before = Size::from(band.lag + (band.taps - 1) * axis.input_step) - &first;
            (before, first + count - band.lag - b.size(self.x, 2 + at))
        };
        let padded =
            pad_space(b, self.x, &self.axes.iter().zip(bands).enumerate().map(border).unzip(), b.like(0, self.x)?)?;
        let dilations = self.axes.iter().map(|axis| axis.input_step).collect();
        let y = b.conv(padded, self.filters(bands)?, Conv::new(vec![1; bands.len()], dilations, self.groups))?;
        let phases = bands.iter().map(|band| band.phases.into());
        b.reshape_axes(
            y,
            1..2,
            &Shape::from_iter([self.groups.into()].into_iter().chain(phases).chain([b.size(self.weights, 2)])),
        )
    }

    /// `[groups * phases.. * filters, channels, taps..]`.
    fn filters(&self, bands: &[Band]) -> Result<Value> {
        let (b, mut weights) = (self.b, self.weights);
        for (at, (axis, band)) in self.axes.iter().zip(bands).enumerate().rev() {
            let step = if band.taps == 1 { band.phases } else { axis.tap_step };
            // Whatever pads the last row is dropped with the other bands' taps.
            let missing = Size::from(band.first_tap + band.taps * step) - b.size(weights, 3 + at);
            let own = b.narrow(
                b.pad_axis(weights, 3 + at, 0, missing.maximum(0), 0)?,
                3 + at,
                band.first_tap,
                band.taps * step,
            )?;
            let rows = b.reshape_axes(own, 3 + at..4 + at, &[band.taps.into(), step.into()])?;
            weights = b.reverse(b.narrow(rows, 4 + at, 0, band.phases)?, 3 + at)?;
        }
        let every_other = |first: usize| (0..bands.len()).map(move |at| first + 2 * at);
        let order: Vec<usize> = [0].into_iter().chain(every_other(4)).chain([2, 1]).chain(every_other(3)).collect();
        let ordered = b.transpose(weights, &order)?;
        b.reshape_axes(ordered, 0..bands.len() + 2, &[volume(&b.shape(ordered)[..bands.len() + 2])])
    }
}

fn interleave(b: &Builder, phases: Value, axes: &[Axis]) -> Result<Value> {
    let count = axes.len();
    let order = [0, 1, 2 + count].into_iter().chain((0..count).flat_map(|at| [3 + count + at, 2 + at]));
    let paired = b.transpose(phases, &order.collect::<Vec<_>>())?;
    let shape = b.shape(paired);
    let y = b.reshape_axes(paired, 1..shape.len(), &shape[1..].chunks(2).map(volume).collect::<Shape>())?;
    axes.iter()
        .enumerate()
        .try_fold(y, |y, (at, axis)| b.narrow(y, 2 + at, axis.start.remainder(axis.stride), &axis.count))
}
