//! Operations on single elements. Operands broadcast, and a number takes the type of the tensor beside it.

use vitric_size::Size;

use crate::{Builder, DType, Literal, MapOp, Op, Result, Tensor, TensorType, Value};

/// A tensor, or a number that becomes one.
#[derive(Clone, Debug)]
pub enum Operand {
    Value(Value),
    Float(f64),
    Size(Size),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Operand::Value(value)
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Self {
        Operand::Float(number)
    }
}

impl From<i64> for Operand {
    fn from(number: i64) -> Self {
        Operand::Size(number.into())
    }
}

impl From<Size> for Operand {
    fn from(size: Size) -> Self {
        Operand::Size(size)
    }
}

impl From<&Size> for Operand {
    fn from(size: &Size) -> Self {
        Operand::Size(size.clone())
    }
}

macro_rules! unary {
    ($($name:ident: $op:ident),*) => {$(
        pub fn $name(&self, x: Value) -> Result<Value> {
            self.map(MapOp::$op, &[x])
        }
    )*};
}

macro_rules! binary {
    ($($name:ident: $op:ident),*) => {$(
        pub fn $name(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
            self.map(MapOp::$op, &self.alike(a.into(), b.into())?)
        }
    )*};
}

impl Builder<'_> {
    unary!(neg: Neg, abs: Abs, not: Not, floor: Floor, ceil: Ceil, round: Round, sqrt: Sqrt, exp: Exp, expm1: Expm1);
    unary!(decay: Decay);
    unary!(log: Log, log1p: Log1p, sigmoid: Sigmoid, tanh: Tanh, erf: Erf, sin: Sin, cos: Cos);
    binary!(add: Add, sub: Sub, mul: Mul, div: Div, rem: Rem, pow: Pow, min: Min, max: Max);
    binary!(equal: Equal, less: Less, less_equal: LessEqual, and: And, or: Or, xor: Xor);
    binary!(shift_left: ShiftLeft, shift_right: ShiftRight);

    pub fn greater(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
        self.less(b, a)
    }

    pub fn greater_equal(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
        self.less_equal(b, a)
    }

    /// True for a NaN.
    pub fn not_equal(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
        self.not(self.equal(a, b)?)
    }

    pub fn is_nan(&self, x: Value) -> Result<Value> {
        self.not_equal(x, x)
    }

    /// `high` wins where it is below `low`, and a NaN stays.
    pub fn clamp(&self, x: Value, low: impl Into<Operand>, high: impl Into<Operand>) -> Result<Value> {
        self.min(self.max(x, low)?, high)
    }

    pub fn select(&self, condition: Value, then: impl Into<Operand>, otherwise: impl Into<Operand>) -> Result<Value> {
        let [then, otherwise] = self.alike(then.into(), otherwise.into())?;
        self.map(MapOp::Select, &[condition, then, otherwise])
    }

    /// Any map but a cast.
    pub fn map(&self, op: MapOp, operands: &[Value]) -> Result<Value> {
        assert!(!matches!(op, MapOp::Cast | MapOp::Narrow | MapOp::Bitcast), "a cast needs its target");
        ensure!(operands.len() == op.arity(), "expected {} operands, found {}", op.arity(), operands.len());
        let (conditions, data) = operands.split_at(usize::from(op == MapOp::Select));
        for &condition in conditions {
            ensure!(self.dtype(condition) == DType::Bool, "a condition must be bool, found {}", self.dtype(condition));
        }
        let dtype = self.common_dtype(data)?;
        ensure!(op.accepts(dtype), "{} does not work on {dtype}", Op::Map(op));
        let operands = operands.iter().map(|&it| self.with_exact_counts(it)).collect::<Result<Vec<_>>>()?;
        let operands = self.broadcast_all(&operands)?;
        let dtype = if op.is_comparison() { DType::Bool } else { dtype };
        Ok(self.push(Op::Map(op), &operands, TensorType::new(dtype, self.shape(operands[0]))))
    }

    /// A conversion to a 16-bit float gives the type without the rounding: see [`MapOp::Narrow`].
    pub fn cast(&self, x: Value, to: DType) -> Result<Value> {
        self.convert(if to.is_half() { MapOp::Narrow } else { MapOp::Cast }, x, to)
    }

    /// A conversion that the model spells out, which rounds even to a 16-bit float, unless it only undoes a widening.
    pub fn round_to(&self, x: Value, to: DType) -> Result<Value> {
        if !(to.is_half() && matches!(self.dtype(x), DType::F32 | DType::F64)) {
            return self.convert(MapOp::Cast, x, to);
        }
        let op = if self.is_widened(x, to) { MapOp::Narrow } else { MapOp::Cast };
        self.converted(MapOp::Cast, x, to).map_or_else(|| self.convert(op, x, to), Ok)
    }

    /// Whether `x` only picks among, or accumulates, constants and values that were widened from `half`. Converters to
    /// float16 put casts around such operators, and neither the original model nor onnxruntime rounds there.
    fn is_widened(&self, x: Value, half: DType) -> bool {
        const MOST_NODES: usize = 16;
        let (graph, mut pending, mut has_half) = (self.graph(), vec![x], false);
        for _ in 0..MOST_NODES {
            let Some(value) = pending.pop() else { return has_half };
            let Some(node) = graph.producer(value) else { return false };
            match node.op {
                Op::Constant(_) => {}
                Op::Map(MapOp::Cast) if graph.ty(node.operands[0]).dtype == half => has_half = true,
                Op::Map(MapOp::Min | MapOp::Max) | Op::View(_) | Op::Scan { .. } => pending.extend(&node.operands),
                Op::Gather => pending.push(node.operands[0]),
                _ => return false,
            }
        }
        false
    }

    /// Undoes the rounding of a cast from integers to float16, for arithmetic that reads it directly, as onnxruntime
    /// does. Converters leave such casts on positions and lengths, which float16 cannot tell apart past 2,048.
    fn with_exact_counts(&self, x: Value) -> Result<Value> {
        if self.dtype(x) != DType::F16 {
            return Ok(x);
        }
        let source = [DType::I64, DType::I32].into_iter().find_map(|from| self.converted(MapOp::Cast, x, from));
        source.map_or(Ok(x), |counts| self.cast(counts, DType::F16))
    }

    /// The value of type `from` that `op` has turned into `x`.
    fn converted(&self, op: MapOp, x: Value, from: DType) -> Option<Value> {
        let operand = self.graph().producer(x).filter(|node| node.op == Op::Map(op))?.operands[0];
        (self.dtype(operand) == from).then_some(operand)
    }

    fn convert(&self, op: MapOp, x: Value, to: DType) -> Result<Value> {
        let from = self.dtype(x);
        if from == to {
            return Ok(x);
        }
        ensure!(!from.is_storage_only() && !to.is_storage_only(), "{from} cannot be converted to {to} here");
        Ok(self.push(Op::Map(op), &[x], TensorType::new(to, self.shape(x))))
    }

    pub fn bitcast(&self, x: Value, to: DType) -> Result<Value> {
        let from = self.dtype(x);
        if from == to {
            return Ok(x);
        }
        let fits = from.bytes() == to.bytes() && from != DType::Bool && to != DType::Bool;
        ensure!(fits, "the bits of {from} cannot be read as {to}");
        Ok(self.push(Op::Map(MapOp::Bitcast), &[x], TensorType::new(to, self.shape(x))))
    }

    /// A 16-bit float as `F32`, and anything else as it is.
    pub fn widen(&self, x: Value) -> Result<Value> {
        if !self.dtype(x).is_half() {
            return Ok(x);
        }
        let x = self.with_exact_counts(x)?;
        self.converted(MapOp::Narrow, x, DType::F32).map_or_else(|| self.cast(x, DType::F32), Ok)
    }

    /// A number as a scalar of this type, or a tensor converted to it. Neither is rounded to 16 bits.
    pub fn typed(&self, operand: impl Into<Operand>, dtype: DType) -> Result<Value> {
        let held = |number: f64| match dtype.is_half() && Literal::from_f64(dtype, number).to_f64() != number {
            true => DType::F32,
            false => dtype,
        };
        let value = match operand.into() {
            Operand::Value(value) => value,
            Operand::Float(number) => self.scalar(held(number), number),
            Operand::Size(size) => match size.known() {
                Some(number) => self.constant(Tensor::scalar(Literal::from_i64(held(number as f64), number))),
                None => self.size_value(size),
            },
        };
        self.cast(value, dtype)
    }

    /// As [`Builder::typed`], with the type of another value.
    pub fn like(&self, operand: impl Into<Operand>, other: Value) -> Result<Value> {
        self.typed(operand, self.dtype(other))
    }

    pub fn full(&self, dtype: DType, shape: &[Size], element: impl Into<Operand>) -> Result<Value> {
        self.broadcast_to(self.typed(element, dtype)?, shape)
    }

    /// The type that all of the values must have.
    pub fn common_dtype(&self, values: &[Value]) -> Result<DType> {
        ensure!(!values.is_empty(), "expected at least one tensor, found none");
        let dtype = self.dtype(values[0]);
        for &other in values {
            ensure!(
                self.dtype(other) == dtype,
                "expected tensors of one type, found {dtype} and {}",
                self.dtype(other)
            );
        }
        Ok(dtype)
    }

    /// Two numbers are `I64`, or `F32` where one is a float.
    fn alike(&self, a: Operand, b: Operand) -> Result<[Value; 2]> {
        let dtype = match (&a, &b) {
            (Operand::Value(a), Operand::Value(b)) => return Ok([*a, *b]),
            (Operand::Value(value), _) | (_, Operand::Value(value)) => self.dtype(*value),
            (Operand::Size(_), Operand::Size(_)) => DType::I64,
            _ => DType::F32,
        };
        Ok([self.typed(a, dtype)?, self.typed(b, dtype)?])
    }
}
