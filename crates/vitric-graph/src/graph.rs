//! Nodes, values and regions, in one arena.
//!
//! Nodes have no order of their own, and one that nothing reaches is dead; [`crate::Order`] lists the rest.

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;
use vitric_pass::Origin;
use vitric_size::Shape;

use crate::{DType, Facts, Op, Tensor};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "%");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);
entity_impl!(NodeId, "n");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegionId(u32);
entity_impl!(RegionId, "r");

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    pub dtype: DType,
    pub shape: Shape,
}

impl TensorType {
    pub fn new(dtype: DType, shape: impl Into<Shape>) -> Self {
        Self { dtype, shape: shape.into() }
    }

    /// The shape, where every size is a number.
    pub fn known_shape(&self) -> Option<Vec<usize>> {
        self.shape.iter().map(|size| size.known().map(|size| size as usize)).collect()
    }

    /// The number of elements, where every size is a number.
    pub fn known_volume(&self) -> Option<usize> {
        self.shape.iter().try_fold(1, |volume: usize, size| Some(volume.saturating_mul(size.known()? as usize)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    Param(RegionId),
    Result(NodeId),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub operands: Values,
    pub results: Values,
    /// Where it runs. It may read the values of this region and of those around it.
    pub region: RegionId,
    pub origin: Origin,
}

/// The model's top level, a branch, or a loop's body.
#[derive(Clone, Debug, Default)]
pub struct Region {
    pub parent: Option<RegionId>,
    pub params: Vec<Value>,
    pub results: Vec<Value>,
    /// Nodes that run though nothing reads them: in this order, and ahead of all that they do not need.
    pub effects: Vec<NodeId>,
}

#[derive(Clone, Debug)]
pub struct Graph {
    pub nodes: PrimaryMap<NodeId, Node>,
    pub regions: PrimaryMap<RegionId, Region>,
    pub values: PrimaryMap<Value, (TensorType, Definition)>,
    pub facts: Facts,
    /// The model's nodes that the importer came to, whether or not they needed any here.
    pub imported: Vec<u32>,
}

impl Default for Graph {
    fn default() -> Self {
        let regions = [Region::default()].into_iter().collect();
        Self {
            nodes: PrimaryMap::new(),
            regions,
            values: PrimaryMap::new(),
            facts: Facts::default(),
            imported: Vec::new(),
        }
    }
}

impl Graph {
    /// The region whose parameters are the inputs, and whose results are the outputs.
    pub const TOP: RegionId = RegionId(0);

    pub fn ty(&self, value: Value) -> &TensorType {
        &self.values[value].0
    }

    pub fn definition(&self, value: Value) -> Definition {
        self.values[value].1
    }

    /// `None` for a parameter.
    pub fn producer(&self, value: Value) -> Option<&Node> {
        match self.definition(value) {
            Definition::Param(_) => None,
            Definition::Result(node) => Some(&self.nodes[node]),
        }
    }

    pub fn region_of(&self, value: Value) -> RegionId {
        match self.definition(value) {
            Definition::Param(region) => region,
            Definition::Result(node) => self.nodes[node].region,
        }
    }

    /// The elements of a value that an [`Op::Constant`] gives.
    pub fn constant(&self, value: Value) -> Option<&Tensor> {
        match &self.producer(value)?.op {
            Op::Constant(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// Whether `inner` is `outer` or lies within it.
    pub fn encloses(&self, outer: RegionId, inner: RegionId) -> bool {
        std::iter::successors(Some(inner), |&region| self.regions[region].parent).any(|region| region == outer)
    }

    /// Puts every size in terms of the facts as they now stand.
    pub(crate) fn restate_sizes(&mut self) {
        self.facts.restate(self.values.values_mut().flat_map(|(ty, _)| &mut ty.shape));
        self.facts.restate(self.nodes.values_mut().flat_map(|node| node.op.sizes_mut()));
    }

    pub fn add_region(&mut self, parent: RegionId) -> RegionId {
        self.regions.push(Region { parent: Some(parent), ..Region::default() })
    }

    pub fn add_param(&mut self, region: RegionId, ty: TensorType) -> Value {
        let value = self.values.push((ty, Definition::Param(region)));
        self.regions[region].params.push(value);
        value
    }

    /// Checks nothing.
    pub fn add_node(
        &mut self,
        region: RegionId,
        op: Op,
        operands: &[Value],
        types: impl IntoIterator<Item = TensorType>,
        origin: Origin,
    ) -> NodeId {
        let definition = Definition::Result(self.nodes.next_key());
        let results = types.into_iter().map(|ty| self.values.push((ty, definition))).collect();
        self.nodes.push(Node { op, operands: operands.into(), results, region, origin })
    }
}
