//! A loaded model, and what can be said about it without compiling it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use rustc_hash::FxHashSet;
use vitric_text::Dictionary;

use crate::error::{Error, Result, bail, invalid};
use crate::file::body::{self, Body, Function, Functions, Loader};
use crate::file::mapped::Files;
use crate::file::{foreign, proto};
use crate::splice::Splice;
use crate::{Port, Type, Value, ops};

#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) main: Body,
    pub(crate) functions: Functions,
    nodes: Vec<NodeInfo>,
    opsets: Vec<(String, i64)>,
    weight_bytes: u64,
    strings: Arc<Dictionary>,
    pub(crate) content: Bytes,
    files: Files,
    pub(crate) splice: Splice,
}

/// A node of the main graph, of a subgraph or of a function.
#[derive(Clone, Debug)]
pub struct NodeInfo {
    /// A node that has no name goes by its first output's.
    pub name: String,
    pub operator: String,
    /// Empty for the default domain.
    pub domain: String,
    /// The version of the domain, if the model imports it.
    pub opset: Option<i64>,
    pub(crate) overload: String,
}

/// An operator that cannot be compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported {
    /// With its domain, unless that is the default one.
    pub operator: String,
    pub reason: String,
    /// The first node that uses it.
    pub node: String,
    pub count: usize,
}

impl Model {
    /// Maps the file and its external data, which must stay unchanged while the model or any of its weights lives.
    pub fn open(path: &Path) -> Result<Self> {
        let (files, content) = Files::open(path)?;
        Self::load(content, files).map_err(|error| error.within(format_args!("cannot load {path:?}")))
    }

    pub fn from_bytes(content: Bytes) -> Result<Self> {
        Self::load(content, Files::default())
    }

    /// External data that is not given is mapped from `folder`, if there is one.
    pub fn from_files(
        content: Bytes,
        external: impl Iterator<Item = (String, Bytes)>,
        folder: Option<&Path>,
    ) -> Result<Self> {
        Self::load(content, Files::in_memory(external, folder))
    }

    pub fn has_trees(&self) -> bool {
        self.nodes.iter().any(|node| node.operator.starts_with("TreeEnsemble"))
    }

    /// Its own file, and its external data by name.
    pub fn files(&self) -> (&[u8], BTreeMap<&str, &[u8]>) {
        (&self.content, self.files.externals().collect())
    }

    /// Those of the files that it has mapped, its own first.
    pub fn paths(&self) -> &[PathBuf] {
        &self.files.paths
    }

    fn load(content: Bytes, files: Files) -> Result<Self> {
        let proto = proto::Model::decode(content.clone()).map_err(|error| unreadable(&content, &error.to_string()))?;
        let graph = proto.graph.ok_or_else(|| unreadable(&content, "it holds no graph"))?;
        if proto.opsets.is_empty() {
            bail!("the model names no opset: it is cut off, or older than ONNX 1.0");
        }
        let (opsets, strings) = (body::opsets(proto.opsets), Dictionary::for_model());
        let mut loader = Loader { files, opsets, strings, ..Loader::default() };
        let (mut main, functions) = (loader.graph(graph)?, loader.functions(proto.functions)?);
        let initialized: FxHashSet<&str> = main.initializers.iter().map(|(name, _)| name.as_str()).collect();
        for input in &mut main.inputs {
            input.has_default = initialized.contains(input.name.as_str());
        }
        let Loader { files, nodes, weight_bytes, opsets, strings, .. } = loader;
        Ok(Self {
            main,
            functions,
            nodes,
            opsets,
            weight_bytes,
            strings: strings.into(),
            content,
            files,
            splice: Splice::None,
        })
    }

    /// A model that has nothing but its signature, to stand for one that is already compiled.
    pub fn declaring(inputs: Vec<Port>, outputs: Vec<Port>, weight_bytes: u64, strings: Arc<Dictionary>) -> Self {
        Self {
            main: Body { inputs, outputs, ..Body::default() },
            functions: Functions::default(),
            nodes: Vec::new(),
            opsets: Vec::new(),
            weight_bytes,
            strings,
            content: Bytes::new(),
            files: Files::default(),
            splice: Splice::None,
        }
    }

    /// The outputs may name any values of the main graph.
    pub fn with_outputs(mut self, outputs: Vec<Port>) -> Self {
        self.main.outputs = outputs;
        self
    }

    /// All of the graph's inputs, those with defaults included.
    pub fn inputs(&self) -> &[Port] {
        &self.main.inputs
    }

    pub fn outputs(&self) -> &[Port] {
        &self.main.outputs
    }

    /// Each imported domain with its version. The default domain's name is empty.
    pub fn opsets(&self) -> &[(String, i64)] {
        &self.opsets
    }

    /// Of initializers and of tensors in attributes.
    pub fn weight_bytes(&self) -> u64 {
        self.weight_bytes
    }

    /// What the numbers in its graphs' text stand for.
    pub fn strings(&self) -> &Arc<Dictionary> {
        &self.strings
    }

    /// An origin's numbers are positions in this list.
    pub fn nodes(&self) -> &[NodeInfo] {
        &self.nodes
    }

    pub fn operator_counts(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        for node in &self.nodes {
            *counts.entry(node.qualified_operator()).or_default() += 1;
        }
        counts
    }

    /// Every operator that would be refused, by name.
    pub fn unsupported(&self) -> Vec<Unsupported> {
        let mut found = BTreeMap::new();
        for node in self.nodes.iter().filter(|node| self.function(node).is_none()) {
            let Err(reason) = ops::find(node) else { continue };
            let operator = node.qualified_operator();
            let first = Unsupported { operator: operator.clone(), reason, node: node.name.clone(), count: 0 };
            found.entry(operator).or_insert(first).count += 1;
        }
        found.into_values().collect()
    }

    /// Refuses a model that no call could run: one with unsupported operators, inputs or outputs.
    pub fn check_supported(&self) -> Result<()> {
        let operators = self.unsupported();
        if !operators.is_empty() {
            return Err(Error::Unsupported(operators));
        }
        for (role, ports) in [("input", self.inputs()), ("output", self.outputs())] {
            if let Some(port) = ports.iter().find(|port| matches!(port.ty, Type::Unsupported(_))) {
                bail!("{role} {:?} has the type {}, which is not supported", port.name, port.ty);
            }
        }
        Ok(())
    }

    pub fn unknown_input(&self, name: &str) -> Error {
        Error::Input(format!("the model has no input {name:?}; it takes {}", Port::listed(self.inputs())))
    }

    /// Checks a call, which has a place for each of [`Model::inputs`]. One with a default, or an optional, may be `None`.
    pub fn check_inputs(&self, inputs: &[Option<Value>]) -> Result<()> {
        if inputs.len() != self.inputs().len() {
            return Err(Error::Input(format!("the model has {} inputs, not {}", self.inputs().len(), inputs.len())));
        }
        self.inputs().iter().zip(inputs).try_for_each(|(port, value)| match value {
            Some(value) => port.check(value),
            None if port.has_default || port.is_optional() => Ok(()),
            None => Err(Error::Input(format!("input {:?} is missing; it must be {}", port.name, port.ty))),
        })
    }

    /// Drops the resident pages of the mapped files. They stay readable.
    pub fn release(&self) {
        self.files.release();
    }

    /// The model's own function that a node calls.
    pub(crate) fn function(&self, node: &NodeInfo) -> Option<&Function> {
        if self.functions.is_empty() {
            return None;
        }
        self.functions.get(&(node.domain.clone(), node.operator.clone(), node.overload.clone()))
    }
}

fn unreadable(content: &[u8], fault: &str) -> vitric_graph::Error {
    match foreign::instead_of_model(content) {
        Some(what) => invalid!("this is {what}"),
        None if fault.ends_with("recursion limit reached") => invalid!("its types are nested too deeply"),
        None => invalid!("this is no ONNX model, or it is cut off ({fault})"),
    }
}

impl NodeInfo {
    pub(crate) fn qualified_operator(&self) -> String {
        if self.domain.is_empty() { self.operator.clone() } else { format!("{}.{}", self.domain, self.operator) }
    }
}

impl fmt::Display for NodeInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let opset = self.opset.map(|opset| format!(", opset {opset}")).unwrap_or_default();
        write!(f, "node {:?} ({}{opset})", self.name, self.qualified_operator().escape_debug())
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let others = if self.count > 1 { format!(" and {} more", self.count - 1) } else { String::new() };
        write!(f, "{}, in node {:?}{others}: {}", self.operator.escape_debug(), self.node, self.reason)
    }
}
