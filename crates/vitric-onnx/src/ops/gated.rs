//! GeGLU and SwiGLU.

use super::prelude::*;

pub fn expand(activation: fn(&Builder, &Node, Value) -> Result<Value>) -> impl Fn(&Builder, &Node) -> Result<Value> {
    move |b, node| {
        let [gate, value] = node.inputs()?;
        b.common_dtype(&[gate, value])?;
        let value = b.require_shape(value, &b.shape(gate), "the gate and the value must have one shape")?;
        b.mul(activation(b, node, gate)?, value)
    }
}
