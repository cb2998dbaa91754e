//! Walks graphs and function bodies, and keeps what each name stands for.

use std::cell::Cell;

use rustc_hash::FxHashMap;
use vitric_graph::limits::{self, MOST_DEPTH, MOST_GRAPH_NODES, MOST_MODEL_NODES};
use vitric_graph::{Builder, Error, Result, Tensor};
use vitric_pass::Origin;

use super::attribute::is_internal;
use super::{Item, Node};
use crate::error::{ensure, invalid};
use crate::file::body::{self, Attribute, Body, Function, Stored};
use crate::{Model, Port, ops};

pub struct Importer<'a> {
    model: &'a Model,
    b: &'a Builder<'a>,
    pub seed: u64,
    /// The random operators so far.
    pub draws: Cell<u64>,
    expanded: Cell<usize>,
}

pub struct Scope<'a> {
    pub importer: &'a Importer<'a>,
    /// The graph around a subgraph. A function sees none.
    outer: Option<&'a Scope<'a>>,
    /// What the attribute references in a function's body stand for.
    parameters: &'a [(&'a str, &'a Attribute)],
    depth: usize,
    items: FxHashMap<&'a str, Result<Item>>,
}

impl<'a> Importer<'a> {
    pub fn new(model: &'a Model, b: &'a Builder<'a>, seed: u64) -> Self {
        Self { model, b, seed, draws: Cell::new(0), expanded: Cell::new(0) }
    }
}

impl<'a> Scope<'a> {
    pub fn top(importer: &'a Importer<'a>) -> Self {
        Self { importer, outer: None, parameters: &[], depth: 0, items: FxHashMap::default() }
    }

    pub fn inner(&'a self) -> Self {
        Self { outer: Some(self), depth: self.depth + 1, items: FxHashMap::default(), ..*self }
    }

    /// Builds a body, and gives its outputs. An input without an argument keeps its initializer.
    pub fn run(self, body: &'a Body, arguments: Vec<Option<Item>>) -> Result<Vec<Item>> {
        self.run_for(body, arguments, &body.outputs)
    }

    /// As [`Scope::run`], but gives any of the body's values.
    pub fn run_for(mut self, body: &'a Body, arguments: Vec<Option<Item>>, wanted: &[Port]) -> Result<Vec<Item>> {
        ensure!(self.depth <= MOST_DEPTH, "subgraphs and functions are nested more than {MOST_DEPTH} deep");
        self.items.reserve(body.initializers.len() + body.inputs.len() + body.nodes.len());
        for (name, stored) in &body.initializers {
            let item = supported(stored).map(|tensor| Item::Tensor(self.importer.b.constant(tensor.clone())));
            self.items.insert(name, item);
        }
        for (port, argument) in body.inputs.iter().zip(arguments) {
            self.items.extend(argument.map(|item| (port.name.as_str(), Ok(item))));
        }
        for node in &body.nodes {
            let around = self.importer.b.set_origin(Origin::of(node.number));
            let outputs = self.expand(node);
            self.importer.b.set_origin(around);
            let outputs = outputs.map_err(|error| self.blame(node, error))?;
            let named = node.outputs.iter().zip(outputs).filter(|(name, _)| !name.is_empty());
            for (name, item) in named {
                let given = self.items.get(name.as_str()).and_then(|it| it.as_ref().ok()).filter(|_| self.depth == 0);
                let item = self.importer.model.splice.value(self.importer.b, name, item, given)?;
                self.items.insert(name, Ok(item));
            }
        }
        wanted.iter().map(|port| self.item(&port.name)).collect()
    }

    /// Names the node. Of the nodes around it, only the outermost few are named too.
    fn blame(&self, node: &body::Node, error: Error) -> Error {
        let is_named = self.depth < 3 || !error.0.starts_with("node ");
        if is_named { invalid!("{}: {error}", self.importer.model.nodes()[node.number as usize]) } else { error }
    }

    fn item(&self, name: &str) -> Result<Item> {
        match std::iter::successors(Some(self), |scope| scope.outer).find_map(|scope| scope.items.get(name)) {
            Some(item) => item.clone().map_err(|error| invalid!("{name:?}: {error}")),
            None => Err(invalid!("{name:?} is no input, no initializer and no node's output")),
        }
    }

    fn expand(&self, source: &'a body::Node) -> Result<Vec<Item>> {
        let Importer { model, b, expanded, .. } = self.importer;
        ensure!(
            expanded.replace(expanded.get() + 1) < MOST_MODEL_NODES,
            "the model has over {MOST_MODEL_NODES} nodes once inlined"
        );
        ensure!(b.graph().nodes.len() < MOST_GRAPH_NODES, "the model expands to over {MOST_GRAPH_NODES} operations");
        let info = &model.nodes()[source.number as usize];
        let input = |name: &String| Ok(if name.is_empty() { Item::Absent } else { self.item(name)? });
        let inputs = source.inputs.iter().map(input).collect::<Result<Vec<_>>>()?;
        let attributes = source.attributes.iter().filter_map(|(name, it)| Some((name.as_str(), self.resolve(it)?)));
        let outputs = match model.function(info) {
            Some(function) => self.call(function, inputs, attributes.collect())?,
            None => {
                let (operator, opset) = ops::find(info).map_err(Error)?;
                let node = Node::new(self, source, opset, inputs, attributes);
                let outputs = operator.expand(b, &node)?;
                node.check_all_was_read()?;
                outputs
            }
        };
        for output in &outputs {
            if let Item::Tensor(value) = output {
                limits::check_rank(b.rank(*value))?;
            }
        }
        let named = source.outputs.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        ensure!(named <= outputs.len(), "it names {named} outputs, but gives {}", outputs.len());
        Ok(outputs)
    }

    /// `None` for a reference to an attribute that the call left out.
    fn resolve(&self, attribute: &'a Attribute) -> Option<&'a Attribute> {
        match attribute {
            Attribute::Reference(name) => self.parameters.iter().find(|(own, _)| own == name).map(|&(_, it)| it),
            _ => Some(attribute),
        }
    }

    fn call(
        &self,
        function: &Function,
        mut inputs: Vec<Item>,
        mut given: Vec<(&str, &Attribute)>,
    ) -> Result<Vec<Item>> {
        let takes = function.body.inputs.len();
        ensure!(inputs.len() <= takes, "it has {} inputs, but its function takes {takes}", inputs.len());
        inputs.resize(takes, Item::Absent);
        for (name, _) in given.iter().filter(|(name, _)| !is_internal(name)) {
            ensure!(function.attributes.iter().any(|(own, _)| own == name), "its function has no attribute {name:?}");
        }
        let defaults = function.attributes.iter().filter_map(|(name, it)| Some((name.as_str(), it.as_ref()?)));
        let parameters: Vec<_> = given.drain(..).chain(defaults).collect();
        let scope = Scope { parameters: &parameters, depth: self.depth + 1, ..Scope::top(self.importer) };
        scope.run(&function.body, inputs.into_iter().map(Some).collect())
    }
}

pub fn supported(stored: &Stored) -> Result<&Tensor> {
    stored.as_ref().map_err(|element| invalid!("{element} elements are not supported"))
}
