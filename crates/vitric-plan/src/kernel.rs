//! What a step computes, apart from the buffers that it is given.

use std::ops::Index;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use vitric_graph::{Combine, DType, Forest};
use vitric_size::{Shape, Size, Var};
use vitric_text::TextOp;

use crate::formula::with_axes;
use crate::{Expr, ExprId, Formula, Place, Slot};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KernelId(u32);
entity_impl!(KernelId, "k");

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub kind: Kind,
    /// Only a nest, a suppression or blocks have more than one.
    pub stages: Vec<Stage>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The stages share their first `rows` axes, and all run on one row before any starts the next. Several stages
    /// that share none fill separate parts of a border, and each is a unit of work.
    Nest { rows: usize },
    /// The stage may read what it wrote, so its last `ordered` axes run in order, an element at a time.
    Serial { ordered: usize },
    /// The value holds one [`Expr::Product`]. The axes are `batch` that the right side depends on, then the rows, then
    /// the column. A convolution's left side and target are images.
    Product { batch: usize, convolution: bool },
    /// The target lies in panels, and the axes are its own. For [`Expr::Codes`] the depth has two: groups, and words.
    Pack,
    /// The target has [`crate::Encoding::Bytes`], and the axes are its own.
    Quantize,
    /// Along the axis before the last, the target gets the first of the positions that sort the values along the last.
    /// `scratch` has the size of [`sort_scratch`].
    Sort { descending: bool, scratch: Slot },
    /// [`vitric_graph::Op::Suppress`]. The axes are a sort's. The first stage has the scores, and its target gets the
    /// positions; each of the others copies one number of a box that is kept. `scratch` holds a pair for each box, and two more.
    Suppress { scratch: Slot },
    /// [`vitric_graph::Op::Walk`]. The axes are the target's own, and the value is an [`Expr::Procedure`].
    Trees(Combine),
    /// [`vitric_graph::Op::Text`], likewise. It has no code: the host does it.
    Text(Arc<TextOp>),
    /// Several kernels that run one after the other on each block of their work, while it is in a core's cache.
    Blocks(Arc<Blocks>),
    /// Copies the bytes of a buffer to its like in the other [`crate::Space`].
    Transfer,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Blocks {
    /// The variables that number the blocks.
    pub numbers: Vec<Var>,
    /// A variable for a block's length, and its value, where the last block may be shorter.
    pub length: Option<(Var, Size)>,
    /// Each part's kind, and how many of the stages are its own.
    pub parts: Vec<(Kind, usize)>,
}

impl Kind {
    /// For the kinds that write positions in the order of their values: the slot that they work in.
    pub fn ordering_scratch(&self) -> Option<Slot> {
        match *self {
            Kind::Sort { scratch, .. } | Kind::Suppress { scratch } => Some(scratch),
            _ => None,
        }
    }
}

impl Blocks {
    /// How many blocks there are along each of their numbers.
    pub fn counts(&self) -> Shape {
        self.numbers.iter().map(|number| number.end.clone()).collect()
    }
}

/// `target = value` at every position of `axes`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stage {
    pub formula: Formula,
    pub axes: Vec<ExprId>,
    pub target: Place,
    pub value: ExprId,
}

/// A sort that keeps at least one element in so many puts them all in order. Any other picks its few with a heap.
pub const SORTED_SHARE: i64 = 4;

/// The `I64` that a sort needs for each row: two pairs for each element that it holds, and for one more.
pub fn sort_scratch(count: &Size, length: &Size) -> Shape {
    vec![4.into(), length.minimum(count * SORTED_SHARE) + 1]
}

impl Stage {
    /// The target, then the loads.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        [&self.target].into_iter().chain(self.formula.loads())
    }

    pub fn places_mut(&mut self) -> impl Iterator<Item = &mut Place> {
        let loads = self.formula.exprs.values_mut().filter_map(|(expr, _)| match expr {
            Expr::Load(place) => Some(place),
            _ => None,
        });
        [&mut self.target].into_iter().chain(loads)
    }

    /// What its procedure reads, if that is its value.
    pub fn operands(&self) -> Vec<&Place> {
        let Expr::Procedure(operands) = self.formula.expr(self.value) else { return Vec::new() };
        operands.iter().filter_map(|&load| self.formula.place(load)).collect()
    }

    /// For trees: the slot of the keys, and those of the tables.
    pub fn forest(&self) -> Option<(Slot, Forest<Slot>)> {
        let slots = Vec::from_iter(self.operands().iter().map(|place| place.slot));
        let (&keys, tables) = slots.split_first()?;
        Some((keys, Forest::from_tables(tables.try_into().ok()?)))
    }

    pub fn sizes(&self) -> impl Iterator<Item = &Size> {
        self.target.index.iter().chain(self.formula.exprs.values().flat_map(|(expr, _)| expr.sizes()))
    }

    /// Replaces axes by expressions, all at once.
    pub fn substitute(&mut self, replacements: &[(ExprId, Size)]) {
        let inner = self.formula.exprs.values_mut().flat_map(|(expr, _)| expr.sizes_mut());
        for size in self.target.index.iter_mut().chain(inner) {
            *size = with_axes(size, replacements);
        }
    }

    /// With only the expressions that it needs, each after those that it reads.
    pub(crate) fn pruned(&self) -> Self {
        let (mut formula, mut copies) = (Formula::default(), SecondaryMap::new());
        let mut copy = |id| formula.adopt(&self.formula, id, &mut copies);
        let axes = self.axes.iter().map(|&axis| copy(axis)).collect();
        let (value, mut target) = (copy(self.value), self.target.clone());
        target.index.iter_mut().for_each(|size| *size = formula.adopt_size(&self.formula, size, &mut copies));
        Self { formula, axes, target, value }
    }

    /// The axis of `place` that is just the stage's axis at `position`.
    pub fn runs_along(&self, position: usize, place: &Place) -> Option<usize> {
        let index = self.formula.index(self.axes[position]);
        place.index.iter().position(|it| *it == index)
    }

    /// Of a serial stage's axes, those along which no element meets another's place in the target; and the rest.
    pub fn independent_axes(&self, ordered: usize) -> (Vec<ExprId>, Vec<ExprId>) {
        let is_independent = |&axis: &ExprId| {
            let follows = |index: &Size| !(index - self.formula.index(axis)).any_var(&mut |var| var.is_index());
            let mut own = self.formula.loads().filter(|place| place.slot == self.target.slot);
            let along = self.target.index.iter().position(follows);
            self.axes[..self.axes.len() - ordered].contains(&axis)
                || along.is_some_and(|at| own.all(|place| place.index[at] == self.target.index[at]))
        };
        self.axes.iter().copied().partition(is_independent)
    }

    /// Whether a place is each element of `shape` in turn, as the axes go by.
    pub fn spans(&self, place: &Place, shape: &[Size]) -> bool {
        let mut axes = self.axes.iter();
        let mut follows = |(index, size): (&Size, &Size)| {
            size.is(1)
                || axes.next().is_some_and(|&it| self.formula.extent(it) == size && self.formula.index(it) == *index)
        };
        place.index.iter().zip(shape).all(&mut follows) && axes.next().is_none()
    }
}

impl Kernel {
    pub fn single(kind: Kind, stage: Stage) -> Self {
        Self { kind, stages: vec![stage] }
    }

    /// Copies slot 1 to slot 0.
    pub fn copy(dtype: DType, shape: &Shape) -> Self {
        let mut formula = Formula::default();
        let (axes, index) = formula.axes_over(shape);
        let value = formula.add(Expr::Load(Place { slot: Slot::from_u32(1), index: index.clone() }), dtype);
        Self::single(
            Kind::Nest { rows: 0 },
            Stage { formula, axes, target: Place { slot: Slot::from_u32(0), index }, value },
        )
    }

    /// The only stage of a plain nest.
    pub fn as_map(&self) -> Option<&Stage> {
        (self.kind == Kind::Nest { rows: 0 } && self.stages.len() == 1).then(|| &self.stages[0])
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.stages.iter().flat_map(Stage::places)
    }

    pub fn places_mut(&mut self) -> impl Iterator<Item = &mut Place> {
        self.stages.iter_mut().flat_map(Stage::places_mut)
    }

    /// Numbers the slots that its places use from 0, and gives the old slot of each.
    pub(crate) fn renumber_slots(&mut self) -> Vec<Slot> {
        let mut old = Vec::new();
        for place in self.places_mut() {
            old.extend(Some(place.slot).filter(|slot| !old.contains(slot)));
            place.slot = Slot::from_u32(old.iter().take_while(|&&slot| slot != place.slot).count() as u32);
        }
        old
    }

    /// Only those have a choice.
    pub fn is_winograd_transform(&self) -> bool {
        self.stages.iter().any(|stage| stage.formula.choice().is_some())
    }

    pub fn text(&self) -> Option<&Arc<TextOp>> {
        if let Kind::Text(op) = &self.kind { Some(op) } else { None }
    }

    pub fn can_fail(&self) -> bool {
        self.stages.iter().any(|stage| stage.formula.exprs.keys().any(|id| stage.formula.is_checked(id)))
    }
}

/// The plan's kernels. Equal ones are stored once.
#[derive(Clone, Debug, Default)]
pub struct Kernels {
    list: PrimaryMap<KernelId, Arc<Kernel>>,
    ids: FxHashMap<Arc<Kernel>, KernelId>,
}

impl Kernels {
    pub fn intern(&mut self, kernel: impl Into<Arc<Kernel>>) -> KernelId {
        *self.ids.entry(kernel.into()).or_insert_with_key(|kernel| self.list.push(kernel.clone()))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (KernelId, &Arc<Kernel>)> {
        self.list.iter()
    }
}

impl Index<KernelId> for Kernels {
    type Output = Arc<Kernel>;

    fn index(&self, id: KernelId) -> &Arc<Kernel> {
        &self.list[id]
    }
}
