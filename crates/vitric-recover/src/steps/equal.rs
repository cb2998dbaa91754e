//! Merges the layouts that are the same as each other, and what one pointer in memory points to at different times.
//! It leaves no cycle of instances.

use rustc_hash::FxHashMap;

use crate::Primitive;
use crate::graph::{Graph, LayoutId, Recovery};

pub fn run(Recovery { graph, .. }: &mut Recovery) -> usize {
    let before = graph.ids().len();
    let mut pairs = Vec::new();
    for (id, layout) in graph.layouts.iter_mut() {
        pairs.extend(layout.same_as.drain(..).map(|other| (id, other)));
    }
    loop {
        for (a, b) in pairs {
            let (a, b) = (graph.find(a), graph.find(b));
            if a != b {
                graph.merge(a.min(b), a.max(b));
            }
        }
        graph.tidy();
        pairs = implied(graph);
        if pairs.is_empty() {
            break;
        }
    }
    break_cycles(graph);
    before - graph.ids().len()
}

/// Pointers that lie in the same place are one, and so are the targets of one pointer.
fn implied(graph: &Graph) -> Vec<(LayoutId, LayoutId)> {
    let mut pairs = Vec::new();
    for layout in graph.layouts.values() {
        pairs.extend(layout.points_to.windows(2).map(|pair| (pair[0], pair[1])));
        let mut first = FxHashMap::default();
        for it in layout.holds.iter().filter(|it| graph.primitive(it.layout) == Some(Primitive::Pointer)) {
            let other = *first.entry(it.offset).or_insert(it.layout);
            pairs.extend((other != it.layout).then_some((other, it.layout)));
        }
    }
    pairs
}

/// A layout that holds itself comes from a pointer that walks on, in steps that were not understood.
fn break_cycles(graph: &mut Graph) {
    for (owner, held) in graph.inner_first().1 {
        graph.layouts[owner].holds.retain(|instance| instance.layout != held);
        for id in [owner, held] {
            (graph.layouts[id].is_shared, graph.layouts[id].reach) = (true, None);
        }
    }
}
