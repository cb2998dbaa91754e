//! Sorting rows, on pairs of an integer key and a position.

mod heap;
mod merge;
mod radix;
mod select;
mod suppress;

use vitric_graph::{DType, MapOp};
use vitric_kernel::{Access, Binary, Compare, Convert, Scalar, Type, Unary, Value};
use vitric_plan::{ExprId, Nest, SORTED_SHARE, Slot};

pub use self::suppress::suppress;
use crate::element;
use crate::index::Index;
use crate::stage::Scope;
use crate::writer::{Condition, Writer};

const PAIR_BYTES: i64 = 16;

/// One that is being sorted.
struct Row<'a> {
    scope: Scope<'a>,
    /// The axes of the target, and of the elements.
    rank: ExprId,
    along: ExprId,
    descending: bool,
    pairs: Value,
}

pub fn sort(w: &mut Writer<'_>, nest: &Nest, descending: bool, scratch: Slot) {
    w.parallel(&nest.unit_shape(), |w, position| {
        let (mut row, formula) = (Row::new(nest, &position, descending, w.pointer(scratch)), nest.flat.formula());
        let (rank, along) = (row.rank, row.along);
        let [count, length] = [rank, along].map(|axis| row.scope.extent(w, axis));
        let keeps_few = match formula.extent(rank) == formula.extent(along) {
            true => Condition::Known(false),
            false => w.less(&(&count * SORTED_SHARE), &length),
        };
        let keeps_any = w.less(&0.into(), &count);
        let sort = |w: &mut Writer<'_>| {
            w.when(keeps_few, |w| row.select(w, &count, &length), |w| row.sort_all(w, &count, &length));
        };
        w.when(keeps_any, sort, |_| {});
    });
}

impl<'a> Row<'a> {
    fn new(nest: &'a Nest, position: &[Index], descending: bool, pairs: Value) -> Self {
        let (rows, &[rank, along]) = nest.flat.stage.axes.split_last_chunk().expect("a sort has two axes of its own");
        Self { scope: Scope::new(nest).at_all(rows, position.iter().cloned()), rank, along, descending, pairs }
    }

    fn dtype(&self) -> DType {
        self.scope.flat.formula().dtype(self.scope.flat.stage.value)
    }

    fn element(&self, w: &mut Writer<'_>, position: &Index) -> Value {
        self.scope.at(self.along, position.clone()).value(w, self.scope.flat.stage.value)
    }

    /// The least comes first.
    fn pair(&self, w: &mut Writer<'_>, element: Value, position: &Index) -> [Value; 2] {
        let key = key(w, element, self.dtype());
        [if self.descending { w.unary(Unary::Not, key) } else { key }, position.value(w)]
    }

    fn emit(&self, w: &mut Writer<'_>, rank: Index, value: Value) {
        let (pointer, offset) = self.scope.at(self.rank, rank).address(w, &self.scope.flat.stage.target);
        w.store(value, Access::at(pointer, offset));
    }
}

/// A signed integer that orders as the element does, with NaN last and the two zeros equal.
fn key(w: &mut Writer<'_>, element: Value, dtype: DType) -> Value {
    if dtype == DType::U64 {
        return w.binary_with(Binary::Xor, element, i64::MIN);
    }
    if !dtype.is_float() {
        return element::apply(w, MapOp::Cast, &[element], dtype, DType::I64);
    }
    let wide = element::apply(w, MapOp::Cast, &[element], dtype, DType::F64);
    let bits = w.convert(Convert::Bits, wide, Scalar::I64);
    let magnitude = w.binary_with(Binary::And, bits, i64::MAX);
    let (zero, last, negated) = (w.index(0), w.index(i64::MAX), w.unary(Unary::Neg, magnitude));
    let (negative, is_nan) = (w.compare(Compare::Less, bits, zero), w.compare(Compare::NotEqual, wide, wide));
    let ordered = w.select(negative, negated, magnitude);
    w.select(is_nan, last, ordered)
}

fn load_pair(w: &mut Writer<'_>, pairs: Value, position: &Index) -> [Value; 2] {
    let (pointer, offset) = (position * PAIR_BYTES).address(w, pairs);
    [0, 8].map(|part| w.load(Type::I64, Access::at(pointer, offset + part)))
}

fn store_pair(w: &mut Writer<'_>, pairs: Value, position: &Index, pair: [Value; 2]) {
    let (pointer, offset) = (position * PAIR_BYTES).address(w, pairs);
    w.store(pair[0], Access::at(pointer, offset));
    w.store(pair[1], Access::at(pointer, offset + 8));
}
