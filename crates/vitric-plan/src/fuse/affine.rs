//! Constants that only count, such as a range that has been folded. As arithmetic on positions, they need no load, and an
//! access by them is a plain one.

use vitric_graph::{DType, Tensor};
use vitric_size::Size;

const MOST_ELEMENTS: usize = 1 << 16;

pub struct Affine {
    first: i64,
    /// For each axis.
    steps: Vec<i64>,
}

impl Affine {
    pub fn of(tensor: &Tensor) -> Option<Self> {
        let count = tensor.elements().len();
        (tensor.dtype == DType::I64 && (2..=MOST_ELEMENTS).contains(&count)).then_some(())?;
        let element = |at: usize| i32::try_from(tensor.elements().nth(at)?.to_i64()).ok().map(i64::from);
        let strides =
            Vec::from_iter((1..=tensor.shape.len()).map(|inner| tensor.shape[inner..].iter().product::<usize>()));
        let axes = || strides.iter().zip(&tensor.shape);
        let first = element(0)?;
        let step = |(&stride, &size)| Some(if size == 1 { 0 } else { element(stride)? - first });
        let steps = axes().map(step).collect::<Option<Vec<i64>>>()?;
        let expected = |at: usize| {
            first + axes().zip(&steps).map(|((stride, size), step)| (at / stride % size) as i64 * step).sum::<i64>()
        };
        let agrees = tensor.elements().enumerate().all(|(at, it)| it.to_i64() == expected(at));
        (agrees && element(count - 1).is_some()).then_some(Self { first, steps })
    }

    pub fn at(&self, position: &[Size]) -> Size {
        position.iter().zip(&self.steps).map(|(index, &step)| index * step).sum::<Size>() + self.first
    }
}
