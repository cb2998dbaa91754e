//! The core operations. A node's result types are part of its meaning: they give a view or a cast its target.

use std::sync::Arc;

use vitric_size::{Size, Symbol};
use vitric_text::TextOp;

use crate::{DType, MapOp, RegionId, Tensor, View};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Constant(Tensor),
    /// The size, as an `I64` scalar.
    Size(Size),
    /// The `I64` vector 0, 1, 2, ...
    Iota,
    /// All operands have the result's shape: broadcasting is a view.
    Map(MapOp),
    View(View),
    /// Drops `axes`, which ascend. No elements give the identity.
    Reduce {
        combine: Combine,
        axes: Vec<usize>,
    },
    /// `[batch.., m, k]` by `[batch.., k, n]`. Operands and result have one type, which is not `F16` or `BF16`; or the
    /// result is `I32`, from `I16` by `I16`, or from `I8` or `U8` by `I8`.
    MatMul(Leeway),
    /// `[batch, channels, space..]` by `[filters, channels / groups, taps..]`, with types as for `MatMul`.
    /// It has no border of its own: padding is a view.
    Conv(Conv),
    /// A tensor, then an `I64` index for each of its axes; the indices have the result's shape. One outside `0..size`
    /// fails the run. An index that is a view of `Iota` is free.
    Gather,
    /// A tensor, updates, then an `I64` index for each axis of the tensor; the indices have the updates' shape and are
    /// checked as in `Gather`. In row-major order, each update replaces its element or is combined with it.
    Scatter(Option<Combine>),
    Concat {
        axis: usize,
    },
    /// Each element combined with all before it along the axis.
    Scan {
        combine: Combine,
        axis: usize,
    },
    /// The `I64` positions that put each row along the axis in order. Equal elements keep theirs; NaN is the greatest.
    /// The result may be shorter along the axis, and then has only the first.
    Sort {
        axis: usize,
        descending: bool,
    },
    /// Non-maximum suppression. It takes scores `[batch, classes, boxes]`, of which NaN is no candidate, and
    /// [`BOX_NUMBERS`] tensors `[batch, boxes]`. Each row gets the `I64` positions of the boxes that are kept, the best
    /// first, and -1 behind them.
    Suppress,
    /// Takes each row down each tree of a [`Forest`](crate::Forest), and combines the leaves of each group of trees in
    /// their order. It takes `U32` keys `[rows, columns]` and the forest's tables, and gives `[rows, groups, width]`.
    Walk(Combine),
    /// What only the host can do with strings. It is never worked out when compiling.
    Text(Arc<TextOp>),
    /// Defines a symbol as its operand, an `I64` scalar, and has no result. The run fails outside the symbol's range.
    Measure(Symbol),
    /// Fails the run with this message unless its operand, a `Bool` scalar, holds. It has no result, and lives by being
    /// among its region's effects.
    Assert(Arc<str>),
    If(If),
    Loop(Loop),
}

/// A shortcut that a product may take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Leeway {
    #[default]
    None,
    /// To round a left side of floats to 8 bits, with a scale for each run of up to 128 elements along a row.
    Bytes,
    /// To sum products of `U8` and `I8` in 16 bits, two neighbours at a time. The weights are too small to overflow that.
    Pairs,
    /// To round both sides to float16, which is what the model says that they are.
    Halves,
}

/// As the map of the same name. On `Bool`, `Min` is "all" and `Max` is "any".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    Add,
    Mul,
    Min,
    Max,
}

impl Combine {
    pub const ALL: [Combine; 4] = [Combine::Add, Combine::Mul, Combine::Min, Combine::Max];

    pub fn map(self) -> MapOp {
        match self {
            Combine::Add => MapOp::Add,
            Combine::Mul => MapOp::Mul,
            Combine::Min => MapOp::Min,
            Combine::Max => MapOp::Max,
        }
    }

    /// As [`Combine::map`], but also for `Bool`.
    pub fn map_on(self, dtype: DType) -> MapOp {
        match (self, dtype) {
            (Combine::Min, DType::Bool) => MapOp::And,
            (Combine::Max, DType::Bool) => MapOp::Or,
            _ => self.map(),
        }
    }

    pub fn accepts(self, dtype: DType) -> bool {
        self.map().accepts(dtype) || (dtype == DType::Bool && matches!(self, Combine::Min | Combine::Max))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Conv {
    pub strides: Vec<i64>,
    pub dilations: Vec<i64>,
    pub groups: i64,
    pub leeway: Leeway,
}

/// Takes a `Bool` scalar, and gives the results of one branch. Branches have no parameters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct If {
    pub then: RegionId,
    pub otherwise: RegionId,
    /// Where a result's size is one of these, it takes the size from the branch. Its other sizes equal both branches'
    /// own, and mention no symbol that is defined inside them.
    pub defines: Vec<Symbol>,
}

/// | | First | Then |
/// | --- | --- | --- |
/// | Operands; the body's parameters; the node's results | The state | In the results, what each trip emitted, stacked on a new first axis |
/// | The body's results | The next state | What the trip emits |
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    pub body: RegionId,
    /// The most trips, which is not negative.
    pub limit: Option<Size>,
    /// Whether the first state is a `Bool` scalar that must hold before each trip.
    pub conditional: bool,
    /// The trips made so far: in the body, this trip's number. Stacked results have `limit` rows where the loop is not
    /// conditional, and otherwise this many.
    pub trips: Symbol,
    /// Where a size of a state (the same in parameter and result) or of a stacked row is one of these, it takes the
    /// size from the value that arrives; a row's is 0 before the first trip. Other sizes never change.
    pub defines: Vec<Symbol>,
}

impl Leeway {
    pub const ALL: [Leeway; 4] = [Leeway::None, Leeway::Bytes, Leeway::Pairs, Leeway::Halves];

    /// What operands of this type allow by themselves.
    pub fn of(dtype: DType) -> Self {
        if dtype == DType::F16 { Leeway::Halves } else { Leeway::None }
    }
}

impl Conv {
    pub fn new(strides: Vec<i64>, dilations: Vec<i64>, groups: i64) -> Self {
        Self { strides, dilations, groups, leeway: Leeway::None }
    }
}

impl Op {
    pub fn leeway(&self) -> Leeway {
        match self {
            Op::MatMul(leeway) | Op::Conv(Conv { leeway, .. }) => *leeway,
            _ => Leeway::None,
        }
    }

    pub fn regions(&self) -> impl Iterator<Item = RegionId> + use<> {
        let regions = match self {
            Op::If(it) => [Some(it.then), Some(it.otherwise)],
            Op::Loop(it) => [Some(it.body), None],
            _ => [None, None],
        };
        regions.into_iter().flatten()
    }

    /// Whether the operation itself can fail a run, where its result has this type.
    pub fn may_fail(&self, dtype: DType) -> bool {
        match self {
            Op::Map(MapOp::Div | MapOp::Rem) => dtype.is_integer(),
            op => matches!(op, Op::Gather | Op::Scatter(_) | Op::Text(_) | Op::Measure(_) | Op::Assert(_)),
        }
    }

    /// The sizes in the operation itself, apart from those in its types.
    pub fn sizes(&self) -> impl Iterator<Item = &Size> {
        let (first, second): (&[Size], &[Size]) = match self {
            Op::Size(size) => (std::slice::from_ref(size), &[]),
            Op::View(View::Slice { starts, steps }) => (starts, steps),
            Op::View(View::Pad { before }) => (before, &[]),
            Op::Loop(it) => (it.limit.as_slice(), &[]),
            _ => (&[], &[]),
        };
        first.iter().chain(second)
    }

    pub fn sizes_mut(&mut self) -> impl Iterator<Item = &mut Size> {
        let (first, second): (&mut [Size], &mut [Size]) = match self {
            Op::Size(size) => (std::slice::from_mut(size), &mut []),
            Op::View(View::Slice { starts, steps }) => (starts, steps),
            Op::View(View::Pad { before }) => (before, &mut []),
            Op::Loop(it) => (it.limit.as_mut_slice(), &mut []),
            _ => (&mut [], &mut []),
        };
        first.iter_mut().chain(second)
    }

    /// The symbols whose values come from this operation.
    pub fn defines(&self) -> impl Iterator<Item = Symbol> {
        let (first, rest): (_, &[Symbol]) = match self {
            Op::Measure(symbol) => (Some(*symbol), &[]),
            Op::If(it) => (None, &it.defines),
            Op::Loop(it) => (Some(it.trips), &it.defines),
            _ => (None, &[]),
        };
        first.into_iter().chain(rest.iter().copied())
    }
}

/// What [`Op::Suppress`] knows of a box: its least and greatest coordinate along one axis, the same along the other, and the
/// intersection over union above which it suppresses another.
pub const BOX_NUMBERS: usize = 5;
