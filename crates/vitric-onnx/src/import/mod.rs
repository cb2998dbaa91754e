//! From a model and one call's inputs to a graph.

mod ahead;
mod attribute;
mod item;
mod layout;
mod node;
mod packed;
mod scope;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use vitric_graph::{Builder, Evaluator, Graph, Input, Size, Tensor};

pub use ahead::{Assumed, Attempt};
pub(crate) use item::{Item, Outputs};
pub(crate) use layout::{Layout, repeat_items};
pub(crate) use node::Node;
pub(crate) use packed::Packed;

use crate::error::{Result, bail};
use crate::{Dim, Form, Model, Port, Type, Value};
use scope::{Importer, Scope};

/// What is to be a symbol rather than the example's number. Inputs are counted as the graph's: see [`Value::tensors`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Generalization {
    /// Every size that the signature leaves open.
    pub open_sizes: bool,
    /// These axes of these inputs.
    pub sizes: BTreeSet<(usize, usize)>,
    /// The elements of these inputs, wherever they need not be known when compiling.
    pub values: BTreeSet<usize>,
}

#[derive(Debug)]
pub struct Imported {
    /// Its facts hold the guards, and say where each symbol comes from.
    pub graph: Graph,
    /// For each of the model's inputs. The graph serves only calls that fit these.
    pub inputs: Vec<Form>,
    pub outputs: Vec<Form>,
}

impl Model {
    /// `examples` are a call's inputs, as [`Model::check_inputs`] takes them. `wanted` may name any value of the main
    /// graph.
    pub fn import(
        &self,
        examples: &[Option<Value>],
        wanted: &[Port],
        generalize: &Generalization,
        seed: u64,
        evaluator: &dyn Evaluator,
    ) -> Result<Imported> {
        self.check_supported()?;
        self.check_inputs(examples)?;
        let b = Builder::new(evaluator);
        let mut declared = Declarations { b: &b, generalize, count: 0, named: FxHashMap::default() };
        let (inputs, arguments): (Vec<_>, Vec<_>) =
            self.inputs().iter().zip(examples).map(|(port, example)| declared.value(port, example.as_ref())).unzip();
        let (outputs, tensors) = self.build(&b, arguments, wanted, seed)?;
        Ok(Imported { graph: b.finish(&tensors), inputs, outputs })
    }

    fn build(
        &self,
        b: &Builder,
        arguments: Vec<Option<Item>>,
        wanted: &[Port],
        seed: u64,
    ) -> Result<(Vec<Form>, Vec<vitric_graph::Value>)> {
        let results = Scope::top(&Importer::new(self, b, seed)).run_for(&self.main, arguments, wanted)?;
        let (mut outputs, mut tensors) = (Vec::new(), Vec::new());
        for (port, item) in wanted.iter().zip(results) {
            outputs.push(deliver(b, port, item, &mut tensors)?);
        }
        Ok((outputs, tensors.into_iter().map(|it| self.splice.output(b, it)).collect::<Result<_, _>>()?))
    }
}

/// Makes the graph's inputs.
struct Declarations<'a> {
    b: &'a Builder<'a>,
    generalize: &'a Generalization,
    count: usize,
    /// The first symbol for each name of a size and its example.
    named: FxHashMap<(&'a str, usize), Size>,
}

impl<'a> Declarations<'a> {
    /// Gives no item for an input that is left to its default.
    fn value(&mut self, port: &'a Port, example: Option<&Value>) -> (Form, Option<Item>) {
        let (dtype, dims) = port.ty.tensor();
        let (form, item) = match example {
            None | Some(Value::Optional(None)) => return (Form::Absent, (!port.has_default).then_some(Item::Absent)),
            Some(Value::Optional(Some(content))) => return self.value(port, Some(content)),
            Some(Value::Tensor(tensor)) => (Form::Tensor, Item::Tensor(self.tensor(tensor, dims))),
            Some(Value::Sequence(tensors)) => {
                let dtype = tensors.first().map(|first| first.dtype).or(dtype).unwrap_or(vitric_graph::DType::F32);
                (Form::List(tensors.len()), Item::List(dtype, tensors.iter().map(|it| self.tensor(it, None)).collect()))
            }
        };
        (if matches!(port.ty, Type::Optional(_)) { Form::Present(form.into()) } else { form }, Some(item))
    }

    fn tensor(&mut self, example: &Tensor, dims: Option<&'a [Dim]>) -> vitric_graph::Value {
        let (input, generalize) = (self.count, self.generalize);
        self.count += 1;
        let dim = |axis: usize| dims.map_or(&Dim::Open, |dims| &dims[axis]);
        // A size of 1 keeps a program of its own, since one row wants other kernels.
        let is_symbolic = |&axis: &usize| {
            !matches!(dim(axis), Dim::Fixed(_))
                && example.shape[axis] != 1
                && (generalize.open_sizes || generalize.sizes.contains(&(input, axis)))
        };
        let symbolic_axes: Vec<usize> = (0..example.shape.len()).filter(is_symbolic).collect();
        let value = self.b.input(Input {
            dtype: example.dtype,
            shape: &example.shape,
            data: Some(&example.data),
            symbolic_axes: &symbolic_axes,
            values_vary: generalize.values.contains(&input),
        });
        for axis in symbolic_axes {
            if let Dim::Named(name) = dim(axis) {
                let size = self.b.size(value, axis);
                self.b.decide_equal(&*self.named.entry((name, example.shape[axis])).or_insert(size.clone()), size);
            }
        }
        value
    }
}

/// Adds an output's tensors to the graph's. Declared shapes are not held against it: exporters often leave stale ones.
fn deliver(b: &Builder, port: &Port, item: Item, tensors: &mut Vec<vitric_graph::Value>) -> Result<Form> {
    let (ty, optional) = match &port.ty {
        Type::Optional(content) => (&**content, true),
        ty => (ty, false),
    };
    let is_undeclared = matches!(ty, Type::Tensor { dtype: None, .. });
    let item = if optional || is_undeclared { item } else { item.content(b)? };
    let form = item.flatten(tensors);
    let content = if let Form::Flagged(content) = &form { content } else { &form };
    match (ty, content) {
        (_, Form::Absent) | (Type::Tensor { .. }, Form::Tensor) | (Type::Sequence(_), Form::List(_) | Form::Packed) => {
        }
        (Type::Tensor { dtype: None, .. }, _) => {}
        _ => bail!("output {:?} is declared as {}, but it is {}", port.name, port.ty, item.kind()),
    }
    let is_bare = !matches!(form, Form::Absent | Form::Flagged(_));
    Ok(if optional && is_bare { Form::Present(form.into()) } else { form })
}
