//! Decides which values are stored in buffers.
//!
//! Views are always worked out where they are read. So is a map, a gather or a reduction, as long as one step reads
//! each of its elements once; and a map of one instruction even where several do. A tiled product instead takes over
//! the step that reads it, which becomes its epilogue.

use cranelift_entity::{EntitySet, SecondaryMap};
use vitric_graph::{DType, Graph, MapOp, Node, NodeId, Op, Order, RegionId, Value, View};
use vitric_size::volume;

use super::affine::Affine;
use super::geometry::right_side;
use super::{Fusion, product, total};
use crate::cost::estimate;

/// The longest chain of nodes in one formula. It bounds the size of a kernel, and the recursion that builds it.
const DEEPEST_FORMULA: u32 = 48;
/// The longest chain of index arithmetic that is repeated wherever it is read.
const DEEPEST_INDEX: u8 = 6;

/// The longest chain of cheap maps that each of several steps works out for itself.
const MOST_REPEATED: u32 = 2;

/// For each element of a padded tensor.
const MOST_BORDER_TESTS: i64 = 2;

#[derive(Clone, Copy, Default)]
enum Readers {
    #[default]
    None,
    One(Reader),
    /// Several steps of one region, which each read every element at most once.
    Several {
        region: RegionId,
        /// The maps on the way that each of them repeats.
        repeats: u32,
    },
    Many,
}

/// One way in which a step reaches a value.
#[derive(Clone, Copy)]
struct Reader {
    /// The node whose step it is, and for which operand, where it has a step for each.
    home: (NodeId, usize),
    /// The nearest node on the way that changes positions.
    through: Option<NodeId>,
    region: RegionId,
    depth: u32,
    /// Elements may be read more than once.
    repeated: bool,
    /// Constant work may be done here, since the step runs only once or reads only a part.
    takes_constants: bool,
    /// The step is a plain map over the home's result, so a product could take it over.
    open: bool,
}

/// A product that runs in the step of a later value.
#[derive(Clone)]
pub struct Anchor {
    pub product: NodeId,
    /// The stored value that its left side is a view of.
    pub left: Value,
    /// The views from the product's result to that value.
    pub views: Vec<NodeId>,
}

#[derive(Default)]
pub struct Analysis {
    pub stored: EntitySet<Value>,
    /// The values that depend on no input.
    pub constant: EntitySet<Value>,
    pub anchors: SecondaryMap<NodeId, Option<Anchor>>,
    pub fused: usize,
}

/// What the analysis keeps track of on its way.
#[derive(Default)]
struct Notes {
    /// For values that are arithmetic on positions and sizes, the length of that arithmetic.
    index_depth: SecondaryMap<Value, Option<u8>>,
    /// Products, and maps of them.
    epilogues: EntitySet<Value>,
    readers: SecondaryMap<Value, Readers>,
    /// How often each is an operand.
    uses: SecondaryMap<Value, u32>,
}

struct Analyzer<'a> {
    graph: &'a Graph,
    options: Fusion,
    found: Analysis,
    notes: Notes,
}

impl Analysis {
    pub fn new(graph: &Graph, order: &Order, options: Fusion) -> Self {
        let mut analysis = Analyzer { graph, options, found: Self::default(), notes: Notes::default() };
        order.nodes.iter().for_each(|&id| analysis.classify(&graph.nodes[id]));
        graph.regions[Graph::TOP].results.iter().for_each(|&value| analysis.store(value));
        order.nodes.iter().rev().for_each(|&id| analysis.decide(id));
        analysis.found
    }
}

impl Analyzer<'_> {
    fn classify(&mut self, node: &Node) {
        node.operands.iter().for_each(|&operand| self.notes.uses[operand] += 1);
        let [result] = node.results[..] else { return };
        let ty = self.graph.ty(result);
        let fixed = node.op.sizes().chain(&ty.shape).all(|size| size.known().is_some());
        if fixed
            && node.op.regions().next().is_none()
            && !matches!(node.op, Op::Text(_))
            && node.operands.iter().all(|&it| self.found.constant.contains(it))
        {
            self.found.constant.insert(result);
        }
        let maps_product =
            matches!(node.op, Op::Map(_)) && node.operands.iter().any(|&it| self.notes.epilogues.contains(it));
        if maps_product || matches!(node.op, Op::MatMul(_) | Op::Conv(_)) {
            self.notes.epilogues.insert(result);
        }
        let deepest = node.operands.iter().try_fold(0, |depth, &it| Some(self.notes.index_depth[it]?.max(depth)));
        self.notes.index_depth[result] = match &node.op {
            _ if ty.dtype != DType::I64 => None,
            Op::Iota | Op::Size(_) => Some(0),
            Op::Constant(tensor) => (tensor.single().is_some() || Affine::of(tensor).is_some()).then_some(0),
            Op::View(View::Pad { .. }) => None,
            Op::View(_) => deepest,
            Op::Map(MapOp::Add | MapOp::Sub | MapOp::Mul) => deepest.map(|it| it + 1).filter(|&it| it <= DEEPEST_INDEX),
            _ => None,
        };
    }

    fn store(&mut self, value: Value) {
        self.found.stored.insert(value);
    }

    /// For a part of a concat or a pad. Its maps cost nothing in a product's own step, which can later write in place.
    fn leave_with_product(&mut self, part: Value) {
        if self.notes.epilogues.contains(part) {
            self.store(part);
        }
    }

    /// Settles a node's result, all of whose readers are known by now, and tells its operands how they are read.
    fn decide(&mut self, id: NodeId) {
        let graph = self.graph;
        let node = &graph.nodes[id];
        match &node.op {
            Op::Constant(_) | Op::Size(_) | Op::Iota => {}
            Op::Map(_) => {
                let readers = self.settle(id);
                node.operands.iter().for_each(|&operand| self.read(operand, readers));
            }
            Op::View(view) => {
                let repeats = match view {
                    View::Broadcast | View::Windows { .. } => true,
                    View::Slice { steps, .. } => steps.iter().any(|step| step.known().is_none_or(|it| it == 0)),
                    View::Reshape | View::Transpose(_) | View::Pad { .. } => false,
                };
                let readers = self.settle(id);
                if !is_plain_view(node) && self.found.stored.contains(node.results[0]) {
                    self.leave_with_product(node.operands[0]);
                }
                if self.tests_borders_often(node) {
                    self.store(node.operands[0]);
                }
                self.read(node.operands[0], readers.through(id, repeats));
                node.operands[1..].iter().for_each(|&fill| self.read(fill, readers.through(id, true)));
            }
            Op::Reduce { .. } => {
                if total::is_split(graph, node) {
                    self.store(node.results[0]);
                }
                let readers = self.settle(id);
                self.read(node.operands[0], readers.through(id, false));
            }
            Op::Gather => {
                let readers = self.settle(id);
                let elements = |value| estimate(&graph.facts, &volume(&graph.ty(value).shape));
                let repeats = elements(node.results[0]) > elements(node.operands[0]);
                let of_data = readers.through(id, repeats).map(|it| Reader { takes_constants: true, ..it });
                self.read(node.operands[0], of_data);
                node.operands[1..].iter().for_each(|&index| self.read(index, readers));
            }
            Op::MatMul(_) | Op::Conv(_) => self.decide_product(id),
            Op::Concat { .. } | Op::Scan { .. } | Op::Sort { .. } | Op::Scatter(_) => {
                self.store(node.results[0]);
                for (position, &operand) in node.operands.iter().enumerate() {
                    let step = if matches!(node.op, Op::Scatter(_)) { position.min(1) } else { position };
                    // Serial steps may take an element at a time, so costly work is better done beforehand.
                    let repeated = match node.op {
                        Op::Sort { .. } => graph.ty(operand).shape == graph.ty(node.results[0]).shape,
                        _ => !matches!(node.op, Op::Concat { .. }),
                    };
                    self.leave_with_product(operand);
                    self.read(operand, Readers::One(Reader { open: false, repeated, ..self.own_step(id, step) }));
                }
            }
            // Only a few boxes are ever read, so their numbers are worked out where they are.
            Op::Suppress => {
                self.store(node.results[0]);
                let reader = Readers::One(Reader { open: false, ..self.own_step(id, 0) });
                for &operand in &node.operands {
                    self.leave_with_product(operand);
                    self.read(operand, reader);
                }
            }
            Op::Walk(_) | Op::Text(_) => node.operands.iter().chain(&node.results).for_each(|&value| self.store(value)),
            Op::Loop(it) => {
                let (states, emitted) = graph.regions[it.body].results.split_at(node.operands.len());
                states.iter().for_each(|&value| self.store(value));
                node.operands.iter().chain(emitted).for_each(|&value| self.read(value, Readers::Many));
            }
            Op::Measure(_) | Op::Assert(_) | Op::If(_) => {
                let results = node.op.regions().flat_map(|region| &graph.regions[region].results);
                node.operands.iter().chain(results).for_each(|&value| self.store(value));
            }
        }
    }

    /// Whether windows overlap so much that a padded copy costs less than to test each tap.
    fn tests_borders_often(&self, view: &Node) -> bool {
        let (graph, padded) = (self.graph, view.operands[0]);
        let elements = |value| estimate(&graph.facts, &volume(&graph.ty(value).shape));
        matches!(view.op, Op::View(View::Windows { .. }))
            && graph.producer(padded).is_some_and(|it| matches!(it.op, Op::View(View::Pad { .. })))
            && elements(view.results[0]) / MOST_BORDER_TESTS >= elements(padded)
    }

    fn own_step(&self, id: NodeId, operand: usize) -> Reader {
        let node = &self.graph.nodes[id];
        let takes_constants = self.found.constant.contains(node.results[0]);
        let (home, region) = ((id, operand), node.region);
        Reader { home, through: None, region, depth: 0, repeated: false, takes_constants, open: true }
    }

    /// Stores the node's result unless its readers can work it out, and returns who then reads its operands.
    fn settle(&mut self, id: NodeId) -> Readers {
        let node = &self.graph.nodes[id];
        let value = node.results[0];
        if self.found.stored.contains(value) || !self.can_inline(node) {
            self.store(value);
            return Readers::One(self.own_step(id, 0));
        }
        self.found.fused += 1;
        let deeper = u32::from(!is_plain_view(node));
        match self.notes.readers[value] {
            Readers::Several { region, repeats } => Readers::Several { region, repeats: repeats + deeper },
            readers => readers.map(|reader| Reader { depth: reader.depth + deeper, ..reader }),
        }
    }

    fn can_inline(&self, node: &Node) -> bool {
        let value = node.results[0];
        if is_plain_view(node) || self.notes.index_depth[value].is_some() {
            return true;
        }
        let reader = match self.notes.readers[value] {
            Readers::One(reader) => reader,
            Readers::Several { region, repeats } => {
                return region == node.region && repeats < MOST_REPEATED && self.is_cheaper_again(node);
            }
            Readers::None | Readers::Many => return false,
        };
        // A single element is worked out ahead of the loops that read it.
        let hoisted = matches!(node.op, Op::Map(_)) && volume(&self.graph.ty(value).shape).is(1);
        let is_wider_index = node.op == Op::Map(MapOp::Cast)
            && [node.operands[0], value].map(|it| self.graph.ty(it).dtype) == [DType::I32, DType::I64];
        let affordable = !reader.repeated || hoisted || is_wider_index || matches!(node.op, Op::View(_));
        // To store a widened weight would take twice its memory, and save nothing where each element is read once.
        let widens = node.op == Op::Map(MapOp::Cast) && self.graph.ty(node.operands[0]).dtype.is_half();
        let is_prepared =
            self.found.constant.contains(value) && !reader.takes_constants && (!widens || reader.repeated);
        let timely = reader.region == node.region && !is_prepared;
        self.options.enabled && affordable && timely && reader.depth < DEEPEST_FORMULA
    }

    /// Whether a map is one instruction on a single tensor that others read too, as is a score less its row's largest.
    /// To repeat that costs less than a pass to store it.
    fn is_cheaper_again(&self, node: &Node) -> bool {
        let (graph, value) = (self.graph, node.results[0]);
        let is_whole = |it: &&Value| graph.producer(**it).is_none_or(|it| it.op != Op::View(View::Broadcast));
        let [&operand] = node.operands.iter().filter(is_whole).collect::<Vec<_>>()[..] else { return false };
        let is_cheap = matches!(node.op, Op::Map(op) if op.cost() <= 1) && graph.ty(operand).dtype == DType::F32;
        self.options.enabled && is_cheap && self.notes.uses[operand] > 1 && !self.found.constant.contains(value)
    }

    fn read(&mut self, value: Value, by: Readers) {
        self.notes.readers[value] = match (self.notes.readers[value], by) {
            (only, Readers::None) | (Readers::None, only) => only,
            (Readers::One(a), Readers::One(b)) if (a.home, a.through) == (b.home, b.through) => {
                Readers::One(Reader { depth: a.depth.max(b.depth), repeated: a.repeated || b.repeated, ..a })
            }
            (a, b) => match (a.once_each(), b.once_each()) {
                (Some((region, a)), Some((other, b))) if region == other => {
                    Readers::Several { region, repeats: a.max(b) }
                }
                _ => Readers::Many,
            },
        };
    }

    fn decide_product(&mut self, id: NodeId) {
        let graph = self.graph;
        let node = &graph.nodes[id];
        let (result, left, right) = (node.results[0], node.operands[0], right_side(graph, node));
        let stored_left = product::left_to_store(graph, node);
        self.store(stored_left);
        self.read(left, Readers::Many);
        if !product::is_tiled(graph, node, &self.found.constant, self.options) {
            if product::shares_dots(graph, node, self.options) {
                self.store(result);
            }
            self.settle(id);
            return self.read(right, Readers::Many);
        }
        let takes_constants = self.found.constant.contains(right);
        self.read(right, Readers::One(Reader { open: false, takes_constants, ..self.own_step(id, 1) }));
        let (home, views) = self.find_epilogue(id).unwrap_or((id, Vec::new()));
        if home == id {
            self.store(result);
        } else {
            self.found.fused += 1;
        }
        self.found.anchors[home] = Some(Anchor { product: id, left: stored_left, views });
    }

    /// The step that a product can take over: it reads each element once, through views that keep the columns together.
    fn find_epilogue(&self, id: NodeId) -> Option<(NodeId, Vec<NodeId>)> {
        let node = &self.graph.nodes[id];
        let Readers::One(reader) = self.notes.readers[node.results[0]] else { return None };
        let home = reader.home.0;
        let free = reader.open && self.found.anchors[home].is_none() && !self.found.stored.contains(node.results[0]);
        if !free || reader.repeated || !self.can_inline(node) {
            return None;
        }
        let next = |&view: &NodeId| match self.notes.readers[self.graph.nodes[view].results[0]] {
            Readers::One(reader) if view != home => reader.through,
            _ => None,
        };
        let views: Vec<NodeId> = std::iter::successors(reader.through, next).collect();
        product::keeps_columns(self.graph, node, &views, home, self.options).then_some((home, views))
    }
}

fn is_plain_view(node: &Node) -> bool {
    matches!(&node.op, Op::View(view) if !matches!(view, View::Pad { .. }))
}

impl Readers {
    fn map(self, change: impl FnOnce(Reader) -> Reader) -> Self {
        match self {
            Readers::One(reader) => Readers::One(change(reader)),
            other => other,
        }
    }

    /// The fields of [`Readers::Several`], if these could be among them.
    fn once_each(self) -> Option<(RegionId, u32)> {
        match self {
            Readers::One(reader) if !reader.repeated => Some((reader.region, 0)),
            Readers::Several { region, repeats } => Some((region, repeats)),
            Readers::None | Readers::One(_) | Readers::Many => None,
        }
    }

    fn through(self, node: NodeId, repeats: bool) -> Self {
        if repeats && matches!(self, Readers::Several { .. }) {
            return Readers::Many;
        }
        self.map(|reader| Reader { through: Some(node), repeated: reader.repeated || repeats, ..reader })
    }
}
