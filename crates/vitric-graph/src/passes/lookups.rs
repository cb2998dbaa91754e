//! Products by one-hot rows, as TensorFlow and Keras write an embedding.

use vitric_size::Size;

use super::driver::Site;
use crate::{DType, MapOp, Op, TensorType, Value, View};

/// Rewrites `one_hot(i) @ table` to `table[i]`, or 0 where no column is hot.
///
/// Requires a table of finite constants, since the product would spread any other to all rows. Bit-exact: +0.0 is still
/// added.
pub fn one_hot_product(site: &Site) -> Option<Value> {
    let (graph, result) = (site.graph, site.result);
    let (&[a, b], table) = (hot_comparison(site, site.operands[0])?, site.unbroadcast(site.operands[1])) else {
        return None;
    };
    let (rank, rows) = (result.shape.len(), graph.ty(site.operands[0]).shape.last()?.known().filter(|&it| it > 1)?);
    let is_one_for_each_row = |it: Value| graph.ty(it).shape[rank - 1].is(1);
    let sides = [a, b].map(|it| site.unbroadcast(it));
    let [index, columns] = if is_one_for_each_row(sides[0]) { sides } else { [sides[1], sides[0]] };
    let is_shared =
        graph.ty(table).shape[..rank - 2].iter().all(|it| it.is(1)) && graph.ty(table).shape[rank - 2].is(rows);
    let is_integer = matches!(graph.ty(index).dtype, DType::I32 | DType::I64);
    (is_one_for_each_row(index) && is_integer && is_shared && counts_columns(site, columns, rows)).then_some(())?;
    graph.constant(table)?.elements().all(|it| it.to_f64().is_finite()).then_some(())?;

    let (index, width) = (site.cast(index, DType::I64), &result.shape[rank - 1]);
    let [first, last] = [0, rows - 1].map(|it| site.full(DType::I64, &site.ty(index).shape, it as f64));
    let row = site.map(MapOp::Min, &[site.map(MapOp::Max, &[index, first]), last]);
    let spread = |value| site.view(View::Broadcast, value, &result.shape);
    let along_last = [vec![Size::ONE; rank - 1], vec![width.clone()]].concat();
    let column =
        site.view(View::Reshape, site.add(Op::Iota, &[], TensorType::new(DType::I64, [width.clone()])), &along_last);
    let matrix = site.view(View::Reshape, table, &graph.ty(table).shape[rank - 2..]);
    let matrix = site.view(View::Broadcast, matrix, &[rows.into(), width.clone()]);
    let found = site.add(Op::Gather, &[matrix, spread(row), spread(column)], result.clone());
    let (is_hot, zero) = (spread(site.map(MapOp::Equal, &[row, index])), site.splat(0.0));
    Some(site.map(MapOp::Select, &[is_hot, site.map(MapOp::Add, &[found, zero]), zero]))
}

/// The two sides of the test for equality that `x` is 1 by, where it is otherwise 0.
fn hot_comparison<'g>(site: &Site<'g>, x: Value) -> Option<&'g [Value]> {
    let is = |value, number: f64| {
        site.graph.constant(site.unbroadcast(value)).and_then(|it| it.single()).is_some_and(|it| it.to_f64() == number)
    };
    match site.open(x)? {
        (Op::Map(MapOp::Cast), &[test]) => site.open_map(test, MapOp::Equal),
        (Op::Map(MapOp::Select), &[test, on, off]) if is(on, 1.0) && is(off, 0.0) => site.open_map(test, MapOp::Equal),
        _ => None,
    }
}

/// Whether it is 0, 1, 2, ... along its last axis, and has no other.
fn counts_columns(site: &Site, mut x: Value, count: i64) -> bool {
    let ty = site.graph.ty(x);
    if ty.known_volume() != Some(count as usize) || !ty.shape[ty.shape.len() - 1].is(count) {
        return false;
    }
    if let Some((View::Reshape, source)) = site.open_view(x) {
        x = source;
    }
    match site.graph.producer(x).map(|node| &node.op) {
        Some(Op::Constant(tensor)) => tensor.elements().map(|it| it.to_i64()).eq(0..count),
        op => op == Some(&Op::Iota),
    }
}
