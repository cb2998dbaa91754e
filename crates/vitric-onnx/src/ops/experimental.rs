//! Operators that the standard dropped in opset 10. Converted Core ML, Keras and CNTK models still hold them.

use super::activation::softplus;
use super::prelude::*;

pub fn affine(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    b.add(b.mul(x, node.get_or("alpha", 1.0)?)?, node.get_or("beta", 0.0)?)
}

pub fn scale(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    b.mul(x, node.get_or("scale", 1.0)?)
}

pub fn image_scaler(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    let ([_, channels, _, _], scaled) = (b.dims(x)?, scale(b, node, x)?);
    let Some(bias) = node.get::<&[f32]>("bias")?.filter(|bias| !bias.is_empty()) else { return Ok(scaled) };
    let bias = b.vector(b.dtype(x), &bias.iter().map(|&it| it.into()).collect::<Vec<_>>());
    b.add(
        scaled,
        b.along(b.require_shape(bias, &[channels], "the bias must have one element for each channel")?, 1, 4)?,
    )
}

pub fn parametric_softplus(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    b.mul(softplus(b, node, b.mul(x, node.required::<f64>("beta")?)?)?, node.required::<f64>("alpha")?)
}

pub fn scaled_tanh(b: &Builder, node: &Node, x: Value) -> Result<Value> {
    b.mul(b.tanh(b.mul(x, node.required::<f64>("beta")?)?)?, node.required::<f64>("alpha")?)
}

/// `scale` is the height and width to keep, in place of what the right and bottom borders leave.
pub fn crop(b: &Builder, node: &Node) -> Result<Value> {
    let (x, border) = (node.input(0)?, node.required::<&[i64]>("border")?);
    let [_, _, height, width] = b.dims(x)?;
    let &[left @ (0..), top @ (0..), right @ (0..), bottom @ (0..)] = border else {
        bail!("border must be four amounts that are not negative, found {border:?}");
    };
    let (rows, columns) = match node.get_or::<&[i64]>("scale", &[])? {
        [] => (&height - top - bottom, &width - left - right),
        [rows, columns] => ((*rows).into(), (*columns).into()),
        scale => bail!("scale must be a height and a width, found {scale:?}"),
    };
    const RULE: &str = "a crop must lie within its image";
    b.require_at_most(&rows + top, height, RULE)?;
    b.require_at_most(&columns + left, width, RULE)?;
    b.narrow(b.narrow(x, 2, top, rows)?, 3, left, columns)
}
