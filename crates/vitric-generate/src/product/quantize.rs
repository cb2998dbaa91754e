//! Rounds the left side of a product to bytes, group by group.

use vitric_graph::DType;
use vitric_kernel::{Binary, Convert, Expr, Scalar, Type, Unary, Value, Values};
use vitric_plan::{Encoding, Nest};

use crate::element;
use crate::stage::Scope;
use crate::writer::{Chunk, Writer};

const LARGEST: f64 = i8::MAX as f64;
/// The least magnitude by which the largest byte can be divided without overflow.
const LEAST_DIVISOR: f64 = 2.0 * LARGEST / f32::MAX as f64;

pub fn quantize(w: &mut Writer<'_>, nest: &Nest) {
    let stage = &nest.flat.stage;
    let (target, (&along, rows)) = (w.buffer(stage.target.slot), stage.axes.split_last().expect("rows have elements"));
    let Encoding::Bytes { group } = target.encoding else { unreachable!("the target holds bytes") };
    let row_start = target.bytes_for(&stage.target.index[0].with(along.name(), &0.into()));
    w.parallel(&nest.unit_shape(), |w, row| {
        let mut scope = Scope::new(nest).at_all(rows, row);
        let (row_start, base) = (scope.size(w, &row_start), w.pointer(stage.target.slot));
        let groups = scope.extent(w, along).over(w, &group.into());
        w.each(&0.into(), &groups, |w, number| {
            let starts = (0..group).step_by(w.lanes() as usize);
            let load = |start| {
                let chunk = Chunk { start: &(&number * group) + start, count: None, copy: 0 };
                scope.across(along, chunk).wide_value(w, stage.value)
            };
            let floats: Values = starts.map(load).collect();
            let place = (&row_start + &(&number * (group + Encoding::BYTES_TRAILER))).pointer(w, base);
            store_group(w, &floats, place);
        });
    });
}

/// An infinity or a NaN among the floats makes their sum NaN, and with it every result that they have a part in.
fn store_group(w: &mut Writer<'_>, floats: &[Value], place: Value) {
    let magnitudes: Values = floats.iter().map(|&it| w.unary(Unary::Abs, it)).collect();
    let greatest = fold(w, Binary::Max, &magnitudes);
    let [largest, step, least] = [LARGEST, 1.0 / LARGEST, LEAST_DIVISOR].map(|it| w.float(Type::F32, it));
    let (scale, divisor) = (w.mul(greatest, step), w.binary(Binary::Max, greatest, least));
    let (factor, lanes) = (w.binary(Binary::Div, largest, divisor), w.target.lanes);
    let (factor, mut rounded, mut offset) = (w.splat(factor, lanes), Values::new(), 0);
    for &vector in floats {
        let scaled = w.mul(vector, factor);
        rounded.push(w.unary(Unary::Round, scaled));
        let bytes = w.convert(Convert::Numeric, rounded[rounded.len() - 1], Scalar::I32);
        element::store(w, DType::I8, bytes, place, offset, None);
        offset += i32::from(lanes);
    }
    let sum = fold(w, Binary::Add, &rounded);
    element::store(w, DType::F32, scale, place, offset, None);
    element::store(w, DType::F32, sum, place, offset + 4, None);
}

fn fold(w: &mut Writer<'_>, op: Binary, vectors: &[Value]) -> Value {
    let vector = vectors.iter().copied().reduce(|a, b| w.binary(op, a, b)).expect("a group has a vector");
    w.define(Type::F32, Expr::Fold(op, vector))
}
