//! Variants of a model that hand values from one run to another, with no rounding to 16 bits on the way.

use vitric_graph::{Builder, Result};

use crate::import::Item;
use crate::{Model, Port, Type, Value};

/// The part that a model plays in that.
#[derive(Clone, Debug)]
pub(crate) enum Splice {
    None,
    Giving,
    /// The names of the inputs that take the place of nodes' outputs.
    Taking(Vec<String>),
}

impl Model {
    /// The same model, but its 16-bit outputs are `F32`.
    pub fn giving(&self) -> Self {
        let mut model = self.clone();
        model.splice = Splice::Giving;
        model
    }

    /// The same model, with more inputs for what [`Model::giving`] gave. Each takes the place of the main graph's value
    /// of that name.
    pub fn taking(&self, given: &[(&str, Value)]) -> Self {
        let mut model = self.clone();
        model.splice = Splice::Taking(given.iter().map(|&(name, _)| name.into()).collect());
        let port = |(name, value): &(&str, Value)| Port { ty: type_of(value), ..Port::undeclared(name) };
        model.main.inputs.extend(given.iter().map(port));
        model
    }
}

fn type_of(value: &Value) -> Type {
    let any_tensor = Type::Tensor { dtype: None, shape: None };
    match value {
        Value::Tensor(_) => any_tensor,
        Value::Sequence(_) => Type::Sequence(any_tensor.into()),
        Value::Map([keys, values]) => Type::Map(keys.dtype, values.dtype),
        Value::Maps([keys, values]) => Type::Maps(keys.dtype, values.dtype),
        Value::Optional(content) => Type::Optional(content.as_deref().map_or(any_tensor, type_of).into()),
    }
}

impl Splice {
    pub(crate) fn output(&self, b: &Builder, value: vitric_graph::Value) -> Result<vitric_graph::Value> {
        if matches!(self, Splice::Giving) { b.widen(value) } else { Ok(value) }
    }

    /// What a name stands for once a node has `computed` it, where it stood for `earlier`.
    pub(crate) fn value<'a>(
        &self,
        b: &Builder,
        name: &str,
        computed: Item,
        earlier: impl FnOnce() -> Option<&'a Item>,
    ) -> Result<Item> {
        let is_taken = matches!(self, Splice::Taking(names) if names.iter().any(|it| it == name));
        let Some(given) = is_taken.then(earlier).flatten() else { return Ok(computed) };
        let Some(dtype) = computed.element_type(b) else { return Ok(given.clone()) };
        given.clone().converted(b, &|value| b.cast(value, dtype))
    }
}
