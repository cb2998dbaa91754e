//! QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.

use super::narrow::{Direction, Rounding, convert, decode, integer_range};
use super::prelude::*;

pub fn quantize(b: &Builder, node: &Node) -> Result<Value> {
    let ([x, scale], zero) = (node.inputs()?, node.optional(2)?);
    let (spread, stated) = (Spread::of(node)?, optional_dtype(node, "output_dtype")?);
    let to = zero.map(|zero| b.dtype(zero)).or(stated).unwrap_or(DType::U8);
    ensure!(stated.is_none_or(|stated| stated == to), "output_dtype differs from the zero point's type, {to}");
    ensure!(to.is_storage_only() || (to.is_integer() && to.bytes() <= 2), "cannot quantise to {to}");
    // The division is in 16 bits only where the attribute says so.
    let own = Some(b.dtype(scale)).filter(|dtype| dtype.is_float() && !dtype.is_half());
    let precision = optional_dtype(node, "precision")?.or(own).unwrap_or(DType::F32);
    ensure!(precision.is_float(), "the precision must be a float type, not {precision}");
    let rounded = |value| b.widen(b.round_to(decode(b, value)?, precision)?);
    let ratio = rounded(b.div(rounded(x)?, spread.over(b, rounded(scale)?, x)?)?)?;
    let zero = zero.map(|zero| spread.over(b, decode(b, zero)?, x)).transpose()?;
    store(b, ratio, zero, to, node.get_or("saturate", true)?)
}

pub fn dequantize(b: &Builder, node: &Node) -> Result<Value> {
    let ([x, scale], zero) = (node.inputs()?, node.optional(2)?);
    let own = Some(b.dtype(scale)).filter(|dtype| dtype.is_float());
    let (spread, to) = (Spread::of(node)?, optional_dtype(node, "output_dtype")?.or(own).unwrap_or(DType::F32));
    let zero = zero.map(|zero| spread.over(b, zero, x)).transpose()?;
    let scale = spread.over(b, b.cast(decode(b, scale)?, DType::F32)?, x)?;
    b.cast(b.mul(b.cast(centre(b, x, zero)?, DType::F32)?, scale)?, to)
}

pub fn dynamic(b: &Builder, node: &Node) -> Result<[Value; 3]> {
    dynamic_of(b, node.input(0)?)
}

/// As bytes that span the tensor's range, with their scale and zero point.
pub fn dynamic_of(b: &Builder, x: Value) -> Result<[Value; 3]> {
    let (low, high) = (b.min(b.reduce_all(Combine::Min, x)?, 0)?, b.max(b.reduce_all(Combine::Max, x)?, 0)?);
    let scale = b.select(b.equal(low, high)?, 1.0, b.div(b.sub(high, low)?, 255.0)?)?;
    let zero = b.round(b.clamp(b.div(b.neg(low)?, scale)?, 0, 255)?)?;
    Ok([store(b, b.div(x, scale)?, Some(zero), DType::U8, true)?, scale, b.cast(zero, DType::U8)?])
}

/// Rounds a number that is already divided by its scale, adds the zero point, and saturates.
pub fn store(b: &Builder, ratio: Value, zero: Option<Value>, to: DType, saturate: bool) -> Result<Value> {
    let shift = |x| zero.map_or(Ok(x), |zero| b.add(x, b.like(zero, x)?));
    let held = match integer_range(to) {
        Some((least, greatest)) => b.clamp(shift(b.round(ratio)?)?, least, greatest)?,
        None => shift(ratio)?,
    };
    convert(b, held, to, Rounding { saturate, direction: Direction::Nearest })
}

/// Less the zero point, exactly. Integers of up to 8 bits become `I16`, which the integer products take.
pub fn centre(b: &Builder, x: Value, zero: Option<Value>) -> Result<Value> {
    let dtype = b.dtype(x);
    let wide = match integer_range(dtype) {
        Some(_) if dtype.bytes() == 1 => DType::I16,
        Some(_) => DType::I32,
        None if dtype.is_storage_only() => DType::F32,
        None => bail!("{dtype} is not a quantised type"),
    };
    let widen = |value| b.cast(decode(b, value)?, wide);
    let Some(zero) = zero else { return widen(x) };
    ensure!(b.dtype(zero) == dtype, "the zero point must be {dtype} like its tensor, found {}", b.dtype(zero));
    b.sub(widen(x)?, widen(zero)?)
}

/// Where 0 stands for none.
fn optional_dtype(node: &Node, name: &str) -> Result<Option<DType>> {
    if node.get_or(name, 0i64)? == 0 { Ok(None) } else { node.get(name) }
}

/// Which elements share a scale and a zero point.
struct Spread {
    axis: i64,
    block: i64,
}

impl Spread {
    fn of(node: &Node) -> Result<Self> {
        let block = node.get_or("block_size", 0)?;
        ensure!((0..1 << 31).contains(&block), "block_size must be from 0 to below 2^31, found {block}");
        Ok(Self { axis: node.get_or("axis", 1)?, block })
    }

    /// A scale or a zero point, shaped to broadcast over `x`.
    fn over(&self, b: &Builder, parameter: Value, x: Value) -> Result<Value> {
        if b.has_volume(parameter, 1) {
            return b.reshape(parameter, &[]);
        }
        let (axis, mut shape) = (b.axis(x, self.axis)?, b.shape(x));
        if self.block == 0 {
            let rule = "a scale or zero point must have one element, or one for each position of its axis";
            return b.along(b.require_shape(parameter, &shape[axis..=axis], rule)?, axis, shape.len());
        }
        let size = shape[axis].clone();
        shape[axis] = size.ceil_div(self.block);
        let parameter = b.require_shape(parameter, &shape, "a scale or zero point must have one element a block")?;
        repeat_blocks(b, parameter, axis, self.block, &size)
    }
}

/// A view that has each element `block` times along an axis, up to this size.
pub fn repeat_blocks(b: &Builder, x: Value, axis: usize, block: i64, size: &Size) -> Result<Value> {
    let (mut shape, all) = (b.shape(x), b.size(x, axis) * block);
    shape.insert(axis + 1, block.into());
    let repeated = b.broadcast_to(b.unsqueeze(x, &[axis + 1])?, &shape)?;
    b.narrow(b.reshape_axes(repeated, axis..axis + 2, &[all])?, axis, 0, size)
}
