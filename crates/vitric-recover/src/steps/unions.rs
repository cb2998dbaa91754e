//! Turns instances that overlap into unions. That is how the buffers which share a place in the workspace show.

use crate::graph::{Graph, Instance, Kind, Layout, LayoutId, Recovery};

/// No scalar asks for more alignment, so buffers this far apart stay apart when their types are padded.
const ALIGNMENT: i64 = 8;

pub fn run(Recovery { graph, .. }: &mut Recovery) -> usize {
    let mut formed = 0;
    for id in graph.inner_first().0 {
        let mut holds = std::mem::take(&mut graph.layouts[id].holds);
        // A buffer that is never accessed needs no place, and one without a size cannot be given one.
        holds.retain(|it| it.offset >= 0 && graph.end(it).map_or(!it.is_buffer, |end| end > it.offset));
        // In the order of their first use, which is how a reader meets them.
        holds.sort_by_key(|it| (it.offset, it.layout));
        let groups = overlapping(graph, holds);
        formed += groups.iter().filter(|group| group.len() > 1).count();
        match &groups[..] {
            [only] if only.len() > 1 && only.iter().all(|it| it.offset == 0 && !it.is_buffer) => {
                (graph.layouts[id].kind, graph.layouts[id].holds) = (Kind::Union, only.clone());
            }
            _ => graph.layouts[id].holds = groups.into_iter().map(|group| union(graph, group)).collect(),
        }
        graph.measure(id);
    }
    formed
}

fn end(graph: &Graph, instance: &Instance) -> i64 {
    let Some(end) = graph.end(instance) else { return i64::MAX };
    if instance.is_buffer { end.saturating_add(-end & (ALIGNMENT - 1)) } else { end }
}

/// Runs in which each instance begins before all the earlier ones have ended.
fn overlapping(graph: &Graph, holds: Vec<Instance>) -> Vec<Vec<Instance>> {
    let (mut groups, mut reached) = (Vec::<Vec<Instance>>::new(), 0);
    for instance in holds {
        let overlaps = instance.offset < reached;
        reached = reached.max(end(graph, &instance));
        match groups.last_mut() {
            Some(group) if overlaps => group.push(instance),
            _ => groups.push(vec![instance]),
        }
    }
    groups
}

/// Members that do not start where the union does go into records, as many to each as fit side by side.
fn union(graph: &mut Graph, mut group: Vec<Instance>) -> Instance {
    if group.len() == 1 {
        return group.remove(0);
    }
    let (start, mut layers) = (group[0].offset, Vec::<Vec<Instance>>::new());
    for mut instance in group {
        instance.offset -= start;
        match layers.iter_mut().find(|layer| end(graph, &layer[layer.len() - 1]) <= instance.offset) {
            Some(layer) => layer.push(instance),
            None => layers.push(vec![instance]),
        }
    }
    let mut member = |mut layer: Vec<Instance>| match &layer[..] {
        [only] if only.offset == 0 => layer.remove(0),
        _ => Instance::single(0, add(graph, Kind::Record, layer)),
    };
    let members = layers.into_iter().map(&mut member).collect();
    Instance::single(start, add(graph, Kind::Union, members))
}

fn add(graph: &mut Graph, kind: Kind, holds: Vec<Instance>) -> LayoutId {
    let id = graph.layouts.push(Layout { kind, holds, reach: Some(0), ..Layout::default() });
    graph.measure(id);
    id
}
