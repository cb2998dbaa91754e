//! Merges the accesses to a layout into as few arrays as describe them well.
//!
//! Each stride of each access is offered as the length of a row, and is taken if no access runs across the end of such
//! a row. So an image that one kernel writes inside its border, another pads, and a third reads through windows comes
//! out as one array of three axes. An access that would spoil an array for the others gets one of its own.

use std::collections::{BTreeMap, BTreeSet};

use super::gcd;
use crate::graph::{Axis, Graph, Instance, LayoutId, Recovery, extent};
use crate::{Primitive, Root};

/// Along one axis of an array, an access may take steps of two lengths, as in `64*head + i`, up to this far apart.
const WIDEST_RATIO: i64 = 64;

/// Accesses that differ only in where they start, as unrolled copies do.
struct Pattern {
    axes: Vec<Axis>,
    /// Of what each moves.
    size: i64,
    offsets: Vec<i64>,
}

/// An array in the making.
struct View<'a> {
    patterns: Vec<&'a Pattern>,
    /// From the element's size on, each a multiple of the one before.
    strides: Vec<i64>,
}

pub fn run(recovery: &mut Recovery) -> usize {
    bound_constants(recovery);
    let graph = &mut recovery.graph;
    let elements = Primitive::ALL.map(|primitive| graph.add_leaf(primitive, 1));
    let merged = graph.ids().into_iter().map(|id| merge(graph, id, &elements)).sum();
    graph.measure_all();
    merged
}

/// A table that is read as far as a run likes still ends where the next one begins.
fn bound_constants(recovery: &mut Recovery) {
    for (at, activation) in recovery.survey.activations.iter().enumerate() {
        for base in activation.trace.bases.keys() {
            let Some(&(_, Root::Constants(bytes))) = recovery.survey.root(at, base) else { continue };
            let tables = recovery.graph.layouts[recovery.layout(at, base)].holds.clone();
            for table in tables.iter().filter(|it| it.is_buffer) {
                let next = tables.get(tables.partition_point(|it| it.offset <= table.offset));
                recovery.graph.layouts[table.layout]
                    .reach
                    .get_or_insert(next.map_or(bytes, |it| it.offset) - table.offset);
            }
        }
    }
}

/// Returns by how many its edges have become fewer.
fn merge(graph: &mut Graph, id: LayoutId, elements: &[LayoutId]) -> usize {
    let holds = std::mem::take(&mut graph.layouts[id].holds);
    let (before, reach) = (holds.len(), graph.layouts[id].reach);
    let is_number = |it: &Instance| graph.primitive(it.layout).is_some_and(|it| it != Primitive::Pointer);
    let is_table = holds.iter().any(|it| graph.primitive(it.layout).is_some() && !is_number(it));
    let (accesses, mut kept): (Vec<_>, Vec<_>) = holds.into_iter().partition(|it| is_number(it) && !is_table);

    let mut kinds: BTreeMap<Primitive, Vec<Instance>> =
        graph.layouts[id].lost.drain(..).map(|it| (it, vec![])).collect();
    for access in accesses {
        kinds.entry(graph.primitive(access.layout).expect("it is a number")).or_default().push(access);
    }
    for (primitive, accesses) in kinds {
        let patterns = patterns(graph, accesses, primitive.bytes());
        let arrays = views(&patterns, primitive.bytes());
        kept.extend(arrays.iter().map(|view| array(&view.strides, reach, elements[primitive as usize])));
    }
    graph.layouts[id].holds = kept;
    before.saturating_sub(graph.layouts[id].holds.len())
}

/// Those with the most axes first. What is not aligned has no say.
fn patterns(graph: &Graph, accesses: Vec<Instance>, element: i64) -> Vec<Pattern> {
    let mut offsets: BTreeMap<(Vec<Axis>, i64), Vec<i64>> = BTreeMap::new();
    for Instance { offset, axes, layout, .. } in accesses {
        if axes.iter().map(|axis| axis.stride).chain([offset]).all(|bytes| bytes % element == 0) {
            offsets.entry((axes, graph.layouts[layout].size.unwrap_or(element))).or_default().push(offset);
        }
    }
    let mut patterns =
        Vec::from_iter(offsets.into_iter().map(|((axes, size), offsets)| Pattern { axes, size, offsets }));
    patterns.sort_by_key(|pattern| std::cmp::Reverse(pattern.axes.len()));
    patterns
}

/// At least one.
fn views(patterns: &[Pattern], element: i64) -> Vec<View<'_>> {
    let mut views = vec![View { patterns: Vec::new(), strides: vec![element] }];
    for pattern in patterns {
        let joined = |(at, view): (usize, &View<'_>)| {
            let members = [&view.patterns[..], &[pattern]].concat();
            let strides = common_strides(&members, element);
            (view.patterns.is_empty() || members.iter().all(|it| it.reads_well(&strides))).then_some((at, strides))
        };
        match views.iter().enumerate().find_map(joined) {
            Some((at, strides)) => {
                views[at].patterns.push(pattern);
                views[at].strides = strides;
            }
            None => views.push(View { patterns: vec![pattern], strides: common_strides(&[pattern], element) }),
        }
    }
    views
}

fn common_strides(patterns: &[&Pattern], element: i64) -> Vec<i64> {
    let offered: BTreeSet<i64> = patterns.iter().flat_map(|pattern| pattern.strides(element)).collect();
    let mut strides = vec![element];
    for row in offered {
        let last = strides[strides.len() - 1];
        if row > last && row % last == 0 && patterns.iter().all(|pattern| pattern.stays_within(row)) {
            strides.push(row);
        }
    }
    strides
}

impl Pattern {
    fn strides(&self, element: i64) -> impl Iterator<Item = i64> {
        let between_copies =
            self.offsets.iter().fold(0, |all, offset| gcd(all, offset.saturating_sub(self.offsets[0])));
        // Two copies may be any two places; more, evenly spread, are a loop that was written out.
        let is_loop = self.offsets.len() > 2 && !self.axes.is_empty() && between_copies > self.size;
        // A step from one vector, or one pair of them, to the next tells of the processor rather than of the data.
        let shortest = if self.size > element { 2 * self.size } else { 0 };
        self.axes
            .iter()
            .map(|axis| axis.stride)
            .chain(is_loop.then_some(between_copies))
            .filter(move |&it| it > shortest)
    }

    /// Whether its steps either go by whole rows of this length, or stay within one.
    fn stays_within(&self, row: i64) -> bool {
        let short = Vec::from_iter(self.axes.iter().copied().filter(|axis| axis.stride % row != 0));
        self.offsets.iter().all(|offset| extent(&short, self.size) <= row - offset.rem_euclid(row))
    }

    fn reads_well(&self, strides: &[i64]) -> bool {
        let level = |axis: &Axis| strides.iter().rposition(|stride| axis.stride % stride == 0);
        self.axes.chunk_by(|a, b| level(a) == level(b)).all(|steps| match steps {
            [long, short] => long.stride / short.stride <= WIDEST_RATIO,
            _ => steps.len() == 1,
        })
    }
}

/// From offset 0, and long enough for every access.
fn array(strides: &[i64], reach: Option<i64>, element: LayoutId) -> Instance {
    let mut axes = Vec::from_iter(strides.windows(2).map(|pair| Axis { stride: pair[0], trips: pair[1] / pair[0] }));
    let stride = strides[strides.len() - 1];
    axes.push(Axis { stride, trips: reach.map_or(i64::MAX, |reach| (reach.max(1) - 1) / stride + 1) });
    axes.retain(|axis| axis.trips > 1);
    axes.reverse();
    Instance { axes, is_open: reach.is_none(), ..Instance::single(0, element) }
}
