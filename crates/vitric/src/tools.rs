//! The tools that look into a compilation, each for the inputs of one call.

use std::fmt;

use vitric_pass::Counters;
use vitric_tools::{Divergence, Loss, MemoryMap, Open, Run, Trial};

use crate::{Error, ErrorKind, Model, Options, Result, Session, Statistics, Value};

/// Where optimising changes a model's results. It prints as a few lines that also say how, and name the step to blame.
#[derive(Clone, Debug)]
pub struct Difference(Divergence);

impl Difference {
    /// The name of the first node whose optimised result changes the outputs, unless no node computes what differs.
    pub fn node(&self) -> Option<&str> {
        self.0.node.as_deref()
    }

    /// A [step limit](Options::step_limit) at which the results differ, though they agree at one less.
    pub fn step(&self) -> Option<u64> {
        self.0.step
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.report)
    }
}

impl Model {
    /// Runs the model with `options` and again at [`OptLevel::O0`](crate::OptLevel::O0). Gives `None` if all
    /// outputs agree.
    ///
    /// Two floats agree within `tolerance` times the sum of the unoptimised one's magnitude and its tensor's median
    /// magnitude. By default that is 0.001, or more for 16-bit floats. All else must be equal. Finding where results
    /// part takes a few dozen compilations. The observers in `options` are not called, and no
    /// activation is rounded to 8 bits for speed.
    pub fn check(
        &self,
        inputs: &[(impl AsRef<str>, Value<'_>)],
        options: &Options,
        tolerance: Option<f64>,
    ) -> Result<Option<Difference>> {
        let finding = vitric_tools::check(self.graph("checked")?, &options.0, tolerance, &*opener(inputs));
        Ok(finding.map_err(Error::from_inner)?.map(Difference))
    }
}

/// What [`Options::quantize`] costs on one set of inputs. It prints as a report for people.
///
/// An error is the length of the difference from the result of the float weights, as a share of that result's length.
/// For integers, it is the share of them that differ.
#[derive(Clone, Debug)]
pub struct QuantizationLoss(Loss);

impl QuantizationLoss {
    /// Compiles and runs the model without quantisation, with it, and once more for each node that it affects.
    pub fn new(model: &Model, options: &Options, inputs: &[(impl AsRef<str>, Value<'_>)]) -> Result<Self> {
        Loss::new(model.graph("checked")?, &options.0, &*opener(inputs)).map(Self).map_err(Error::from_inner)
    }

    /// Each output's name and error.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.outputs.iter().map(|it| (it.name.as_str(), it.error))
    }

    /// Each quantised node's name, and the greatest error of an output where it alone is quantised. The worst is first.
    pub fn nodes(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.nodes.iter().map(|(name, error)| (name.as_str(), *error))
    }
}

impl fmt::Display for QuantizationLoss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The types of a program's memory, as recovered from its address arithmetic, and what that says of its memory plan.
///
/// It prints as a report for people, which may change with any version.
pub struct Layout {
    map: MemoryMap,
    statistics: Statistics,
}

impl Layout {
    /// Compiles the model for these inputs, as a [`Session`] would, and does not run it.
    pub fn new(model: &Model, options: &Options, inputs: &[(impl AsRef<str>, Value<'_>)]) -> Result<Self> {
        if model.library.is_some() {
            return Err(Error::new(ErrorKind::Unsupported, "a compiled library has no layout to show; give the model"));
        }
        let (map, counters) = MemoryMap::new(&model.onnx, &options.0, &*opener(inputs)).map_err(Error::from_inner)?;
        Ok(Self { map, statistics: Statistics(counters) })
    }

    /// Whether no buffer overlaps a live one or overruns its memory. If one does, the compiler is at fault.
    pub fn is_sound(&self) -> bool {
        self.map.is_sound()
    }

    /// Those of its compilation. The verdicts on the accesses are counted under `check-memory`.
    pub fn statistics(&self) -> &Statistics {
        &self.statistics
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.map.fmt(f)
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Layout").finish_non_exhaustive()
    }
}

type Inputs<'a, N> = &'a [(N, Value<'a>)];

/// With those of the first call, and of any later ones.
struct SessionWithInputs<'a, N>(Session, Inputs<'a, N>, &'a [Inputs<'a, N>]);

fn opener<'a>(inputs: &'a [(impl AsRef<str>, Value<'a>)]) -> Box<Open<'a>> {
    opener_with_later(inputs, &[])
}

pub(crate) fn opener_with_later<'a, N: AsRef<str>>(inputs: Inputs<'a, N>, later: &'a [Inputs<'a, N>]) -> Box<Open<'a>> {
    Box::new(move |model, settings| {
        Ok(Box::new(SessionWithInputs(Session::start(Model::new(model), settings)?, inputs, later)))
    })
}

impl<N: AsRef<str>> Trial for SessionWithInputs<'_, N> {
    fn run(&self, more: &[(&str, vitric_onnx::Value)]) -> vitric_compile::Result<Run> {
        let more = more.iter().map(|(name, value)| (*name, Value::from_onnx(value.clone())));
        let inputs = Vec::from_iter(more.chain(self.1.iter().map(|(name, value)| (name.as_ref(), value.clone()))));
        let (values, readings) = self.0.run_as(0, &inputs, None, None)?;
        let names = self.0.model().outputs().iter().map(|port| port.name().into());
        Ok(Run { outputs: names.zip(values.iter().map(Value::to_onnx)).collect(), readings })
    }

    fn run_later(&self, number: usize) -> Option<vitric_compile::Result<()>> {
        Some(self.0.run_as(0, self.2.get(number)?, None, None).map(drop))
    }

    fn prepare(&self) -> vitric_compile::Result<()> {
        self.0.compile_for(self.1)
    }

    fn threads(&self) -> usize {
        self.0.threads()
    }

    fn counters(&self) -> Counters {
        self.0.statistics().0
    }
}
