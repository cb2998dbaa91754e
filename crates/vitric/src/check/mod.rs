//! Compares a model's optimised results with its unoptimised ones, and finds where they part.

mod compare;
mod cuts;

use std::fmt;
use std::sync::{Arc, mpsc};

use vitric_pass::STEPS;

use self::cuts::Cuts;
use crate::remarks::Remark;
use crate::{Error, ErrorKind, Model, OptLevel, Options, Outputs, Result, Session, Value};

/// Where optimising changes a model's results. It prints as a few lines that also say how, and name the step to blame.
#[derive(Clone, Debug)]
pub struct Difference {
    node: Option<String>,
    step: Option<u64>,
    report: String,
}

impl Difference {
    /// The name of the first node at which the results part, unless no node computes what differs.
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
        let optimized = Options { watchers: Vec::new(), listener: None, ..options.clone() };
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
        let Some(in_outputs) = self.mismatch(&session, &expected) else { return Ok(None) };
        let steps = session.statistics().0.get(STEPS);
        drop(session);

        let mut report = format!("the optimised and unoptimised results differ\n  in the outputs: {in_outputs}");
        let cuts = Cuts::new(self.model);
        let (count, there) = bisect(cuts.nodes(), in_outputs, |count| {
            let front = cuts.after(count);
            Ok(self.mismatch(&Session::new(front.clone(), &self.optimized)?, &self.expected(&front)?))
        })?;
        let node = cuts.last_node(count);
        report.extend(node.map(|node| format!("\n  they first part at {node}: {there}")));
        let step = self.first_step(steps, &expected)?;
        report.extend(step.as_ref().map(|(number, step)| format!("\n  they agree until step {number}: {step}")));
        Ok(Some(Difference { node: node.map(|it| it.name.clone()), step: step.map(|(number, _)| number), report }))
    }

    fn expected(&self, model: &Model) -> Result<Outputs> {
        Session::new(model.clone(), &self.plain)?.run(self.inputs)
    }

    /// A failure counts as a difference, since the unoptimised run had none.
    fn mismatch(&self, session: &Session, expected: &Outputs) -> Option<String> {
        match session.run(self.inputs) {
            Ok(actual) => compare::outputs(&actual, expected, self.tolerance),
            Err(error) => Some(format!("only the optimised run fails: {error}")),
        }
    }

    fn first_step(&self, steps: u64, expected: &Outputs) -> Result<Option<(u64, String)>> {
        // Gives the last step's description, if the results differ.
        let attempt = |limit: u64| {
            let (sender, remarks) = mpsc::channel();
            let mut options = self.optimized.clone().step_limit(limit);
            options.listener = Some(Arc::new(move |remark| drop(sender.send(remark))));
            let mismatch = self.mismatch(&Session::new(self.model.clone(), &options)?, expected);
            let last = remarks
                .try_iter()
                .find_map(|it| if let Remark::LastStep { step, .. } = it { Some(step) } else { None });
            Ok(mismatch.map(|_| last.unwrap_or_default()))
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
