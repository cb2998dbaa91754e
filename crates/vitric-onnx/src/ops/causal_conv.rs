//! CausalConvWithState.

use vitric_graph::Conv;

use super::conv::add_bias;
use super::prelude::*;

pub fn expand(b: &Builder, node: &Node) -> Result<[Value; 2]> {
    let [x, weights] = node.inputs()?;
    let dtype = b.common_dtype(&[x, weights])?;
    let ([batch, channels, length], [.., taps]) = (b.dims(x)?, b.dims::<3>(weights)?);
    let weights =
        b.require_shape(weights, &[channels.clone(), 1.into(), taps.clone()], "each channel needs one filter")?;
    let (taps, dilation) = (b.pin(&taps, "the filters' length")?, node.get_or("dilation", 1i64)?);
    let history = (taps - 1).checked_mul(dilation).filter(|history| (0..1 << 31).contains(history) && dilation > 0);
    let history = history.ok_or_else(|| invalid!("{taps} taps with a dilation of {dilation} make no filter"))?;

    let samples = match node.optional(3)? {
        Some(past) => {
            let shape = [batch, channels.clone(), history.into()];
            b.concat(
                &[b.require_shape(past, &shape, "past_state must hold the samples that the filters reach")?, x],
                2,
            )?
        }
        None => b.pad_axis(x, 2, history, 0, 0)?,
    };
    let state = b.narrow(samples, 2, &length, history)?;
    let activated = node.choice("activation", &[("none", false), ("silu", true), ("swish", true)])?;
    let bias = node.optional(2)?;
    if b.decide_equal(&length, 0) == Some(true) {
        return Ok([x, state]);
    }
    let conv = Conv::new(vec![1], vec![dilation], b.pin(&channels, "the number of channels")?);
    let y = add_bias(b, b.conv(b.widen(samples)?, b.widen(weights)?, conv)?, bias)?;
    Ok([b.cast(if activated { b.mul(y, b.sigmoid(y)?)? } else { y }, dtype)?, state])
}
