//! Calls that break what a model declares, and that it runs all the same: with one name for unrelated sizes, or with a
//! dummy for an input that a flag leaves unread.

use std::collections::BTreeSet;

use vitric_compile::Result;
use vitric_graph::{DType, Graph, Guard, Literal, Order, Source, Tensor};
use vitric_size::{Size, Symbol};

use crate::inputs::{Axis, Input, Inputs};
use crate::versions::{MOST_VERSIONS, Search, Version};

/// Each doubles the number of searches.
const MOST_FLAGS: usize = 2;

/// An input and one of its axes.
type Place = (usize, usize);

impl Search<'_> {
    /// The inputs as they are declared, unless the model accepts no sizes above 1 while those of one name are equal;
    /// and their general version.
    pub fn start(&self) -> Result<(Inputs, Version)> {
        let is_open = |version: &Version| version.examples.iter().all(|&size| size > 1);
        let (declared, (apart, _)) = (self.first(), self.inputs.regrouped(|input, axis| (input, axis)));
        if !declared.as_ref().is_ok_and(is_open)
            && apart.symbols.len() > self.inputs.symbols.len()
            && let Ok(first) = (Search { inputs: &apart, ..*self }).first()
            && (declared.is_err() || is_open(&first))
        {
            return Ok((apart, first));
        }
        Ok((self.inputs.clone(), declared?))
    }

    /// Versions for such calls as the `general` ones do not admit, each with its condition in words.
    pub fn looser_versions(&self, general: &[Version]) -> Vec<(Version, String)> {
        let unrelated = self.with_unrelated_sizes(&general[0]).into_iter().map(|inputs| (inputs, false));
        let mut found: Vec<(Version, String)> = Vec::new();
        for (inputs, is_flagged) in unrelated.chain(self.with_each_flag().into_iter().map(|inputs| (inputs, true))) {
            let search = Search { inputs: &inputs, ..*self };
            let Ok(first) = search.first() else { continue };
            for version in if is_flagged { search.run_from(first) } else { vec![first] } {
                let mut earlier = general.iter().chain(found.iter().map(|(version, _)| version));
                let is_new = !earlier.any(|it| search.admits(it, &version.examples));
                if is_new && version.has_outputs_like(&general[0]) && found.len() < MOST_VERSIONS {
                    let condition = search.looser_condition(self.inputs, &version);
                    found.push((version, condition));
                }
            }
        }
        found
    }

    /// The inputs with each combination of values for the flags that steer the model. None, if no flag does.
    pub fn with_each_flag(&self) -> Vec<Inputs> {
        let is_flag = |it: &Input| {
            it.dtype == DType::Bool && it.value.is_none() && it.axes.iter().all(|axis| *axis == Axis::Fixed(1))
        };
        let flags: Vec<usize> = (0..self.inputs.fed.len()).filter(|&it| is_flag(&self.inputs.fed[it])).collect();
        if !(1..=MOST_FLAGS).contains(&flags.len()) {
            return Vec::new();
        }
        let variant = |bits: u64| {
            let mut inputs = self.inputs.clone();
            for (bit, &flag) in flags.iter().enumerate() {
                let (input, element) = (&mut inputs.fed[flag], Literal { dtype: DType::Bool, bits: bits >> bit & 1 });
                input.value = Some(Tensor::from_literals(DType::Bool, vec![1; input.axes.len()], [element]));
            }
            let (inputs, first) = Search { inputs: &inputs, ..*self }.start().ok()?;
            let graph = Search { inputs: &inputs, ..*self }.with_own_symbols(&first)?;
            let is_steered = |guard: &Guard| matches!(guard, Guard::Values { input, .. } if flags.contains(input));
            graph
                .facts
                .guards()
                .iter()
                .any(is_steered)
                .then(|| inputs.freeing(&unread_inputs(&graph, inputs.fed.len())))
        };
        (0..1 << flags.len()).filter_map(variant).collect()
    }

    /// The inputs with names of their own for the sizes that nothing in the model relates, if there are any.
    fn with_unrelated_sizes(&self, first: &Version) -> Option<Inputs> {
        let axes = self.inputs.fed.iter().flat_map(|input| &input.axes).filter(|it| matches!(it, Axis::Symbol(_)));
        if axes.count() == self.inputs.symbols.len() {
            return None;
        }
        let groups = related_sizes(&self.with_own_symbols(first)?);
        let (inputs, _) = self.inputs.regrouped(|input, axis| groups.iter().position(|it| it.contains(&(input, axis))));
        (inputs.symbols.len() > self.inputs.symbols.len()).then_some(inputs)
    }

    /// The version's graph with a symbol for each open axis, so that only the model itself relates them.
    fn with_own_symbols(&self, version: &Version) -> Option<Graph> {
        let (inputs, former) = self.inputs.regrouped(|input, axis| (input, axis));
        let examples = former.into_iter().map(|symbol| version.examples[symbol]).collect();
        Some(Search { inputs: &inputs, ..*self }.import(examples, false).ok()?.imported.graph)
    }

    fn looser_condition(&self, declared: &Inputs, version: &Version) -> String {
        let mut parts = Vec::new();
        for (input, declared) in self.inputs.fed.iter().zip(&declared.fed) {
            let name = &input.port.name;
            let flag = input.value.as_ref().filter(|_| declared.value.is_none());
            parts.extend(flag.map(|flag| format!("{name} is {}", flag.data[0])));
            parts.extend(input.axes.contains(&Axis::Free).then(|| format!("{name} has any sizes")));
        }
        let own = self.inputs.symbols.iter().filter(|name| !declared.symbols.contains(name));
        parts.extend(own.map(|name| format!("{name} is a size of its own")));
        parts.extend(Some(self.condition(version)).filter(|condition| !condition.is_empty()));
        parts.join(" and ")
    }
}

/// The axes of inputs whose sizes this mentions.
fn places<'a>(graph: &Graph, sizes: impl IntoIterator<Item = &'a Size>) -> BTreeSet<Place> {
    let mut places = BTreeSet::new();
    let mut note = |symbol: Symbol| {
        if let Source::InputSize { input, axis } = graph.facts.source(symbol) {
            places.insert((input, axis));
        }
    };
    sizes.into_iter().for_each(|size| size.each_symbol(&mut note));
    places
}

/// What each guard mentions, but for those that only keep a size from being 0.
fn guarded_places(graph: &Graph) -> impl Iterator<Item = BTreeSet<Place>> {
    graph.facts.guards().iter().filter_map(|guard| match guard {
        Guard::AtMost(least, size) if least.is(1) && size.as_var().is_some() => None,
        Guard::Equal(a, b) | Guard::Differ(a, b) | Guard::AtMost(a, b) => Some(places(graph, [a, b])),
        Guard::Type { .. } | Guard::Size { .. } | Guard::Values { .. } => None,
    })
}

/// The sets of axes that guards link with each other. An open axis that none mentions is a set by itself.
fn related_sizes(graph: &Graph) -> Vec<BTreeSet<Place>> {
    let alone = graph.facts.symbols().map(|(symbol, _)| places(graph, [&graph.facts.size(symbol)]));
    alone.chain(guarded_places(graph)).fold(Vec::new(), |mut groups, mut linked| {
        let touched: Vec<BTreeSet<Place>> = groups.extract_if(.., |group| !group.is_disjoint(&linked)).collect();
        linked.extend(touched.into_iter().flatten());
        groups.push(linked);
        groups
    })
}

/// Of the first `count` inputs, those of which neither an element nor an open size matters.
fn unread_inputs(graph: &Graph, count: usize) -> Vec<usize> {
    let (mut values, mut sizes) = (BTreeSet::new(), Vec::new());
    values.extend(graph.regions[Graph::TOP].results.iter().copied());
    for node in Order::new(graph).nodes.into_iter().map(|id| &graph.nodes[id]) {
        values.extend(node.operands.iter().chain(node.op.regions().flat_map(|it| &graph.regions[it].results)).copied());
        sizes.extend(node.op.sizes().chain(node.results.iter().flat_map(|&result| &graph.ty(result).shape)));
    }
    let mentioned: BTreeSet<Place> = guarded_places(graph).flatten().chain(places(graph, sizes)).collect();
    let is_unread = |&(input, param): &(usize, _)| !values.contains(param) && mentioned.iter().all(|it| it.0 != input);
    graph.regions[Graph::TOP].params[..count].iter().enumerate().filter(is_unread).map(|(input, _)| input).collect()
}
