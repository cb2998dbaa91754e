//! Importing with no call at hand.

use rustc_hash::FxHashMap;
use vitric_graph::{Ahead, Builder, DType, Evaluator, Graph, Input, Need, Tensor};

use super::Item;
use crate::error::Result;
use crate::{Form, Model, Port};

/// What is assumed about an input.
#[derive(Clone, Debug)]
pub struct Assumed<'a> {
    pub dtype: DType,
    /// Made up, on the axes that are open.
    pub shape: Vec<usize>,
    /// The open axes, each with a number. Axes with the same number have the same size.
    pub open: Vec<(usize, usize)>,
    pub value: Option<&'a Tensor>,
}

pub struct Attempt {
    /// The graph, and how its results make up the outputs.
    pub outcome: Result<(Graph, Vec<Form>)>,
    /// If there is one, the outcome is incomplete even where it is no refusal.
    pub need: Option<Need>,
}

impl Model {
    /// `inputs` has a place for each of [`Model::inputs`]. Those that are `None` keep their defaults.
    pub fn import_ahead(
        &self,
        inputs: &[Option<Assumed<'_>>],
        wanted: &[Port],
        ahead: Ahead,
        seed: u64,
        evaluator: &dyn Evaluator,
    ) -> Attempt {
        let b = Builder::new(evaluator).ahead_of_time(ahead);
        let mut sizes = FxHashMap::default();
        let mut declare = |Assumed { dtype, shape, open, value }: &Assumed<'_>| {
            let symbolic_axes: Vec<usize> = open.iter().map(|&(axis, _)| axis).collect();
            let data = value.map(|tensor| &tensor.data[..]);
            let input =
                b.input(Input { dtype: *dtype, shape, data, symbolic_axes: &symbolic_axes, values_vary: false });
            for &(axis, number) in open {
                let size = b.size(input, axis);
                b.decide_equal(&*sizes.entry(number).or_insert(size.clone()), size);
            }
            Item::Tensor(input)
        };
        let arguments = inputs.iter().map(|input| input.as_ref().map(&mut declare)).collect();
        let (built, need) = (self.build(&b, arguments, wanted, seed), b.need());
        Attempt { outcome: built.map(|(forms, tensors)| (b.finish(&tensors), forms)), need }
    }
}
