//! A caller's named values, seen as the model's inputs and as a program's flat list of tensors.

use rustc_hash::FxHashMap;
use vitric_graph::{DType, Inputs};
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

/// Positions in the caller's list. They borrow nothing, so their memory can serve the next call.
#[derive(Default)]
pub(super) struct Routes {
    /// For each of the model's inputs.
    values: Vec<Option<usize>>,
    /// For each of a program's inputs: the value, and which of its tensors.
    tensors: Vec<(usize, usize)>,
}

pub(super) struct Call<'a, N> {
    given: &'a [(N, Value<'a>)],
    routes: &'a Routes,
}

impl<'a, N: AsRef<str>> Call<'a, N> {
    pub fn new(given: &'a [(N, Value<'a>)], ports: &[Port], names: &Names, routes: &'a mut Routes) -> Result<Self> {
        routes.values.clear();
        routes.values.resize(ports.len(), None);
        for (position, (name, _)) in given.iter().enumerate() {
            let name = name.as_ref();
            let unknown = || Error::value(format!("the model has no input {name:?}; it takes {}", listed(ports)));
            if routes.values[*names.0.get(name).ok_or_else(unknown)?].replace(position).is_some() {
                return Err(Error::value(format!("input {name:?} is given twice")));
            }
        }
        routes.tensors.clear();
        for &position in routes.values.iter().flatten() {
            routes.tensors.extend((0..given[position].1.tensors().len()).map(|index| (position, index)));
        }
        Ok(Self { given, routes })
    }
}

impl<N> Call<'_, N> {
    fn values(&self) -> impl Iterator<Item = Option<&Value<'_>>> {
        self.routes.values.iter().map(|position| position.map(|position| &self.given[position].1))
    }

    pub fn tensor(&self, input: usize) -> &Tensor<'_> {
        let (position, index) = self.routes.tensors[input];
        &self.given[position].1.tensors()[index]
    }

    /// Which of the model's inputs holds a program's input, and as which of its tensors.
    pub fn owner(&self, input: usize) -> (usize, usize) {
        let (position, index) = self.routes.tensors[input];
        (self.routes.values.iter().position(|it| *it == Some(position)).expect("each value has an input"), index)
    }

    pub fn contents(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.routes.tensors.len()).map(|input| self.data(input))
    }

    /// Whether its tensors are numbered as in a program with these forms of input.
    pub fn has_forms(&self, forms: &[Form]) -> bool {
        self.first_misfit(forms).is_none()
    }

    pub fn first_misfit(&self, forms: &[Form]) -> Option<usize> {
        forms.iter().zip(self.values()).position(|(form, value)| !fits(form, value))
    }

    /// Only small tensors bring their elements, as copies, since a program may keep them in its guards.
    pub fn to_onnx(&self) -> Vec<Option<vitric_onnx::Value>> {
        self.values().map(|value| value.map(|it| it.to_onnx(Tensor::to_example))).collect()
    }
}

impl<N> Inputs for Call<'_, N> {
    fn dtype(&self, input: usize) -> DType {
        self.tensor(input).element_type().dtype()
    }

    fn shape(&self, input: usize) -> &[usize] {
        self.tensor(input).shape()
    }

    fn data(&self, input: usize) -> &[u8] {
        self.tensor(input).as_bytes()
    }
}

/// A bare value may stand for an optional that holds it.
fn fits(form: &Form, value: Option<&Value<'_>>) -> bool {
    match (form, value) {
        (Form::Absent, None | Some(Value::Optional(None))) | (Form::Tensor, Some(Value::Tensor(_))) => true,
        (Form::List(length), Some(Value::Sequence(tensors))) => tensors.len() == *length,
        (Form::Present(form), Some(Value::Optional(Some(content)))) => fits(form, Some(content)),
        (Form::Present(form), _) => fits(form, value),
        _ => false,
    }
}
