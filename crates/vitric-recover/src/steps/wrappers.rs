//! Collapses an instance at offset 0 into its owner. Mostly that is a kernel's view of the buffer that it is handed.

use crate::graph::{Instance, Recovery};

pub fn run(Recovery { graph, .. }: &mut Recovery) -> usize {
    let (owners, mut collapsed) = (graph.owners(), 0);
    // Inner layouts first, so that a wrapper of a wrapper goes too.
    for id in graph.inner_first().0 {
        let is_wrapped = |it: &Instance| {
            // With a second way from the owner to the instance, the two merged would hold themselves. With a second
            // owner, that one would come to hold all of this one.
            let has_one_way = owners[it.layout].len() == 1;
            *it == Instance::single(0, it.layout) && graph.primitive(it.layout).is_none() && has_one_way
        };
        let (wrapped, others): (Vec<_>, Vec<_>) = graph.layouts[id].holds.iter().cloned().partition(is_wrapped);
        graph.layouts[id].holds = others;
        collapsed += wrapped.len();
        wrapped.into_iter().for_each(|instance| graph.merge(id, instance.layout));
    }
    collapsed
}
