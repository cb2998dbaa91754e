//! An axis of an array must step over all that lies within it. These two steps see to that.

use super::gcd;
use crate::Primitive;
use crate::graph::{Axis, Instance, Recovery, extent};

/// A window, `2*y + ky`, gives two axes that overlap. They become the one axis that both move along.
pub fn join_windows(Recovery { graph, .. }: &mut Recovery) -> usize {
    let mut joined = 0;
    for Instance { axes, .. } in graph.layouts.values_mut().flat_map(|layout| &mut layout.holds) {
        while let Some(at) = (1..axes.len()).rfind(|&at| axes[at - 1].stride <= axes[at].span()) {
            let stride = gcd(axes[at - 1].stride, axes[at].stride);
            let trips = (extent(&axes[at - 1..=at], 0) / stride).saturating_add(1);
            axes.splice(at - 1..=at, [Axis { stride, trips }]);
            axes.sort_by(|a, b| b.cmp(a));
            joined += 1;
        }
    }
    joined
}

/// Drops each edge with a stride that is smaller than what it steps over, as a vector's is when it slides along a row.
/// The owner may then be smaller, and so may all that hold it.
pub fn drop_invalid(Recovery { graph, .. }: &mut Recovery) -> usize {
    let (owners, mut dropped) = (graph.owners(), 0);
    // Inner layouts first, since an edge is judged by their sizes.
    for id in graph.inner_first().0 {
        let is_valid = |Instance { axes, layout, .. }: &Instance| {
            let size = graph.layouts[*layout].size.unwrap_or(i64::MAX);
            (0..axes.len()).all(|at| axes[at].stride >= extent(&axes[at + 1..], size))
        };
        let (valid, invalid): (Vec<_>, Vec<_>) = graph.layouts[id].holds.iter().cloned().partition(is_valid);
        if invalid.is_empty() {
            continue;
        }
        dropped += invalid.len();
        for instance in invalid {
            let (primitive, end) = (graph.primitive(instance.layout), graph.end(&instance));
            graph.layouts[instance.layout].is_shared |= primitive.is_none();
            let layout = &mut graph.layouts[id];
            layout.reach =
                if primitive.is_some() { layout.reach } else { layout.reach.zip(end).map(|(a, b)| a.max(b)) };
            let element = primitive.unwrap_or(Primitive::U8);
            layout.lost.extend((!layout.lost.contains(&element)).then_some(element));
        }
        graph.layouts[id].holds = valid;
        let mut stale = vec![id];
        while let Some(id) = stale.pop() {
            if graph.measure(id) {
                stale.extend(&owners[id]);
            }
        }
    }
    dropped
}
