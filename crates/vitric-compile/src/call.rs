//! A caller's values, or those that cross a cut, in the order of the inputs that take them.

use std::ops::Range;
use std::sync::Arc;

use vitric_onnx::{Form, Value};

use crate::{Cell, Outline, Pair, View};

#[derive(Default)]
pub struct Call<'a> {
    /// For each input.
    given: Vec<Option<Given>>,
    tensors: Vec<View<'a>>,
    /// Those of its states, if it has any.
    pub(crate) pairs: Option<Arc<[Pair]>>,
}

#[derive(Clone)]
struct Given {
    /// How many optionals lie around the content.
    optionals: usize,
    content: Content,
    tensors: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Tensor,
    Sequence,
    EmptyOptional,
    /// These two have the keys and then the values.
    Map,
    Maps,
}

impl<'a> Call<'a> {
    /// A call with no value yet for any of its `inputs`, in this one's memory.
    pub fn reused<'b>(self, inputs: usize) -> Call<'b> {
        let Self { mut given, tensors, .. } = self;
        given.clear();
        given.resize(inputs, None);
        // Collecting keeps the allocation, and ends the borrows.
        Call { given, tensors: tensors.into_iter().map_while(|_| None).collect(), pairs: None }
    }

    /// Returns whether the input had no value yet.
    pub fn give(
        &mut self,
        input: usize,
        (optionals, content): (usize, Content),
        tensors: impl IntoIterator<Item = View<'a>>,
    ) -> bool {
        let start = self.tensors.len();
        self.tensors.extend(tensors);
        self.given[input].replace(Given { optionals, content, tensors: start..self.tensors.len() }).is_none()
    }

    /// Gives it the inputs that are states. Fails with one that had a value already.
    pub fn carry(&mut self, pairs: &Arc<[Pair]>, cells: &[Cell<'_>], outlines: &'a mut [Outline]) -> Result<(), usize> {
        assert!(pairs.iter().eq(cells.iter().map(|cell| &cell.pair)) && cells.len() == outlines.len());
        self.pairs = Some(Arc::clone(pairs));
        for (cell, outline) in cells.iter().zip(outlines) {
            let Some(input) = cell.pair.input else { continue };
            cell.sketch(outline);
            self.give(input, (0, Content::Tensor), [outline.view(cell.dtype())]).then_some(()).ok_or(input)?;
        }
        Ok(())
    }

    /// Those that make up one input.
    pub(crate) fn tensors(&self, input: usize) -> &[View<'a>] {
        self.given[input].as_ref().map_or(&[], |given| &self.tensors[given.tensors.clone()])
    }

    /// The inputs that do not have their forms.
    pub(crate) fn misfits(&self, forms: &[Form]) -> impl Iterator<Item = usize> {
        (0..forms.len()).filter(|&input| {
            let given = self.given[input].as_ref().map_or((0, Content::EmptyOptional), |it| (it.optionals, it.content));
            !fits(&forms[input], given, self.tensors(input))
        })
    }

    /// As the importer takes it.
    pub fn examples(&self) -> Vec<Option<Value>> {
        let example = |input: usize| {
            let Given { optionals, content, .. } = *self.given[input].as_ref()?;
            let value = match content {
                Content::Tensor => Value::Tensor(self.tensors(input)[0].to_example()),
                Content::Sequence => Value::Sequence(self.tensors(input).iter().map(|it| it.to_example()).collect()),
                Content::Map => Value::Map([0, 1].map(|part| self.tensors(input)[part].to_example())),
                Content::Maps => Value::Maps([self.tensors(input)[0].to_tensor(), self.tensors(input)[1].to_example()]),
                Content::EmptyOptional => Value::Optional(None),
            };
            Some((0..optionals).fold(value, |value, _| Value::Optional(Some(value.into()))))
        };
        (0..self.given.len()).map(example).collect()
    }
}

/// A bare value may stand for an optional that holds it.
fn fits(form: &Form, (optionals, content): (usize, Content), tensors: &[View<'_>]) -> bool {
    match (form, optionals, content) {
        (Form::Absent, 0, Content::EmptyOptional)
        | (Form::Tensor, 0, Content::Tensor)
        | (Form::Map, 0, Content::Map) => true,
        (Form::Maps(keys), 0, Content::Maps) => {
            (keys.dtype, &keys.shape[..], &keys.data[..]) == (tensors[0].dtype, tensors[0].shape, tensors[0].data)
        }
        (Form::List(length), 0, Content::Sequence) => tensors.len() == *length,
        (Form::Joined(dtype, outline), 0, Content::Sequence) => tensors.iter().all(|tensor| {
            let agrees = |(size, own): (&Option<usize>, &usize)| size.is_none_or(|size| size == *own);
            tensor.dtype == *dtype
                && tensor.shape.len() == outline.len()
                && outline.iter().zip(tensor.shape).all(agrees)
        }),
        (Form::Present(form), ..) => fits(form, (optionals.saturating_sub(1), content), tensors),
        _ => false,
    }
}
