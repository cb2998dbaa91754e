//! Importing with no call at hand.

use rustc_hash::FxHashMap;
use vitric_graph::{Ahead, Builder, DType, Evaluator, Input, Need, Tensor};

use super::importer::Importer;
use super::scope::Scope;
use super::{Imported, Item};
use crate::error::Result;
use crate::{Form, Model, Port};

/// What is assumed about an input.
#[derive(Clone, Debug)]
pub struct Assumed<'a> {
    pub dtype: DType,
    /// Made up, on the axes that are open.
    pub shape: Vec<usize>,
    /// The open axes that are at least 1, each with a number. Axes with the same number have the same size.
    pub open: Vec<(usize, usize)>,
    /// The open axes that may have any size at all.
    pub free: Vec<usize>,
    pub value: Option<&'a Tensor>,
}

pub struct Attempt {
    pub outcome: Result<Imported>,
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
        evaluator: &dyn Evaluator,
    ) -> Attempt {
        let b = Builder::new(evaluator).ahead_of_time(ahead);
        let mut sizes = FxHashMap::default();
        let mut declare = |Assumed { dtype, shape, open, free, value }: &Assumed<'_>| {
            let symbolic_axes = &open.iter().map(|&(axis, _)| axis).chain(free.iter().copied()).collect::<Vec<_>>();
            let data = value.map(|tensor| &tensor.data[..]);
            let input = b.input(Input {
                dtype: dtype.in_graph(),
                shape,
                data,
                symbolic_axes,
                empty_axes: free,
                values_vary: false,
            });
            for &(axis, number) in open {
                let size = b.size(input, axis);
                b.decide_equal(&*sizes.entry(number).or_insert(size.clone()), size);
            }
            Item::Tensor(input)
        };
        let arguments = inputs.iter().map(|input| input.as_ref().map(&mut declare)).collect();
        let importer = Importer::new(self, &b);
        let results = Scope::top(&importer, false).run_for(&self.main, arguments, wanted);
        let built = results.map_err(Into::into).and_then(|results| self.deliver_all(&b, wanted, results));
        let (need, draws) = (b.need(), importer.draws_randomly());
        let inputs = inputs.iter().map(|input| if input.is_some() { Form::Tensor } else { Form::Absent }).collect();
        let finish = |(outputs, tensors): (_, Vec<_>)| Imported {
            graph: b.finish(&tensors),
            inputs,
            outputs,
            draws,
            interruption: None,
        };
        Attempt { outcome: built.map(finish), need }
    }
}
