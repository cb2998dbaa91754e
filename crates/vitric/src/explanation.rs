//! Why a model is as fast as it is.

use std::fmt;
use std::time::Duration;

use vitric_report::page;
use vitric_tools::Explained;

use crate::tools::opener_with_later;
use crate::{Error, Model, Options, Result, Statistics, Tensor, Value};

/// Where a model's time goes on one set of inputs, and what the compiler made of the model.
///
/// It prints as its findings. That text, like the page, is for people, and may change with any version.
pub struct Explanation {
    explained: Explained,
    statistics: Statistics,
}

/// One reason why a model is not faster.
#[derive(Clone, Debug)]
pub struct Finding(vitric_tools::Finding);

/// Two explanations side by side. It prints as their times, and the nodes that differ most.
#[derive(Debug)]
pub struct Comparison<'a>([&'a Explanation; 2]);

impl Explanation {
    /// Compiles the model, runs it for about a second, and measures the machine's limits, which briefly takes 256 MiB.
    pub fn new(model: &Model, options: &Options, inputs: &[(impl AsRef<str>, Value<'_>)]) -> Result<Self> {
        Self::with_later_calls(model, options, inputs, &[])
    }

    /// As [`Explanation::new`]. A session then makes the `later` calls too, and each that compiles again is a finding.
    pub fn with_later_calls<N: AsRef<str>>(
        model: &Model,
        options: &Options,
        inputs: &[(N, Value<'_>)],
        later: &[&[(N, Value<'_>)]],
    ) -> Result<Self> {
        let shapes = Vec::from_iter(inputs.iter().map(|(name, it)| (name.as_ref(), it.as_tensor().map(Tensor::shape))));
        let (model, open) = (model.graph("profiled")?, opener_with_later(inputs, later));
        let explained = vitric_tools::explain(model, &options.0, &shapes, !later.is_empty(), &*open);
        let mut explained = explained.map_err(Error::from_inner)?;
        Ok(Self { statistics: Statistics(std::mem::take(&mut explained.counters)), explained })
    }

    /// The most time at stake comes first.
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.explained.findings.iter().cloned().map(Finding)
    }

    /// Each node's name, its operator, and its time in a run. Nodes share a step's time by their instructions.
    pub fn nodes(&self) -> impl Iterator<Item = (&str, &str, Duration)> {
        self.explained.nodes.iter().map(|it| (&it.name[..], &it.operator[..], Duration::from_secs_f64(it.seconds)))
    }

    /// This one is A, and the other B. Nodes are matched by their names.
    pub fn beside<'a>(&'a self, other: &'a Self) -> Comparison<'a> {
        Comparison([self, other])
    }

    /// One page that needs no other file. It is for people, and may change with any version.
    pub fn to_html(&self, title: &str) -> String {
        page::render(&[(title, &self.explained.data)])
    }

    /// Those of its compilation.
    pub fn statistics(&self) -> &Statistics {
        &self.statistics
    }
}

impl Finding {
    /// A word for its cause, such as `copy` or `recompilation`. Later versions may add more.
    pub fn kind(&self) -> &str {
        self.0.kind
    }

    /// The most that a remedy could save: in each run, or for a recompilation, once.
    pub fn at_stake(&self) -> Duration {
        Duration::from_secs_f64(self.0.seconds)
    }

    /// What was found, in a sentence.
    pub fn summary(&self) -> &str {
        &self.0.summary
    }

    /// What the user can do about it.
    pub fn advice(&self) -> &str {
        self.0.advice
    }

    /// The node that each of its steps is named after, the slowest first.
    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        self.0.steps.iter().map(|(_, name)| &name[..])
    }
}

impl Comparison<'_> {
    /// One page with both, as [`Explanation::to_html`] gives for one.
    pub fn to_html(&self, titles: [&str; 2]) -> String {
        page::render(&[0, 1].map(|side| (titles[side], &self.0[side].explained.data)))
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.explained.fmt(f)
    }
}

impl fmt::Debug for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Explanation").finish_non_exhaustive()
    }
}

impl fmt::Display for Comparison<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        vitric_tools::Comparison(self.0.map(|it| &it.explained)).fmt(f)
    }
}
