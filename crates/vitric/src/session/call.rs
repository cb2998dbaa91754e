//! A caller's named values, or those that cross a cut, in the order of the inputs that take them.

use rustc_hash::FxHashMap;
use vitric_onnx::Form;

use crate::model::listed;
use crate::{Error, Port, Result, Tensor, Value};

/// The number of each of the model's inputs.
pub(super) struct Names(FxHashMap<String, usize>);

impl Names {
    pub fn new(ports: &[Port]) -> Self {
        Self(ports.iter().enumerate().map(|(number, port)| (port.name().into(), number)).collect())
    }
}

/// For each input, its position in the caller's list. They borrow nothing, so their memory can serve the next call.
#[derive(Default)]
pub(super) struct Routes(Vec<Option<usize>>);

pub(super) struct Call<'a, N> {
    given: &'a [(N, Value<'a>)],
    routes: &'a Routes,
}

impl<'a, N: AsRef<str>> Call<'a, N> {
    pub fn new(given: &'a [(N, Value<'a>)], ports: &[Port], names: &Names, routes: &'a mut Routes) -> Result<Self> {
        routes.0.clear();
        routes.0.resize(ports.len(), None);
        for (position, (name, _)) in given.iter().enumerate() {
            let name = name.as_ref();
            let unknown = || Error::value(format!("the model has no input {name:?}; it takes {}", listed(ports)));
            if routes.0[*names.0.get(name).ok_or_else(unknown)?].replace(position).is_some() {
                return Err(Error::value(format!("input {name:?} is given twice")));
            }
        }
        Ok(Self { given, routes })
    }
}

impl<'a> Call<'a, ()> {
    pub fn in_order(given: &'a [((), Value<'a>)], routes: &'a mut Routes) -> Self {
        routes.0.clear();
        routes.0.extend((0..given.len()).map(Some));
        Self { given, routes }
    }
}

impl<N> Call<'_, N> {
    fn value(&self, input: usize) -> Option<&Value<'_>> {
        self.routes.0[input].map(|position| &self.given[position].1)
    }

    /// Those that make up one input.
    pub fn tensors(&self, input: usize) -> &[Tensor<'_>] {
        self.value(input).map_or(&[], Value::tensors)
    }

    pub fn has_forms(&self, forms: &[Form]) -> bool {
        self.misfits(forms).next().is_none()
    }

    /// The inputs that do not have their forms.
    pub fn misfits(&self, forms: &[Form]) -> impl Iterator<Item = usize> {
        (0..forms.len()).filter(|&input| !fits(&forms[input], self.value(input)))
    }

    /// Only small tensors bring their elements, as copies, since a program may keep them in its guards.
    pub fn to_onnx(&self) -> Vec<Option<vitric_onnx::Value>> {
        (0..self.routes.0.len()).map(|input| Some(self.value(input)?.to_onnx(Tensor::to_example))).collect()
    }
}

/// A bare value may stand for an optional that holds it.
fn fits(form: &Form, value: Option<&Value<'_>>) -> bool {
    match (form, value) {
        (Form::Absent, None | Some(Value::Optional(None))) | (Form::Tensor, Some(Value::Tensor(_))) => true,
        (Form::List(length), Some(Value::Sequence(tensors))) => tensors.len() == *length,
        (Form::Joined(dtype, outline), Some(Value::Sequence(tensors))) => tensors.iter().all(|tensor| {
            let agrees = |(size, own): (&Option<usize>, &usize)| size.is_none_or(|size| size == *own);
            tensor.element_type().dtype() == *dtype
                && tensor.shape().len() == outline.len()
                && outline.iter().zip(tensor.shape()).all(agrees)
        }),
        (Form::Present(form), Some(Value::Optional(Some(content)))) => fits(form, Some(content)),
        (Form::Present(form), _) => fits(form, value),
        _ => false,
    }
}
