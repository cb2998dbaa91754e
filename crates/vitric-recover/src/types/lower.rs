//! From layouts to types.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use vitric_pass::{Ir, Lowering};

use super::{Field, Primitive, Type, TypeId, Types};
use crate::Root;
use crate::check::{self, Findings};
use crate::graph::{Graph, Instance, Kind, LayoutId, Recovery};
use crate::trace::{Base, Source};

/// A program with its types.
pub struct Typed {
    pub(crate) recovery: Recovery,
    pub types: Types,
    pub findings: Findings,
    /// The structs that have names, and so need definitions: the workspaces, the weights and the tables.
    pub structs: Vec<TypeId>,
    of_layout: SecondaryMap<LayoutId, Option<TypeId>>,
    /// Whether a layout is a piece of another, whose type may not agree with its own.
    is_piece: SecondaryMap<LayoutId, bool>,
}

pub fn declare_types() -> Lowering<'static, Recovery, Typed> {
    Lowering::new("declare-types", |mut recovery: Recovery, counters| {
        let types = std::mem::take(&mut recovery.survey.subject.declared);
        let (graph, mut tags) = (&recovery.graph, Names::default());
        let mut lowering = Lowerer { graph, types, done: SecondaryMap::new(), tags: SecondaryMap::new() };
        let mut named = Vec::new();
        for (at, activation) in recovery.survey.activations.iter().enumerate() {
            for (base, (_, source)) in &activation.trace.bases {
                let id = recovery.layout(at, base);
                let name = match (recovery.survey.root(at, base), source) {
                    (Some((name, Root::Memory(_) | Root::Constants(_))), _) => name,
                    (_, Source::Allocated { .. })
                        if graph.layouts[id].holds.iter().any(|it| holds_buffer(graph, it)) =>
                    {
                        check::ARENA
                    }
                    _ => continue,
                };
                if !graph.layouts[id].holds.is_empty() && lowering.tags[id].is_none() {
                    lowering.tags[id] = Some(format!("struct {}", tags.fresh(name)));
                    named.push(id);
                }
            }
        }
        graph.inner_first().0.into_iter().for_each(|id| _ = lowering.lower(id));

        let mut is_piece = SecondaryMap::new();
        graph.layouts.values().flat_map(|it| &it.holds).for_each(|it| is_piece[it.layout] |= !it.is_buffer);
        let Lowerer { types, done: of_layout, .. } = lowering;
        let structs = named.into_iter().filter_map(|id| of_layout[id]).collect();
        let findings = check::check(&recovery, |id| of_layout[id]);
        findings.count(counters);
        Typed { recovery, types, findings, structs, of_layout, is_piece }
    })
    .after(&["form-unions"])
}

fn holds_buffer(graph: &Graph, instance: &Instance) -> bool {
    instance.is_buffer || graph.layouts[instance.layout].holds.iter().any(|it| holds_buffer(graph, it))
}

impl Typed {
    /// `None` where nothing is accessed through it.
    pub(crate) fn type_of(&self, activation: usize, base: Base) -> Option<TypeId> {
        match self.recovery.survey.root(activation, base) {
            Some(&(_, Root::Declared(ty, _))) => Some(ty),
            _ => self.of_layout[self.recovery.layout(activation, base)],
        }
    }

    /// Whether a pointer may be used as one to its elements: C allows that if the memory has no other type as well.
    pub(crate) fn has_one_element_type(&self, activation: usize, base: Base) -> bool {
        let (id, graph) = (self.recovery.layout(activation, base), &self.recovery.graph);
        let layout = &graph.layouts[id];
        let first =
            layout.holds.first().and_then(|it| graph.primitive(it.layout)).filter(|&it| it != Primitive::Pointer);
        let is_uniform = first.is_some() && layout.holds.iter().all(|it| graph.primitive(it.layout) == first);
        is_uniform && !layout.is_shared && !self.is_piece[id]
    }
}

#[derive(Default)]
struct Names(FxHashSet<String>);

impl Names {
    fn fresh(&mut self, stem: &str) -> String {
        let mut candidates = [stem.to_owned()].into_iter().chain(
            ('b'..='z').map(|letter| format!("{stem}_{letter}")).chain((2..).map(|number| format!("{stem}_{number}"))),
        );
        candidates.find(|name| self.0.insert(name.clone())).expect("the numbers are endless")
    }
}

struct Lowerer<'a> {
    graph: &'a Graph,
    types: Types,
    done: SecondaryMap<LayoutId, Option<TypeId>>,
    tags: SecondaryMap<LayoutId, Option<String>>,
}

impl Lowerer<'_> {
    /// What it holds has been lowered.
    fn lower(&mut self, id: LayoutId) -> Option<TypeId> {
        let layout = &self.graph.layouts[id];
        if self.done[id].is_some() {
            return self.done[id];
        }
        self.done[id] = match (layout.kind, &layout.holds[..]) {
            (Kind::Leaf(primitive), _) => {
                let is_plain = |&&target: &&LayoutId| self.holds_only_numbers(target);
                let target = layout.points_to.iter().find(is_plain).and_then(|&target| self.lower_numbers(target));
                Some(self.types.add(target.map_or(Type::Primitive(primitive), Type::Pointer)))
            }
            (_, [only]) if only.offset == 0 && !only.is_buffer && self.tags[id].is_none() => self.instance(only),
            (_, holds) => self.record(id, holds),
        };
        self.done[id]
    }

    fn holds_only_numbers(&self, id: LayoutId) -> bool {
        self.graph.layouts[id]
            .holds
            .iter()
            .all(|it| self.graph.primitive(it.layout).is_some_and(|it| it != Primitive::Pointer))
    }

    /// A pointer's target, ahead of its turn.
    fn lower_numbers(&mut self, id: LayoutId) -> Option<TypeId> {
        self.graph.layouts[id].holds.iter().for_each(|instance| _ = self.lower(instance.layout));
        self.lower(id)
    }

    fn record(&mut self, id: LayoutId, holds: &[Instance]) -> Option<TypeId> {
        let (mut names, mut fields, is_union) =
            (Names::default(), Vec::new(), self.graph.layouts[id].kind == Kind::Union);
        for instance in holds {
            let Some(ty) = self.instance(instance) else { continue };
            let name = names.fresh(&self.name(instance, fields.len(), is_union));
            fields.push(Field { name, offset: instance.offset, ty, is_buffer: instance.is_buffer });
        }
        (!fields.is_empty()).then(|| self.types.add(Type::Record { name: self.tags[id].clone(), is_union, fields }))
    }

    fn name(&self, instance: &Instance, number: usize, is_union: bool) -> String {
        let layout = &self.graph.layouts[instance.layout];
        let target = layout.points_to.iter().find_map(|&target| self.graph.layouts[target].name.clone());
        layout.name.clone().or(target).unwrap_or_else(|| match layout.kind {
            Kind::Union => format!("reused{number}"),
            Kind::Leaf(_) if is_union => {
                let counts = instance.axes.iter().skip(instance.is_open.into()).map(|axis| axis.trips.to_string());
                format!("as_{}", counts.collect::<Vec<_>>().join("x")).trim_end_matches('_').into()
            }
            Kind::Leaf(_) => format!("at{}", instance.offset),
            Kind::Record | Kind::Merged(_) => format!("part{number}"),
        })
    }

    /// Where a stride is longer than what it steps over, the rest of each step is left as a gap.
    fn instance(&mut self, instance: &Instance) -> Option<TypeId> {
        let mut element = self.done[instance.layout]?;
        for (at, axis) in instance.axes.iter().enumerate().rev() {
            let spare = axis.stride - self.types.size(element)?;
            if spare != 0 {
                let byte = self.types.add(Type::Primitive(Primitive::U8));
                let gap = self.types.add(Type::Array { element: byte, count: Some(Some(spare).filter(|&it| it > 0)?) });
                element = self.types.add_struct(None, [("item".into(), element), ("rest".into(), gap)]);
            }
            let count = (at > 0 || !instance.is_open).then_some(axis.trips);
            element = self.types.add(Type::Array { element, count });
        }
        Some(element)
    }
}

impl Display for Typed {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.structs.iter().try_for_each(|&ty| writeln!(f, "{}", self.types.define(ty)))
    }
}

impl Ir for Typed {
    fn verify(&self) -> Result<(), String> {
        self.recovery.verify()
    }
}
