//! Compares a model's optimised results with its unoptimised ones, and finds where they part.

mod compare;
mod cuts;

use std::sync::{Arc, mpsc};

use vitric_compile::{Effort, Error, ErrorKind, Remark, Result, Settings};
use vitric_onnx::{Model, Value};
use vitric_pass::STEPS;

use self::compare::Mismatch;
use self::cuts::Cuts;
use crate::{Open, Run};

/// Of the whole difference. Rounding alone may take a few elements past the tolerance, long before the fault.
const LEAST_SHARE_BLAMED: f64 = 0.01;

#[derive(Clone, Debug)]
pub struct Divergence {
    /// The first whose optimised result changes the outputs.
    pub node: Option<String>,
    /// A step limit at which the results differ, though they agree at one less.
    pub step: Option<u64>,
    pub report: String,
}

/// `None` if all outputs agree.
pub fn check(
    model: &Arc<Model>,
    settings: &Settings,
    tolerance: Option<f64>,
    open: &Open<'_>,
) -> Result<Option<Divergence>> {
    let refuse = |message: &str| Err(Error::new(ErrorKind::Options, message));
    if settings.effort == Effort::O0 {
        return refuse("a check compares with level 0, so it needs a higher level");
    }
    if tolerance.is_some_and(|it| !(0.0..f64::INFINITY).contains(&it)) {
        return refuse("the tolerance must be a finite number, and not negative");
    }
    let seed = Some(settings.seed.unwrap_or(0));
    let mut optimized = Settings { watchers: Vec::new(), listener: None, seed, ..settings.clone() };
    // That rounding is allowed, and would hide any fault behind it.
    optimized.disabled.push("quantize-activations".into());
    let plain = Settings { effort: Effort::O0, step_limit: None, ..optimized.clone() };
    Check { model, open, optimized, plain, tolerance }.find()
}

struct Check<'a, 'inputs> {
    model: &'a Arc<Model>,
    open: &'a Open<'inputs>,
    optimized: Settings,
    plain: Settings,
    tolerance: Option<f64>,
}

impl Check<'_, '_> {
    fn find(&self) -> Result<Option<Divergence>> {
        let expected = self.run(Arc::clone(self.model), &self.plain)?;
        let trial = (self.open)(Arc::clone(self.model), self.optimized.clone())?;
        let Some(whole) = self.mismatch(trial.run(&[]), &expected) else { return Ok(None) };
        let steps = trial.counters().get(STEPS);
        drop(trial);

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
        Ok(Some(Divergence { node: node.map(|it| it.name.clone()), step: step.map(|(number, _)| number), report }))
    }

    fn run(&self, model: Arc<Model>, settings: &Settings) -> Result<Run> {
        (self.open)(model, settings.clone())?.run(&[])
    }

    /// A failure counts as a difference, since the unoptimised run had none.
    fn mismatch(&self, outcome: Result<Run>, expected: &Run) -> Option<Mismatch> {
        match outcome {
            Ok(actual) => compare::outputs(&actual, expected, self.tolerance),
            Err(error) => Some(Mismatch::total(format!("only the optimised run fails: {error}"))),
        }
    }

    /// The outputs once the first `count` nodes are optimised, and the rest are not. The values at the cut are no guide,
    /// since one may differ by much and do no harm, or by little and do much.
    fn optimized_up_to(&self, cuts: &Cuts<'_>, count: usize) -> Result<Run> {
        let names = cuts.crossing(count);
        let front = self.front(cuts, &names)?;
        let given: Vec<(&str, Value)> = names.into_iter().zip(front.outputs.into_iter().map(|it| it.1)).collect();
        (self.open)(Arc::new(self.model.taking(&given)), self.plain.clone())?.run(&given)
    }

    /// How the values at a cut differ, be it only by rounding.
    fn mismatch_at(&self, cuts: &Cuts<'_>, count: usize) -> Result<Option<String>> {
        let names = cuts.crossing(count);
        let Ok(actual) = self.front(cuts, &names) else { return Ok(None) };
        let expected = self.run(cuts.giving_only(&names), &self.plain)?;
        let mut tolerances = [self.tolerance, Some(0.0)].into_iter();
        Ok(tolerances.find_map(|it| compare::outputs(&actual, &expected, it)).map(|mismatch| mismatch.description))
    }

    /// The optimised values of these names, as the first outputs. If the whole model fails, that may be behind them.
    fn front(&self, cuts: &Cuts<'_>, names: &[&str]) -> Result<Run> {
        self.run(cuts.giving(names), &self.optimized).or_else(|_| self.run(cuts.giving_only(names), &self.optimized))
    }

    fn first_step(&self, steps: u64, expected: &Run) -> Result<Option<(u64, String)>> {
        // Gives the last step's description, if the results differ.
        let attempt = |limit: u64| {
            let (sender, remarks) = mpsc::channel();
            let mut settings = Settings { step_limit: Some(limit), ..self.optimized.clone() };
            settings.listener = Some(Arc::new(move |remark| drop(sender.send(remark))));
            let outcome = self.run(Arc::clone(self.model), &settings);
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
