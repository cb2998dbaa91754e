//! What one element of a result is, as an expression over loop positions.
//!
//! Views have no form here: they have become the index arithmetic of the loads. The variable `iN` in a size stands for
//! expression `N`, which is an [`Expr::Axis`] or an [`Expr::Position`].

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;
use vitric_graph::{Combine, DType, Literal, MapOp};
use vitric_size::{Name, Shape, Size, Var};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExprId(u32);
entity_impl!(ExprId, "e");

/// A kernel's name for one of the buffers that a call hands it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u32);
entity_impl!(Slot, "$");

/// An element of a buffer, whatever its layout.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub slot: Slot,
    pub index: Shape,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// A loop position below this extent.
    Axis(Size),
    /// An index that comes from data. The run fails unless it is in `0..end`.
    Position {
        index: ExprId,
        end: Size,
    },
    Literal(Literal),
    Size(Size),
    Load(Place),
    Map(MapOp, SmallVec<[ExprId; 3]>),
    /// `inside` where each index is in `0..end`; it may be invalid elsewhere.
    Guard {
        ranges: Vec<(Size, Size)>,
        inside: ExprId,
        outside: ExprId,
    },
    Reduce {
        combine: Combine,
        axes: Vec<ExprId>,
        body: ExprId,
    },
    /// The option that an axis of the stage selects. All are worked out together, so they can share their parts.
    Choice {
        axis: ExprId,
        options: Vec<ExprId>,
    },
    /// The sum over `depth` of the products of two loads, which a product kernel works out a tile at a time.
    Product {
        depth: Vec<ExprId>,
        left: ExprId,
        right: ExprId,
    },
    /// What packing stores for weights in [`crate::Groups`]: a word of codes, then the parameters of its group.
    Codes(SmallVec<[ExprId; 3]>),
    /// What the kernel's kind makes of whole tensors. Each operand is a load over axes of its own. All of the
    /// kernel's buffers lie plainly.
    Procedure(SmallVec<[ExprId; 3]>),
}

/// Expressions, each after all that it reads other than axes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Formula {
    pub exprs: PrimaryMap<ExprId, (Expr, DType)>,
}

/// What each expression of one formula has become in another.
type Copies = SecondaryMap<ExprId, Option<ExprId>>;

impl ExprId {
    pub fn name(self) -> Name {
        Name::Index(self.0)
    }

    /// The expression that an index variable stands for.
    pub fn of(var: &Var) -> Option<Self> {
        match var.name {
            Name::Index(number) => Some(Self(number)),
            Name::Symbol(_) | Name::Block(_) => None,
        }
    }
}

impl Expr {
    pub fn operands(&self) -> SmallVec<[ExprId; 3]> {
        match self {
            Expr::Axis(_) | Expr::Literal(_) | Expr::Size(_) | Expr::Load(_) => SmallVec::new(),
            Expr::Position { index: only, .. } | Expr::Reduce { body: only, .. } => [*only].into_iter().collect(),
            Expr::Map(_, operands) | Expr::Codes(operands) | Expr::Procedure(operands) => operands.clone(),
            Expr::Choice { axis, options } => options.iter().chain([axis]).copied().collect(),
            Expr::Guard { inside: a, outside: b, .. } | Expr::Product { left: a, right: b, .. } => {
                [*a, *b].into_iter().collect()
            }
        }
    }

    /// Replaces the expressions that it names, other than in its sizes.
    pub(crate) fn rename(&mut self, new: impl Fn(ExprId) -> ExprId) {
        let (list, single): (&mut [ExprId], Vec<&mut ExprId>) = match self {
            Expr::Axis(_) | Expr::Literal(_) | Expr::Size(_) | Expr::Load(_) => return,
            Expr::Position { index, .. } => (&mut [], vec![index]),
            Expr::Map(_, operands) | Expr::Codes(operands) | Expr::Procedure(operands) => (operands, vec![]),
            Expr::Guard { inside, outside, .. } => (&mut [], vec![inside, outside]),
            Expr::Reduce { axes: list, body: one, .. } | Expr::Choice { options: list, axis: one } => (list, vec![one]),
            Expr::Product { depth, left, right } => (depth, vec![left, right]),
        };
        list.iter_mut().chain(single).for_each(|id| *id = new(*id));
    }

    /// The axes that it loops over itself.
    pub fn own_axes(&self) -> &[ExprId] {
        match self {
            Expr::Reduce { axes, .. } | Expr::Product { depth: axes, .. } => axes,
            _ => &[],
        }
    }

    pub fn sizes(&self) -> SmallVec<[&Size; 4]> {
        match self {
            Expr::Axis(size) | Expr::Size(size) | Expr::Position { end: size, .. } => [size].into_iter().collect(),
            Expr::Load(place) => place.index.iter().collect(),
            Expr::Guard { ranges, .. } => ranges.iter().flat_map(|(index, end)| [index, end]).collect(),
            Expr::Literal(_)
            | Expr::Map(..)
            | Expr::Codes(_)
            | Expr::Procedure(_)
            | Expr::Choice { .. }
            | Expr::Reduce { .. }
            | Expr::Product { .. } => SmallVec::new(),
        }
    }

    pub fn sizes_mut(&mut self) -> SmallVec<[&mut Size; 4]> {
        match self {
            Expr::Axis(size) | Expr::Size(size) | Expr::Position { end: size, .. } => [size].into_iter().collect(),
            Expr::Load(place) => place.index.iter_mut().collect(),
            Expr::Guard { ranges, .. } => ranges.iter_mut().flat_map(|(index, end)| [index, end]).collect(),
            Expr::Literal(_)
            | Expr::Map(..)
            | Expr::Codes(_)
            | Expr::Procedure(_)
            | Expr::Choice { .. }
            | Expr::Reduce { .. }
            | Expr::Product { .. } => SmallVec::new(),
        }
    }
}

impl Formula {
    pub fn add(&mut self, expr: Expr, dtype: DType) -> ExprId {
        self.exprs.push((expr, dtype))
    }

    pub fn axis(&mut self, extent: Size) -> ExprId {
        self.add(Expr::Axis(extent), DType::I64)
    }

    /// An axis for each size other than 1, and the position that they span.
    pub fn axes_over(&mut self, shape: &[Size]) -> (Vec<ExprId>, Shape) {
        let mut axes = Vec::new();
        let mut index_along = |size: &Size| {
            if size.is(1) {
                return Size::ZERO;
            }
            axes.push(self.axis(size.clone()));
            self.index(axes[axes.len() - 1])
        };
        let position = shape.iter().map(&mut index_along).collect();
        (axes, position)
    }

    /// An axis for every size, even one of 1, and the position that they span.
    pub fn all_axes(&mut self, shape: &[Size]) -> (Vec<ExprId>, Shape) {
        let axes: Vec<_> = shape.iter().map(|size| self.axis(size.clone())).collect();
        let position = axes.iter().map(|&axis| self.index(axis)).collect();
        (axes, position)
    }

    /// Copies in another formula, and returns what became of `root`. The axes in `indices` are replaced by those sizes,
    /// and the expressions in `given` by ones that are here already.
    pub fn graft(
        &mut self,
        other: &Formula,
        root: ExprId,
        indices: &[(ExprId, Size)],
        given: &[(ExprId, ExprId)],
    ) -> ExprId {
        let mut copies = Copies::new();
        given.iter().for_each(|&(theirs, ours)| copies[theirs] = Some(ours));
        for (id, (expr, dtype)) in &other.exprs {
            if copies[id].is_some() || replacement(indices, id).is_some() {
                continue;
            }
            let (mut expr, copy) = (expr.clone(), |id: ExprId| copies[id].expect("an expression follows its parts"));
            expr.rename(copy);
            for size in expr.sizes_mut() {
                *size = size.substitute(&mut |var| {
                    let id = ExprId::of(var)?;
                    replacement(indices, id).or_else(|| Some(Var { name: copy(id).name(), ..var.clone() }.into()))
                });
            }
            copies[id] = Some(self.add(expr, *dtype));
        }
        copies[root].expect("the root is copied or given")
    }

    /// Copies in one expression of another formula, after all that it needs.
    pub(crate) fn adopt(&mut self, other: &Formula, id: ExprId, copies: &mut Copies) -> ExprId {
        if let Some(copy) = copies[id] {
            return copy;
        }
        let (mut expr, dtype) = other.exprs[id].clone();
        for &part in expr.own_axes().iter().chain(&expr.operands()) {
            self.adopt(other, part, copies);
        }
        expr.rename(|part| copies[part].expect("it has just been copied"));
        expr.sizes_mut().into_iter().for_each(|size| *size = self.adopt_size(other, size, copies));
        *copies[id].insert(self.add(expr, dtype))
    }

    pub(crate) fn adopt_size(&mut self, other: &Formula, size: &Size, copies: &mut Copies) -> Size {
        size.substitute(&mut |var| {
            Some(Var { name: self.adopt(other, ExprId::of(var)?, copies).name(), ..var.clone() }.into())
        })
    }

    /// The axis that a choice selects by, and its number of options. A formula has no more than one.
    pub fn choice(&self) -> Option<(ExprId, usize)> {
        self.exprs.values().find_map(|(expr, _)| match expr {
            Expr::Choice { axis, options } => Some((*axis, options.len())),
            _ => None,
        })
    }

    pub fn expr(&self, id: ExprId) -> &Expr {
        &self.exprs[id].0
    }

    pub fn dtype(&self, id: ExprId) -> DType {
        self.exprs[id].1
    }

    /// Of an axis or a position.
    pub fn extent(&self, id: ExprId) -> &Size {
        match self.expr(id) {
            Expr::Axis(end) | Expr::Position { end, .. } => end,
            other => panic!("{other:?} is not an index"),
        }
    }

    pub fn extents(&self, axes: &[ExprId]) -> Shape {
        axes.iter().map(|&axis| self.extent(axis).clone()).collect()
    }

    /// An axis or a position, for use in sizes.
    pub fn index(&self, id: ExprId) -> Size {
        let extent = self.extent(id);
        if extent.is(1) { Size::ZERO } else { Var::index(id.0, extent.clone()).into() }
    }

    pub fn loads(&self) -> impl Iterator<Item = &Place> {
        self.exprs.values().filter_map(|(expr, _)| match expr {
            Expr::Load(place) => Some(place),
            _ => None,
        })
    }

    /// The place that a load reads.
    pub fn place(&self, id: ExprId) -> Option<&Place> {
        match self.expr(id) {
            Expr::Load(place) => Some(place),
            _ => None,
        }
    }

    /// Whether `root` depends on `part`, through operands or the variables of sizes.
    pub fn reads(&self, root: ExprId, part: ExprId) -> bool {
        let (mut pending, mut seen) = (vec![root], EntitySet::new());
        while let Some(id) = pending.pop() {
            if id == part {
                return true;
            }
            if id > part && seen.insert(id) {
                pending.extend(self.expr(id).operands());
                self.expr(id).sizes().iter().for_each(|size| size.each_var(&mut |var| pending.extend(ExprId::of(var))));
            }
        }
        false
    }

    /// Whether evaluating the expression itself can fail the run.
    pub fn is_checked(&self, id: ExprId) -> bool {
        match self.expr(id) {
            Expr::Position { .. } => true,
            Expr::Map(MapOp::Div | MapOp::Rem, operands) if self.dtype(id).is_integer() => {
                !matches!(self.expr(operands[1]), Expr::Literal(divisor) if divisor.bits != 0)
            }
            _ => false,
        }
    }
}

/// A size with some axes replaced, all at once.
pub(crate) fn with_axes(size: &Size, indices: &[(ExprId, Size)]) -> Size {
    size.substitute(&mut |var| replacement(indices, ExprId::of(var)?))
}

fn replacement(indices: &[(ExprId, Size)], axis: ExprId) -> Option<Size> {
    indices.iter().find(|it| it.0 == axis).map(|it| it.1.clone())
}

/// What `size` gains from lane to lane, within any run of `lanes` positions along `axis` that starts at a multiple of
/// `lanes`. An index that is divided into longer blocks, such as attention heads, has such a stride but no overall one.
pub fn lane_stride(size: &Size, axis: Name, lanes: i64) -> Option<Size> {
    size.stride(axis).or_else(|| {
        let (run, lane) = (Var::index(u32::MAX - 1, Var::LIMIT.into()), Var::index(u32::MAX, lanes.into()));
        size.with(axis, &(Size::from(run) * lanes + lane.clone())).stride(lane.name)
    })
}
