//! A convolution that is dilated so widely that most of its taps would fall on the border. Each tap becomes a pointwise
//! convolution of the part of the image that it reaches.

use vitric_graph::Conv;

use super::prelude::*;
use super::sampling::total;

/// Each takes a step, whose results must be added up. That is repaid where few taps count, and each is a long sum.
const MOST_TAPS: i64 = 27;
const MOST_USEFUL_SHARE: f64 = 0.6;
const FEWEST_CHANNELS: i64 = 32;

/// The outputs along one axis that a tap reaches inside the image.
#[derive(Clone, Copy)]
struct Reach {
    tap: i64,
    first_input: i64,
    first_output: i64,
    count: i64,
}

/// `None` where that does not pay. `shape` is the result's, and `before` the border ahead of each axis.
pub fn tap_by_tap(
    b: &Builder,
    [x, weights]: [Value; 2],
    conv: &Conv,
    before: &[Size],
    shape: &[Size],
) -> Result<Option<Value>> {
    let is_candidate = b.size(weights, 1).at_least(FEWEST_CHANNELS)
        && volume(&b.shape(weights)[2..]).at_most(MOST_TAPS)
        && conv.dilations.iter().any(|&it| it > 1);
    let along = |axis: usize| {
        let sizes = [b.size(x, 2 + axis), b.size(weights, 2 + axis), before[axis].clone(), shape[2 + axis].clone()];
        let [inputs, taps, before, outputs] =
            [sizes[0].known()?, sizes[1].known()?, sizes[2].known()?, sizes[3].known()?];
        let stride = conv.strides[axis];
        let reach = |tap: i64| {
            let shift = tap * conv.dilations[axis] - before;
            let [start, end] = [0, inputs].map(|edge| (edge - shift + stride - 1).div_euclid(stride).clamp(0, outputs));
            Reach { tap, first_input: start * stride + shift, first_output: start, count: end - start }
        };
        let reaches = Vec::from_iter((0..taps).map(reach).filter(|it| it.count > 0));
        let share = reaches.iter().map(|it| it.count).sum::<i64>() as f64 / (taps * outputs) as f64;
        (!reaches.is_empty()).then_some((reaches, share))
    };
    let axes = is_candidate.then(|| (0..before.len()).map(along).collect::<Option<Vec<_>>>()).flatten();
    let Some(axes) = axes.filter(|all| all.iter().map(|it| it.1).product::<f64>() <= MOST_USEFUL_SHARE) else {
        return Ok(None);
    };
    let taps = axes.iter().fold(vec![Vec::new()], |taps: Vec<Vec<Reach>>, (along, _)| {
        taps.iter().flat_map(|tap| along.iter().map(|reach| [&tap[..], &[*reach]].concat())).collect()
    });
    let term = |tap: &Vec<Reach>| {
        let (mut x, mut weights) = (x, weights);
        let (mut before, mut after) = (vec![Size::ZERO; shape.len()], vec![Size::ZERO; shape.len()]);
        for ((axis, reach), stride) in (2..).zip(tap).zip(&conv.strides) {
            x = b.narrow(x, axis, reach.first_input, (reach.count - 1) * stride + 1)?;
            weights = b.narrow(weights, axis, reach.tap, 1)?;
            (before[axis], after[axis]) =
                (reach.first_output.into(), &shape[axis] - (reach.first_output + reach.count));
        }
        b.pad(b.conv(x, weights, Conv { dilations: vec![1; tap.len()], ..conv.clone() })?, &before, &after, 0)
    };
    total(b, &taps.iter().map(term).collect::<Result<Vec<_>>>()?).map(Some)
}
