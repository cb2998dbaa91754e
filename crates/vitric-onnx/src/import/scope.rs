//! Walks graphs and function bodies, and keeps what each name stands for.

use rustc_hash::FxHashMap;
use vitric_graph::limits::{self, MOST_DEPTH, MOST_GRAPH_NODES, MOST_MODEL_NODES};
use vitric_graph::{Error, Result, Tensor};
use vitric_pass::Origin;

use super::attribute::is_internal;
use super::cut::Frame;
use super::importer::{Importer, LoopRemedy};
use super::{Item, Node};
use crate::error::{ensure, invalid};
use crate::file::body::{self, Attribute, Body, Function, Initializer, Stored};
use crate::ops::bits::packed_constant;
use crate::{Port, ops};

pub struct Scope<'a> {
    pub importer: &'a Importer<'a>,
    /// The graph around a subgraph. A function sees none.
    outer: Option<&'a Scope<'a>>,
    /// What the attribute references in a function's body stand for.
    parameters: &'a [(&'a str, &'a Attribute)],
    depth: usize,
    /// Whether each of its nodes runs just once in a call, so that a cut can lie before any.
    can_be_cut: bool,
    items: FxHashMap<&'a str, Result<Item>>,
}

impl<'a> Scope<'a> {
    pub fn top(importer: &'a Importer<'a>, can_be_cut: bool) -> Self {
        Self { importer, outer: None, parameters: &[], depth: 0, can_be_cut, items: FxHashMap::default() }
    }

    /// For a subgraph, which may or may not be sure to run exactly once.
    pub fn inner(&'a self, runs_once: bool) -> Self {
        let can_be_cut = self.can_be_cut && runs_once;
        Self { outer: Some(self), depth: self.depth + 1, can_be_cut, items: FxHashMap::default(), ..*self }
    }

    /// Builds a body, and gives its outputs. An input without an argument keeps its initializer.
    pub fn run(self, body: &'a Body, arguments: Vec<Option<Item>>) -> Result<Vec<Item>> {
        self.run_for(body, arguments, &body.outputs)
    }

    /// As [`Scope::run`], but gives any of the body's values.
    pub fn run_for(mut self, body: &'a Body, arguments: Vec<Option<Item>>, wanted: &[Port]) -> Result<Vec<Item>> {
        ensure!(self.depth <= MOST_DEPTH, "subgraphs and functions are nested more than {MOST_DEPTH} deep");
        let b = self.importer.b;
        self.items.reserve(body.initializers.len() + body.inputs.len() + body.nodes.len());
        for (name, initializer) in &body.initializers {
            let value = match initializer {
                Initializer::Whole(stored) => supported(stored).map(|tensor| b.constant(tensor.clone())),
                Initializer::Packed(packed) => packed_constant(b, packed),
            };
            self.items.insert(name, value.map(Item::Tensor));
        }
        for (port, argument) in body.inputs.iter().zip(arguments) {
            self.items.extend(argument.map(|item| (port.name.as_str(), Ok(item))));
        }
        let resumed_at = self.restore(body)?;
        for (position, node) in body.nodes.iter().enumerate().skip(resumed_at.unwrap_or(0)) {
            // A node that follows a cut knows all that it can, and must take the branch that it took before.
            let follows_cut = resumed_at == Some(position);
            if self.can_be_cut {
                b.allow_resuming(!follows_cut);
            }
            let built = if follows_cut { b.guarding_freely(|| self.build(node)) } else { self.build(node) };
            if built.is_err() && self.can_be_cut && (self.importer.is_suspended() || (b.lacks_data() && !follows_cut)) {
                self.suspend(body, position, wanted);
            }
            built?;
        }
        wanted.iter().map(|port| self.item(&port.name)).collect()
    }

    /// Takes up this scope's frame of a cut, if there is one, and gives the position to go on at.
    fn restore(&mut self, body: &'a Body) -> Result<Option<usize>> {
        let resumed = self.can_be_cut.then(|| self.importer.next_frame()).flatten();
        let Some((frame, items)) = resumed else { return Ok(None) };
        self.items.extend(frame.carried.iter().map(String::as_str).zip(items.into_iter().map(Ok)));
        // The frames that remain are not for the bodies of these nodes.
        self.can_be_cut = false;
        frame.rebuilt.iter().try_for_each(|&position| self.build(&body.nodes[position]))?;
        self.can_be_cut = true;
        Ok(Some(frame.position))
    }

    fn suspend(&self, body: &Body, position: usize, wanted: &[Port]) {
        // A function's arguments cross in the frame of its caller.
        let is_argument = |name: &str| self.depth > 0 && body.inputs.iter().any(|port| port.name == name);
        let computed = |name: &str| self.items.get(name).filter(|_| !is_argument(name))?.as_ref().ok();
        self.importer.suspend(Frame::before(self.importer.b, (body, position), wanted, computed));
    }

    fn build(&mut self, node: &'a body::Node) -> Result<()> {
        let around = self.importer.b.set_origin(Origin::of(node.number));
        let outputs = self.expand_with_remedies(node);
        self.importer.b.set_origin(around);
        let outputs = outputs.map_err(|error| self.blame(node, error))?;
        for (name, item) in node.outputs.iter().zip(outputs).filter(|(name, _)| !name.is_empty()) {
            let given = || self.items.get(name.as_str()).and_then(|it| it.as_ref().ok()).filter(|_| self.depth == 0);
            let item = self.importer.model.splice.value(self.importer.b, name, item, given)?;
            self.items.insert(name, Ok(item));
        }
        Ok(())
    }

    /// Where a node lacks a size or a value, tries what costs less than a cut.
    fn expand_with_remedies(&self, node: &'a body::Node) -> Result<Vec<Item>> {
        let Importer { b, draws, remedy, remediable, .. } = self.importer;
        let earlier_remediable = remediable.get();
        let (earlier_draws, is_lacking) = (draws.get(), || b.lacks_data() && !self.importer.is_suspended());
        let attempt = || {
            b.forget_lack();
            self.expand(node).inspect_err(|_| draws.update(|now| if is_lacking() { earlier_draws } else { now }))
        };
        let mut outputs = attempt();
        if outputs.is_err() && is_lacking() && !b.guards_freely() {
            outputs = b.guarding_freely(attempt);
        }
        let has_body = || node.attributes.iter().any(|(_, attribute)| matches!(attribute, Attribute::Graph(_)));
        let may_help = remediable.get() > earlier_remediable && remedy.get().is_none();
        match outputs {
            Err(refusal) if is_lacking() && may_help && has_body() => {
                let outputs = [LoopRemedy::WholeSlices, LoopRemedy::Unrolling].into_iter().find_map(|it| {
                    remedy.set(Some(it));
                    b.guarding_freely(attempt).ok()
                });
                remedy.set(None);
                outputs.ok_or_else(|| b.lacking(refusal.0))
            }
            outputs => outputs,
        }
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
        let scope =
            Scope { parameters: &parameters, depth: self.depth + 1, ..Scope::top(self.importer, self.can_be_cut) };
        scope.run(&function.body, inputs.into_iter().map(Some).collect())
    }
}

pub fn supported(stored: &Stored) -> Result<&Tensor> {
    stored.as_ref().map_err(|element| invalid!("{element} elements are not supported"))
}
