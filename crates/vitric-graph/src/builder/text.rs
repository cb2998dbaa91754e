//! Operations that the host does on strings.

use vitric_size::{Shape, Size};
use vitric_text::{Notation, Splitter, TextOp};

use crate::{Builder, Combine, DType, Op, Result, TensorType, Value};

/// Those of the operands, and that of the result.
pub(crate) fn text_types(op: &TextOp) -> (Vec<DType>, DType) {
    let number = |notation: &Notation| match notation {
        Notation::Signed => DType::I64,
        Notation::Unsigned => DType::U64,
        Notation::General | Notation::Fixed => DType::F64,
    };
    match op {
        TextOp::Concat => (vec![DType::Text; 2], DType::Text),
        TextOp::Matches(_) => (vec![DType::Text], DType::Bool),
        TextOp::ChangeCase(..) => (vec![DType::Text], DType::Text),
        TextOp::Split(_) | TextOp::Rank | TextOp::Murmur(_) => (vec![DType::Text], DType::U32),
        TextOp::Pieces => (vec![DType::U32, DType::Text], DType::Text),
        TextOp::Format(notation) => (vec![number(notation)], DType::Text),
        TextOp::Parse(notation) => (vec![DType::Text], number(notation)),
    }
}

impl Builder<'_> {
    /// One that works element by element. The operands broadcast.
    pub fn text(&self, op: TextOp, operands: &[Value]) -> Result<Value> {
        let operands = self.broadcast_all(operands)?;
        self.push_text(op, &operands, self.shape(operands[0]))
    }

    /// The pieces of each string along one more axis, with `filler` behind them; and how many each has, as `I64`.
    pub fn split_text(&self, splitter: Splitter, x: Value, filler: Value) -> Result<[Value; 2]> {
        let longer = |size: Size| self.shape(x).into_iter().chain([size]).collect();
        let lists = self.push_text(TextOp::Split(splitter), &[x], longer(2.into()))?;
        let counts = self.index_axis(lists, self.rank(x), 1)?;
        let most = self.measure(self.reduce_all(Combine::Max, counts)?, 0)?;
        Ok([self.push_text(TextOp::Pieces, &[lists, filler], longer(most))?, self.cast(counts, DType::I64)?])
    }

    fn push_text(&self, op: TextOp, operands: &[Value], shape: Shape) -> Result<Value> {
        let (takes, gives) = text_types(&op);
        for (&operand, dtype) in operands.iter().zip(takes) {
            ensure!(self.dtype(operand) == dtype, "expected {dtype}, found {}", self.dtype(operand));
        }
        let result = self.push_checked(Op::Text(op.into()), operands, TensorType::new(gives, shape))?;
        self.notes.borrow_mut().unknowable.insert(result);
        Ok(result)
    }
}
