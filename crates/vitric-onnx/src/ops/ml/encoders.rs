//! Operators that turn categories into numbers, and back.

use rustc_hash::FxHashMap;
use vitric_graph::{Literal, Tensor};

use super::{floats, integers, strings_or_integers};
use crate::ops::lookup::{Table, key_of, keys_of};
use crate::ops::prelude::*;
use crate::ops::text;

/// The string for a number that has none.
pub const UNUSED: &str = "_Unused";

pub fn category_mapper(b: &Builder, node: &Node) -> Result<Value> {
    let strings = text::tensor(node, node.required("cats_strings")?);
    between(b, node, &strings, &integers(node.required("cats_int64s")?))
}

/// LabelEncoder.
pub fn label(b: &Builder, node: &Node) -> Result<Value> {
    if let Some(classes) = node.get::<&[String]>("classes_strings")? {
        return between(b, node, &text::tensor(node, classes), &integers(&Vec::from_iter(0..classes.len() as i64)));
    }
    let (keys, values) = (listed(node, "keys")?, listed(node, "values")?);
    // Only from opset 4 on does the standard say that the last of equal keys counts.
    encode(b, node, &keys, &values, node.opset < 4)
}

/// From strings to integers, or the other way.
fn between(b: &Builder, node: &Node, strings: &Tensor, numbers: &Tensor) -> Result<Value> {
    let (keys, values) = if b.dtype(node.input(0)?) == DType::Text { (strings, numbers) } else { (numbers, strings) };
    encode(b, node, keys, values, false)
}

fn listed(node: &Node, role: &str) -> Result<Tensor> {
    let name = |kind| format!("{role}_{kind}");
    let given = [
        node.get::<&Tensor>(&name("tensor"))?.cloned(),
        node.get(&name("strings"))?.map(|strings| text::tensor(node, strings)),
        node.get(&name("int64s"))?.map(integers),
        node.get(&name("floats"))?.map(floats),
    ];
    given.into_iter().flatten().max_by_key(|it| it.elements().len()).ok_or_else(|| invalid!("it has no {role}"))
}

fn encode(b: &Builder, node: &Node, keys: &Tensor, values: &Tensor, first_counts: bool) -> Result<Value> {
    let (x, count) = (node.input(0)?, keys.elements().len());
    ensure!(values.elements().len() == count, "it has {count} keys, but {} values", values.elements().len());
    let kind = |dtype: DType| (dtype.is_float(), dtype.is_integer());
    ensure!(kind(b.dtype(x)) == kind(keys.dtype), "its keys are {}, but its input is {}", keys.dtype, b.dtype(x));
    let keys = Vec::from_iter(keys.elements().map(key_of));
    let mut entries = Vec::from_iter(keys.chunks(1).zip(values.elements()));
    if first_counts {
        entries.reverse();
    }
    Table::new(entries.into_iter(), default(node, values.dtype)?).find(b, &[keys_of(b, x)?])
}

fn default(node: &Node, dtype: DType) -> Result<Literal> {
    let (string, integer) = (node.get_or("default_string", UNUSED)?, node.get_or("default_int64", -1)?);
    let float = node.get_or("default_float", -0.0)?;
    match node.get::<&Tensor>("default_tensor")?.map(|tensor| tensor.single().filter(|it| it.dtype == dtype)) {
        Some(given) => given.ok_or_else(|| invalid!("default_tensor must be one element of {dtype}")),
        None if dtype == DType::Text => Ok(node.text(string)),
        None if dtype.is_float() => Ok(Literal::from_f64(dtype, float)),
        None => Ok(Literal::from_i64(dtype, integer)),
    }
}

/// OneHotEncoder. A float's fraction is dropped.
pub fn one_hot(b: &Builder, node: &Node) -> Result<Value> {
    let (x, categories) = (node.input(0)?, strings_or_integers(node, "cats_strings", "cats_int64s")?);
    let (dtype, axis) = (b.dtype(x), b.rank(x));
    ensure!(
        (dtype == DType::Text) == (categories.dtype == DType::Text),
        "its categories do not suit {}",
        dtype.outside()
    );
    let x = b.unsqueeze(x, &[axis])?;
    let mut hot = b.equal(b.cast(x, categories.dtype)?, b.constant(categories.clone()))?;
    if dtype.is_float() {
        hot = b.and(hot, b.less(b.abs(x)?, 2_f64.powi(63))?)?;
    }
    // Of equal categories, the last counts.
    let last: FxHashMap<Literal, usize> = categories.elements().zip(0..).collect();
    if last.len() < categories.shape[0] {
        let is_last = categories.elements().zip(0..).map(|(category, at)| f64::from(last[&category] == at));
        hot = b.and(hot, b.vector(DType::Bool, &is_last.collect::<Vec<_>>()))?;
    }
    if !node.get_or("zeros", true)? {
        let is_known = b.reduce(Combine::Max, hot, &[axis], false)?;
        b.assert(b.reduce_all(Combine::Min, is_known)?, "an element is none of its categories")?;
    }
    b.cast(hot, DType::F32)
}
