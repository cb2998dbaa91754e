//! Builds a graph and its expected results side by side, and checks one against the other.

use std::sync::LazyLock;

use fastrand::Rng;
use vitric_graph::{Builder, Conv, DType, Graph, Input, Literal, Size, Tensor, Value};
use vitric_pass::Counters;
use vitric_target::{Dot, Target};

use super::array::{Array, positions};
use crate::{Compiler, Effort, Recipe, Settings};

static COMPILER: LazyLock<Compiler> = LazyLock::new(|| {
    Compiler::without_model(Settings { threads: Some(2), target: Target::INTERPRETER, ..Settings::default() }).unwrap()
});

/// As a share of the largest output. Only Winograd's transforms round.
const WINOGRAD_ERROR: f32 = 2e-5;

#[derive(Clone)]
pub struct Traced {
    pub value: Value,
    pub array: Array,
}

pub struct Lab {
    pub rng: Rng,
    pub b: Builder<'static>,
    seed: u64,
    inputs: Vec<Tensor>,
    /// Whether sizes may be symbols, and products be in integers.
    symbolic: bool,
    integers: bool,
}

pub struct Window {
    pub strides: Vec<usize>,
    pub dilations: Vec<usize>,
    pub pads: Vec<(usize, usize)>,
}

pub fn sizes(numbers: impl IntoIterator<Item = usize>) -> Vec<Size> {
    numbers.into_iter().map(|number| Size::from(number as i64)).collect()
}

/// Every target that this machine runs, each also with small caches, and the interpreter in two other shapes. The last
/// has small caches, so its counters show the blocking.
pub fn recipes(effort: Effort) -> Vec<Recipe<'static>> {
    let interpreted = |target| Target { backend: Target::INTERPRETER.backend, ..target };
    let native =
        Target::machines().map(Target::called_here).filter(|target| target.runs_here()).map(Target::tuned_here);
    let others = [Target::AARCH64, cramped(Target::X86_64_V4_VNNI)].map(interpreted);
    let targets = native.flat_map(|it| [it, cramped(it)]).chain(others);
    targets.map(|target| Recipe { target, effort, ..COMPILER.recipe() }).collect()
}

/// With caches so small that every kind of blocking is used.
fn cramped(mut target: Target) -> Target {
    (target.tuning.l1_bytes, target.tuning.l2_bytes) = (1 << 10, 16 << 10);
    target
}

/// Any back end can expand any kind of dot product, so each kind is tried on every machine.
pub fn recipes_with(dot: Dot) -> Vec<Recipe<'static>> {
    recipes(Effort::O2).into_iter().map(|it| Recipe { target: Target { dot, ..it.target }, ..it }).collect()
}

pub fn count(counters: &Counters, component: &str, name: &str) -> u64 {
    counters.iter().find(|(it, _)| (it.component, it.name) == (component, name)).map_or(0, |(_, count)| count)
}

/// `VITRIC_SEEDS` asks for a longer search.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("VITRIC_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

impl Lab {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            symbolic: rng.u32(..3) == 0,
            integers: rng.u32(..4) == 0,
            rng,
            b: Builder::new(&*COMPILER),
            seed,
            inputs: Vec::new(),
        }
    }

    pub fn fixed() -> Self {
        Self { symbolic: false, integers: false, ..Self::new(0) }
    }

    pub fn quantised(seed: u64) -> Self {
        Self { integers: true, ..Self::new(seed) }
    }

    pub fn in_floats(seed: u64) -> Self {
        Self { integers: false, ..Self::new(seed) }
    }

    /// Up to `most` steps either side of 0.
    fn random(&mut self, shape: &[usize], most: i32, step: f32) -> (Array, Tensor) {
        let array = Array::from_fn(shape, |_| self.rng.i32(-most..most + 1) as f32 * step);
        let elements = array.data.iter().map(|&it| Literal::from_f64(DType::F32, it.into()));
        let tensor = Tensor::from_literals(DType::F32, shape.to_vec(), elements);
        (array, tensor)
    }

    pub fn input(&mut self, shape: &[usize]) -> Traced {
        let (array, tensor) = self.random(shape, 4, 1.0);
        let open: Vec<usize> =
            (0..shape.len()).filter(|&axis| self.symbolic && shape[axis] > 1 && self.rng.bool()).collect();
        let value = self.b.input(Input {
            dtype: DType::F32,
            shape,
            data: None,
            symbolic_axes: &open,
            empty_axes: &[],
            values_vary: true,
        });
        self.inputs.push(tensor);
        Traced { value, array }
    }

    pub fn constant(&mut self, shape: &[usize]) -> Traced {
        let (array, tensor) = self.random(shape, 4, 1.0);
        Traced { value: self.b.constant(tensor), array }
    }

    /// Too fine to pass for whole numbers times a factor, though their sums are exact. They are small, so that a clamp
    /// seldom hides the largest sums, by which errors are measured.
    pub fn trained(&mut self, shape: &[usize]) -> Traced {
        let (array, tensor) = self.random(shape, 2048, 1.0 / 4096.0);
        Traced { value: self.b.constant(tensor), array }
    }

    /// One of three numbers, by the sign. No outlier of an input survives that.
    pub fn normalised(&self, x: &Traced) -> Traced {
        let (b, level) = (&self.b, |it: f32| if it == 0.0 { 1.0 } else { 3.0 * it.signum() });
        let rest = b.select(b.less(x.value, 0.0).unwrap(), -3.0, 1.0).unwrap();
        let value = b.select(b.greater(x.value, 0.0).unwrap(), 3.0, rest).unwrap();
        Traced { value, array: Array::from_fn(&x.array.shape, |at| level(x.array.get(at))) }
    }

    pub fn operand(&mut self, shape: &[usize]) -> Traced {
        if self.rng.bool() { self.input(shape) } else { self.constant(shape) }
    }

    pub fn add(&self, x: &Traced, y: &Traced) -> Traced {
        let array = Array::from_fn(&x.array.shape, |at| x.array.get(at) + y.array.get(at));
        Traced { value: self.b.add(x.value, y.value).unwrap(), array }
    }

    /// Keeps later sums and products exact.
    pub fn clamp(&self, x: &Traced, low: f32, high: f32) -> Traced {
        let array = Array::from_fn(&x.array.shape, |at| x.array.get(at).clamp(low, high));
        Traced { value: self.b.clamp(x.value, f64::from(low), f64::from(high)).unwrap(), array }
    }

    pub fn transpose(&self, x: &Traced, order: &[usize]) -> Traced {
        let shape: Vec<usize> = order.iter().map(|&axis| x.array.shape[axis]).collect();
        let source = |at: &[usize]| -> Vec<usize> {
            (0..at.len()).map(|axis| at[order.iter().position(|&it| it == axis).unwrap()]).collect()
        };
        Traced {
            value: self.b.transpose(x.value, order).unwrap(),
            array: Array::from_fn(&shape, |at| x.array.get(&source(at))),
        }
    }

    /// The same numbers as `I16`. Where they fit, they go through bytes and a zero point, as quantised ones do.
    fn integers(&self, x: &Traced, rng: &mut Rng) -> Value {
        let (b, dtype) = (&self.b, if rng.bool() { DType::I8 } else { DType::U8 });
        let most = x.array.data.iter().fold(0.0, |most: f32, it| most.max(it.abs())) as i32;
        if most > 127 || rng.u32(..8) == 0 {
            return b.cast(x.value, DType::I16).unwrap();
        }
        let middle = if dtype == DType::I8 { 0 } else { 128 };
        let zero = middle + [0, most - 128, 127 - most][rng.usize(..3)];
        let bytes = b.cast(b.add(x.value, f64::from(zero)).unwrap(), dtype).unwrap();
        b.sub(b.cast(bytes, DType::I16).unwrap(), i64::from(zero)).unwrap()
    }

    fn in_some_type(&self, sides: [&Traced; 2], product: impl Fn(&Builder<'_>, Value, Value) -> Value) -> Value {
        let mut rng = self.rng.clone();
        let [x, y] = sides.map(|it| if self.integers { self.integers(it, &mut rng) } else { it.value });
        self.b.cast(product(&self.b, x, y), DType::F32).unwrap()
    }

    /// `y` has no more axes than `x`.
    pub fn matmul(&self, x: &Traced, y: &Traced) -> Traced {
        let last = x.array.shape.len() - 1;
        let shape = super::array::with(&x.array.shape, last, y.array.shape[y.array.shape.len() - 1]);
        let term = |at: &[usize], k| {
            x.array.get(&super::array::with(at, last, k)) * y.array.get(&super::array::with(at, last - 1, k))
        };
        let array = Array::from_fn(&shape, |at| (0..x.array.shape[last]).map(|k| term(at, k)).sum());
        Traced { value: self.in_some_type([x, y], |b, x, y| b.matmul(x, y).unwrap()), array }
    }

    pub fn conv(&self, x: &Traced, weights: &Traced, window: &Window) -> Traced {
        let (image, filter) = (&x.array.shape, &weights.array.shape);
        let groups = image[1] / filter[1];
        let places = |axis: usize| {
            let reach = (filter[2 + axis] - 1) * window.dilations[axis] + 1;
            (image[2 + axis] + window.pads[axis].0 + window.pads[axis].1 - reach) / window.strides[axis] + 1
        };
        let shape: Vec<usize> = [image[0], filter[0]].into_iter().chain((0..image.len() - 2).map(places)).collect();
        let term = |at: &[usize], tap: Vec<usize>| {
            let along = |axis: usize| {
                let padded = at[2 + axis] * window.strides[axis] + tap[1 + axis] * window.dilations[axis];
                padded.checked_sub(window.pads[axis].0).filter(|&index| index < image[2 + axis])
            };
            let channel = at[1] / (filter[0] / groups) * filter[1] + tap[0];
            let pixel: Vec<usize> =
                [Some(at[0]), Some(channel)].into_iter().chain((0..at.len() - 2).map(along)).collect::<Option<_>>()?;
            Some(x.array.get(&pixel) * weights.array.get(&[&at[1..2], &tap].concat()))
        };
        let array = Array::from_fn(&shape, |at| positions(&filter[1..]).filter_map(|tap| term(at, tap)).sum());

        let signed = |numbers: &[usize]| numbers.iter().map(|&it| it as i64).collect();
        let conv = Conv::new(signed(&window.strides), signed(&window.dilations), groups as i64);
        let (before, after): (Vec<_>, Vec<_>) = [(0, 0); 2].iter().chain(&window.pads).copied().unzip();
        let value = self.in_some_type([x, weights], |b, x, weights| {
            b.conv(b.pad(x, &sizes(before.clone()), &sizes(after.clone()), 0.0).unwrap(), weights, conv.clone())
                .unwrap()
        });
        Traced { value, array }
    }

    /// Returns the counters of the last recipe.
    pub fn check(self, outputs: &[Traced], recipes: &[Recipe<'_>]) -> Counters {
        let graph = self.b.finish(&outputs.iter().map(|it| it.value).collect::<Vec<_>>());
        let mut counters = Counters::default();
        for &recipe in recipes {
            counters = Counters::default();
            for (actual, expected) in run(&graph, recipe, &self.inputs, &mut counters).iter().zip(outputs) {
                let largest = expected.array.data.iter().fold(0.0, |largest: f32, it| largest.max(it.abs()));
                let allowed =
                    if count(&counters, "use-winograd", "transformed") > 0 { WINOGRAD_ERROR * largest } else { 0.0 };
                let wrong = actual
                    .data
                    .iter()
                    .zip(&expected.array.data)
                    .position(|(a, b)| !(a == b || (a - b).abs() <= allowed));
                assert!(
                    actual.shape == expected.array.shape && wrong.is_none(),
                    "seed {}, {:?}: shape {:?} differs at {wrong:?}\n{graph}",
                    self.seed,
                    recipe.target,
                    actual.shape,
                );
            }
        }
        counters
    }
}

fn run(graph: &Graph, recipe: Recipe<'_>, inputs: &[Tensor], counters: &mut Counters) -> Vec<Array> {
    let array = |it: Tensor| Array { data: it.elements().map(|it| it.to_f64() as f32).collect(), shape: it.shape };
    COMPILER.run_once(recipe, graph.clone(), inputs, counters).unwrap().into_iter().map(array).collect()
}
