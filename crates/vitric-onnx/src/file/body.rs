//! Graphs and functions as the importer reads them: tensors decoded, and nodes numbered for origins.

use std::collections::BTreeMap;
use std::sync::Arc;

use vitric_graph::limits::MOST_ELEMENTS_READ;
use vitric_graph::{DType, Tensor};
use vitric_text::Dictionary;

use super::mapped::Files;
use super::tensor::Packed;
use super::{attribute, element, order, proto, tensor};
use crate::error::{Error, Result, ensure, invalid};
use crate::ops::{self, Ensemble};
use crate::{NodeInfo, Port, Type};

/// Within each other.
const MOST_SUBGRAPHS: usize = 30;

/// The main graph, a subgraph, or a function's body.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub initializers: Vec<(String, Initializer)>,
    /// Each comes after those whose outputs it reads.
    pub nodes: Vec<Node>,
    /// The names that it reads from the graphs around it.
    pub captures: Vec<String>,
}

/// A tensor, or the name of its unsupported element type. That is refused only where the tensor is used.
pub type Stored = Result<Tensor, String>;

#[derive(Clone, Debug)]
pub enum Initializer {
    Whole(Stored),
    /// A large one whose elements share bytes. To give each its own would take more memory than its file does.
    Packed(Packed),
}

#[derive(Clone, Debug)]
pub struct Node {
    /// Its place among the model's [`NodeInfo`]s.
    pub number: u32,
    /// An empty name, here and in `outputs`, leaves the place out.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub attributes: Vec<(String, Attribute)>,
}

#[derive(Clone, Debug)]
pub enum Attribute {
    Float(f32),
    Int(i64),
    String(String),
    Tensor(Stored),
    Graph(Box<Body>),
    Floats(Vec<f32>),
    Ints(Vec<i64>),
    Strings(Vec<String>),
    Type(Type),
    /// Stands for this attribute of the function around the node.
    Reference(String),
    /// Stands for all of a node's attributes that describe its trees.
    Ensemble(Arc<Ensemble>),
    /// One or more strings that are not UTF-8.
    Undecodable,
    /// Of a kind that no operator of ours takes.
    Other,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub body: Body,
    /// Each attribute that a call may give, with its default.
    pub attributes: Vec<(String, Option<Attribute>)>,
}

/// By domain, name and overload.
pub type Functions = BTreeMap<(String, String, String), Function>;

#[derive(Default)]
pub struct Loader {
    pub files: Files,
    pub nodes: Vec<NodeInfo>,
    pub weight_bytes: u64,
    pub densified_bytes: usize,
    /// Every string that an operator might take as data.
    pub strings: Dictionary,
    /// In force for the nodes being loaded.
    pub opsets: Vec<(String, i64)>,
    /// The subgraphs around them.
    pub depth: usize,
}

impl Loader {
    pub fn graph(&mut self, graph: proto::Graph) -> Result<Body> {
        let mut initializers = Vec::with_capacity(graph.initializers.len());
        for mut dense in graph.initializers {
            let name = std::mem::take(&mut dense.name);
            let stored = self.initializer(dense).map_err(|error| error.within(format_args!("initializer {name:?}")))?;
            initializers.push((name, stored));
        }
        for mut sparse in graph.sparse_initializers {
            let name = std::mem::take(&mut sparse.values.name);
            let stored = self.sparse(sparse).map_err(|error| error.within(format_args!("initializer {name:?}")))?;
            initializers.push((name, Initializer::Whole(stored)));
        }
        let ports = |infos: Vec<proto::ValueInfo>| infos.into_iter().map(Port::from_proto).collect();
        let nodes = self.nodes(graph.nodes)?;
        let (inputs, outputs) = (ports(graph.inputs), ports(graph.outputs));
        let body = Body { inputs, outputs, initializers, nodes, captures: vec![] };
        for node in &body.nodes {
            ops::check_features(node, &body.inputs)
                .map_err(|error| Error::from(error).within(&self.nodes[node.number as usize]))?;
        }
        order::sorted(body, &self.nodes)
    }

    fn subgraph(&mut self, graph: proto::Graph) -> Result<Body> {
        ensure!(self.depth < MOST_SUBGRAPHS, "subgraphs are nested too deeply; the limit is {MOST_SUBGRAPHS}");
        self.depth += 1;
        let body = self.graph(graph);
        self.depth -= 1;
        body
    }

    pub fn functions(&mut self, functions: Vec<proto::Function>) -> Result<Functions> {
        let mut loaded = Functions::new();
        for function in functions {
            // The function's own imports come first, and so hide the model's.
            let own = function.opsets.len();
            self.opsets.splice(..0, opsets(function.opsets));
            let nodes = self.nodes(function.nodes)?;
            let mut attributes: Vec<_> =
                function.attributes_without_defaults.into_iter().map(|it| (it, None)).collect();
            for default in function.defaults {
                let (name, value) = self.attribute(default)?;
                self.intern_all(&value)?;
                attributes.push((name, Some(value)));
            }
            self.opsets.drain(..own);
            let untyped = |name| Port::from_proto(proto::ValueInfo { name, ty: None });
            let ports = |names: Vec<String>| names.into_iter().map(untyped).collect();
            let body =
                Body { inputs: ports(function.inputs), outputs: ports(function.outputs), nodes, ..Body::default() };
            let body = order::sorted(body, &self.nodes)?;
            loaded.insert((domain(function.domain), function.name, function.overload), Function { body, attributes });
        }
        Ok(loaded)
    }

    fn nodes(&mut self, nodes: Vec<proto::Node>) -> Result<Vec<Node>> {
        nodes.into_iter().map(|node| self.node(node)).collect()
    }

    fn node(&mut self, node: proto::Node) -> Result<Node> {
        let (number, domain) = (self.nodes.len(), domain(node.domain));
        let opset = self.opsets.iter().find(|(own, _)| *own == domain).map(|&(_, version)| version);
        let mut name = node.name;
        if name.is_empty() {
            name = node.outputs.iter().find(|it| !it.is_empty()).cloned().unwrap_or_else(|| format!("#{number}"));
        }
        self.nodes.push(NodeInfo { name, operator: node.operator, domain, overload: node.overload, opset });
        let decoded = |bytes| attribute::decode(bytes).map_err(|error| invalid!("an attribute is damaged ({error})"));
        let attributes: Result<_> = node.attributes.into_iter().map(|it| self.attribute(decoded(it)?)).collect();
        let attributes = attributes.and_then(|attributes| self.prepare(number, attributes));
        let attributes = attributes.map_err(|error| error.within(&self.nodes[number]))?;
        Ok(Node { number: number as u32, inputs: node.inputs, outputs: node.outputs, attributes })
    }

    /// Does what is the same for every call: reads trees, and numbers strings.
    fn prepare(&mut self, node: usize, mut attributes: Vec<(String, Attribute)>) -> Result<Vec<(String, Attribute)>> {
        self.weight_bytes += ops::read_trees(&self.nodes[node], &mut attributes)?;
        for implied in ops::implied_strings(&self.nodes[node]) {
            self.intern(implied)?;
        }
        attributes.iter().try_for_each(|(_, attribute)| self.intern_all(attribute))?;
        Ok(attributes)
    }

    fn intern_all(&mut self, attribute: &Attribute) -> Result<()> {
        match attribute {
            Attribute::String(string) => self.intern(string).map(drop),
            Attribute::Strings(strings) => {
                self.strings.reserve(strings.len());
                strings.iter().try_for_each(|string| self.intern(string).map(drop))
            }
            _ => Ok(()),
        }
    }

    fn intern(&mut self, string: &str) -> Result<u32> {
        Ok(self.strings.intern(string).map_err(|error| invalid!("{error}"))?)
    }

    fn attribute(&mut self, it: proto::Attribute) -> Result<(String, Attribute)> {
        let value = match it.kind {
            _ if !it.reference.is_empty() => Attribute::Reference(it.reference),
            proto::Attribute::FLOAT => Attribute::Float(it.float),
            proto::Attribute::INT => Attribute::Int(it.int),
            proto::Attribute::STRING => String::from_utf8(it.string).map_or(Attribute::Undecodable, Attribute::String),
            proto::Attribute::TENSOR => Attribute::Tensor(self.dense(*it.tensor.unwrap_or_default())?),
            proto::Attribute::SPARSE_TENSOR => Attribute::Tensor(self.sparse(*it.sparse_tensor.unwrap_or_default())?),
            proto::Attribute::GRAPH => Attribute::Graph(self.subgraph(*it.graph.unwrap_or_default())?.into()),
            proto::Attribute::FLOATS => Attribute::Floats(it.floats),
            proto::Attribute::INTS => Attribute::Ints(it.ints),
            proto::Attribute::STRINGS => {
                let strings: Result<_, _> = it.strings.into_iter().map(String::from_utf8).collect();
                strings.map_or(Attribute::Undecodable, Attribute::Strings)
            }
            proto::Attribute::TYPE => Attribute::Type(Type::from_proto(it.ty.map(|ty| *ty))),
            _ => Attribute::Other,
        };
        Ok((it.name, value))
    }

    fn initializer(&mut self, proto: proto::Tensor) -> Result<Initializer> {
        let shares_bytes = element::dtype(proto.data_type.into()).is_ok_and(|dtype| element::per_byte(dtype) > 1);
        if !shares_bytes || proto.dims.iter().copied().fold(1, i64::saturating_mul) <= MOST_ELEMENTS_READ as i64 {
            return self.dense(proto).map(Initializer::Whole);
        }
        let packed = tensor::read(proto, &mut self.files)?;
        self.weight_bytes += packed.bytes.data.len() as u64;
        Ok(Initializer::Packed(packed))
    }

    fn dense(&mut self, proto: proto::Tensor) -> Result<Stored> {
        self.store(proto.data_type, |it| tensor::decode(proto, &mut it.files))
    }

    fn sparse(&mut self, proto: proto::SparseTensor) -> Result<Stored> {
        self.store(proto.values.data_type, |it| tensor::decode_sparse(proto, &mut it.files, &mut it.densified_bytes))
    }

    fn store(&mut self, code: i32, decode: impl FnOnce(&mut Self) -> Result<Tensor>) -> Result<Stored> {
        if element::dtype(code.into()).is_err() {
            return Ok(Err(element::unsupported_name(code.into())));
        }
        let tensor = decode(self)?;
        self.weight_bytes += tensor.data.len().div_ceil(element::per_byte(tensor.dtype)) as u64;
        if tensor.dtype != DType::String {
            return Ok(Ok(tensor));
        }
        let numbers = tensor.strings().map(|string| self.intern(string).map(u32::to_le_bytes));
        let data = numbers.collect::<Result<Vec<_>>>()?.into_flattened().into();
        Ok(Ok(Tensor { dtype: DType::Text, shape: tensor.shape, data }))
    }
}

pub fn opsets(imports: Vec<proto::Opset>) -> Vec<(String, i64)> {
    imports.into_iter().map(|import| (domain(import.domain), import.version)).collect()
}

/// The default domain has two names.
fn domain(name: String) -> String {
    if name == "ai.onnx" { String::new() } else { name }
}
