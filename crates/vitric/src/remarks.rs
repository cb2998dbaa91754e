//! What the compiler tells its observers while it works.

use std::fmt;
use std::sync::Arc;

use vitric_onnx::NodeInfo;
use vitric_pass::{Observer, Origin, Step};

use crate::{Model, Options};
use vitric_compile::Failure;

pub(crate) type Listener = dyn Fn(Remark) + Send + Sync;
pub(crate) type Watcher = dyn Fn(&Snapshot<'_>) + Send + Sync;

pub(crate) enum Remark {
    Compiling { number: u64, reason: String },
    Cut { reason: String },
    LastStep { number: u64, step: String },
    LimitNotReached { limit: u64, steps: u64 },
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Remark::Compiling { number, reason } => write!(f, "compilation {number}: {reason}"),
            Remark::Cut { reason } => write!(f, "the program ends early, and another will resume at {reason}"),
            Remark::LastStep { number, step } => write!(f, "step {number}, the last allowed, is {step}"),
            Remark::LimitNotReached { limit, steps } => {
                write!(f, "the step limit of {limit} was not reached: the compilation took {steps}")
            }
        }
    }
}

impl Options {
    /// Has `listener` called with a line for people: why each compilation is needed, where it cuts the model, and
    /// where a step limit ends it. It must not run the session.
    pub fn on_remark(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(move |remark| listener(&remark.to_string()))), ..self }
    }

    /// Has `observer` called after each pass of each compilation, after any that were added before it. It must not run
    /// the session.
    pub fn after_each_pass(mut self, observer: impl Fn(&Snapshot<'_>) + Send + Sync + 'static) -> Self {
        self.watchers.push(Arc::new(observer));
        self
    }

    pub(crate) fn remark(&self, remark: impl FnOnce() -> Remark) {
        self.listener.iter().zip([remark]).for_each(|(listener, remark)| listener(remark()));
    }

    pub(crate) fn remark_on_steps(&self, steps: u64) {
        if let Some(limit) = self.step_limit.filter(|&limit| steps < limit) {
            self.remark(|| Remark::LimitNotReached { limit, steps });
        }
    }

    pub(crate) fn observer(&self, model: Option<&Model>) -> Option<Arc<Observer<'static>>> {
        if self.watchers.is_empty() {
            return None;
        }
        let (watchers, model) = (self.watchers.clone(), model.cloned());
        Some(Arc::new(move |inner| {
            let snapshot = Snapshot { inner, nodes: nodes_of(model.as_ref()) };
            watchers.iter().for_each(|watcher| watcher(&snapshot));
        }))
    }
}

fn nodes_of(model: Option<&Model>) -> &[NodeInfo] {
    model.map_or(&[], |model| model.onnx.nodes())
}

pub(crate) fn describe_step(Step { pass, rule, part, origin }: &Step, model: Option<&Model>) -> String {
    let rule = rule.map(|rule| format!(", rule {rule}"));
    let part = part.as_ref().map(|part| format!(", in kernel {part:?}"));
    let nodes = name_nodes(origin, nodes_of(model)).map(|nodes| format!(", at {nodes}"));
    [Some(pass.to_string()), rule, part, nodes].into_iter().flatten().collect()
}

/// A failure in words, with the nodes that it stands for.
pub(crate) fn blame(Failure { origin, message }: &Failure, model: &Model) -> String {
    name_nodes(origin, model.onnx.nodes()).map_or_else(|| message.clone(), |nodes| format!("{nodes}: {message}"))
}

/// The first few of the nodes that an origin stands for, if any.
pub(crate) fn name_nodes(origin: &Origin, nodes: &[NodeInfo]) -> Option<String> {
    const MOST_NAMED: usize = 4;
    let known = origin.nodes().iter().filter_map(|&number| nodes.get(number as usize));
    let named: Vec<_> = known.take(MOST_NAMED).map(NodeInfo::to_string).collect();
    match origin.nodes().len() - named.len() {
        _ if named.is_empty() => None,
        0 => Some(named.join(", ")),
        more => Some(format!("{} and {more} more", named.join(", "))),
    }
}

/// The program as one pass has left it, which is what it prints as.
///
/// The passes' names and the printed forms are internal: they are for people, and may change with any version.
pub struct Snapshot<'a> {
    pub(crate) inner: vitric_pass::Snapshot<'a>,
    nodes: &'a [NodeInfo],
}

impl Snapshot<'_> {
    /// The name of the pass. Each compilation begins with `import`.
    pub fn pass(&self) -> &str {
        self.inner.pass
    }

    /// Whether the pass changed anything.
    pub fn changed(&self) -> bool {
        self.inner.changed
    }

    /// The kernel's name, if the pass works on one at a time.
    pub fn kernel(&self) -> Option<&str> {
        self.inner.ir.part().map(|(name, _)| name)
    }

    /// The contents of a Graphviz file, if the program is still a graph or a plan.
    pub fn to_graphviz(&self) -> Option<String> {
        let name = |number: u32| self.nodes.get(number as usize).map_or("", |node| &node.name);
        self.inner.ir.draw().map(|drawing| drawing.to_graphviz(name))
    }
}

impl fmt::Display for Snapshot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.ir.fmt(f)
    }
}
