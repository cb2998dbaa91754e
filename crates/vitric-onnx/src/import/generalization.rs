//! What a program leaves open about its inputs, and the graph's inputs that follow from that.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use vitric_graph::{Builder, DType, Guarding, Input, Size, Tensor};

use super::{Item, Packed};
use crate::{Dim, Form, Port, Type, Value};

/// What is to be a run-time value rather than the example's number. Inputs are counted as the model's, and what is
/// said of a sequence holds for each of its tensors.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Generalization {
    /// Every size that the signature leaves open.
    pub open_sizes: bool,
    /// These axes of these inputs.
    pub sizes: BTreeSet<(usize, usize)>,
    /// The axes that have been seen with size 0.
    pub empty_axes: BTreeSet<(usize, usize)>,
    /// The elements of these inputs, wherever they need not be known when compiling.
    pub values: BTreeSet<usize>,
    /// The number of tensors in these sequences.
    pub lengths: BTreeSet<usize>,
    /// With [`Guarding::Freely`], sizes of 0 and 1 stay numbers, since one row wants other kernels. With
    /// [`Guarding::Requirements`], all that can vary does, whatever the fields above say.
    pub guarding: Guarding,
}

impl Generalization {
    /// Also leaves open what `other` does.
    pub fn include(&mut self, other: &Generalization) {
        self.sizes.extend(&other.sizes);
        self.empty_axes.extend(&other.empty_axes);
        self.values.extend(&other.values);
        self.lengths.extend(&other.lengths);
    }

    fn is_total(&self) -> bool {
        self.guarding == Guarding::Requirements
    }

    fn size_varies(&self, input: usize, axis: usize) -> bool {
        self.is_total() || self.open_sizes || self.sizes.contains(&(input, axis))
    }
}

/// Makes the graph's inputs.
pub(super) struct Declarations<'a> {
    b: &'a Builder<'a>,
    generalize: &'a Generalization,
    /// The first symbol for each name of a size and its example.
    named: FxHashMap<(&'a str, usize), Size>,
}

impl<'a> Declarations<'a> {
    pub fn new(b: &'a Builder<'a>, generalize: &'a Generalization) -> Self {
        Self { b, generalize, named: FxHashMap::default() }
    }

    /// Gives no item for an input that is left to its default.
    pub fn value(&mut self, input: usize, port: &'a Port, example: Option<&Value>) -> (Form, Option<Item>) {
        let (dtype, dims) = port.ty.tensor();
        let (form, item) = match example {
            None | Some(Value::Optional(None)) => return (Form::Absent, (!port.has_default).then_some(Item::Absent)),
            Some(Value::Optional(Some(content))) => {
                let (form, item) = self.value(input, port, Some(content));
                return (Form::Present(form.content().clone().into()), item);
            }
            Some(Value::Tensor(tensor)) => (Form::Tensor, Item::Tensor(self.tensor(input, tensor, dims))),
            Some(Value::Sequence(tensors)) => self.joined(input, tensors).unwrap_or_else(|| {
                let dtype = tensors.first().map(|first| first.dtype).or(dtype).unwrap_or(DType::F32).in_graph();
                let items = tensors.iter().map(|it| self.tensor(input, it, None)).collect();
                (Form::List(tensors.len()), Item::List(dtype, items))
            }),
            Some(Value::Map([keys, values])) => {
                let [keys, values] = [keys, values].map(|part| self.rows(part.dtype, &part.shape));
                self.b.decide_equal(self.b.size(keys, 0), self.b.size(values, 0));
                (Form::Map, Item::Map(keys, values))
            }
            Some(Value::Maps([keys, values])) => {
                (Form::Maps(keys.clone()), Item::Maps(keys.clone(), self.rows(values.dtype, &values.shape)))
            }
        };
        (if matches!(port.ty, Type::Optional(_)) { Form::Present(form.into()) } else { form }, Some(item))
    }

    fn tensor(&mut self, input: usize, example: &Tensor, dims: Option<&'a [Dim]>) -> vitric_graph::Value {
        let (generalize, is_specialized) = (self.generalize, self.b.guards_freely());
        let dim = |axis: usize| dims.map_or(&Dim::Open, |dims| &dims[axis]);
        let is_symbolic = |&axis: &usize| {
            !matches!(dim(axis), Dim::Fixed(_))
                && generalize.size_varies(input, axis)
                && (example.shape[axis] > 1 || !is_specialized)
        };
        let may_be_empty = |&axis: &usize| {
            let was_empty = example.shape[axis] == 0 || generalize.empty_axes.contains(&(input, axis));
            !is_specialized && (was_empty || generalize.is_total())
        };
        let symbolic_axes: Vec<usize> = (0..example.shape.len()).filter(is_symbolic).collect();
        let empty_axes: Vec<usize> = symbolic_axes.iter().copied().filter(may_be_empty).collect();
        let value = self.b.input(Input {
            dtype: example.dtype.in_graph(),
            shape: &example.shape,
            // A string's number means nothing beyond one run.
            data: (example.dtype != DType::String).then_some(&example.data),
            symbolic_axes: &symbolic_axes,
            empty_axes: &empty_axes,
            values_vary: generalize.is_total() || generalize.values.contains(&input),
        });
        for axis in symbolic_axes {
            let size = self.b.size(value, axis);
            // With every size open from the start, a program must not depend on the call that came first. Elsewhere a
            // hint is coarse, so that like calls get the same program.
            if !generalize.open_sizes {
                self.b.hint(&size, example.shape[axis].next_power_of_two() as i64);
            }
            if let Dim::Named(name) = dim(axis) {
                self.b.decide_equal(&*self.named.entry((name, example.shape[axis])).or_insert(size.clone()), size);
            }
        }
        value
    }

    /// An input whose first axis has any size.
    fn rows(&self, dtype: DType, shape: &[usize]) -> vitric_graph::Value {
        let dtype = dtype.in_graph();
        self.b.input(Input { dtype, shape, data: None, symbolic_axes: &[0], empty_axes: &[0], values_vary: true })
    }

    /// A sequence whose length varies, if its tensors share a rank.
    fn joined(&self, input: usize, tensors: &[Tensor]) -> Option<(Form, Item)> {
        let (first, generalize) = (tensors.first()?, self.generalize);
        let rank = first.shape.len();
        let varies = generalize.is_total() || generalize.lengths.contains(&input);
        if !varies || tensors.iter().any(|it| it.shape.len() != rank) {
            return None;
        }
        let shared_size = |(axis, &size): (usize, &usize)| {
            (!generalize.size_varies(input, axis) && tensors.iter().all(|it| it.shape[axis] == size)).then_some(size)
        };
        let outline: Vec<Option<usize>> = first.shape.iter().enumerate().map(shared_size).collect();
        let total = [tensors.iter().map(|it| it.shape.iter().product::<usize>()).sum()];
        let table = [tensors.len(), rank + 1];
        let packed = Packed {
            elements: self.rows(first.dtype, &total),
            shapes: self.rows(DType::I64, &table),
            outline: outline.iter().map(|size| size.map(|size| size as i64)).collect(),
        };
        Some((Form::Joined(first.dtype, outline), Item::Packed(packed)))
    }
}
