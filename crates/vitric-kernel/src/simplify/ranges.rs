//! Bounds on `I64` values, from constants and loop bounds.

use cranelift_entity::SecondaryMap;
use vitric_size::range::{self, ANY, Range, Wide, corners};

use crate::{Binary, Compare, Expr, Function, Statement, Type, Value};

fn binary(op: Binary, a: Range, b: Range) -> Range {
    let (is_natural, is_count) = (a.0 >= 0, range::is_within(b, (0, 63)));
    match op {
        Binary::Add => (Wide::of(a) + Wide::of(b)).wrapped(),
        Binary::Sub => (Wide::of(a) - Wide::of(b)).wrapped(),
        Binary::Mul => (Wide::of(a) * Wide::of(b)).wrapped(),
        Binary::Min => corners(a, b, i64::min),
        Binary::Max => corners(a, b, i64::max),
        Binary::Div if b.0 > 0 => corners(a, b, |a, b| a / b),
        Binary::DivUnsigned if b.0 > 0 && is_natural => range::quotient(a, b),
        Binary::ShiftLeft if is_count && b.1 < 63 => binary(Binary::Mul, a, (1 << b.0, 1 << b.1)),
        Binary::ShiftRight if is_count => corners(a, b, |a, b| a >> b),
        Binary::ShiftRightUnsigned if is_count && is_natural => corners(a, b, |a, b| a >> b),
        Binary::And if b.0 >= 0 => (0, b.1),
        _ => ANY,
    }
}

/// A value that is not an `I64` has the widest range, so nothing follows from it.
pub struct Ranges(SecondaryMap<Value, Range>);

impl Ranges {
    pub(super) fn new(function: &Function) -> Self {
        let mut ranges = SecondaryMap::with_default(ANY);
        ranges.resize(function.types.len());
        for number in [function.task, function.worker] {
            ranges[number] = (0, i64::MAX - 1);
        }
        if let Some(workgroup) = function.workgroup {
            (ranges[function.task].1, ranges[function.worker].1) = (i32::MAX.into(), i64::from(workgroup.threads) - 1);
        }
        Self(ranges)
    }

    /// With those of all its values.
    pub fn throughout(function: &Function) -> Self {
        let mut ranges = Self::new(function);
        function.body.walk(&mut |statement| match *statement {
            Statement::Let(value, ref expr) if function.types[value] == Type::I64 => ranges.define(value, expr),
            Statement::For { index, start, end, step, .. } => ranges.define_index(index, start, end, step),
            _ => {}
        });
        ranges
    }

    pub fn of(&self, value: Value) -> Range {
        self.0[value]
    }

    /// For an `I64`.
    pub(super) fn define(&mut self, value: Value, expr: &Expr) {
        self.0[value] = match *expr {
            Expr::Const(bits) => (bits as i64, bits as i64),
            Expr::Binary(op, a, b) => binary(op, self.of(a), self.of(b)),
            Expr::Select(_, a, b) => range::hull(self.of(a), self.of(b)),
            _ => ANY,
        };
    }

    pub(super) fn define_index(&mut self, index: Value, start: Value, end: Value, step: i32) {
        let (earliest_start, latest_start) = self.of(start);
        let (low, high) = range::of_index(earliest_start, self.of(end));
        let unreached = if low == latest_start { high.abs_diff(low) % step as u64 } else { 0 };
        self.0[index] = (low, high - unreached as i64);
    }

    /// The outcome of a comparison, where it is always the same.
    pub(super) fn decide(&self, op: Compare, a: Value, b: Value) -> Option<bool> {
        let ((a_low, a_high), (b_low, b_high)) = (self.of(a), self.of(b));
        let (always, never) = match op {
            Compare::Equal => (false, a_high < b_low || b_high < a_low),
            Compare::NotEqual => (a_high < b_low || b_high < a_low, false),
            Compare::LessUnsigned if b_low < 0 => return None,
            Compare::LessUnsigned => (a_low >= 0 && a_high < b_low, a_high < 0 || b_high <= a_low),
            Compare::Less => (a_high < b_low, b_high <= a_low),
            Compare::LessEqual => (a_high <= b_low, b_high < a_low),
        };
        (always != never).then_some(always)
    }
}
