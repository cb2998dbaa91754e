//! A node as its operator sees it. Whatever the operator does not read is refused afterwards.

use std::cell::Cell;
use std::ops::Deref;

use smallvec::SmallVec;
use vitric_graph::{DType, Literal, Result, Value};

use super::Item;
use super::attribute::{Attributes, is_internal};
use super::importer::LoopRemedy;
use super::scope::Scope;
use crate::error::{bail, ensure, invalid};
use crate::file::body::{self, Attribute, Body};

pub struct Node<'a> {
    /// The version of the operator's domain that the model imports.
    pub opset: i64,
    scope: &'a Scope<'a>,
    source: &'a body::Node,
    inputs: Vec<Item>,
    /// How many inputs, from the first on, have been asked for.
    inputs_read: Cell<usize>,
    attributes: Attributes<'a>,
}

impl<'a> Node<'a> {
    pub(super) fn new(
        scope: &'a Scope<'a>,
        source: &'a body::Node,
        opset: i64,
        inputs: Vec<Item>,
        attributes: impl Iterator<Item = (&'a str, &'a Attribute)>,
    ) -> Self {
        Self { opset, scope, source, inputs, inputs_read: Cell::new(0), attributes: Attributes::new(attributes) }
    }

    /// An input of any kind. One that is left out is [`Item::Absent`].
    pub fn item(&self, at: usize) -> &Item {
        self.inputs_read.set(self.inputs_read.get().max(at + 1));
        self.inputs.get(at).unwrap_or(&Item::Absent)
    }

    /// The inputs from this one on.
    pub fn items_from(&self, first: usize) -> &[Item] {
        self.inputs_read.set(usize::MAX);
        self.inputs.get(first..).unwrap_or_default()
    }

    pub fn optional(&self, at: usize) -> Result<Option<Value>> {
        match self.item(at) {
            Item::Absent => Ok(None),
            Item::Tensor(value) => Ok(Some(*value)),
            other => bail!("input {at} must be a tensor, but it is {}", other.kind()),
        }
    }

    pub fn input(&self, at: usize) -> Result<Value> {
        self.optional(at)?.ok_or_else(|| invalid!("input {at} is missing"))
    }

    /// The first `N` inputs, which must all be there.
    pub fn inputs<const N: usize>(&self) -> Result<[Value; N]> {
        let values = (0..N).map(|at| self.input(at)).collect::<Result<SmallVec<[Value; 4]>>>()?;
        Ok(std::array::from_fn(|at| values[at]))
    }

    /// The inputs from this one on, of which there must be at least one.
    pub fn inputs_from(&self, first: usize) -> Result<Vec<Value>> {
        (first..self.inputs.len().max(first + 1)).map(|at| self.input(at)).collect()
    }

    pub fn output_count(&self) -> usize {
        self.source.outputs.len()
    }

    /// Whether the node names this output.
    pub fn wants(&self, output: usize) -> bool {
        self.source.outputs.get(output).is_some_and(|name| !name.is_empty())
    }

    /// A scalar for a string that is one of the node's attributes, or that its operator [implies](crate::ops::implied_strings).
    pub fn text(&self, string: &str) -> Literal {
        let number = self.scope.importer.model.strings().find(string).expect("loading has numbered it");
        Literal { dtype: DType::Text, bits: number.into() }
    }

    /// The seed and the call's number, as two `U64`; and a number that tells this node's draws from all others, even
    /// where it is inlined twice.
    pub fn next_draw(&self) -> (Value, u64) {
        let importer = self.scope.importer;
        (importer.draw_state(), importer.draws.replace(importer.draws.get() + 1))
    }

    /// To be asked only where the remedy applies: a node whose bodies never ask is not built again.
    pub fn tries(&self, remedy: LoopRemedy) -> bool {
        self.scope.importer.remediable.update(|count| count + 1);
        self.scope.importer.remedy.get() == Some(remedy)
    }

    /// Builds a subgraph in the builder's current region, and gives its outputs.
    pub fn run(&self, body: &Body, arguments: Vec<Item>) -> Result<Vec<Item>> {
        self.run_in(self.scope.inner(false), body, arguments)
    }

    /// As [`Node::run`], for a subgraph that is all that the node does.
    pub fn inline(&self, body: &Body) -> Result<Vec<Item>> {
        self.run_in(self.scope.inner(true), body, vec![])
    }

    fn run_in<'s>(&self, scope: Scope<'s>, body: &'s Body, arguments: Vec<Item>) -> Result<Vec<Item>> {
        let (takes, gets) = (body.inputs.len(), arguments.len());
        let initialized = |name: &String| body.initializers.iter().any(|(own, _)| own == name);
        let fits = body.inputs.get(gets..).is_some_and(|rest| rest.iter().all(|port| initialized(&port.name)));
        ensure!(fits, "its subgraph takes {takes} inputs, but must take {gets}");
        scope.run(body, arguments.into_iter().map(Some).collect())
    }

    pub(super) fn check_all_was_read(&self) -> Result<()> {
        if let Some(name) = self.attributes.unread().find(|name| !is_internal(name)) {
            bail!("attribute {name:?} is not supported");
        }
        let given = self.inputs.iter().rposition(|item| !matches!(item, Item::Absent)).map_or(0, |last| last + 1);
        ensure!(given <= self.inputs_read.get(), "it has {given} inputs, but takes {}", self.inputs_read.get());
        Ok(())
    }
}

impl<'a> Deref for Node<'a> {
    type Target = Attributes<'a>;

    fn deref(&self) -> &Attributes<'a> {
        &self.attributes
    }
}
