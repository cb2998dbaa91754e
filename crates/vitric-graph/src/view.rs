//! Views, as maps between positions.

use vitric_size::{Shape, Size, delinearize, linearize};

/// The same elements, found at other positions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum View {
    Reshape,
    /// Axis `i` of the result is axis `order[i]` of the operand.
    Transpose(Vec<usize>),
    /// Keeps the rank, and repeats the axes whose size is the number 1.
    Broadcast,
    /// Position `i` of an axis reads `start + i * step`, which is in range. A step may be negative, or 0.
    Slice {
        starts: Vec<Size>,
        steps: Vec<Size>,
    },
    /// Position `i` of an axis reads `i - before`, or where that is out of range, the second operand: a scalar.
    Pad {
        before: Vec<Size>,
    },
    /// `[outer.., space..]` as `[outer.., places.., taps..]`, reading `place * stride + tap * dilation`, which is in range.
    Windows {
        strides: Vec<i64>,
        dilations: Vec<i64>,
    },
}

impl View {
    /// Whether it gives its operand back, between these shapes.
    pub fn is_identity(&self, from: &[Size], to: &[Size]) -> bool {
        let stays = match self {
            View::Reshape | View::Broadcast | View::Windows { .. } => true,
            View::Transpose(order) => order.is_sorted(),
            View::Slice { starts, steps } => {
                starts.iter().all(|start| start.is(0))
                    && steps.iter().zip(to).all(|(step, size)| is_unit_step(step, size))
            }
            View::Pad { before } => before.iter().all(|amount| amount.is(0)),
        };
        stays && from == to
    }

    /// Where in its operand, of shape `from`, it finds the element at `at` of a result of shape `to`. For a pad, that may
    /// be out of range.
    pub fn source(&self, from: &[Size], to: &[Size], at: &[Size]) -> Shape {
        match self {
            View::Reshape => reshape(at, to, from),
            View::Transpose(order) => {
                let mut position = at.to_vec();
                order.iter().zip(at).for_each(|(&axis, index)| position[axis] = index.clone());
                position
            }
            View::Broadcast => {
                at.iter().zip(from).map(|(index, size)| if size.is(1) { Size::ZERO } else { index.clone() }).collect()
            }
            View::Slice { starts, steps } => {
                (0..at.len()).map(|axis| &at[axis] * &steps[axis] + &starts[axis]).collect()
            }
            View::Pad { before } => at.iter().zip(before).map(|(index, before)| index - before).collect(),
            View::Windows { strides, dilations } => {
                let (outer, taps) = (from.len() - strides.len(), &at[from.len()..]);
                let space =
                    (0..strides.len()).map(|axis| &at[outer + axis] * strides[axis] + &taps[axis] * dilations[axis]);
                at[..outer].iter().cloned().chain(space).collect()
            }
        }
    }

    /// The inverse of [`View::source`], for a view that puts each element in just one place and adds none.
    pub fn destination(&self, from: &[Size], to: &[Size], at: &[Size]) -> Option<Shape> {
        match self {
            View::Reshape => Some(reshape(at, from, to)),
            View::Transpose(order) => Some(order.iter().map(|&axis| at[axis].clone()).collect()),
            View::Broadcast | View::Slice { .. } | View::Pad { .. } | View::Windows { .. } => None,
        }
    }
}

/// The step with which an axis of this size broadcasts at run time: 0 where the size is 1, and 1 where it is more.
pub(crate) fn broadcasting_step(size: &Size) -> Size {
    (size - 1).maximum(0).minimum(1)
}

/// Whether `count` positions this far apart are neighbours.
fn is_unit_step(step: &Size, count: &Size) -> bool {
    step.is(1) || count.is(1) || (step.known().is_none() && *step == broadcasting_step(count))
}

/// Maps each run of axes onto the run with the same volume, so that axes which a reshape keeps stay out of its divisions.
fn reshape(at: &[Size], from: &[Size], to: &[Size]) -> Shape {
    let mut position = Vec::with_capacity(to.len());
    let mut start = 0;
    while position.len() < to.len() {
        let rest = &to[position.len()..];
        if rest[0].is(1) {
            position.push(Size::ZERO);
            continue;
        }
        let (taken, given) = matching_runs(&from[start..], rest).unwrap_or((from.len() - start, rest.len()));
        let run = start..start + taken;
        position.extend(delinearize(&linearize(&at[run.clone()], &from[run]), &rest[..given]));
        start += taken;
    }
    position
}

/// The lengths of the shortest prefixes that have the same volume.
fn matching_runs(a: &[Size], b: &[Size]) -> Option<(usize, usize)> {
    let volumes = |shape: &[Size]| -> Shape {
        let grow = |volume: &mut Size, size| {
            *volume = &*volume * size;
            Some(volume.clone())
        };
        shape.iter().scan(Size::ONE, grow).collect()
    };
    let (a, b) = (volumes(a), volumes(b));
    b.iter().enumerate().find_map(|(last, volume)| Some((a.iter().position(|it| it == volume)? + 1, last + 1)))
}
