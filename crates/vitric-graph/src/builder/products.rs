//! Reductions, scans, matrix products and convolutions.

use vitric_size::{Shape, Size};

use super::views::{are_distinct_axes, without};
use crate::{Builder, Combine, Conv, DType, Leeway, Op, Result, TensorType, Value};

impl Builder<'_> {
    /// Over axes in any order. With `keep` they stay, with size 1.
    pub fn reduce(&self, combine: Combine, x: Value, axes: &[usize], keep: bool) -> Result<Value> {
        let ty = self.ty(x);
        ensure!(are_distinct_axes(axes, ty.shape.len()), "expected different axes of {ty}, found {axes:?}");
        ensure!(combine.accepts(ty.dtype), "{} does not work on {}", Op::Map(combine.map()), ty.dtype);
        if axes.is_empty() {
            return Ok(x);
        }
        let mut sorted = axes.to_vec();
        sorted.sort_unstable();
        let ty = TensorType::new(ty.dtype, without(ty.shape, axes));
        let reduced = self.push(Op::Reduce { combine, axes: sorted }, &[x], ty);
        if keep { self.unsqueeze(reduced, axes) } else { Ok(reduced) }
    }

    pub fn sum(&self, x: Value, axes: &[usize], keep: bool) -> Result<Value> {
        self.reduce(Combine::Add, x, axes, keep)
    }

    pub fn mean(&self, x: Value, axes: &[usize], keep: bool) -> Result<Value> {
        let sum = self.sum(self.widen(x)?, axes, keep)?;
        let count: Size = axes.iter().map(|&axis| self.size(x, axis)).product();
        self.like(self.div(sum, count)?, x)
    }

    /// Over every axis, to a scalar.
    pub fn reduce_all(&self, combine: Combine, x: Value) -> Result<Value> {
        self.reduce(combine, x, &Vec::from_iter(0..self.rank(x)), false)
    }

    pub fn scan(&self, combine: Combine, x: Value, axis: usize) -> Result<Value> {
        self.check_axis(x, axis)?;
        ensure!(combine.accepts(self.dtype(x)), "{} does not work on {}", Op::Map(combine.map()), self.dtype(x));
        Ok(self.push(Op::Scan { combine, axis }, &[x], self.ty(x)))
    }

    /// NumPy's `matmul`. 16-bit floats are multiplied in `F32`; `I16` gives `I32`.
    pub fn matmul(&self, a: Value, b: Value) -> Result<Value> {
        self.matmul_with(a, b, Leeway::of(self.dtype(a)))
    }

    pub fn matmul_with(&self, a: Value, b: Value, leeway: Leeway) -> Result<Value> {
        const RULE: &str = "the inner sizes of a matrix product must be equal";
        let (wide, result) = self.product_dtypes(a, b)?;
        ensure!(self.rank(a) > 0 && self.rank(b) > 0, "cannot multiply {} by {}", self.ty(a), self.ty(b));
        let (a, b) = (self.widen(a)?, self.widen(b)?);
        let left = if self.rank(a) == 1 { self.unsqueeze(a, &[0])? } else { a };
        let right = if self.rank(b) == 1 { self.unsqueeze(b, &[1])? } else { b };
        let (left_shape, right_shape) = (self.shape(left), self.shape(right));
        let (left_batch, [m, k]) = left_shape.split_last_chunk().expect("it has two axes");
        let (right_batch, [right_k, n]) = right_shape.split_last_chunk().expect("it has two axes");
        let k = &self.require_equal(k, right_k, RULE)?;
        let batch = self.broadcast_shapes(left_batch, right_batch)?;
        let shape = |batch: &[Size], rows, columns| batch.iter().chain([rows, columns]).cloned().collect::<Shape>();
        let operand = |x, own_batch, rows, columns| {
            let matrices = self.relabel(x, &shape(own_batch, rows, columns));
            self.broadcast_to(matrices, &shape(&batch, rows, columns))
        };
        let operands = [operand(left, left_batch, m, k)?, operand(right, right_batch, k, n)?];
        let product = self.push_checked(Op::MatMul(leeway), &operands, TensorType::new(wide, shape(&batch, m, n)))?;
        let added = [(a, batch.len()), (b, batch.len() + 1)].into_iter().filter(|&(x, _)| self.rank(x) == 1);
        self.cast(self.squeeze(product, &added.map(|(_, axis)| axis).collect::<Vec<_>>())?, result)
    }

    /// `[batch, channels, space..]` by `[filters, channels / groups, taps..]`, without a border. Types are as in
    /// [`Builder::matmul`].
    pub fn conv(&self, x: Value, weights: Value, conv: Conv) -> Result<Value> {
        let (wide, result) = self.product_dtypes(x, weights)?;
        let fits = self.rank(x) >= 3 && self.rank(x) == self.rank(weights);
        ensure!(fits, "cannot convolve {} with {}: expected equal ranks of 3 or more", self.ty(x), self.ty(weights));
        ensure!(conv.groups >= 1, "the number of groups must be positive, found {}", conv.groups);
        let (mut image, filter) = (self.shape(x), self.shape(weights));
        let channels = &filter[1] * conv.groups;
        self.require_equal(&image[1], &channels, "the input must have as many channels as the weights expect")?;
        let grouped = filter[0].floor_div(conv.groups) * conv.groups;
        self.require_equal(&filter[0], grouped, "the groups must share the filters equally")?;
        image[1] = channels;
        let places = self.places(&image[2..], &filter[2..], &conv.strides, &conv.dilations)?;
        let shape = [&image[..1], &filter[..1], &places].concat();
        let operands = [self.widen(self.relabel(x, &image))?, self.widen(weights)?];
        self.cast(self.push_checked(Op::Conv(conv), &operands, TensorType::new(wide, shape))?, result)
    }

    /// The type that a product is summed in, and the type of its result.
    fn product_dtypes(&self, a: Value, b: Value) -> Result<(DType, DType)> {
        let dtype = self.common_dtype(&[a, b])?;
        ensure!(dtype.is_float() || dtype.is_integer(), "a product does not work on {dtype}");
        Ok(match dtype {
            DType::F16 | DType::BF16 => (DType::F32, dtype),
            DType::I16 => (DType::I32, DType::I32),
            _ => (dtype, dtype),
        })
    }
}
