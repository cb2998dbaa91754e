//! Whether optimised results agree with unoptimised ones, and if not, how they differ.

use std::fmt::Display;

use vitric_graph::{DType, Literal, Tensor};
use vitric_onnx::Value;

use crate::Run;

pub struct Mismatch {
    /// Of the first output that differs.
    pub description: String,
    /// Each wrong element of any output adds its relative error, up to 1.
    pub size: f64,
}

impl Mismatch {
    /// One that leaves no elements to compare.
    pub fn total(description: String) -> Self {
        Self { description, size: f64::INFINITY }
    }

    fn and(self, later: Self) -> Self {
        Self { size: self.size + later.size, ..self }
    }
}

pub fn outputs(actual: &Run, expected: &Run, tolerance: Option<f64>) -> Option<Mismatch> {
    let mismatches = actual.outputs.iter().zip(&expected.outputs).filter_map(|((name, actual), (_, expected))| {
        let mismatch = values(actual, expected, tolerance)?;
        Some(Mismatch { description: format!("{name:?} {}", mismatch.description), ..mismatch })
    });
    mismatches.reduce(Mismatch::and)
}

fn values(actual: &Value, expected: &Value, tolerance: Option<f64>) -> Option<Mismatch> {
    let (actual, expected) = (actual.tensors(), expected.tensors());
    if actual.len() != expected.len() {
        return Some(Mismatch::total(format!("has {} tensors instead of {}", actual.len(), expected.len())));
    }
    let pairs = actual.iter().zip(expected);
    pairs.filter_map(|(actual, expected)| tensors(actual, expected, tolerance)).reduce(Mismatch::and)
}

fn tensors(actual: &Tensor, expected: &Tensor, tolerance: Option<f64>) -> Option<Mismatch> {
    let ty = |tensor: &Tensor| format!("{}{:?}", tensor.dtype, tensor.shape);
    if ty(actual) != ty(expected) {
        return Some(Mismatch::total(format!("is {} instead of {}", ty(actual), ty(expected))));
    }
    if expected.dtype == DType::String {
        let wrong = actual.strings().zip(expected.strings()).enumerate().filter(|(_, (a, b))| a != b);
        return describe(wrong.map(|(at, (a, b))| (at, [a, b].map(|it| format!("{it:?}")), 1.0)), &expected.shape);
    }
    let tolerance = tolerance.unwrap_or_else(|| default_tolerance(expected.dtype));
    let typical = median_magnitude(expected);
    let error = |a: Literal, b: Literal| (a.to_f64() - b.to_f64()).abs() / (b.to_f64().abs() + typical);
    let agree = |a: Literal, b: Literal| {
        let are_nan = a.to_f64().is_nan() && b.to_f64().is_nan();
        a == b || (a.dtype.is_float() && (error(a, b) <= tolerance || are_nan))
    };
    let wrong = actual.elements().zip(expected.elements()).enumerate().filter(|&(_, (a, b))| !agree(a, b));
    // `min` takes a NaN to 1 too.
    describe(wrong.map(|(at, (a, b))| (at, [a, b], error(a, b).min(1.0))), &expected.shape)
}

/// From the position of each wrong element, what it is and what it should be, and its error.
fn describe(mut wrong: impl Iterator<Item = (usize, [impl Display; 2], f64)>, shape: &[usize]) -> Option<Mismatch> {
    let (position, [a, b], error) = wrong.next()?;
    let (count, size) = wrong.fold((1, error), |(count, size), (.., error)| (count + 1, size + error));
    let (all, index) = (shape.iter().product::<usize>(), index(position, shape));
    Some(Mismatch {
        description: format!("differs in {count} of {all} elements; {index:?} is {a} instead of {b}"),
        size,
    })
}

/// Optimising reorders sums, which can tip a rounding to 16 bits: those get eight units in the last place.
fn default_tolerance(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => 1.0 / 128.0,
        DType::BF16 => 1.0 / 16.0,
        _ => 1e-3,
    }
}

/// The scale of an element that cancels to nearly 0. The largest would not do, as one mask of -1e38 would excuse all.
fn median_magnitude(tensor: &Tensor) -> f64 {
    let mut magnitudes: Vec<f64> = tensor.elements().map(|it| it.to_f64().abs()).filter(|it| it.is_normal()).collect();
    match magnitudes.len() {
        0 => 1.0,
        count => *magnitudes.select_nth_unstable_by((count - 1) / 2, f64::total_cmp).1,
    }
}

fn index(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (place, size) in index.iter_mut().zip(shape).rev() {
        (*place, position) = (position % size, position / size);
    }
    index
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare<T: bytemuck::NoUninit>(dtype: DType, actual: &[T], expected: &[T]) -> Option<String> {
        let [actual, expected] = [actual, expected].map(|it| Tensor {
            dtype,
            shape: vec![1, it.len()],
            data: bytemuck::cast_slice(it).to_vec().into(),
        });
        tensors(&actual, &expected, None).map(|mismatch| mismatch.description)
    }

    #[test]
    fn rounding_is_excused_and_nothing_else() {
        let (nan, inf) = (f32::NAN, f32::INFINITY);
        assert_eq!(compare(DType::F32, &[1e-5, 10.001, -nan, inf, -0.0], &[0.0, 10.0, nan, inf, 0.0]), None);
        for (actual, expected) in [(nan, 1.0), (1.0, nan), (1.0, inf), (inf, 1.0), (-inf, inf), (1.01, 1.0)] {
            let message = format!("differs in 1 of 2 elements; [0, 1] is {actual:?} instead of {expected:?}");
            assert_eq!(compare(DType::F32, &[-1e38, actual], &[-1e38, expected]), Some(message));
        }
        assert!(compare(DType::I64, &[i64::MAX], &[i64::MAX - 1]).is_some());
        assert_eq!(compare(DType::U8, &[1u8], &[1, 2]).unwrap(), "is u8[1, 1] instead of u8[1, 2]");
    }
}
