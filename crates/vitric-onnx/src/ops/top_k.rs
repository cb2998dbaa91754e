//! TopK.

use super::prelude::*;

pub fn expand(b: &Builder, node: &Node) -> Result<[Value; 2]> {
    let x = node.input(0)?;
    let axis = b.axis(x, node.get_or("axis", -1)?)?;
    let k = if node.opset < 10 { node.required::<i64>("k")?.into() } else { b.single_size(node.input(1)?)? };
    b.require_at_most(0, &k, "k must not be negative")?;
    b.require_at_most(&k, b.size(x, axis), "k must be at most the size of the axis")?;
    // A sorted result also serves where none is asked for.
    node.get::<bool>("sorted")?;
    let positions = b.sort_first(x, axis, node.get_or("largest", true)?, k)?;
    Ok([b.gather_elements(x, axis, positions)?, positions])
}
