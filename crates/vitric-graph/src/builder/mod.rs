//! The checked way to make a graph: it works out each result's type, and refuses what does not fit.
//!
//! Methods take `&self`, so that calls nest as formulas do: `b.div(x, b.add(b.abs(x)?, 1.0)?)`.

/// Refuses with this message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::Error(format!($($message)*)));
        }
    };
}

mod ahead;
mod broadcast;
mod control;
mod guarding;
mod indexing;
mod known;
mod maps;
mod once;
mod products;
mod sizes;
mod text;
mod views;

use std::cell::{Cell, Ref, RefCell};

use bytes::Bytes;
use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use vitric_pass::Origin;
use vitric_size::{Shape, Size, Symbol, Var};

pub use ahead::{Ahead, Need};
pub use guarding::Guarding;
pub use maps::Operand;
pub(crate) use text::text_types;

use crate::follow::Elements;
use crate::limits::{self, MOST_ELEMENTS_READ};
use crate::{DType, Evaluator, Graph, Guard, Literal, NodeId, Op, RegionId, Source, Tensor, TensorType, Value};

/// Why a model's operation cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An input of the graph, as the call that it is compiled for has it.
#[derive(Clone, Debug)]
pub struct Input<'a> {
    pub dtype: DType,
    pub shape: &'a [usize],
    /// The elements, if they may be read when sizes or axes depend on them. Those of a large input never are.
    pub data: Option<&'a [u8]>,
    /// The axes whose sizes become symbols. The others are guarded. With a call at hand and [`Guarding::Freely`], a
    /// symbol can be 1 only if its example is.
    pub symbolic_axes: &'a [usize],
    /// Those among them whose symbols can be 0. On any other, a size of 0 is guarded.
    pub empty_axes: &'a [usize],
    /// Whether the elements change between calls, so that they are guarded only where nothing else will do.
    pub values_vary: bool,
}

struct Example {
    input: usize,
    tensor: Tensor,
    varies: bool,
}

pub struct Builder<'a> {
    evaluator: &'a dyn Evaluator,
    graph: RefCell<Graph>,
    region: Cell<RegionId>,
    origin: RefCell<Origin>,
    notes: RefCell<Notes>,
    ahead: Option<Ahead>,
    guarding: Cell<Guarding>,
    may_resume: Cell<bool>,
    lacks_data: Cell<bool>,
}

/// What has been learnt about the graph so far.
#[derive(Default)]
struct Notes {
    /// What [`Builder::once`] has made.
    made: FxHashMap<once::Key, Vec<Value>>,
    examples: FxHashMap<Value, Example>,
    /// Values that depend on a large input or on control flow.
    unknowable: EntitySet<Value>,
    followed: FxHashMap<Value, (known::Means, Elements)>,
    /// The region in which each computed symbol is defined.
    homes: FxHashMap<Symbol, RegionId>,
    /// The trip numbers of the loops whose bodies are being built, outermost first.
    trips: Vec<Symbol>,
    /// The result of each broadcast that is settled only at run time.
    broadcasts: FxHashMap<(Size, Size), Size>,
    /// The revision of the facts that the graph's sizes are in terms of.
    revision: u32,
    /// The first thing that a graph built ahead of time has had to do without.
    need: Option<Need>,
}

impl<'a> Builder<'a> {
    pub fn new(evaluator: &'a dyn Evaluator) -> Self {
        Self {
            evaluator,
            graph: RefCell::default(),
            region: Cell::new(Graph::TOP),
            origin: RefCell::default(),
            notes: RefCell::default(),
            ahead: None,
            guarding: Cell::default(),
            may_resume: Cell::new(false),
            lacks_data: Cell::new(false),
        }
    }

    pub fn finish(self, outputs: &[Value]) -> Graph {
        let mut graph = self.graph.into_inner();
        graph.regions[Graph::TOP].results = outputs.to_vec();
        graph
    }

    /// The graph so far. Nothing may be built while this is held.
    pub fn graph(&self) -> Ref<'_, Graph> {
        self.graph.borrow()
    }

    /// Sets the origin of the nodes made from here on, and gives the one before.
    pub fn set_origin(&self, origin: Origin) -> Origin {
        self.graph.borrow_mut().imported.extend(origin.nodes());
        self.origin.replace(origin)
    }

    /// Adds the next input, with guards on its type and its fixed sizes.
    pub fn input(&self, example: Input) -> Value {
        let (mut graph, mut notes) = (self.graph.borrow_mut(), self.notes.borrow_mut());
        let (input, dtype) = (graph.regions[Graph::TOP].params.len(), example.dtype);
        let facts = &mut graph.facts;
        facts.guard(Guard::Type { input, dtype, rank: example.shape.len() });
        let size_of = |(axis, &size): (usize, &usize)| {
            let least = match size {
                _ if example.empty_axes.contains(&axis) => 0,
                2.. if self.ahead.is_none() && self.guards_freely() => 2,
                _ => 1,
            };
            if size as i64 >= least && example.symbolic_axes.contains(&axis) {
                let symbol = facts.declare(Source::InputSize { input, axis }, least, Some(size as i64));
                return facts.size(symbol);
            }
            facts.guard(Guard::Size { input, axis, size });
            Size::from(size as i64)
        };
        let shape = example.shape.iter().enumerate().map(size_of).collect();
        let value = graph.add_param(Graph::TOP, TensorType { dtype, shape });
        let is_small =
            example.shape.iter().fold(1, |count: usize, &size| count.saturating_mul(size)) <= MOST_ELEMENTS_READ;
        if let Some(data) = example.data.filter(|_| is_small) {
            let tensor = Tensor { dtype, shape: example.shape.to_vec(), data: Bytes::copy_from_slice(data) };
            notes.examples.insert(value, Example { input, tensor, varies: example.values_vary });
        } else {
            notes.unknowable.insert(value);
        }
        value
    }

    /// Adds an input that the runtime supplies, and that therefore needs no guard.
    pub fn implicit_input(&self, ty: TensorType) -> Value {
        let value = self.graph.borrow_mut().add_param(Graph::TOP, ty);
        self.notes.borrow_mut().unknowable.insert(value);
        value
    }

    pub fn ty(&self, value: Value) -> TensorType {
        self.graph().ty(value).clone()
    }

    pub fn dtype(&self, value: Value) -> DType {
        self.graph().ty(value).dtype
    }

    pub fn shape(&self, value: Value) -> Shape {
        self.graph().ty(value).shape.clone()
    }

    pub fn rank(&self, value: Value) -> usize {
        self.graph().ty(value).shape.len()
    }

    /// The size of an axis that the value is known to have.
    pub fn size(&self, value: Value, axis: usize) -> Size {
        self.graph().ty(value).shape[axis].clone()
    }

    /// Says about how large a size is likely to be, if it is a symbol.
    pub fn hint(&self, size: &Size, likely: i64) {
        if let Some(vitric_size::Name::Symbol(symbol)) = size.as_var().map(|var| var.name) {
            self.graph.borrow_mut().facts.set_hint(symbol, likely);
        }
    }

    /// The shape of a value that must have `N` axes.
    pub fn dims<const N: usize>(&self, value: Value) -> Result<[Size; N]> {
        self.shape(value).try_into().map_err(|_| Error(format!("expected {N} axes, found {}", self.ty(value))))
    }

    /// One of the value's axes, counted from the end where it is negative.
    pub fn axis(&self, value: Value, axis: i64) -> Result<usize> {
        let rank = self.rank(value) as i64;
        ensure!((-rank..rank).contains(&axis), "{} has no axis {axis}", self.ty(value));
        Ok(axis.rem_euclid(rank) as usize)
    }

    pub fn constant(&self, tensor: Tensor) -> Value {
        assert_ne!(tensor.dtype, DType::String, "a graph holds only the numbers of strings");
        let ty = tensor.ty();
        self.push(Op::Constant(tensor), &[], ty)
    }

    pub fn scalar(&self, dtype: DType, number: f64) -> Value {
        self.constant(Tensor::scalar(Literal::from_f64(dtype, number)))
    }

    /// A constant `I64` vector.
    pub fn integers(&self, numbers: &[i64]) -> Value {
        let elements = numbers.iter().map(|&number| Literal::from_i64(DType::I64, number));
        self.constant(Tensor::from_literals(DType::I64, vec![numbers.len()], elements))
    }

    /// A constant vector.
    pub fn vector(&self, dtype: DType, numbers: &[f64]) -> Value {
        let elements = numbers.iter().map(|&number| Literal::from_f64(dtype, number));
        self.constant(Tensor::from_literals(dtype, vec![numbers.len()], elements))
    }

    fn check_axis(&self, value: Value, axis: usize) -> Result<()> {
        self.axis(value, axis as i64).map(drop)
    }

    /// Adds a node whose shape the model has chosen.
    fn push_checked(&self, op: Op, operands: &[Value], ty: TensorType) -> Result<Value> {
        for size in &ty.shape {
            self.require_at_most(0, size, "a size must not be negative")?;
        }
        self.check_extent(&ty.shape)?;
        for size in op.sizes() {
            ensure!(
                limits::magnitude(size, self.example(size)) < Var::LIMIT,
                "the position {size} is too large: the limit is 2^47"
            );
        }
        Ok(self.push(op, operands, ty))
    }

    fn check_extent(&self, shape: &[Size]) -> Result<()> {
        limits::check_shape(shape, |size| self.example(size))
    }

    fn push(&self, op: Op, operands: &[Value], ty: TensorType) -> Value {
        let node = self.push_node(op, operands, [ty]);
        self.graph().nodes[node].results[0]
    }

    fn push_node(&self, mut op: Op, operands: &[Value], types: impl IntoIterator<Item = TensorType>) -> NodeId {
        let (graph, notes) = (&mut *self.graph.borrow_mut(), &mut *self.notes.borrow_mut());
        let unknowable = op.regions().next().is_some() || operands.iter().any(|&it| notes.unknowable.contains(it));
        graph.facts.restate(op.sizes_mut());
        let node = graph.add_node(self.region.get(), op, operands, types, self.origin.borrow().clone());
        for &result in &graph.nodes[node].results {
            graph.facts.restate(&mut graph.values[result].0.shape);
            if unknowable {
                notes.unknowable.insert(result);
            }
        }
        node
    }
}
