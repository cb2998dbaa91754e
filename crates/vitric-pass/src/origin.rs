//! What a piece of IR stands for in the user's model.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Add;
use std::sync::Arc;

/// A set of the model's nodes, by their numbers in the importer's table. Only that set is printed and compared.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    nodes: Arc<[u32]>,
    /// One for each node, where they are known.
    loads: Option<Arc<[Load]>>,
    /// For a copy that no node asks for: which of the program's outputs it delivers.
    output: Option<u32>,
}

/// The work that is done for a node, as estimated when compiling.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Load {
    /// They decide which node leads.
    pub operations: f64,
    /// They share out the time.
    pub instructions: f64,
}

impl Load {
    /// Enough to lead nodes that have none.
    const SLIGHT: Self = Self { operations: 1e-9, instructions: 1e-9 };
}

impl Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { operations: self.operations + other.operations, instructions: self.instructions + other.instructions }
    }
}

impl Origin {
    pub fn of(node: u32) -> Self {
        Self { nodes: Arc::new([node]), ..Self::default() }
    }

    pub fn of_output(output: u32) -> Self {
        Self { output: Some(output), ..Self::default() }
    }

    /// In ascending order.
    pub fn nodes(&self) -> &[u32] {
        &self.nodes
    }

    pub fn output(&self) -> Option<u32> {
        self.output
    }

    /// The node that most of the work is for. Among equals, the first.
    pub fn lead(&self) -> Option<u32> {
        self.loads().reduce(|best, next| if next.1.operations > best.1.operations { next } else { best }).map(|it| it.0)
    }

    /// The lead, and then the others in ascending order.
    pub fn lead_first(&self) -> impl Iterator<Item = u32> {
        let lead = self.lead();
        lead.into_iter().chain(self.nodes.iter().copied().filter(move |&node| Some(node) != lead))
    }

    pub fn loads(&self) -> impl Iterator<Item = (u32, Load)> {
        let load = |at: usize| self.loads.as_ref().map_or_else(Load::default, |loads| loads[at]);
        self.nodes.iter().enumerate().map(move |(at, &node)| (node, load(at)))
    }

    /// With this load on the lead, and none on the others.
    pub fn loaded(&self, load: Load) -> Self {
        let lead = self.lead();
        let loads = self.nodes.iter().map(|&node| if Some(node) == lead { load } else { Load::default() });
        Self { loads: Some(loads.collect()), ..self.clone() }
    }

    /// With further nodes, none of which takes the lead.
    pub fn absorbing<'a>(&self, others: impl IntoIterator<Item = &'a Origin>) -> Self {
        let added: Origin = others.into_iter().flat_map(Origin::nodes).copied().collect();
        let is_new = added.nodes.iter().any(|node| !self.nodes.contains(node));
        if is_new { Self::union([&self.loaded(Load::SLIGHT), &added]) } else { self.clone() }
    }

    /// For a step that only prepares for this one, and so does nothing for any node but the lead.
    pub fn serving(&self) -> Self {
        self.only_lead().loaded(Load::SLIGHT)
    }

    pub fn only_lead(&self) -> Self {
        let lead = self.lead();
        self.only(|node, _| Some(node) == lead)
    }

    pub fn only(&self, keeps: impl Fn(u32, Load) -> bool) -> Self {
        Self::of_loads(self.loads().filter(|&(node, load)| keeps(node, load)).collect(), self.output)
    }

    /// Loads add up.
    pub fn union<'a>(origins: impl IntoIterator<Item = &'a Origin>) -> Self {
        let (mut loads, mut output) = (Vec::new(), None);
        for origin in origins {
            loads.extend(origin.loads());
            output = output.or(origin.output);
        }
        Self::of_loads(loads, output)
    }

    fn of_loads(mut loads: Vec<(u32, Load)>, output: Option<u32>) -> Self {
        loads.sort_by_key(|&(node, _)| node);
        let by_node = || loads.chunk_by(|a, b| a.0 == b.0);
        let sums = by_node().map(|same| same.iter().fold(Load::default(), |sum, it| sum + it.1));
        let is_loaded = loads.iter().any(|it| it.1 != Load::default());
        Self { nodes: by_node().map(|same| same[0].0).collect(), loads: is_loaded.then(|| sums.collect()), output }
    }
}

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        self.nodes == other.nodes
    }
}

impl Eq for Origin {}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.nodes.hash(state);
    }
}

impl FromIterator<u32> for Origin {
    fn from_iter<I: IntoIterator<Item = u32>>(nodes: I) -> Self {
        let mut nodes: Vec<u32> = nodes.into_iter().collect();
        nodes.sort_unstable();
        nodes.dedup();
        Self { nodes: nodes.into(), ..Self::default() }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{:?}", self.nodes())
    }
}
