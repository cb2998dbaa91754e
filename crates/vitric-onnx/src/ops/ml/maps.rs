//! ZipMap, which makes maps, and the two operators that take one.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use vitric_graph::{Literal, Tensor};
use vitric_text::Notation;

use super::{integers, rows, strings_or_integers};
use crate::ops::lookup::{Table, keys_of};
use crate::ops::prelude::*;
use crate::ops::text;

/// What CastMap gives as a string where its map has no value. The standard is silent, and this is onnxruntime's.
pub const ZERO: &str = "0.f";

/// The keys come in order. Of equal ones, the last counts.
pub fn zip(b: &Builder, node: &Node) -> Result<Item> {
    let x = rows(b, node.input(0)?)?;
    let labels = strings_or_integers(node, "classlabels_strings", "classlabels_int64s")?;
    b.require_equal(b.size(x, 1), labels.shape[0] as i64, "each column must have a label")?;
    let (keys, columns): (_, Vec<i64>) = if labels.dtype == DType::Text {
        let sorted: BTreeMap<_, _> = node.required::<&[String]>("classlabels_strings")?.iter().zip(0..).collect();
        let keys = Tensor::from_strings(vec![sorted.len()], sorted.keys()).map_err(|error| invalid!("{error}"))?;
        (keys, sorted.into_values().collect())
    } else {
        let sorted: BTreeMap<_, _> = labels.elements().map(Literal::to_i64).zip(0..).collect();
        (integers(&Vec::from_iter(sorted.keys().copied())), sorted.into_values().collect())
    };
    let is_in_order = columns.iter().copied().eq(0..labels.shape[0] as i64);
    Ok(Item::Maps(keys, if is_in_order { x } else { b.gather_axis(x, 1, b.integers(&columns))? }))
}

/// DictVectorizer.
pub fn vectorize(b: &Builder, node: &Node) -> Result<Value> {
    let ([keys, values], vocabulary) =
        (map_of(b, node)?, strings_or_integers(node, "string_vocabulary", "int64_vocabulary")?);
    ensure!(b.dtype(keys) == vocabulary.dtype, "its vocabulary does not suit keys of {}", b.dtype(keys).outside());
    let (words, count) = (Vec::from_iter(vocabulary.elements().map(Literal::to_i64)), vocabulary.shape[0] as i64);
    let place = |place| Literal::from_i64(DType::I64, place);
    let places = Table::new(words.chunks(1).zip((0..).map(place)), place(count)).find(b, &[keys_of(b, keys)?])?;
    let spread = spread(b, values, places, count, b.like(0, values)?)?;
    // A word may stand in the vocabulary twice.
    let last: FxHashMap<i64, i64> = words.iter().copied().zip(0..).collect();
    b.gather_axis(spread, 1, b.integers(&Vec::from_iter(words.iter().map(|word| last[word]))))
}

/// CastMap.
pub fn cast(b: &Builder, node: &Node) -> Result<Value> {
    let [keys, values] = map_of(b, node)?;
    ensure!(b.dtype(keys) == DType::I64, "its keys must be integers");
    let to =
        node.choice("cast_to", &[("TO_FLOAT", DType::F32), ("TO_STRING", DType::Text), ("TO_INT64", DType::I64)])?;
    let values = match (b.dtype(values), to) {
        (DType::Text, DType::Text) => values,
        (DType::Text, _) => b.cast(text::parse(b, values, to)?, to)?,
        (_, DType::Text) => text::format(b, values, Notation::Fixed)?,
        _ => b.cast(values, to)?,
    };
    let count = node.get_or("max_map", 1)?;
    if !node.choice("map_form", &[("DENSE", false), ("SPARSE", true)])? {
        return b.unsqueeze(b.gather(values, &[b.sort(keys, 0, false)?])?, &[0]);
    }
    ensure!((1..1 << 40).contains(&count), "max_map cannot be {count}");
    let zero = if to == DType::Text { b.constant(Tensor::scalar(node.text(ZERO))) } else { b.typed(0, to)? };
    spread(b, values, b.min(keys, count)?, count, zero)
}

fn map_of(b: &Builder, node: &Node) -> Result<[Value; 2]> {
    let &Item::Map(keys, values) = node.item(0) else {
        bail!("input 0 must be a map, but it is {}", node.item(0).kind())
    };
    Ok([keys, b.require_shape(values, &b.shape(keys), "each key must have a value")?])
}

/// One row of so many elements, with each value at its place. Those at `count` are dropped.
fn spread(b: &Builder, values: Value, places: Value, count: i64, zero: Value) -> Result<Value> {
    let all = b.scatter(b.broadcast_to(zero, &[(count + 1).into()])?, values, &[places], None)?;
    b.unsqueeze(b.narrow(all, 0, 0, count)?, &[0])
}
