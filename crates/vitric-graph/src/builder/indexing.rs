//! Positions, and reading and writing at positions that are data.

use vitric_size::Size;

use crate::{BOX_NUMBERS, Builder, Combine, DType, Forest, Op, Result, Tensor, TensorType, Value};

impl Builder<'_> {
    /// The `I64` vector 0, 1, 2, ...
    pub fn iota(&self, count: impl Into<Size>) -> Result<Value> {
        self.push_checked(Op::Iota, &[], TensorType::new(DType::I64, [count.into()]))
    }

    /// Each element's position along one axis of a shape. The other axes have size 1, and broadcast.
    pub fn iota_along(&self, shape: &[Size], axis: usize) -> Result<Value> {
        ensure!(axis < shape.len(), "the shape {:?} has no axis {axis}", self.shown(shape));
        self.along(self.iota(&shape[axis])?, axis, shape.len())
    }

    /// Indices as `I64`, with negative ones counted from the end of an axis of this size.
    pub fn wrap_negative(&self, indices: Value, size: &Size) -> Result<Value> {
        let indices = self.as_indices(indices)?;
        if self.graph().constant(indices).is_some_and(|it| it.elements().all(|index| index.to_i64() >= 0)) {
            return Ok(indices);
        }
        self.select(self.less(indices, 0)?, self.add(indices, size)?, indices)
    }

    /// Reads `x` at an index for each of its axes. The indices broadcast together, and none may be negative.
    pub fn gather(&self, x: Value, indices: &[Value]) -> Result<Value> {
        let indices = self.broadcast_all(&self.index_each_axis(x, indices)?)?;
        let Some(&first) = indices.first() else { return Ok(x) };
        Ok(self.push(Op::Gather, &[&[x], &indices[..]].concat(), TensorType::new(self.dtype(x), self.shape(first))))
    }

    /// NumPy's `take`: the axes of `indices` replace `axis`. No index may be negative.
    pub fn gather_axis(&self, x: Value, axis: usize, indices: Value) -> Result<Value> {
        self.check_axis(x, axis)?;
        let (own, added) = (self.shape(x), self.shape(indices));
        let shape = [&own[..axis], &added, &own[axis + 1..]].concat();
        let index = |of: usize| match of.cmp(&axis) {
            std::cmp::Ordering::Less => self.iota_along(&shape, of),
            std::cmp::Ordering::Equal => self.unsqueeze(indices, &Vec::from_iter(added.len()..shape.len() - axis)),
            std::cmp::Ordering::Greater => self.iota_along(&shape, of + added.len() - 1),
        };
        self.gather(x, &(0..own.len()).map(index).collect::<Result<Vec<_>>>()?)
    }

    /// NumPy's `take_along_axis`: the result has the shape of `indices`. No index may be negative.
    pub fn gather_elements(&self, x: Value, axis: usize, indices: Value) -> Result<Value> {
        self.gather(x, &self.own_positions_except(x, axis, indices)?)
    }

    /// Writes `updates` at an index for each axis of `x`. The indices broadcast to the updates' shape.
    pub fn scatter(&self, x: Value, updates: Value, indices: &[Value], combine: Option<Combine>) -> Result<Value> {
        let dtype = self.common_dtype(&[x, updates])?;
        ensure!(combine.is_none_or(|it| it.accepts(dtype)), "updates of {dtype} cannot be combined in this way");
        let mut operands = vec![x, updates];
        for index in self.index_each_axis(x, indices)? {
            operands.push(self.broadcast_to(index, &self.shape(updates))?);
        }
        Ok(self.push(Op::Scatter(combine), &operands, self.ty(x)))
    }

    /// The reverse of [`Builder::gather_elements`].
    pub fn scatter_elements(
        &self,
        x: Value,
        axis: usize,
        indices: Value,
        updates: Value,
        combine: Option<Combine>,
    ) -> Result<Value> {
        let updates =
            self.require_shape(updates, &self.shape(indices), "updates must have the shape of their indices")?;
        self.scatter(x, updates, &self.own_positions_except(x, axis, indices)?, combine)
    }

    /// The `I64` positions that put each row along the axis in order.
    pub fn sort(&self, x: Value, axis: usize, descending: bool) -> Result<Value> {
        self.check_axis(x, axis)?;
        self.sort_first(x, axis, descending, self.size(x, axis))
    }

    /// Only the first so many of those. The caller has required that the axis be no shorter.
    pub fn sort_first(&self, x: Value, axis: usize, descending: bool, count: impl Into<Size>) -> Result<Value> {
        self.check_axis(x, axis)?;
        ensure!(!self.dtype(x).is_storage_only(), "{} cannot be sorted", self.dtype(x));
        let x = if self.dtype(x) == DType::Bool { self.cast(x, DType::U8)? } else { x };
        let mut shape = self.shape(x);
        shape[axis] = self.resolve(count);
        self.push_checked(Op::Sort { axis, descending }, &[x], TensorType::new(DType::I64, shape))
    }

    /// [`Op::Suppress`], which keeps at most so many boxes in each row.
    pub fn suppress(&self, scores: Value, boxes: [Value; BOX_NUMBERS], most: impl Into<Size>) -> Result<Value> {
        let [batch, classes, _] = self.dims(scores)?;
        let kept = TensorType::new(DType::I64, [batch, classes, self.resolve(most)]);
        self.push_checked(Op::Suppress, &[&[scores], &boxes[..]].concat(), kept)
    }

    /// [`Op::Walk`].
    pub fn walk(&self, combine: Combine, keys: Value, forest: Forest<Tensor>) -> Result<Value> {
        let forest = forest.map(|table| self.constant(table));
        let shape = [self.size(keys, 0), self.size(forest.roots, 0), self.size(forest.leaves, 1)];
        let operands = [&[keys], &forest.tables()[..]].concat();
        self.push_checked(Op::Walk(combine), &operands, TensorType::new(self.dtype(forest.leaves), shape))
    }

    /// How often a `Bool` holds along an axis, which stays with size 1, as `I64`.
    pub fn count(&self, mask: Value, axis: usize) -> Result<Value> {
        self.check_axis(mask, axis)?;
        let dtype = DType::counting_to(&self.size(mask, axis));
        self.cast(self.sum(self.cast(mask, dtype)?, &[axis], true)?, DType::I64)
    }

    /// The positions, in ascending order, at which a `Bool` vector holds.
    pub fn positions_where(&self, mask: Value) -> Result<Value> {
        let [length] = self.dims(mask)?;
        let count = self.measure(self.reshape(self.count(mask, 0)?, &[])?, 0)?;
        // Each goes behind those that hold before it, where the next overwrites it unless it holds itself.
        let earlier = self.cast(self.pad_axis(mask, 0, 1, -1, 0)?, DType::counting_to(&length))?;
        let places = self.scan(Combine::Add, earlier, 0)?;
        let spread = self.scatter(self.full(DType::I64, &[&count + 1], 0)?, self.iota(length)?, &[places], None)?;
        self.narrow(spread, 0, 0, count)
    }

    fn own_positions_except(&self, x: Value, axis: usize, indices: Value) -> Result<Vec<Value>> {
        self.check_axis(x, axis)?;
        let shape = self.shape(indices);
        ensure!(shape.len() == self.rank(x), "indices {} need the rank of {}", self.ty(indices), self.ty(x));
        (0..shape.len()).map(|it| if it == axis { Ok(indices) } else { self.iota_along(&shape, it) }).collect()
    }

    fn index_each_axis(&self, x: Value, indices: &[Value]) -> Result<Vec<Value>> {
        ensure!(indices.len() == self.rank(x), "{} cannot be indexed along {} axes", self.ty(x), indices.len());
        indices.iter().map(|&index| self.as_indices(index)).collect()
    }

    fn as_indices(&self, indices: Value) -> Result<Value> {
        ensure!(self.dtype(indices).is_integer(), "indices must be integers, found {}", self.dtype(indices));
        self.cast(indices, DType::I64)
    }
}
