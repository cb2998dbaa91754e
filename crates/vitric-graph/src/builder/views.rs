//! Views, and concatenation. One that would change nothing adds no node.

use vitric_size::{Shape, Size, volume};

use crate::facts::prove_at_most;
use crate::{Builder, Error, Op, Operand, Result, TensorType, Value, View};

impl Builder<'_> {
    pub fn reshape(&self, x: Value, shape: &[Size]) -> Result<Value> {
        let own = self.shape(x);
        let wrong = |_| Error(format!("cannot reshape {:?} to {:?}", self.shown(&own), self.shown(shape)));
        for size in shape {
            self.require_at_most(0, size, "a size must not be negative").map_err(wrong)?;
        }
        self.check_extent(shape)?;
        self.require_equal(volume(&own), volume(shape), "a reshape must keep the number of elements").map_err(wrong)?;
        Ok(self.relabel(x, shape))
    }

    /// All elements as one vector.
    pub fn flatten(&self, x: Value) -> Value {
        self.relabel(x, &[volume(&self.shape(x))])
    }

    /// Reshapes only these axes, to `sizes`.
    pub fn reshape_axes(&self, x: Value, axes: std::ops::Range<usize>, sizes: &[Size]) -> Result<Value> {
        let mut shape = self.shape(x);
        ensure!(axes.end <= shape.len(), "expected at least {} axes, found {}", axes.end, self.ty(x));
        shape.splice(axes, sizes.iter().cloned());
        self.reshape(x, &shape)
    }

    /// Adds axes of size 1, at these places in the result.
    pub fn unsqueeze(&self, x: Value, axes: &[usize]) -> Result<Value> {
        let rank = self.rank(x) + axes.len();
        ensure!(are_distinct_axes(axes, rank), "expected different axes below {rank}, found {axes:?}");
        let mut sizes = self.shape(x).into_iter();
        let size = |axis| if axes.contains(&axis) { Some(Size::ONE) } else { sizes.next() };
        Ok(self.relabel(x, &(0..rank).filter_map(size).collect::<Shape>()))
    }

    /// Drops axes of size 1.
    pub fn squeeze(&self, x: Value, axes: &[usize]) -> Result<Value> {
        for &axis in axes {
            self.check_axis(x, axis)?;
            self.require_equal(self.size(x, axis), 1, "an axis that is squeezed must have size 1")?;
        }
        Ok(self.relabel(x, &without(self.shape(x), axes)))
    }

    /// A vector or a scalar, laid along one of `rank` axes so that it broadcasts over the others.
    pub fn along(&self, vector: Value, axis: usize, rank: usize) -> Result<Value> {
        ensure!(self.rank(vector) <= 1, "expected a vector, found {}", self.ty(vector));
        ensure!(axis < rank, "a tensor of rank {rank} has no axis {axis}");
        let mut shape = vec![Size::ONE; rank];
        shape[axis] = volume(&self.shape(vector));
        Ok(self.relabel(vector, &shape))
    }

    /// Axis `i` of the result is axis `order[i]` of `x`.
    pub fn transpose(&self, x: Value, order: &[usize]) -> Result<Value> {
        let ty = self.ty(x);
        let fits = order.len() == ty.shape.len() && are_distinct_axes(order, order.len());
        ensure!(fits, "{order:?} is not an order for the axes of {ty}");
        if order.is_sorted() {
            return Ok(x);
        }
        let shape: Shape = order.iter().map(|&axis| ty.shape[axis].clone()).collect();
        Ok(self.push(Op::View(View::Transpose(order.to_vec())), &[x], TensorType::new(ty.dtype, shape)))
    }

    /// Moves one axis, and keeps the order of the others.
    pub fn move_axis(&self, x: Value, from: usize, to: usize) -> Result<Value> {
        self.check_axis(x, from.max(to))?;
        let mut order: Vec<usize> = (0..self.rank(x)).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        self.transpose(x, &order)
    }

    pub fn swap_axes(&self, x: Value, a: usize, b: usize) -> Result<Value> {
        self.check_axis(x, a.max(b))?;
        let mut order: Vec<usize> = (0..self.rank(x)).collect();
        order.swap(a, b);
        self.transpose(x, &order)
    }

    /// Takes `counts` positions of each axis. Positions that the inputs decide are checked; for those that depend on
    /// data or on a loop's trips, the caller answers that they are in range.
    pub fn slice(&self, x: Value, starts: &[Size], counts: &[Size], steps: &[Size]) -> Result<Value> {
        let ty = self.ty(x);
        let rank = ty.shape.len();
        ensure!([starts, counts, steps].iter().all(|it| it.len() == rank), "a slice of {ty} needs {rank} ranges");
        if ty.shape == counts && starts.iter().all(|it| it.is(0)) && steps.iter().all(|it| it.is(1)) {
            return Ok(x);
        }
        let (mut starts, mut steps) = (starts.to_vec(), steps.to_vec());
        for axis in 0..rank {
            self.check_run(&ty.shape[axis], &starts[axis], &counts[axis], &steps[axis])?;
            // Nothing depends on these, and a model may give absurd ones.
            if counts[axis].is(0) {
                starts[axis] = Size::ZERO;
            }
            if counts[axis].is(0) || counts[axis].is(1) {
                steps[axis] = Size::ONE;
            }
        }
        self.push_checked(Op::View(View::Slice { starts, steps }), &[x], TensorType::new(ty.dtype, counts))
    }

    /// As [`Builder::slice`], along one axis.
    pub fn slice_axis(
        &self,
        x: Value,
        axis: usize,
        start: impl Into<Size>,
        count: impl Into<Size>,
        step: impl Into<Size>,
    ) -> Result<Value> {
        self.check_axis(x, axis)?;
        let mut counts = self.shape(x);
        let (mut starts, mut steps) = (vec![Size::ZERO; counts.len()], vec![Size::ONE; counts.len()]);
        (starts[axis], counts[axis], steps[axis]) = (start.into(), count.into(), step.into());
        self.slice(x, &starts, &counts, &steps)
    }

    /// `count` neighbouring positions of an axis.
    pub fn narrow(&self, x: Value, axis: usize, start: impl Into<Size>, count: impl Into<Size>) -> Result<Value> {
        self.slice_axis(x, axis, start, count, 1)
    }

    /// One position of an axis, which is dropped.
    pub fn index_axis(&self, x: Value, axis: usize, position: impl Into<Size>) -> Result<Value> {
        self.squeeze(self.narrow(x, axis, position, 1)?, &[axis])
    }

    pub fn reverse(&self, x: Value, axis: usize) -> Result<Value> {
        self.check_axis(x, axis)?;
        let size = self.size(x, axis);
        self.slice_axis(x, axis, &size - 1, size, -1)
    }

    /// A negative amount crops.
    pub fn pad(&self, x: Value, before: &[Size], after: &[Size], fill: impl Into<Operand>) -> Result<Value> {
        let ty = self.ty(x);
        let rank = ty.shape.len();
        ensure!(before.len() == rank && after.len() == rank, "padding {ty} needs {rank} amounts on each side");
        if before.iter().chain(after).all(|amount| amount.is(0)) {
            return Ok(x);
        }
        let fill = self.reshape(self.typed(fill, ty.dtype)?, &[])?;
        let shape: Shape = (0..rank).map(|axis| &before[axis] + &ty.shape[axis] + &after[axis]).collect();
        self.push_checked(Op::View(View::Pad { before: before.to_vec() }), &[x, fill], TensorType::new(ty.dtype, shape))
    }

    /// As [`Builder::pad`], along one axis.
    pub fn pad_axis(
        &self,
        x: Value,
        axis: usize,
        before: impl Into<Size>,
        after: impl Into<Size>,
        fill: impl Into<Operand>,
    ) -> Result<Value> {
        self.check_axis(x, axis)?;
        let [mut befores, mut afters] = [(); 2].map(|_| vec![Size::ZERO; self.rank(x)]);
        (befores[axis], afters[axis]) = (before.into(), after.into());
        self.pad(x, &befores, &afters, fill)
    }

    /// `[outer.., space..]` as `[outer.., places.., taps..]`, with every place at which a whole window fits.
    pub fn windows(&self, x: Value, taps: &[Size], strides: &[i64], dilations: &[i64]) -> Result<Value> {
        let ty = self.ty(x);
        ensure!(taps.len() <= ty.shape.len(), "a window with {} axes does not fit {ty}", taps.len());
        let (outer, space) = ty.shape.split_at(ty.shape.len() - taps.len());
        let shape = [outer, &self.places(space, taps, strides, dilations)?, taps].concat();
        let view = View::Windows { strides: strides.to_vec(), dilations: dilations.to_vec() };
        self.push_checked(Op::View(view), &[x], TensorType::new(ty.dtype, shape))
    }

    pub fn concat(&self, parts: &[Value], axis: usize) -> Result<Value> {
        const RULE: &str = "tensors that are joined may differ only along that axis";
        let dtype = self.common_dtype(parts)?;
        self.check_axis(parts[0], axis)?;
        let mut shape = self.shape(parts[0]);
        let mut filled = Vec::new();
        for &part in parts {
            ensure!(self.rank(part) == shape.len(), "{RULE}: found {} and {}", self.ty(parts[0]), self.ty(part));
            shape[axis] = self.size(part, axis);
            let part = self.require_shape(part, &shape, RULE)?;
            filled.extend((!shape[axis].is(0)).then_some(part));
        }
        shape[axis] = filled.iter().map(|&part| self.size(part, axis)).sum();
        match filled[..] {
            [] => Ok(parts[0]),
            [only] => Ok(only),
            _ => self.push_checked(Op::Concat { axis }, &filled, TensorType::new(dtype, shape)),
        }
    }

    /// Joins along a new axis.
    pub fn stack(&self, parts: &[Value], axis: usize) -> Result<Value> {
        self.concat(&parts.iter().map(|&part| self.unsqueeze(part, &[axis])).collect::<Result<Vec<_>>>()?, axis)
    }

    /// How many whole windows fit along each axis.
    pub(super) fn places(&self, space: &[Size], taps: &[Size], strides: &[i64], dilations: &[i64]) -> Result<Shape> {
        for (name, numbers) in [("strides", strides), ("dilations", dilations)] {
            let fit = numbers.len() == space.len() && numbers.iter().all(|&it| (1..1 << 31).contains(&it));
            ensure!(fit, "expected {} positive {name} below 2^31, found {numbers:?}", space.len());
        }
        let along = |axis: usize| {
            self.require_at_most(1, &taps[axis], "a window must have at least one element")?;
            let extent = (&taps[axis] - 1) * dilations[axis] + 1;
            let places = (&space[axis] - &extent).floor_div(strides[axis]) + 1;
            self.require_at_most(extent, &space[axis] + strides[axis], "a window must fit in its padded input")?;
            Ok(places)
        };
        (0..space.len()).map(along).collect()
    }

    fn check_run(&self, size: &Size, start: &Size, count: &Size, step: &Size) -> Result<()> {
        if (start.is(0) && step.is(1) && count == size) || prove_at_most(count, &Size::ZERO) == Some(true) {
            return Ok(());
        }
        // A loop over the rows of an empty axis makes no trip.
        if size.is(0) && self.example(start).is_none() {
            return Ok(());
        }
        let last = start + (count - 1) * step;
        let bounds = [(&Size::ZERO, start), (&Size::ZERO, &last), (start, &(size - 1)), (&last, &(size - 1))];
        let fails = |(low, high): &(&Size, &Size)| self.decide_at_most(*low, *high) == Some(false);
        if bounds.iter().any(fails) && self.decide_at_most(count, 0) != Some(true) {
            if self.example(count).is_none() {
                return self.require_at_most(count, 0, "a slice must lie within its axis");
            }
            let shown = self.shown(&[start.clone(), last, size.clone()]);
            return Err(Error(format!("positions {} to {} leave an axis of size {}", shown[0], shown[1], shown[2])));
        }
        Ok(())
    }
}

pub(super) fn are_distinct_axes(axes: &[usize], rank: usize) -> bool {
    axes.iter().enumerate().all(|(at, axis)| *axis < rank && !axes[..at].contains(axis))
}

pub(super) fn without(shape: Shape, axes: &[usize]) -> Shape {
    shape.into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis)).map(|(_, size)| size).collect()
}
