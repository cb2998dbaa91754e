//! NumPy's broadcasting, as explicit views.

use vitric_size::{Shape, Size};

use crate::view::broadcasting_step;
use crate::{Builder, Error, Op, Result, TensorType, Value, View};

const RULE: &str = "sizes that broadcast together must be equal, or 1";

impl Builder<'_> {
    /// The shape that both broadcast to.
    pub fn broadcast_shapes(&self, a: &[Size], b: &[Size]) -> Result<Shape> {
        let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
        let mut shape = long.to_vec();
        for (size, other) in shape.iter_mut().rev().zip(short.iter().rev()) {
            *size = self.broadcast_sizes(size, other).map_err(|_| {
                Error(format!("the shapes {:?} and {:?} do not broadcast together", self.shown(a), self.shown(b)))
            })?;
        }
        Ok(shape)
    }

    /// The values, all with one shape.
    pub fn broadcast_all(&self, values: &[Value]) -> Result<Vec<Value>> {
        let shape =
            values.iter().try_fold(Shape::new(), |shape, &it| self.broadcast_shapes(&shape, &self.shape(it)))?;
        values.iter().map(|&value| self.broadcast_to(value, &shape)).collect()
    }

    /// Adds axes at the front, and repeats those of size 1.
    pub fn broadcast_to(&self, value: Value, shape: &[Size]) -> Result<Value> {
        if self.graph().ty(value).shape == shape {
            return Ok(value);
        }
        let own = self.shape(value);
        let wrong = || Error(format!("the shape {:?} does not broadcast to {:?}", self.shown(&own), self.shown(shape)));
        let mut settled = vec![Size::ONE; shape.len().checked_sub(own.len()).ok_or_else(wrong)?];
        let mut unsettled = Vec::new();
        for size in &own {
            let wanted = &shape[settled.len()];
            settled.push(match self.repeats(size, wanted).map_err(|_| wrong())? {
                Some(true) => Size::ONE,
                Some(false) => wanted.clone(),
                None => {
                    unsettled.push(settled.len());
                    size.clone()
                }
            });
        }
        let mut value = self.relabel(value, &settled);
        for axis in unsettled {
            let (size, wanted) = (&settled[axis], &shape[axis]);
            self.assert(self.or(self.equal(size, wanted)?, self.equal(size, 1)?)?, RULE)?;
            value = self.slice_axis(value, axis, 0, wanted, broadcasting_step(size))?;
        }
        if self.shape(value).into_iter().eq(shape.iter().map(|size| self.resolve(size))) {
            return Ok(value);
        }
        self.push_checked(Op::View(View::Broadcast), &[value], TensorType::new(self.dtype(value), shape))
    }

    /// Whether an axis of this size is repeated to reach the one wanted, unless that depends on data.
    fn repeats(&self, size: &Size, wanted: &Size) -> Result<Option<bool>> {
        let (size, wanted) = (self.resolve(size), self.resolve(wanted));
        if size == wanted || size.is(1) {
            return Ok(Some(size != wanted));
        }
        // Equality is tried first, so that a symbol whose example is 1 stays free where it can.
        let (example, wanted_example) = self.deciding_examples(&size, &wanted);
        if example == Some(1) && wanted_example.is_some_and(|wanted| wanted != 1) {
            return Ok(self.decide_equal(&size, 1));
        }
        let may_be_one = example.map_or(!size.at_least(2), |size| size == 1 && wanted_example.is_none());
        if may_be_one && !wanted.is(1) {
            return Ok(None);
        }
        if wanted_example.is_none() {
            self.decide_equal(&size, 1);
        }
        self.require_equal(size, wanted, RULE).map(|_| Some(false))
    }

    /// Only chooses: [`Builder::broadcast_to`] then checks each operand against the choice.
    fn broadcast_sizes(&self, a: &Size, b: &Size) -> Result<Size> {
        let (a, b) = (self.resolve(a), self.resolve(b));
        if a == b || b.is(1) {
            return Ok(a);
        }
        if a.is(1) {
            return Ok(b);
        }
        match self.deciding_examples(&a, &b) {
            (Some(x), Some(y)) if x == y || (x != 1 && y != 1) => self.require_equal(a, b, RULE),
            (Some(1), Some(_)) => Ok(b),
            (Some(x), _) if x != 1 => Ok(a),
            (_, Some(y)) if y != 1 => Ok(b),
            _ if a.at_least(2) => Ok(a),
            _ if b.at_least(2) => Ok(b),
            _ => self.broadcast_at_run_time(a, b),
        }
    }

    /// The examples of two sizes that meet, as far as they may settle how those broadcast.
    fn deciding_examples(&self, a: &Size, b: &Size) -> (Option<i64>, Option<i64>) {
        match self.guards_freely() || self.expects_equal(a, b) {
            true => (self.example(a), self.example(b)),
            false => (a.known(), b.known()),
        }
    }

    fn broadcast_at_run_time(&self, a: Size, b: Size) -> Result<Size> {
        let earlier = self.notes.borrow().broadcasts.get(&(a.clone(), b.clone())).cloned();
        if let Some(size) = earlier.filter(|size| self.is_in_scope(size)) {
            return Ok(size);
        }
        let least = a.range().0.min(b.range().0).max(0);
        let size = self.measure(self.select(self.equal(&a, 1)?, &b, &a)?, least)?;
        for (x, y) in [(&a, &b), (&size, &a), (&size, &b)] {
            let pairs = [(x.clone(), y.clone()), (y.clone(), x.clone())];
            self.notes.borrow_mut().broadcasts.extend(pairs.map(|pair| (pair, size.clone())));
        }
        Ok(size)
    }
}
