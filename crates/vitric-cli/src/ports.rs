//! Finds the inputs of a model that the command line names.

use anyhow::{Result, anyhow};
use vitric::{Model, Port};

pub fn find<'a>(model: &'a Model, name: &str) -> Result<&'a Port> {
    model.inputs().iter().find(|port| port.name() == name).ok_or_else(|| unknown(model, name))
}

fn unknown(model: &Model, name: &str) -> anyhow::Error {
    let inputs: String = without_default(model).map(|port| format!("\n  {port}")).collect();
    anyhow!("the model has no input {name:?}; it takes{}", if inputs.is_empty() { " none" } else { &inputs })
}

pub fn without_default(model: &Model) -> impl Iterator<Item = &Port> {
    model.inputs().iter().filter(|port| !port.has_default())
}

/// Splits `NAME=FILE` after the longest name that the model has.
pub fn split_assignment<'a, 't>(text: &'t str, model: &'a Model) -> Result<(&'a Port, &'t str)> {
    let at = |(index, _)| Some((find(model, &text[..index]).ok()?, &text[index + 1..]));
    text.rmatch_indices('=').find_map(at).ok_or_else(|| unknown(model, text.split('=').next().unwrap_or(text)))
}
