//! Compares a model's optimised results with its unoptimised ones, and finds where they part.

mod compare;
mod cuts;

use std::fmt;
use std::sync::{Arc, mpsc};

use vitric_pass::STEPS;

use self::compare::Mismatch;
use self::cuts::Cuts;
use crate::remarks::Remark;
use crate::{Error, ErrorKind, Model, OptLevel, Options, Outputs, Result, Session, Value};

/// Of the whole difference. Rounding alone may take a few elements past the tolerance, long before the fault.
const LEAST_SHARE_BLAMED: f64 = 0.01;

/// Where optimising changes a model's results. It prints as a few lines that also say how, and name the step to blame.
#[derive(Clone, Debug)]
pub struct Difference {
    node: Option<String>,
    step: Option<u64>,
    report: String,
}

impl Difference {
    /// The name of the first node whose optimised result changes the outputs, unless no node computes what differs.
    pub fn node(&self) -> Option<&str> {
        self.node.as_deref()
    }

    /// A [step limit](Options::step_limit) at which the results differ, though they agree at one less.
    pub fn step(&self) -> Option<u64> {
        self.step
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report)
    }
}

impl Model {
    /// Runs the model with `options` and again at [`OptLevel::O0`]. Gives `None` if all outputs agree.
    ///
    /// Two floats agree within `tolerance` times the sum of the unoptimised one's magnitude and its tensor's median
    /// magnitude. By default that is 0.001, or more for 16-bit floats. All else must be equal. Finding where results part
    /// takes a few dozen compilations. The observers in `options` are not called.
    pub fn check(
        &self,
        inputs: &[(impl AsRef<str>, Value<'_>)],
        options: &Options,
        tolerance: Option<f64>,
    ) -> Result<Option<Difference>> {
        self.require_graph("checked")?;
        let refuse = |message: &str| Err(Error::new(ErrorKind::Options, message));
        if options.level == OptLevel::O0 {
            return refuse("a check compares with level 0, so it needs a higher level");
        }
        if tolerance.is_some_and(|it| !(0.0..f64::INFINITY).contains(&it)) {
            return refuse("the tolerance must be a finite number, and not negative");
        }
        let seed = Some(options.seed.unwrap_or(0));
        let optimized = Options { watchers: Vec::new(), listener: None, seed, ..options.clone() };
        let plain = Options { level: OptLevel::O0, step_limit: None, ..optimized.clone() };
        Check { model: self, inputs, optimized, plain, tolerance }.run()
    }
}

struct Check<'a, N> {
    model: &'a Model,
    inputs: &'a [(N, Value<'a>)],
    optimized: Options,
    plain: Options,
    tolerance: Option<f64>,
}

impl<N: AsRef<str>> Check<'_, N> {
    fn run(&self) -> Result<Option<Difference>> {
        let expected = self.expected(self.model)?;
        let session = Session::new(self.model.clone(), &self.optimized)?;
        let Some(whole) = self.mismatch(session.run(self.inputs), &expected) else { return Ok(None) };
        let steps = session.statistics().0.get(STEPS);
        drop(session);

        let in_outputs = whole.description;
        let mut report = format!("the optimised and unoptimised results differ\n  in the outputs: {in_outputs}");
        let cuts = Cuts::new(self.model);
        let spoils = |count| {
            let found = self.mismatch(self.optimized_up_to(&cuts, count), &expected);
            Ok(found.filter(|it| it.size >= LEAST_SHARE_BLAMED * whole.size).map(drop))
        };
        let (count, ()) = bisect(cuts.nodes(), (), spoils)?;
        let node = cuts.last_node(count);
        if let Some(node) = node {
            let there = self.mismatch_at(&cuts, count)?.unwrap_or(in_outputs);
            report += &format!("\n  they first part at {node}: {there}");
        }
        let step = self.first_step(steps, &expected)?;
        report.extend(step.as_ref().map(|(number, step)| format!("\n  they agree until step {number}: {step}")));
        Ok(Some(Difference { node: node.map(|it| it.name.clone()), step: step.map(|(number, _)| number), report }))
    }

    fn expected(&self, model: &Model) -> Result<Outputs> {
        Session::new(model.clone(), &self.plain)?.run(self.inputs)
    }

    /// A failure counts as a difference, since the unoptimised run had none.
    fn mismatch(&self, outcome: Result<Outputs>, expected: &Outputs) -> Option<Mismatch> {
        match outcome {
            Ok(actual) => compare::outputs(&actual, expected, self.tolerance),
            Err(error) => Some(Mismatch::total(format!("only the optimised run fails: {error}"))),
        }
    }

    /// The outputs once the first `count` nodes are optimised, and the rest are not. The values at the cut are no guide,
    /// since one may differ by much and do no harm, or by little and do much.
    fn optimized_up_to(&self, cuts: &Cuts<'_>, count: usize) -> Result<Outputs> {
        let names = cuts.crossing(count);
        let front = self.front(cuts, &names)?;
        let mut given: Vec<(&str, Value<'_>)> = names.into_iter().zip(front.into_values()).collect();
        let rest = Session::new(cuts.taking(&given), &self.plain)?;
        given.extend(self.inputs.iter().map(|(name, value)| (name.as_ref(), value.clone())));
        rest.run(&given)
    }

    /// How the values at a cut differ, be it only by rounding.
    fn mismatch_at(&self, cuts: &Cuts<'_>, count: usize) -> Result<Option<String>> {
        let names = cuts.crossing(count);
        let Ok(actual) = self.front(cuts, &names) else { return Ok(None) };
        let expected = self.expected(&cuts.giving_only(&names))?;
        let mut tolerances = [self.tolerance, Some(0.0)].into_iter();
        Ok(tolerances.find_map(|it| compare::outputs(&actual, &expected, it)).map(|mismatch| mismatch.description))
    }

    /// The optimised values of these names, as the first outputs. If the whole model fails, that may be behind them.
    fn front(&self, cuts: &Cuts<'_>, names: &[&str]) -> Result<Outputs> {
        let run = |model| Session::new(model, &self.optimized)?.run(self.inputs);
        run(cuts.giving(names)).or_else(|_| run(cuts.giving_only(names)))
    }

    fn first_step(&self, steps: u64, expected: &Outputs) -> Result<Option<(u64, String)>> {
        // Gives the last step's description, if the results differ.
        let attempt = |limit: u64| {
            let (sender, remarks) = mpsc::channel();
            let mut options = self.optimized.clone().step_limit(limit);
            options.listener = Some(Arc::new(move |remark| drop(sender.send(remark))));
            let outcome = Session::new(self.model.clone(), &options)?.run(self.inputs);
            let last = remarks
                .try_iter()
                .find_map(|it| if let Remark::LastStep { step, .. } = it { Some(step) } else { None });
            Ok(self.mismatch(outcome, expected).map(|_| last.unwrap_or_default()))
        };
        let (None, Some(last)) = (attempt(0)?, attempt(steps)?) else { return Ok(None) };
        let (number, step) = bisect(steps as usize, last, |limit| attempt(limit as u64))?;
        Ok(Some((number as u64, step)))
    }
}

/// A number at which `probe` finds something, and not at one less. It finds nothing at 0, and `found` at `end`.
fn bisect<T>(end: usize, mut found: T, probe: impl Fn(usize) -> Result<Option<T>>) -> Result<(usize, T)> {
    let (mut good, mut bad) = (0, end);
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        match probe(middle)? {
            Some(finding) => (bad, found) = (middle, finding),
            None => good = middle,
        }
    }
    Ok((bad, found))
}
