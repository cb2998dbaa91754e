//! The activation functions that a recurrent node names in its attributes.

use crate::ops::activation::{Function, named};
use crate::ops::prelude::*;

/// Those of one direction.
pub struct Activations<'a> {
    functions: Vec<Function<'a>>,
    clip: Option<f64>,
}

impl<'a> Activations<'a> {
    pub fn read(node: &'a Node, defaults: &[&str], directions: usize) -> Result<Vec<Self>> {
        let (count, clip) = (defaults.len() * directions, node.get("clip")?);
        let names: Vec<&str> = match node.get::<&[String]>("activations")? {
            Some(names) => names.iter().map(String::as_str).collect(),
            None => defaults.repeat(directions),
        };
        // RNN's published default names two functions, whatever the direction.
        ensure!(names.len() == count || names.len() == count * 2, "expected {count} activations, found {names:?}");
        // Each function takes from these lists only the parameters that it has.
        let mut alphas = node.get_or::<&[f32]>("activation_alpha", &[])?.iter();
        let mut betas = node.get_or::<&[f32]>("activation_beta", &[])?.iter();
        let mut alpha = |default| alphas.next().map_or(default, |&it| it.into());
        let mut beta = |default| betas.next().map_or(default, |&it| it.into());
        let direction = |names: &[&str]| {
            let functions = names.iter().map(|name| named(node, name, &mut alpha, &mut beta));
            Ok(Self { functions: functions.collect::<Result<_>>()?, clip })
        };
        names[..count].chunks(defaults.len()).map(direction).collect()
    }

    /// Of a gate's sum, which `clip` bounds.
    pub fn gate(&self, b: &Builder, function: usize, sum: Value) -> Result<Value> {
        self.apply(b, function, self.clip.map_or(Ok(sum), |bound| b.clamp(sum, -bound, bound))?)
    }

    pub fn apply(&self, b: &Builder, function: usize, x: Value) -> Result<Value> {
        self.functions[function](b, x)
    }
}
