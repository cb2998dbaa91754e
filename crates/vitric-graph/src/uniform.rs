//! What holds for every element of a value.

use crate::{Combine, DType, Graph, Literal, MapOp, Op, Value, View};

/// How many nodes a question looks back through.
const REACH: usize = 8;

impl Graph {
    /// The one element that a constant repeats, through views.
    pub fn splat(&self, mut value: Value) -> Option<Literal> {
        for _ in 0..REACH {
            let node = self.producer(value)?;
            match &node.op {
                Op::Constant(tensor) => {
                    let first = Some(tensor.elements()).filter(|all| all.len() <= 64)?.next()?;
                    return tensor.elements().all(|element| element == first).then_some(first);
                }
                Op::View(view) if !matches!(view, View::Pad { .. }) => value = node.operands[0],
                _ => return None,
            }
        }
        None
    }

    /// The least and the greatest value of a small integer that is made of 8-bit ones.
    pub(crate) fn byte_range(&self, value: Value) -> Option<(i64, i64)> {
        self.byte_range_within(value, REACH)
    }

    fn byte_range_within(&self, value: Value, reach: usize) -> Option<(i64, i64)> {
        let (dtype, node) = (self.ty(value).dtype, self.producer(value).filter(|_| reach > 0));
        let of = |operand: usize| self.byte_range_within(node?.operands[operand], reach - 1);
        let range = match (dtype, node.map(|node| &node.op)) {
            (DType::I8, _) => (-128, 127),
            (DType::U8, _) => (0, 255),
            (DType::I16, Some(Op::Constant(_))) => self.constant_range(value)?,
            (DType::I16, Some(Op::View(View::Pad { .. }))) => {
                of(0).zip(of(1)).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)))?
            }
            (DType::I16, Some(Op::Map(MapOp::Cast) | Op::View(_))) => of(0)?,
            (DType::I16, Some(Op::Map(MapOp::Sub))) => of(0).zip(of(1)).map(|(a, b)| (a.0 - b.1, a.1 - b.0))?,
            _ => return None,
        };
        Some(range).filter(|&(low, high)| low >= -512 && high <= 512)
    }

    /// The least and the greatest element of an integer constant, through views and widening. It reads them all.
    pub(crate) fn constant_range(&self, mut value: Value) -> Option<(i64, i64)> {
        for _ in 0..REACH {
            let node = self.producer(value).filter(|_| self.ty(value).dtype.is_integer())?;
            let widens = || {
                self.ty(value).dtype.is_signed()
                    && self.ty(node.operands[0]).dtype.bytes() < self.ty(value).dtype.bytes()
            };
            match &node.op {
                Op::Constant(tensor) => {
                    let numbers = || tensor.elements().map(Literal::to_i64);
                    return numbers().min().zip(numbers().max());
                }
                Op::View(view) if !matches!(view, View::Pad { .. }) => value = node.operands[0],
                Op::Map(MapOp::Cast) if widens() => value = node.operands[0],
                _ => return None,
            }
        }
        None
    }

    /// A number that no element is below, NaN and overflow aside.
    pub(crate) fn lower_bound(&self, value: Value) -> i64 {
        self.lower_bound_within(value, REACH)
    }

    fn lower_bound_within(&self, value: Value, reach: usize) -> i64 {
        if let Some(element) = self.splat(value) {
            return element.to_f64().floor() as i64;
        }
        let Some(node) = self.producer(value).filter(|_| reach > 0) else { return i64::MIN };
        let of = |operand: usize| self.lower_bound_within(node.operands[operand], reach - 1);
        let is_filled = || self.ty(node.operands[0]).shape.iter().all(|size| size.at_least(1));
        match node.op {
            Op::Map(MapOp::Max) => of(0).max(of(1)),
            Op::Map(MapOp::Min) => of(0).min(of(1)),
            Op::Map(MapOp::Cast) if self.ty(node.operands[0]).dtype == DType::Bool => 0,
            Op::Map(MapOp::Cast)
                if self.ty(value).dtype == DType::I64 && self.ty(node.operands[0]).dtype != DType::U64 =>
            {
                of(0)
            }
            Op::Map(MapOp::Floor | MapOp::Ceil | MapOp::Round) | Op::Gather => of(0),
            Op::View(ref view) if !matches!(view, View::Pad { .. }) => of(0),
            Op::Reduce { combine: Combine::Min | Combine::Max, .. } if is_filled() => of(0),
            Op::Reduce { combine: Combine::Add, .. } if of(0) >= 0 => 0,
            _ => i64::MIN,
        }
    }
}
