//! Weights of 2 to 8 bits, packed into bytes, with a scale for each block.

use vitric_graph::Leeway;

use super::{add_bias, positive, require_off};
use crate::ops::bits::Bits;
use crate::ops::narrow::decode;
use crate::ops::prelude::*;
use crate::ops::quantize::repeat_blocks;

/// The values of bitsandbytes' two 4-bit types, by their codes.
#[rustfmt::skip]
const FP4: [f64; 16] = [
    0.0, 1.0 / 192.0, 2.0 / 3.0, 1.0, 1.0 / 3.0, 0.5, 1.0 / 6.0, 0.25,
    -0.0, -1.0 / 192.0, -2.0 / 3.0, -1.0, -1.0 / 3.0, -0.5, -1.0 / 6.0, -0.25,
];
#[rustfmt::skip]
const NF4: [f64; 16] = [
    -1.0, -0.696_192_8, -0.525_073_05, -0.394_917_49, -0.284_441_38, -0.184_773_43, -0.091_050_036, 0.0,
    0.079_580_3, 0.160_930_2, 0.246_112_3, 0.337_915_24, 0.440_709_83, 0.562_617, 0.722_956_84, 1.0,
];

/// `(codes - zeros) * scales`, in `F32`.
pub fn dequantize(b: &Builder, codes: Value, zeros: Value, scales: Value) -> Result<Value> {
    let [codes, zeros, scales] = [codes, zeros, scales].map(|it| b.cast(decode(b, it)?, DType::F32));
    b.mul(b.sub(codes?, zeros?)?, scales?)
}

pub fn matmul(b: &Builder, node: &Node) -> Result<Value> {
    let ([x, packed, scales], bits) = (node.inputs()?, Bits::new(node.get_or("bits", 4)?)?);
    let [depth, columns] = [positive(node, "K")?, positive(node, "N")?].map(Size::from);
    let block = positive(node, "block_size")?;
    require_off(node, "weight_prepacked")?;
    // Levels 2 and 3 allow 16-bit floats, which would gain nothing.
    let leeway = if node.get_or("accuracy_level", 0)? == 4 { Leeway::Bytes } else { Leeway::None };
    let blocks = depth.ceil_div(block);
    let rows = |value, length: Size, what: &str| {
        let rule = format!("{what} must fit K, N, bits and block_size");
        b.require_equal(volume(&b.shape(value)), &columns * &length, &rule)?;
        b.reshape(value, &[columns.clone(), length])
    };
    let groups = node.optional(4)?.map(|it| b.cast(b.narrow(b.flatten(it), 0, 0, &depth)?, DType::I64)).transpose()?;
    let spread = |parameter| match groups {
        Some(groups) => b.gather_axis(parameter, 1, groups),
        None => repeat_blocks(b, parameter, 1, block, &depth),
    };
    let zeros = match node.optional(3)? {
        None => b.typed(bits.middle(), DType::F32)?,
        Some(zeros) if b.dtype(zeros).is_float() => spread(rows(zeros, blocks.clone(), "the zero points")?)?,
        Some(zeros) => {
            let bytes = rows(zeros, blocks.ceil_div(bits.per_byte()), "the zero points")?;
            spread(bits.unpack(b, bytes, &blocks, &Ok)?)?
        }
    };
    let codes = bits.unpack(b, rows(packed, (&blocks * block).ceil_div(bits.per_byte()), "B")?, &depth, &Ok)?;
    let weights = dequantize(b, codes, zeros, spread(rows(scales, blocks, "the scales")?)?)?;
    let x_wide = b.widen(x)?;
    let product = b.matmul_with(x_wide, b.like(b.swap_axes(weights, 0, 1)?, x_wide)?, leeway)?;
    b.like(add_bias(b, product, node.optional(5)?)?, x)
}

/// The blocks run through all of the matrix, and a byte's first code lies in its high bits.
pub fn matmul_bnb4(b: &Builder, node: &Node) -> Result<Value> {
    let ([x, packed, scales], block) = (node.inputs()?, positive(node, "block_size")?);
    let shape = [positive(node, "N")?, positive(node, "K")?].map(Size::from);
    let table = match node.required::<i64>("quant_type")? {
        0 => &FP4,
        1 => &NF4,
        other => bail!("quant_type must be 0 for FP4 or 1 for NF4, but it is {other}"),
    };
    // It only keeps onnxruntime from taking a shortcut for one row.
    node.get::<i64>("training_mode")?;
    let count = volume(&shape);
    let bytes = b.require_shape(b.flatten(packed), &[count.ceil_div(2)], "B must hold N * K codes")?;
    let pairs = Bits::new(4)?.unpack(b, b.unsqueeze(bytes, &[1])?, &2.into(), &Ok)?;
    let codes = b.narrow(b.flatten(b.reverse(pairs, 1)?), 0, 0, &count)?;
    let values = b.gather_axis(b.vector(DType::F32, table), 0, b.cast(codes, DType::I64)?)?;
    let scales =
        b.require_shape(b.flatten(scales), &[count.ceil_div(block)], "absmax must have one element a block")?;
    let weights = b.reshape(b.mul(values, b.like(repeat_blocks(b, scales, 0, block, &count)?, values)?)?, &shape)?;
    let right = if node.get_or("transB", true)? { b.swap_axes(weights, 0, 1)? } else { weights };
    let x_wide = b.widen(x)?;
    b.like(b.matmul(x_wide, b.like(right, x_wide)?)?, x)
}

pub fn gather(b: &Builder, node: &Node) -> Result<Value> {
    let ([data, indices, scales], zeros) = (node.inputs()?, node.optional(3)?);
    let (gathered, blocked) = (node.get_or("gather_axis", 0)?, node.get_or("quantize_axis", 1)?);
    let (gathered, blocked, last) = (b.axis(data, gathered)?, b.axis(data, blocked)?, b.axis(data, -1)?);
    let (bits, mut shape) = (Bits::new(node.get_or("bits", 4)?)?, b.shape(data));
    let is_packed = b.dtype(data) == DType::U8 && bits.per_byte() > 1;
    if is_packed {
        ensure!(
            blocked == last && gathered != last,
            "packed bytes must be quantised, and not gathered, along their last axis"
        );
        shape[last] = &shape[last] * bits.per_byte();
    }
    let block = match node.get_or("block_size", 128)? {
        0 => b.pin(&shape[blocked], "the size of the quantised axis")?.max(1),
        block @ 1..0x8000_0000 => block,
        other => bail!("block_size must be from 0 to below 2^31, found {other}"),
    };
    let mut blocks = shape.clone();
    blocks[blocked] = shape[blocked].ceil_div(block);

    // An index that is out of range gives zeros.
    let indices = b.wrap_negative(indices, &shape[gathered])?;
    let is_inside = b.and(b.greater_equal(indices, 0)?, b.less(indices, &shape[gathered])?)?;
    let indices = b.select(is_inside, indices, 0)?;
    let pick = |x| b.gather_axis(x, gathered, indices);
    let spread = |it| pick(repeat_blocks(b, b.broadcast_to(it, &blocks)?, blocked, block, &shape[blocked])?);
    let codes = if is_packed { bits.unpack(b, data, &shape[last], &pick)? } else { pick(data)? };
    let zeros = match zeros {
        Some(zeros) if is_packed => spread(bits.unpack(b, zeros, &blocks[last], &Ok)?)?,
        Some(zeros) => spread(zeros)?,
        None => b.typed(if b.dtype(data) == DType::U8 { bits.middle() } else { 0 }, DType::F32)?,
    };
    let behind = Vec::from_iter((0..last - gathered).map(|axis| b.rank(indices) + axis));
    b.like(b.select(b.unsqueeze(is_inside, &behind)?, dequantize(b, codes, zeros, spread(scales)?)?, 0)?, scales)
}
