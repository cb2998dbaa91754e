//! The graph of layouts. A layout is what some pointer points to, as far as the accesses through it tell.

mod build;

use std::fmt::{self, Display, Formatter};

use cranelift_entity::{PrimaryMap, entity_impl};
use vitric_pass::Ir;

pub use self::build::trace_addresses;
use crate::Primitive;
use crate::survey::Survey;
use crate::trace::Base;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LayoutId(u32);
entity_impl!(LayoutId, "L");

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Record,
    Union,
    /// What one load or store moves: an element, or a vector of them.
    Leaf(Primitive),
    /// It has become this one.
    Merged(LayoutId),
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Layout {
    pub kind: Kind,
    pub name: Option<String>,
    /// `None` where a run decides it.
    pub size: Option<i64>,
    /// One past the last byte that is accessed through it. Unlike the size, this does not rest on the edges.
    pub reach: Option<i64>,
    pub same_as: Vec<LayoutId>,
    pub points_to: Vec<LayoutId>,
    pub holds: Vec<Instance>,
    /// The elements of accesses whose edges were dropped.
    pub lost: Vec<Primitive>,
    /// Other pointers may reach its memory unseen, so it can be taken only as bytes.
    pub is_shared: bool,
}

/// Copies of a layout within another.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instance {
    pub offset: i64,
    /// The longest stride first.
    pub axes: Vec<Axis>,
    pub layout: LayoutId,
    /// A run decides how far it goes, and the trip counts are only bounds.
    pub is_open: bool,
    /// It is a buffer, which keeps its identity wherever it lies.
    pub is_buffer: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Axis {
    pub stride: i64,
    pub trips: i64,
}

impl Axis {
    /// From its first copy to its last.
    pub fn span(self) -> i64 {
        self.stride.saturating_mul(self.trips - 1)
    }
}

/// From the start of the first copy to the end of the last, for copies of this size.
pub fn extent(axes: &[Axis], size: i64) -> i64 {
    axes.iter().fold(size, |sum, axis| sum.saturating_add(axis.span()))
}

impl Instance {
    pub fn single(offset: i64, layout: LayoutId) -> Self {
        Self { offset, axes: Vec::new(), layout, is_open: false, is_buffer: false }
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Graph {
    pub layouts: PrimaryMap<LayoutId, Layout>,
}

impl Graph {
    pub fn find(&self, mut id: LayoutId) -> LayoutId {
        while let Kind::Merged(other) = self.layouts[id].kind {
            id = other;
        }
        id
    }

    /// Those that have not been merged into others.
    pub fn ids(&self) -> Vec<LayoutId> {
        self.layouts.iter().filter(|(_, it)| !matches!(it.kind, Kind::Merged(_))).map(|(id, _)| id).collect()
    }

    pub fn primitive(&self, id: LayoutId) -> Option<Primitive> {
        if let Kind::Leaf(primitive) = self.layouts[id].kind { Some(primitive) } else { None }
    }

    pub fn add_leaf(&mut self, primitive: Primitive, lanes: i64) -> LayoutId {
        let size = Some(primitive.bytes() * lanes);
        self.layouts.push(Layout { kind: Kind::Leaf(primitive), size, reach: size, ..Layout::default() })
    }

    /// One past the instance's last byte.
    pub fn end(&self, instance: &Instance) -> Option<i64> {
        let size = self.layouts[instance.layout].size.filter(|_| !instance.is_open)?;
        Some(instance.offset.saturating_add(extent(&instance.axes, size)))
    }

    /// Works out a size from the sizes of what the layout holds. Returns whether it changed.
    pub fn measure(&mut self, id: LayoutId) -> bool {
        let layout = &self.layouts[id];
        if matches!(layout.kind, Kind::Leaf(_)) {
            return false;
        }
        let size = layout.holds.iter().try_fold(0, |size, instance| Some(self.end(instance)?.max(size)));
        std::mem::replace(&mut self.layouts[id].size, size) != size
    }

    pub fn measure_all(&mut self) {
        self.inner_first().0.into_iter().for_each(|id| _ = self.measure(id));
    }

    /// Every layout, after those that it holds; and the edges that close cycles, if there are any.
    pub fn inner_first(&self) -> (Vec<LayoutId>, Vec<(LayoutId, LayoutId)>) {
        let (mut order, mut back_edges) = (Vec::new(), Vec::new());
        let mut is_done: PrimaryMap<LayoutId, Option<bool>> = self.layouts.keys().map(|_| None).collect();
        for start in self.ids() {
            let mut path = Vec::from_iter(is_done[start].is_none().then_some((start, 0)));
            while let Some((id, next)) = path.pop() {
                let Some(instance) = self.layouts[id].holds.get(next) else {
                    is_done[id] = Some(true);
                    order.push(id);
                    continue;
                };
                is_done[id] = Some(false);
                path.push((id, next + 1));
                match is_done[instance.layout] {
                    None => path.push((instance.layout, 0)),
                    Some(false) => back_edges.push((id, instance.layout)),
                    Some(true) => {}
                }
            }
        }
        (order, back_edges)
    }

    /// The layouts that hold each, once for each edge.
    pub fn owners(&self) -> PrimaryMap<LayoutId, Vec<LayoutId>> {
        let mut owners: PrimaryMap<LayoutId, Vec<LayoutId>> = self.layouts.keys().map(|_| Vec::new()).collect();
        for (id, layout) in &self.layouts {
            layout.holds.iter().for_each(|instance| owners[instance.layout].push(id));
        }
        owners
    }

    /// Makes two layouts one. Edges that lead to `gone` are left for [`Graph::tidy`].
    pub fn merge(&mut self, kept: LayoutId, gone: LayoutId) {
        let other =
            std::mem::replace(&mut self.layouts[gone], Layout { kind: Kind::Merged(kept), ..Layout::default() });
        let layout = &mut self.layouts[kept];
        layout.name = layout.name.take().or(other.name);
        layout.reach = layout.reach.zip(other.reach).map(|(a, b)| a.max(b));
        layout.is_shared |= other.is_shared;
        layout.same_as.extend(other.same_as);
        layout.points_to.extend(other.points_to);
        layout.holds.extend(other.holds);
        layout.lost.extend(other.lost);
    }

    /// Has edges lead to what their targets have become, in order and without repeats.
    pub fn tidy(&mut self) {
        for id in self.ids() {
            let mut layout = std::mem::take(&mut self.layouts[id]);
            layout.holds.iter_mut().for_each(|instance| instance.layout = self.find(instance.layout));
            layout.points_to.iter_mut().for_each(|target| *target = self.find(*target));
            layout.holds.sort();
            layout.holds.dedup();
            layout.points_to.sort();
            layout.points_to.dedup();
            self.layouts[id] = layout;
        }
    }
}

/// The graph, and the program that it describes.
pub struct Recovery {
    pub survey: Survey,
    pub graph: Graph,
    /// The layout of each activation's first base. Those of its other bases follow.
    first: Vec<u32>,
}

impl Recovery {
    pub fn layout(&self, activation: usize, base: Base) -> LayoutId {
        self.graph.find(LayoutId(self.first[activation] + base.as_u32()))
    }
}

impl Display for Recovery {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let bytes = |size: Option<i64>| size.map_or_else(|| "?".into(), |size| size.to_string());
        for id in self.graph.ids() {
            let layout = &self.graph.layouts[id];
            match layout.kind {
                Kind::Leaf(primitive) => write!(f, "{id}: {}", primitive.name())?,
                Kind::Union => write!(f, "{id}: union")?,
                Kind::Record | Kind::Merged(_) => write!(f, "{id}: record")?,
            }
            layout.name.iter().try_for_each(|name| write!(f, " {name}"))?;
            let shared = if layout.is_shared { ", shared" } else { "" };
            writeln!(f, ", {} bytes, reaches {}{shared}", bytes(layout.size), bytes(layout.reach))?;
            layout.same_as.iter().try_for_each(|other| writeln!(f, "  is the same as {other}"))?;
            layout.points_to.iter().try_for_each(|other| writeln!(f, "  points to {other}"))?;
            layout.lost.iter().try_for_each(|primitive| writeln!(f, "  has lost track of {}", primitive.name()))?;
            for Instance { offset, axes, layout, is_open, is_buffer } in &layout.holds {
                write!(f, "  holds {}{layout} at {offset}", if *is_buffer { "buffer " } else { "" })?;
                axes.iter().try_for_each(|axis| write!(f, ", {} by {}", axis.trips, axis.stride))?;
                writeln!(f, "{}", if *is_open { ", open" } else { "" })?;
            }
        }
        Ok(())
    }
}

impl Ir for Recovery {
    fn verify(&self) -> Result<(), String> {
        for (id, layout) in &self.graph.layouts {
            let targets = layout.holds.iter().map(|it| &it.layout).chain(&layout.points_to);
            if let Some(target) = targets.into_iter().find(|&&target| self.graph.find(target) != target) {
                return Err(format!("{id} has an edge to {target}, which is gone"));
            }
            if layout.holds.iter().flat_map(|it| &it.axes).any(|axis| axis.stride < 1 || axis.trips < 1) {
                return Err(format!("{id} has an axis without a stride or without trips"));
            }
        }
        Ok(())
    }
}
