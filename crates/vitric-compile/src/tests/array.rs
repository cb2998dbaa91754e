//! The oracle: arrays computed an element at a time.

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    pub data: Vec<f32>,
}

/// Every position in a shape, in row-major order.
pub fn positions(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> + use<> {
    let shape = shape.to_vec();
    (0..shape.iter().product()).map(move |number: usize| {
        (0..shape.len()).map(|axis| number / shape[axis + 1..].iter().product::<usize>() % shape[axis]).collect()
    })
}

pub fn with<T: Clone>(items: &[T], at: usize, item: T) -> Vec<T> {
    let mut changed = items.to_vec();
    changed[at] = item;
    changed
}

impl Array {
    pub fn from_fn(shape: &[usize], mut element: impl FnMut(&[usize]) -> f32) -> Self {
        Self { shape: shape.to_vec(), data: positions(shape).map(|at| element(&at)).collect() }
    }

    /// Axes of size 1, and missing leading ones, broadcast.
    pub fn get(&self, at: &[usize]) -> f32 {
        let own = at[at.len() - self.shape.len()..].iter().zip(&self.shape);
        self.data[own.fold(0, |before, (&index, &size)| before * size + if size == 1 { 0 } else { index })]
    }
}
