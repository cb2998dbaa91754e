//! The results of one run.

use std::sync::Arc;

use crate::{Error, Port, Profile, Result, Tensor, Value};

/// Every output of one run. They own their memory, and may outlive the session.
#[derive(Clone, Debug)]
pub struct Outputs {
    pub(crate) ports: Arc<[Port]>,
    pub(crate) values: Vec<Value<'static>>,
    pub(crate) profile: Option<Profile>,
}

impl Outputs {
    /// The output of this name.
    pub fn value(&self, name: &str) -> Result<&Value<'static>> {
        let listed = || vitric_onnx::Port::listed(self.ports.iter().map(|port| &port.onnx));
        let unknown = || Error::value(format!("the model has no output {name:?}; it has {}", listed()));
        self.iter().find(|(own, _)| *own == name).map(|(_, value)| value).ok_or_else(unknown)
    }

    /// The output of this name, which must be a tensor.
    pub fn tensor(&self, name: &str) -> Result<&Tensor<'static>> {
        self.value(name)?.as_tensor().ok_or_else(|| Error::value(format!("output {name:?} is not a tensor")))
    }

    /// Each output with its name, in the model's order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value<'static>)> {
        self.ports.iter().map(Port::name).zip(&self.values)
    }

    /// How long the run's steps took, if [`Options::profile`](crate::Options::profile) asked for that.
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }

    /// The outputs, in the model's order.
    pub fn into_values(self) -> Vec<Value<'static>> {
        self.values
    }
}
