//! BatchNormalization, as one factor and one offset for each channel, which a convolution before it can absorb.

use super::prelude::*;

pub fn expand(b: &Builder, node: &Node) -> Result<Vec<Value>> {
    let [input, scale, bias, running_mean, running_variance] = node.inputs()?;
    let (epsilon, momentum) = (node.get_or("epsilon", 1e-5)?, node.get_or("momentum", 0.9)?);
    let (x, rank) = (b.widen(input)?, b.rank(input));
    ensure!(rank >= 1, "expected at least one axis, found {}", b.ty(input));
    // Up to opset 8, the statistics may be kept for each position too.
    let kept = if node.get_or("spatial", true)? { 1..rank.min(2) } else { 1..rank };
    let others: Vec<usize> = (0..rank).filter(|axis| !kept.contains(axis)).collect();
    let own = if rank == 1 { vec![Size::ONE] } else { b.shape(x)[kept].to_vec() };
    let statistic = |it| b.like(b.require_shape(it, &own, "a parameter must have one element for each channel")?, x);
    let spread = |it| if rank == 1 { Ok(it) } else { b.unsqueeze(it, &others) };

    let (mut mean, mut variance) = (statistic(running_mean)?, statistic(running_variance)?);
    let mut outputs = Vec::new();
    // Before opset 14, a node asks for training by naming further outputs.
    if node.get_or("training_mode", node.opset < 14 && (1..node.output_count()).any(|it| node.wants(it)))? {
        let batch_mean = b.mean(x, &others, false)?;
        let centred = b.sub(x, spread(batch_mean)?)?;
        let batch_variance = b.mean(b.mul(centred, centred)?, &others, false)?;
        let blend = |old, new| b.add(b.mul(old, momentum)?, b.mul(new, 1.0 - momentum)?);
        outputs.push(b.like(blend(mean, batch_mean)?, running_mean)?);
        outputs.push(b.like(blend(variance, batch_variance)?, running_variance)?);
        if node.opset < 14 {
            // The standard calls the last one a variance; cuDNN and onnxruntime save the inverse deviation.
            outputs.push(b.like(batch_mean, running_mean)?);
            outputs.push(b.like(b.div(1.0, b.sqrt(b.add(batch_variance, epsilon)?)?)?, running_variance)?);
        }
        (mean, variance) = (batch_mean, batch_variance);
    }
    let factor = b.div(statistic(scale)?, b.sqrt(b.add(variance, epsilon)?)?)?;
    let offset = b.sub(statistic(bias)?, b.mul(mean, factor)?)?;
    outputs.insert(0, b.like(b.add(b.mul(x, spread(factor)?)?, spread(offset)?)?, input)?);
    Ok(outputs)
}
