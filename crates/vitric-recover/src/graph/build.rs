//! The first graph: a layout for each base, and an edge for each access and for each pointer that is handed on.

use rustc_hash::FxHashMap;
use vitric_pass::{Counter, Lowering};
use vitric_size::range;

use super::{Axis, Graph, Instance, Layout, LayoutId, Recovery};
use crate::survey::Survey;
use crate::trace::{Address, Base, Digit, Offset, Source, Touch};
use crate::{Primitive, Root, Subject};

const LAYOUTS: Counter = Counter::new("recover", "first_layouts", "Number of layouts before any is merged");

/// A digit that may lie further below 0 than this has no known bound, and is taken to start at 0.
const LOWEST: i64 = -1 << 31;

pub fn trace_addresses() -> Lowering<'static, Subject, Recovery> {
    Lowering::new("trace-addresses", |subject, counters| {
        let (survey, mut graph, mut first) = (Survey::new(subject), Graph::default(), Vec::new());
        for activation in &survey.activations {
            first.push(graph.layouts.len() as u32);
            let empty = || Layout { size: Some(0), reach: Some(0), ..Layout::default() };
            activation.trace.bases.keys().for_each(|_| _ = graph.layouts.push(empty()));
        }
        let mut builder = Builder { survey: &survey, graph, first: &first, leaves: FxHashMap::default() };
        (0..first.len()).for_each(|activation| builder.activation(activation));
        let mut graph = builder.graph;
        graph.tidy();
        counters.add(LAYOUTS, graph.layouts.len());
        Recovery { survey, graph, first }
    })
    .after(&["promote-slots"])
}

struct Builder<'a> {
    survey: &'a Survey,
    graph: Graph,
    first: &'a [u32],
    leaves: FxHashMap<(Primitive, i64), LayoutId>,
}

impl Builder<'_> {
    fn id(&self, activation: usize, base: Base) -> LayoutId {
        LayoutId(self.first[activation] + base.as_u32())
    }

    fn activation(&mut self, at: usize) {
        let (survey, trace) = (self.survey, &self.survey.activations[at].trace);
        let leaves: Vec<LayoutId> = trace.touches.iter().map(|touch| self.touch(at, touch)).collect();
        for (base, (_, source)) in &trace.bases {
            let id = self.id(at, base);
            match source {
                Source::Param(_) => self.parameter(at, base),
                Source::Loaded(touch) => {
                    let from = survey.root(at, trace.touches[*touch].address.base);
                    self.graph.layouts[id].is_shared = matches!(from, None | Some((_, Root::Other)));
                    self.graph.layouts[leaves[*touch]].points_to.push(id);
                }
                Source::Buffer(address) => {
                    let place = address.known().map(|at| Instance { is_buffer: true, ..Instance::single(at, id) });
                    let arena = self.id(at, address.base);
                    self.graph.layouts[arena].holds.extend(place);
                    self.graph.layouts[id].is_shared = self.graph.layouts[arena].is_shared;
                }
                Source::Either(addresses) => addresses.iter().for_each(|address| self.alternative(at, address, id)),
                Source::Null | Source::Slot(_) | Source::Allocated { .. } => {}
            }
        }
    }

    fn parameter(&mut self, at: usize, base: Base) {
        let id = self.id(at, base);
        if let Some((name, root)) = self.survey.root(at, base) {
            self.graph.layouts[id].name = Some(name.clone());
            self.graph.layouts[id].is_shared = matches!(root, Root::Table | Root::Other);
        } else if let Some((caller, address)) = self.survey.argument(at, base) {
            self.graph.layouts[id].name = self.survey.claim(at, base).map(|claim| claim.name.clone());
            self.hold(caller, address, id);
        }
    }

    fn alternative(&mut self, at: usize, address: &Address, id: LayoutId) {
        match self.survey.source(at, address.base) {
            Source::Null => {}
            Source::Param(_) | Source::Slot(_) => self.hold(at, address, id),
            _ if address.known() != Some(0) => self.hold(at, address, id),
            _ => {
                let other = self.id(at, address.base);
                self.graph.layouts[id].same_as.push(other);
            }
        }
    }

    /// Returns the layout of what is moved. Each pointer has its own, since it points to something.
    fn touch(&mut self, at: usize, touch: &Touch) -> LayoutId {
        let Touch { primitive, lanes, ref address, .. } = *touch;
        let leaf = match primitive {
            Primitive::Pointer => self.graph.add_leaf(primitive, 1),
            _ => *self.leaves.entry((primitive, lanes)).or_insert_with(|| self.graph.add_leaf(primitive, lanes)),
        };
        let target = touch.stored.iter().find(|it| it.known() == Some(0)).map(|it| self.id(at, it.base));
        self.graph.layouts[leaf].points_to.extend(target);
        self.hold(at, address, leaf);
        if let (Some(offset), id) = (&address.offset, self.id(at, address.base)) {
            let layout = &mut self.graph.layouts[id];
            layout.reach = layout.reach.filter(|_| !offset.is_open).map(|reach| reach.max(touch.end));
            layout.is_shared |= offset.range.0 < 0 && !offset.is_open;
        }
        leaf
    }

    fn hold(&mut self, at: usize, address: &Address, layout: LayoutId) {
        let owner = self.id(at, address.base);
        self.graph.layouts[owner].holds.extend(address.offset.iter().map(|offset| instance(offset, layout)));
    }
}

fn instance(offset: &Offset, layout: LayoutId) -> Instance {
    let bounded = |digit: &Digit| if digit.range.0 < LOWEST { (0, i64::MAX) } else { digit.range };
    let first =
        |digit: &Digit| (digit.stride, if digit.stride < 0 && offset.is_open { (0, 0) } else { bounded(digit) });
    let axis = |digit: &Digit| {
        let (low, high) = bounded(digit);
        Axis { stride: digit.stride.saturating_abs(), trips: high.saturating_sub(low).saturating_add(1) }
    };
    let mut axes: Vec<Axis> = offset.digits.iter().map(axis).filter(|axis| axis.trips > 1).collect();
    axes.sort_by(|a, b| b.cmp(a));
    let start = range::sum(offset.constant, offset.digits.iter().map(first)).0;
    Instance { offset: start, axes, layout, is_open: offset.is_open, is_buffer: false }
}
