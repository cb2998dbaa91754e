//! The shapes that symbols could make too large. Generated code wraps, so it checks these before it relies on them.

use rustc_hash::FxHashMap;
use vitric_graph::{Graph, Order};
use vitric_pass::Origin;
use vitric_size::{Size, Var};

/// The run fails unless `factor` times all the sizes, of which none counts as less than 1, is below [`Var::LIMIT`].
#[derive(Clone, Debug)]
pub struct Extent {
    pub sizes: Vec<Size>,
    pub factor: i64,
    pub origin: Origin,
}

/// Of all values, stored or not. Where shapes differ only in their numbers, the largest stands for all.
pub(crate) fn extents(graph: &Graph, order: &Order) -> Vec<Extent> {
    let (mut extents, mut places) = (Vec::<Extent>::new(), FxHashMap::default());
    for node in order.nodes.iter().map(|&id| &graph.nodes[id]) {
        for shape in node.results.iter().map(|&value| &graph.ty(value).shape) {
            let mut sizes: Vec<&Size> = shape.iter().filter(|size| size.known().is_none()).collect();
            if sizes.is_empty() {
                continue;
            }
            sizes.sort();
            let factor = shape.iter().filter_map(Size::known).fold(1, |all: i64, it| all.saturating_mul(it.max(1)));
            let place = *places.entry(sizes).or_insert_with_key(|sizes| {
                let sizes = sizes.iter().copied().cloned().collect();
                extents.push(Extent { sizes, factor: 0, origin: Origin::default() });
                extents.len() - 1
            });
            if factor > extents[place].factor {
                (extents[place].factor, extents[place].origin) = (factor, node.origin.clone());
            }
        }
    }
    let most = |it: &Extent| it.sizes.iter().fold(it.factor, |all, size| all.saturating_mul(size.range().1.max(1)));
    extents.retain(|extent| most(extent) >= Var::LIMIT);
    extents
}
