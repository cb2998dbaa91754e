//! Cast, CastLike and BitCast.

use vitric_text::Notation;

use super::narrow::{self, Direction, Rounding};
use super::prelude::*;
use super::text;

pub fn cast(b: &Builder, node: &Node) -> Result<Value> {
    convert(b, node, node.required("to")?)
}

pub fn cast_like(b: &Builder, node: &Node) -> Result<Value> {
    convert(b, node, b.dtype(node.input(1)?))
}

fn convert(b: &Builder, node: &Node, to: DType) -> Result<Value> {
    let directions = [("up", Direction::Up), ("down", Direction::Down), ("nearest", Direction::Nearest)];
    let rounding =
        Rounding { saturate: node.get_or("saturate", true)?, direction: node.choice("round_mode", &directions)? };
    let x = node.input(0)?;
    let x = match (b.dtype(x), to) {
        (DType::Text, DType::Text) => x,
        (DType::Text, _) => text::parse(b, x, to)?,
        (_, DType::Text) => return text::format(b, narrow::decode(b, x)?, Notation::General),
        _ => x,
    };
    if to.is_half() { b.round_to(narrow::decode(b, x)?, to) } else { narrow::convert(b, x, to, rounding) }
}

pub fn bit_cast(b: &Builder, node: &Node) -> Result<Value> {
    let (x, to) = (node.input(0)?, node.required("to")?);
    ensure!(b.dtype(x) != DType::Text && to != DType::Text, "text has no bits to read");
    let bits = |dtype: DType| 8 * dtype.bytes() / crate::file::element::per_byte(dtype);
    ensure!(bits(b.dtype(x)) == bits(to), "{} and {to} differ in width", b.dtype(x));
    let x = if b.dtype(x) == DType::Bool { b.cast(x, DType::U8)? } else { x };
    if to == DType::Bool { b.cast(b.bitcast(x, DType::U8)?, to) } else { b.bitcast(x, to) }
}
